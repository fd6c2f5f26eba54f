import subprocess
import sys
import time

from docval.core.model import Result
from docval.frontends import progress
from docval.frontends.cli import display


def test_redirected_output_gets_lines_of_progress_while_nothing_ends(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0.01)
    wanted, printed = "1 of 3 examples checked, 1 failed after", ""
    with display.progress(3, ["b.rst"]) as advance:
        advance(Result("a", "a", 1, "failed"))
        for _ in range(1000):
            time.sleep(0.01)
            if (printed := printed + capsys.readouterr().err).count(wanted) > 1:
                break
    assert printed.count(wanted) > 1
    assert "running b.rst" in printed


def test_a_failure_is_printed_once_while_other_examples_run(project, tmp_path):
    project.write("a.rst", ">>> 1\n2\n")
    for name in "bcd":
        project.write(f"{name}.rst", ">>> int('x')\n")
    release = tmp_path / "release"
    waiting = f">>> while not os.path.exists({str(release)!r}): time.sleep(0.1)\n"
    project.write("e.rst", f">>> import os, time\n{waiting}")
    command = [sys.executable, "-m", "docval", "check", "-j", "2"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("a.rst:1: error") for line in process.stdout)
        release.touch()
        rest = process.stdout.read()
    assert "a.rst:1" not in rest and "4 failed, 1 " in rest
    assert "3 failures have one cause: ValueError: invalid literal" in rest
