import pytest

from docval.cache.edits import edited_functions
from docval.worker.coverage import FunctionCoverage

MODULE = '''
LIMIT = 1
twice = lambda x: 2 * x

def plain(x, y=1):
    """Add."""
    return x + y

def outer():
    def inner():
        return [10 for _ in "a"]
    return inner

class Model:
    size = 3

    class Part:
        async def load(self):
            return 20

    @property
    def width(self):
        return 30

    @width.setter
    def width(self, value):
        self.size = 40

if LIMIT:
    def guarded():
        return 50
'''


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("x + y", "x - y", ["plain"]),
        ("    return x + y", "    # Why.\n\n    return (x + y)", []),
        ("Add.", "Sum.", []),
        ("10", "11", ["outer"]),
        ("20", "21", ["Model.Part.load"]),
        ("30", "31", ["Model.width"]),
        ("40", "41", ["Model.width"]),
        ("50", "51", ["guarded"]),
        ("LIMIT = 1", "LIMIT = 2", None),
        ("2 * x", "3 * x", None),
        ("y=1", "y=2", None),
        ("size = 3", "size = 4", None),
        ("@property", "@staticmethod", None),
        ("return 50", "yield 50", None),
        ("return 50", "return (", None),
        ("return 50", "break", None),
    ],
)
def test_an_edit_is_confined_to_the_bodies_that_it_changed(old, new, functions):
    edited = MODULE.replace(old, new).encode()
    assert edited_functions(MODULE.encode(), edited, with_docstrings=False) == functions


def test_a_docstring_can_be_read_without_a_call():
    edited = MODULE.replace("Add.", "Sum.").encode()
    assert edited_functions(MODULE.encode(), edited, with_docstrings=True) is None


def test_the_worker_names_the_functions_that_ran_in_the_same_way():
    calls, code, names = FunctionCoverage(enabled=True), compile(MODULE, "m.py", "exec"), {}
    calls.add_module(code, "m.py")
    exec(code, names)
    assert calls.take() == set()
    inner = names["outer"]()
    calls.take()
    with pytest.raises(StopIteration):
        names["Model"].Part().load().send(None)
    inner(), names["Model"]().width, names["guarded"](), names["twice"](1)
    expected = {"outer", "Model.Part.load", "Model.width", "guarded"}
    assert calls.take() == {("m.py", name) for name in expected}
    # Python specialises hot code, and it must still be noticed.
    for count in (1, 100, 1, 40_000, 1):
        for _ in range(count):
            names["plain"](1)
        assert calls.take() == {("m.py", "plain")}
