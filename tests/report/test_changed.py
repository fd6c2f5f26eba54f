"""The groups `changed` and `lost`, from examples that really ran."""

import json
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from preview_support import docval
from support import Project

from docval.core.config import Settings
from docval.core.gaps import Gap, Need
from docval.core.model import Outcome, Report, Result
from docval.experiments.verify import verify
from docval.report import json_file
from docval.report.alignment import align
from docval.report.changed import describe
from docval.report.comparison import compare
from docval.sources import formats
from docval.worker.in_process import run_here

pytestmark = pytest.mark.process


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(code, library="", prose=""):
    """Of a page whose first statement is in line 3. `library` stands for the project's code."""
    lines = ["import torch", *textwrap.dedent(code).strip().splitlines()]
    prompts = "".join(f"{'...' if line[0] == ' ' else '>>>'} {line}\n" for line in lines)
    Path("a.md").write_text(f"{prose}```pycon\n{prompts}```\n")
    options = Settings(Path.cwd(), setup=f"import torch\n{library}")
    [example] = formats.read(Path("a.md").resolve(), options, [])
    result = verify(example, options, lambda plan: run_here(example, plan, options))
    assert result.status == "passed", result.findings
    return json_file.loads(json_file.dumps(Report((result,))), "report")


def difference(code, old, new):
    found = compare(report(code, f"f = {new}"), report(code, f"f = {old}")).differences
    return found[0] if found else None


USE = "x = torch.linspace(-1, 2, 3000).reshape(30, 100).requires_grad_()\ny = f(x)\nz = 1\ny"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("lambda x: x * 2", "lambda x: x * 2.002", "mean 1"),
        ("lambda x: x[:1]", "lambda x: x[:2]", "(2, 100)"),
        ("lambda x: x.float()", "lambda x: x.double()", "float64"),
        ("lambda x: x + 0", "lambda x: x * 1", "MulBackward0"),
        ("lambda x: x.flip(0)", "lambda x: x.flip(1)", "mean"),
        ("lambda x: x.abs().log()", "lambda x: (x + 0).log()", "mean"),
        ("lambda x: (x, x.sum())", "lambda x: (x, -x.sum())", "-1500"),
        ("lambda x: {'n': 1234567}['n']", "lambda x: 1234568", "1234568"),
        ("lambda x: x.detach().numpy()", "lambda x: x.detach().numpy() + 1", "mean 1.5"),
        ("lambda x: [1.0] * 50", "lambda x: [1.0] * 49 + [2.0]", "list of 50"),
        ("lambda x: 'cat'", "lambda x: 'dog'", "other text"),
        ("lambda x: torch.nn.Linear(2, 2)", "lambda x: torch.nn.Linear(2, 3)", "Linear of 9"),
    ],
)
def test_a_change_is_shown_at_its_statement(old, new, shown):
    found = difference(USE, old, new)
    assert (found.statement.line, found.later, found.only_draws) == (4, 1, False)
    assert shown in describe(found)[2]


@pytest.mark.parametrize(
    ("code", "old", "new", "line", "name"),
    [
        (
            "x = torch.ones(2, requires_grad=True)\ny = f(x).sum()\ny.backward()",
            "lambda x: x * x",
            "lambda x: x * x.detach()",
            5,
            "x.grad",
        ),
        (
            "m = torch.nn.Linear(2, 2)\ny = f(m.weight).sum()\ny.backward()",
            "lambda x: x * x",
            "lambda x: x * x.detach()",
            5,
            "m.grad",
        ),
        ("x = torch.ones(2)\ny = f(x)", "lambda x: x + 1", "lambda x: x.add_(1)", 4, "x"),
        ("print(f'{f():.3f}')", "lambda: 0.5", "lambda: 0.51", 3, "printed output"),
        (
            "import matplotlib.pyplot as plt\nplt.plot(f());",
            "lambda: [1, 2]",
            "lambda: [2, 1]",
            4,
            "figure",
        ),
    ],
)
def test_gradients_edits_in_place_prints_and_figures_count(code, old, new, line, name):
    found = difference(code, old, new)
    assert (found.statement.line, describe(found)[0]) == (line, name)


def test_rounding_is_no_change():
    code = "x = torch.randn(500)\ny = f(x)\nerror = (y - x).abs().max()\nprint(f'{y[0] * 0 + f(0.125):.2f}')"  # noqa: E501
    assert not difference(code, "lambda x: x * 1.0", "lambda x: x * (1 + 3e-7)")


def test_prose_clocks_and_chance_are_no_change():
    code = """
        import os, random, tempfile, numpy as np
        from time import perf_counter as tick
        def timed(): return tick()
        times = []
        times.append(timed())
        total = torch.tensor(times).sum()
        rng = f()
        noise = rng.normal(size=9)
        print(object(), id(rng), tempfile.gettempdir(), os.urandom(2))
        junk = torch.empty(99) + torch.Tensor(99)
        _ = torch.seed()
        x = torch.rand(9)
        steady = torch.empty(2).fill_(1)
    """
    library = "import numpy\nf = lambda: numpy.random.default_rng()"
    head = report(code, library, "More prose.\n\n")
    assert not compare(head, report(code, library)).changed
    assert head.examples[0].outcomes[-1].computed.values[0].numbers == (1, 1)


def test_other_draws_are_told_apart_and_hide_no_other_change():
    code = "x = torch.randn(9)\ny = x * 2\nz = f(torch.ones(2))"
    base = report(code, "f = abs")
    [found] = compare(report(f"extra = torch.rand(1)\n{code}", "f = abs"), base).differences
    assert (found.only_draws, found.statement.line) == (True, 4)
    [found] = compare(report(f"extra = torch.rand(1)\n{code}", "f = torch.neg"), base).differences
    assert (found.only_draws, found.statement.line) == (False, 6)


def test_training_is_compared_by_value_only_on_one_kind_of_machine():
    code = """
        w = torch.ones(2, requires_grad=True)
        def update(): f(w).sum().backward()
        for _ in range(3): update()
    """
    base, head = report(code, "f = torch.sin"), report(code, "f = torch.cos")
    assert compare(head, base).changed
    moved = [replace(o, computed=replace(o.computed, machine=1)) for o in head.examples[0].outcomes]
    assert not compare(Report((replace(head.examples[0], outcomes=tuple(moved)),)), base).changed


def test_the_command_names_the_statement_once_for_each_cause_and_exits_0():
    for name, factor in (("base", 1), ("head", 20)):
        [result] = report("y = f(torch.ones(2))", f"f = lambda x: x * {factor}").examples
        result = replace(result, functions={"lib.py:kernel": factor, "lib.py:other": 0})
        json_file.write(Report((result, replace(result, id="b.md"))), Path(f"{name}.json"))
    output = docval("compare", "head.json", "--base", "base.json", "--json", "groups.json")
    assert json.loads(Path("groups.json").read_text())["changed"] == ["a.md", "b.md"]
    assert "a.md:3: y = f(torch.ones(2))" in output and "edited kernel." in output
    assert output.count("+ y: Tensor (2,) float32: 20, 20") == 1


def test_a_report_of_the_first_release_compares_as_unknown():
    old = json_file.read(Path(__file__).parents[1] / "released/data/report.json")
    [result] = report("x = 1").examples
    gap = replace(result.outcomes[1], state="skipped", gap=Gap(Need.NAME))
    for outcomes in (result.outcomes, (gap,)):
        head = Report(tuple(replace(each, outcomes=outcomes) for each in old.examples))
        assert not compare(head, old).changed + compare(head, old).lost


def test_recording_runs_nothing_of_the_examples_and_keeps_nothing():
    code = """
        import weakref
        calls = []
        note = lambda *a, **k: calls.append(a)
        class Loud(torch.Tensor): shape = grad = property(note); detach = note
        class Nosy(list): __len__ = __iter__ = __getitem__ = __repr__ = __getattr__ = note
        class Proxy: __class__ = __dict__ = property(note); __getattr__ = __eq__ = note
        class Net(torch.nn.Module): parameters = modules = named_parameters = note
        things = torch.ones(2).as_subclass(Loud), Nosy([1]), Proxy(), Net()
        proxy, lazy = Proxy(), torch.nn.LazyLinear(2)
        freed = torch.ones(5000)
        _ = freed.untyped_storage().resize_(0)
        again = freed
        huge = torch.ones(1).expand(10**6, 10**6)
        x = torch.ones(2, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(torch.detach, note): y = x.exp()
        state, grown = torch.get_rng_state(), torch.ones(2)
        _ = grown.resize_(9)
        gone = weakref.ref(y)
        del y
        assert not calls and gone() is None and lazy.has_uninitialized_params()
        assert torch.equal(state, torch.get_rng_state())
    """
    outcomes = report(code).examples[0].outcomes
    assert all(outcome.computed for outcome in outcomes)
    assert outcomes[13].computed.values[0].moments[:2] == (1, 0)


def test_no_text_and_no_number_of_the_environment_is_recorded(monkeypatch):
    monkeypatch.setenv("PIN", "914273")
    Path("key").write_text("hunter2-hunter2")
    code = f"""
        import os
        pin = int(os.environ["PIN"])
        key = open({str(Path("key").resolve())!r}).read()
        print(key); both = {{key: key}}
    """
    text = json_file.dumps(report(code))
    assert "hunter2" not in text and "914273" not in text


def page(*statements, status="passed"):
    """Each statement is its source, or that with its gap."""
    pairs = [each if isinstance(each, tuple) else (each, None) for each in statements]
    outcomes = tuple(
        Outcome("a.md", line, "skipped" if gap else "ran", gap and "why", gap=gap, source=source)
        for line, (source, gap) in enumerate(pairs, 1)
    )
    return Report((Result("a.md", "a.md", 1, status, outcomes=outcomes),))


BASE = page("import scipy", "data = load()", "print(data)")
NAME, PACKAGE = Gap(Need.NAME, "data"), Gap(Need.PACKAGE, "scipy")


@pytest.mark.parametrize(
    ("head", "lines"),
    [
        (page("x = 1", "import scipy", "rows = load()", ("print(data)", NAME)), [4]),
        (page("import scipy", "data = load()", ("print(date)", NAME)), [3]),
        (page(("print(data)", NAME), "import scipy", "data = load()"), [1]),
        (page("import scipy", ("data = ...", Gap(Need.PLACEHOLDER))), [2]),
        (page(("import scipi", PACKAGE), ("data = load()", replace(PACKAGE, origin=0))), [1, 2]),
        (page(("import scipy", PACKAGE), ("data = load(2)", replace(PACKAGE, origin=0))), []),
        (page("import scipy", ("data = load()", Gap(Need.DIRECTIVE))), []),
        (page("import scipy", ("data = load().cuda()", Gap(Need.DEVICE))), []),
        (page("import scipy", ("trainer.fit(model)", NAME)), []),
        (page("import scipy", "data = load()", ("print(data)", NAME), "print(data)"), []),
    ],
)
def test_a_statement_that_ran_and_has_an_unexplained_gap_is_lost(head, lines):
    assert [each.line for loss in compare(head, BASE).losses for each in loss] == lines
    assert not compare(head, head).lost


@settings(derandomize=True)
@given(*[st.lists(st.text("ab =", max_size=6), max_size=8)] * 2)
def test_statements_are_paired_once_and_equal_ones_find_each_other(old, new):
    pairs = align(page(*old).examples[0].outcomes, page(*new).examples[0].outcomes)
    assert len(set(pairs.values())) == len(pairs)
    for j, source in enumerate(new):
        if old.count(source) == new.count(source) == 1:
            assert old[pairs[j]] == source


def test_from_two_checks_a_renamed_variable_is_lost_and_an_edited_function_is_the_cause(tmp_path):
    project = Project(tmp_path / "project")
    project.configure('scope = "all"')
    block = "```python\n{}\n```\n\n".format
    project.write("lib.py", "def inner():\n    return 1\n\ndef outer():\n    return inner()\n")
    project.write("a.md", block("data = [1]") + block("total = sum(data)"))
    project.write("b.md", block("import lib\nx = lib.outer()"))
    assert project.docval("check", "a.md", "b.md", "--json", "base.json").status == 0
    project.write("lib.py", "def inner():\n    return 20\n\ndef outer():\n    return inner()\n")
    project.write("a.md", "Prose.\n\n" + block("rows = [1]") + block("total = sum(data)"))
    assert project.docval("check", "a.md", "b.md", "--json", "head.json").status == 0
    reports = project.root / "head.json", "--base", project.root / "base.json"
    output = docval("compare", *reports, status=1)
    assert "Lost checks (1):\n  a.md\n    a.md:8: " in output
    assert "b.md:3: x = lib.outer()" in output and "edited inner." in output
