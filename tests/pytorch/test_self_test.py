"""Each check proves that it sees on this torch, and says so where it does not."""

import pytest
import torch
from autograd_pages import cube, needs_torch, observe, script

from docval.core.config import Settings
from docval.pytorch import private, self_test
from docval.pytorch.checks import CHECKS, Gradients

TESTS = [
    pytest.param(
        check,
        test,
        id=f"{check.__name__} {test.part}",
        marks=[needs_torch("2.8")] * ("cond" in test.source),
    )
    for check in CHECKS
    for test in check.self_tests
]


@pytest.fixture
def forgotten(monkeypatch):
    monkeypatch.setattr(self_test, "_passed", set())


@pytest.mark.parametrize(("check", "test"), TESTS)
def test_it_passes_here_and_fails_for_a_check_that_observes_nothing(check, test, monkeypatch):
    assert self_test.finds_fault(check, test)
    assert self_test.finds_fault(check, test), "it cannot be repeated"
    monkeypatch.setattr("docval.pytorch.context.Context.add", lambda *_: None)
    assert not self_test.finds_fault(check, test)


def test_a_patch_that_torch_bypasses_makes_the_check_unavailable(forgotten, monkeypatch):
    monkeypatch.setattr(private, "apply_owner", lambda: type("Bypassed", (), {}))
    trace = observe(script("pass", cube("x"), "Cube.apply(leaf(1.0, 2.0))"))
    (finding,) = trace.findings
    assert (finding.code, finding.severity, finding.line) == ("unavailable", "note", 3)
    assert finding.message == f"the gradient check is unavailable on torch {torch.__version__}"
    assert trace.gradients == ()
    assert observe("x = 1").findings == ()
    assert observe("x = 1", library_functions=("cubes.*",)).findings != ()


def test_only_a_pass_is_cached(forgotten, monkeypatch, tmp_path):
    (tmp_path / ".docval_cache").mkdir()
    arguments = Gradients, Gradients.self_tests[0], Settings(tmp_path)
    answers = [False, True, False]
    monkeypatch.setattr(self_test, "finds_fault", lambda *_: answers.pop(0))
    assert not self_test.passes(*arguments)
    assert self_test.passes(*arguments)
    self_test._passed.clear()
    assert self_test.passes(*arguments)
    monkeypatch.setattr(torch.version, "git_version", "another build")
    assert not self_test.passes(*arguments)
