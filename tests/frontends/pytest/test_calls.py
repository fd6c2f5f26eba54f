"""`--docval-calls` holds docstrings against the calls of ordinary tests, and changes no test."""

import json

import pytest
from pytest_runs import run_pytest
from support import Project, Run

LIBRARY = '''
import dataclasses

def backend(text):
    return len(text)

def ends(items):
    """The ends.

    Returns:
        A tuple (first, last).
    """
    return items[0], items[-1], len(items)

def size(text):
    """Count.

    Args:
        text (str): what to count.

    Returns:
        int: how many.
    """
    return backend(text) if isinstance(text, str) else "unknown"

class Total:
    """Add up.

    Args:
        how: one of "sum", "max" or "median".
    """
    def __init__(self, how="sum"):
        self.how = how

    def __call__(self, items):
        if self.how not in ("sum", "max"):
            raise ValueError(f"unknown way: {self.how}")
        return {"sum": sum, "max": max}[self.how](items)

@dataclasses.dataclass
class Point:
    """It has no code of its own."""
    x: int

def origin():
    """It has no section."""
    return Point(0)

def unused():
    """No test calls it."""
'''
TESTS = """
import random
from unittest import mock
import pytest
import lib

def test_ends():
    state = random.getstate()
    assert lib.ends([1, 2])[0] == 1 and random.getstate() == state

def test_misuse():
    assert lib.size(3) == "unknown"
    with pytest.raises(IndexError):
        lib.ends([])

def test_mock():
    with mock.patch("lib.backend", return_value="many") as backend:
        assert lib.size("a") == "many"
    assert backend.call_count == 1

def test_monkeypatch(monkeypatch):
    monkeypatch.setattr(lib, "backend", str)
    assert lib.size("a") == "a"

def test_others():
    assert lib.Total()([1, 2]) == 3 and lib.origin().x == 0
"""
FOUND = [("section", "lib/__init__.py", 10), ("section", "lib/__init__.py", 29)]


def heard(project, *arguments, plugins=()):
    flags = "tests", "--docval", "--docval-calls", "--docval-set", "json=report.json"
    run = run_pytest(project, "-opythonpath=.", *flags, *arguments, plugins=plugins)
    assert set(run.outcomes.values()) == {"passed"}, run.output
    return Run(run.status, run.output, json.loads((project.root / "report.json").read_text()))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calls") / "project")
    project.write("lib/__init__.py", LIBRARY)
    project.write("tests/test_lib.py", TESTS)
    return project


def test_false_sections_fail_the_run_until_they_are_known(project):
    run = heard(project)
    assert (run.status, run.errors) == (1, FOUND), run.output
    assert "A tuple (first, last), but the test's has 3 items".lower() in run.output.lower()
    assert "called by tests/test_lib.py::test_ends" in run.output
    assert "the option 'median', but that raises ValueError: unknown way: median" in run.output
    assert "lib.size@tests" not in run.examples
    objects = {it["name"]: (it["called"], it["checked"]) for it in run.report["objects"]}
    assert objects == {
        "ends": (True, True),
        "size": (True, False),
        "Total": (True, True),
        "Point": (True, False),
        "origin": (True, False),
        "unused": (False, False),
    }
    assert "Objects: 6 documented and public, 5 called" in run.output

    assert project.docval("baseline", "--report", "report.json").status == 0
    known = project.root / "docval-known-failures.txt"
    project.write("README.md", "```pycon\n>>> 1\n1\n```\n")
    project.docval("baseline")
    status = heard(project).status
    known.unlink()
    assert status == 0


def test_it_works_with_xdist_and_leaves_coverage_as_it_was(project):
    covered = "--cov=lib", "--cov-branch", "--cov-report=term-missing"

    def row(output):
        return next(line for line in output.splitlines() if line.startswith("lib/__init__.py  "))

    plain = run_pytest(project, "-opythonpath=.", "tests", *covered, plugins=["cov"])
    run = heard(project, "-n2", *covered, plugins=["cov", "xdist"])
    assert (run.status, run.errors) == (1, FOUND), run.output
    assert row(run.output) == row(plain.output)


OPS = '''
import torch

class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0]

def sums(x):
    """Add up the rows.

    Args:
        x: of shape (N, C).

    Returns:
        Sums of shape (C,).
    """
    return x.sum(1)
'''
TORCH_TESTS = """
import torch
import ops

def test_square():
    assert ops.Square.apply(torch.tensor([2.0, 3.0], requires_grad=True))[0] == 4

def test_compiled_traced_and_scripted():
    x = torch.ones(2, 3)
    compiled = torch.compile(ops.sums, backend="eager", fullgraph=True)
    for made in (compiled, torch.jit.script(ops.sums), torch.fx.symbolic_trace(ops.sums)):
        assert made(x).tolist() == [3, 3]
    assert "size" not in str(torch.jit.trace(ops.sums, x).graph)

def test_sums():
    assert len(ops.sums(torch.ones(2, 3))) == 2
"""


def test_functions_get_the_gradient_check_and_compilers_see_nothing(tmp_path):
    project = Project(tmp_path / "project")
    project.configure('library-functions = ["ops.*"]')
    project.write("ops.py", OPS)
    project.write("tests/test_ops.py", TORCH_TESTS)
    run = heard(project)
    assert run.errors == [("gradient", "ops.py", 3), ("section", "ops.py", 20)], run.output
    assert "applied by tests/test_ops.py::test_square" in run.output


def test_the_type_of_starred_parameters_is_that_of_each_argument(tmp_path):
    project = Project(tmp_path / "project")
    project.write(
        "lib/__init__.py",
        """
        def total(*sizes, **options):
            '''Add up.

            Args:
                sizes (int): what to add.
                options (str): not used.

            Returns:
                str: their sum.
            '''
            return sum(sizes)
        """,
    )
    project.write("tests/test_lib.py", "import lib\ndef test_it():\n    lib.total(1, 2, a='b')\n")
    assert heard(project).errors == [("section", "lib/__init__.py", 9)]
