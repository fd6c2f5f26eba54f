"""A function that is listened to behaves as before."""

import importlib.util
import inspect
import sys
import warnings

import pytest

from docval.worker import listening

SOURCE = '''
import functools, math, warnings

def scaled(x, /, by=2, *more, floor=None, **options):
    """Its docstring."""
    if x < 0:
        raise ValueError(x)
    def inner():
        return math.floor(x)
    try:
        return inner() * by if floor else x * by
    finally:
        pass

def names(a):
    b = 1
    return sorted(locals())

def old():
    warnings.warn("old", FutureWarning, stacklevel=2)

def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)

def counting():
    yield 1
    return 2

def decorated(function):
    @functools.wraps(function)
    def wrapper(*args):
        return [function(*args)]
    return wrapper

first, second = decorated(abs), decorated(str)

class Child(dict):
    __hidden = 3
    def __init__(self):
        super().__init__(a=self.__hidden)
'''


class Ear:
    listens = True

    def __init__(self):
        self.heard = []

    def hear(self, function, args, kwargs):
        return lambda result: self.heard.append((args, kwargs, result))


@pytest.fixture
def module(tmp_path):
    (file := tmp_path / "heard.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("heard", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def ear():
    yield (ear := Ear())
    listening.forget(ear)


def test_calls_that_return_are_heard_and_the_function_looks_the_same(module, ear):
    function, code = module.scaled, module.scaled.__code__
    looks = inspect.signature(function), inspect.getsource(function)
    assert listening.listen(function, ear)
    with pytest.raises(ValueError, match="-1"):
        function(-1)
    assert function(1.5, floor=True, key=0) == 2
    assert ear.heard == [((1.5, 2), {"floor": True, "key": 0}, 2)]
    assert (inspect.signature(function), inspect.getsource(function)) == looks
    listening.forget(ear)
    assert function.__code__ is code


def test_no_frame_variable_or_line_is_added(module, ear):
    def lines():
        seen = []
        earlier = sys.gettrace()

        def trace(frame, event, _):
            seen.extend([(event, frame.f_lineno)] * (frame.f_globals is vars(module)))
            return trace

        sys.settrace(trace)
        try:
            module.scaled(1), module.Child()
        finally:
            sys.settrace(earlier)
        return seen

    before = lines()
    for function in (module.scaled, module.names, module.old, module.Child.__init__):
        assert listening.listen(function, ear)
    assert lines() == before
    assert module.names(0) == ["a", "b"]
    assert module.Child() == {"a": 3}
    with warnings.catch_warnings(record=True, action="always") as caught:
        module.old()
    assert caught[0].filename == __file__


def test_recursion_generators_and_shared_wrappers(module, ear):
    for function in (module.factorial, module.counting, module.first):
        assert listening.listen(function, ear)
    assert (module.factorial(3), list(module.counting())) == (6, [1])
    assert (module.first(-1), module.second(-1)) == ([1], ["-1"])
    assert [result for *_, result in ear.heard] == [6, NotImplemented, [1]]


def test_a_listener_that_raises_harms_nothing(module, ear):
    ear.hear = lambda *_: 1 / 0
    assert listening.listen(module.factorial, ear)
    assert module.factorial(3) == 6


def test_a_function_whose_source_has_changed_is_left_alone(module, ear, tmp_path):
    (tmp_path / "heard.py").write_text(SOURCE.replace("return 1 if", "return 2 if"))
    assert not listening.listen(module.factorial, ear)
    assert module.factorial(3) == 6
