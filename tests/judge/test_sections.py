"""`Shape` sections are judged by the calls that examples make, and deprecated calls are found."""

import pytest
from support import Project

from docval.core.sections import RESULT, Call, Value
from docval.judge.calls import judge_calls
from docval.sources.docstrings.sections.shapes import shape_claims
from docval.sources.source import split_lines


def fault(text, result, **sizes):
    claims = list(shape_claims(split_lines(text.replace("; ", "\n")), ["x", "y"]))
    values = ((name, Value(("Tensor",), it)) for name, it in {**sizes, RESULT: result}.items())
    found = judge_calls(claims, [Call(tuple(values))], by_tests=False).faults
    return next(((it.offset, it.message) for it in found), None)


def test_a_formula_is_computed():
    assert fault("x: (N, C); Output: (N, C / 2)", (3, 4), x=(3, 8)) is None
    assert fault("x: (N, C); Output: (N, 2 * C)", (3, 4), x=(3, 8))


def test_a_list_of_inputs_gives_the_symbols_their_sizes_and_is_never_blamed():
    text = (
        r"- **input:** node features :math:`(|\mathcal{V}|, F)` or :math:`((S, F), (T, F))` if "
        r"bipartite, edge indices :math:`(2, |\mathcal{E}|)`; "
        r"- **output:** node features :math:`(|\mathcal{V}|, F_{out})`"
    )
    assert fault(text, (4, 9), x=(4, 3), y=(2, 6)) is None
    assert fault(text, (6, 9), x=(4, 3), y=(2, 6))[0] == 2
    assert fault(text, (6, 9), x=(4, 3), y=(6,)) is None


def test_one_symbol_has_one_size():
    assert fault("x: (N, C, L); Output: (N, C)", (2, 3), x=(2, 3, 5)) is None
    assert fault("x: (N, C, L); Output: (N, L)", (2, 3), x=(2, 3, 5)) == (
        2,
        "Output is documented as (N, L) with N = 2, L = 5, but the example's is (2, 3)",
    )
    assert fault("x: (N, N)", (), x=(2, 3))


def test_ranks_and_numbers_count():
    assert fault("x: (N, C)", (), x=(2,)) == (
        1,
        "x is documented as (N, C), but the example's is (2)",
    )
    assert fault("x: (*, 3, H)", (), x=(3, 4, 5))
    assert fault("x: (*, 3, H)", (), x=(3, 5)) is None
    assert fault("Output: scalar", (4,))


def test_any_alternative_and_any_reading_of_a_star_will_do():
    assert fault("x: (C, L) or (N, C, L); Output: (C)", (3,), x=(2, 3, 5)) is None
    assert fault("x: (*, D, *); Output: (D)", (3,), x=(2, 3, 5)) is None
    assert fault("x: (*, D, *); Output: (D)", (4,), x=(2, 3, 5))


def test_arguments_broadcast_and_the_result_does_not():
    text = "x: (N); y: (N); Output: (N)"
    assert fault(text, (4,), x=(1,), y=(4,)) is None
    assert fault(text, (1,), x=(1,), y=(4,))
    assert fault(text, (4,), x=(2,), y=(4,))[0] == 2


def test_the_same_shape_as_the_input():
    assert fault("x: (*); Output: (*), same shape as the input", (2, 3), x=(2, 3)) is None
    assert fault("x: (*); Output: (*), same shape as the input", (3, 2), x=(2, 3))


LAYERS = '''
import functools, warnings
import torch

def batched(function):
    @functools.wraps(function)
    def wrapper(x, **options):
        return function(x[None], **options)[0]
    return wrapper

@batched
def other(x):
    return x

@batched
def decorated(x):
    """Shape:
        - x: (C, L)
        - Output: (C)

    >>> y = decorated(torch.ones(2, 3)), other(torch.ones(1))
    """
    return x.sum(-1)

def refusing(x):
    """Shape:
        - x: (N)

    >>> refusing(torch.ones(2, 2))
    Traceback (most recent call last):
    AssertionError
    """
    assert x.ndim == 1

class Wrong(torch.nn.Module):
    """Shape:
        - Input: (N, C)
        - Output2: (C)

    >>> y = torch.nn.Sequential(Wrong())(torch.ones(2, 3))
    """
    def forward(self, x):
        return x, x.sum(-1)

def old():
    """Its own docstring may call it.

    >>> old()
    """
    warnings.warn("old is deprecated", FutureWarning, stacklevel=2)

def sloppy():
    warnings.warn("use another", DeprecationWarning)

def user():
    """>>> user()"""
    old()
    sloppy()

def bare(x):
    """Args:
        x: right.

    It has no example.
    """
'''
PAGE = """
>>> import layers
>>> layers.old()
>>> layers.sloppy()
>>> layers.old()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sections") / "project")
    project.write("layers.py", LAYERS)
    project.write("page.rst", PAGE)
    return project


FOUND = [
    ("section", "layers.py", 37),
    ("deprecation", "page.rst", 2),
    ("deprecation", "page.rst", 3),
]


def test_by_default_a_false_section_is_an_error_which_follows_a_cached_docstring(project):
    def errors():
        run = project.check(".", "-j", "1")
        assert run.status == 1, run.output
        return run, run.errors

    assert errors()[1][0] == FOUND[0]
    project.write(
        "layers.py",
        LAYERS.replace('"""Its own', '"""\n    Its own').replace(
            ">>> y = decorated", "\n    >>> y = decorated"
        ),
    )
    run, moved = errors()
    project.write("layers.py", LAYERS)
    assert moved[0] == ("section", "layers.py", 38)
    assert "layers.bare" not in run.examples


def test_with_scope_all_they_are_errors_and_each_section_is_counted(project):
    run = project.check(".", "--scope", "all", "-j", "1")
    assert run.errors == FOUND
    assert run.statuses["layers.bare"] == "passed"
    assert run.examples["layers.decorated"]["sections"] == [{"kind": "Shape", "unchecked": None}]
    assert "Sections: 1 Args, 2 Shape checked, 1 not checked" in run.output
    assert "Shape: no call shows what it speaks of" in run.output


USES = '''
def total(items, how="sum"):
    """Add up.

    Args:
        how: "sum", "max", "first" or "median".

    >>> total([])
    0
    """
    if how not in ("sum", "max", "first"):
        raise ValueError(f"how cannot be {how!r}")
    return {"sum": sum, "max": max, "first": lambda it: it[0]}[how](items)

def copied():
    """>>> total([1])
    2
    """

def bare(x):
    """Args:
        x: right.
    """
'''


def test_options_are_tried_and_objects_are_counted(tmp_path):
    project = Project(tmp_path / "project")
    project.write("uses.py", USES)
    run = project.check(".", "--scope", "all", "-j", "1")
    assert [it["message"] for it in run.findings() if it["code"] == "section"] == [
        "'how' is documented with the option 'median', but that raises "
        "ValueError: how cannot be 'median'"
    ]
    assert [it["message"] for it in run.findings("note")] == ["the example never runs copied"]
    assert "Objects: 3 documented and public, 1 called by an example or a test, 3" in run.output
    assert "0 not checked; 2 false" in run.output
    assert "2 examples: 2 failed; 1 docstring without an example: 1 passed" in run.output
    project.write("uses.py", USES.replace('"first"):', '"first", "median"):'))
    assert "'median'" not in project.check(".", "--scope", "all", "-j", "1").output
