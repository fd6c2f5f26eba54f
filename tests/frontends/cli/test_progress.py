import time

from docval.core.model import Result
from docval.frontends.cli import display


def test_redirected_output_gets_lines_of_progress_while_nothing_ends(monkeypatch, capsys):
    monkeypatch.setattr(display, "_PROGRESS_SECONDS", 0.01)
    wanted, printed = "1 of 3 examples checked, 1 failed after", ""
    with display.progress(3) as advance:
        advance(Result("a", "a", 1, "failed"))
        for _ in range(1000):
            time.sleep(0.01)
            if (printed := printed + capsys.readouterr().err).count(wanted) > 1:
                break
    assert printed.count(wanted) > 1
