import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.core.config import Settings
from docval.core.model import Finding, Outcome, Report, Result, UnrunBlock, UsageError
from docval.report import baseline, known_failures
from docval.report.known_failures import Entry, KnownFailures

FILE = "docval-known-failures.txt"
A, B = "a" * 16, "b" * 16


def failing(*marks):
    findings = tuple(Finding("output", "error", "p", 1, "m", fingerprint=mark) for mark in marks)
    return Result("page", "p", 1, "failed" if marks else "passed", findings=findings)


@pytest.mark.parametrize(
    ("marks", "known", "mended"),
    [
        ((A, B), True, ()),
        ((A,), True, ("page",)),
        ((), False, ("page",)),
        ((A, A, B), False, ()),
        ((A, "c" * 16), False, ()),
    ],
)
def test_only_recorded_failures_are_known(marks, known, mended):
    record = KnownFailures([Entry("page", "output", A), Entry("page", "output", B)])
    assert record.apply(failing(*marks)).known == known
    assert record.mended([failing(*marks)]) == mended


def test_a_skipped_example_is_not_mended():
    record = KnownFailures([Entry("page", "output", A)])
    assert record.mended([replace(failing(), status="skipped")]) == ()


@given(names=st.lists(st.text(min_size=1), max_size=4), message=st.text())
def test_any_id_and_message_survive_the_file(tmp_path, names, message):
    entries = [Entry(name, "output", A, message) for name in names]
    known_failures.write(entries, Settings(tmp_path))
    assert list(known_failures.load(Settings(tmp_path)).entries) == sorted(entries)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_as_an_editor_saves_it(tmp_path, encoding):
    (tmp_path / FILE).write_bytes(f"é b | output | {A} | m  \r\n\r\n".encode(encoding))
    assert known_failures.load(Settings(tmp_path)).entries == (Entry("é b", "output", A),)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"page | output", "expected"),
        (b"<<<<<<< HEAD", "merge conflict"),
        (b"\xff", "not UTF-8"),
        (b"# docval known failures, format 3", "newer docval"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, line, cause):
    (tmp_path / FILE).write_bytes(f"page | output | {A}\n".encode() + line)
    with pytest.raises(UsageError, match=rf"{FILE}:2: .*{cause}"):
        known_failures.load(Settings(tmp_path))


def test_adoption(project):
    project.write("a.rst", ">>> 1 + 1\n3\n")
    project.write("b.rst", ">>> missing\n")
    assert "2 added" in project.docval("baseline").output
    recorded = (project.root / FILE).read_text()

    project.write("a.rst", "Moved down.\n\n>>> 1 + 1\n3\n")
    assert project.check().status == 0
    project.docval("baseline", "a.rst")
    assert (project.root / FILE).read_text() == recorded

    project.write("a.rst", ">>> 1 + 1\n4\n")
    project.write("b.rst", ">>> 1\n1\n")
    run = project.check()
    assert (run.status, run.report["mended"]) == (1, ["b.rst"])

    (project.root / "a.rst").unlink()
    assert "0 added, 2 removed" in project.docval("baseline").output


def test_a_failure_whose_statement_was_skipped_is_not_mended(project):
    project.write("a.rst", ">>> 1\n1\n>>> 1 + 1  # docval: +REQUIRES(env:WIDE)\n3\n")
    project.docval("baseline", env={"WIDE": "1"})
    assert project.check(env={"WIDE": "1"}).examples["a.rst"]["known"]
    run = project.check()
    assert (run.statuses, run.report["mended"]) == ({"a.rst": "partial"}, [])


def ids(project):
    return [entry.id for entry in known_failures.load(Settings(project.root)).entries]


def test_baseline_keeps_the_entries_of_what_it_did_not_read(project):
    project.configure('optional-packages = ["extra_pkg"]')
    for name in ("a.rst", "docs/b.rst"):
        project.write(name, ">>> 1\n2\n")
    project.write("shapes.py", 'import extra_pkg\ndef f():\n    """\n    >>> 1\n    2\n    """\n')
    extra = {"PYTHONPATH": str(project.write(".extra/extra_pkg.py", "").parent)}
    project.docval("baseline", env=extra)
    assert ids(project) == ["a.rst", "docs/b.rst", "shapes.f"]

    subprocess.run([sys.executable, "-m", "docval", "baseline"], cwd=project.root / "docs")
    assert "0 added, 0 removed" in project.docval("baseline").output
    assert ids(project) == ["a.rst", "docs/b.rst", "shapes.f"]

    project.write("shapes.py", 'def g():\n    """\n    >>> 1\n    1\n    """\n')
    project.write("a.rst", "No example.\n")
    project.docval("baseline", env=extra)
    assert ids(project) == ["docs/b.rst"]


def test_baseline_keeps_a_skipped_failure_beside_a_new_one(tmp_path):
    known_failures.write([Entry("page", "output", A)], Settings(tmp_path))
    in_part = replace(failing(B), outcomes=(Outcome("p", 1, "skipped"),))
    assert baseline.update(Report((in_part,)), True, Settings(tmp_path)) == baseline.Update(2, 1, 0)


def test_baselines_at_once_lose_no_entry(tmp_path):
    results = [Report((replace(failing(A), id=f"page{number}"),)) for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda own: baseline.update(own, False, Settings(tmp_path)), results))
    assert len(known_failures.load(Settings(tmp_path)).entries) == 24


@pytest.mark.parametrize(("unrun", "kept"), [((UnrunBlock("a.md", 1, "scope"),), 1), ((), 0)])
def test_baseline_keeps_a_page_that_another_scope_runs(tmp_path, unrun, kept):
    (tmp_path / "a.md").touch()
    known_failures.write([Entry("a.md", "output", A)], Settings(tmp_path))
    report = Report((failing(),), unrun_blocks=unrun)
    assert baseline.update(report, True, Settings(tmp_path)).total == kept


def test_an_old_entry_that_holds_a_secret_still_matches_and_loses_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", token := "made_up_0123456789abcdef")
    (tmp_path / FILE).write_text(f"page | error | {A[:12]} | OSError: {token} is wrong\n")
    error = Finding("error", "error", "p", 1, "OSError: [masked] is wrong", fingerprint=B)
    result = replace(failing(B), findings=(error,))
    assert known_failures.load(Settings(tmp_path)).apply(result).known
    baseline.update(Report(()), False, Settings(tmp_path))
    assert token not in (tmp_path / FILE).read_text()
    assert known_failures.load(Settings(tmp_path)).apply(result).known
