"""`docval fix` leaves a file proved or as it was, and still its owner's."""

import os

import pytest

from docval.core.config import Settings
from docval.core.files import write_atomically
from docval.fix.fixtures import SecondOpinion
from docval.fix.repair import repair


def test_an_interrupted_recheck_puts_the_old_text_back(project):
    page = project.write("a.rst", ">>> 1 + 1\n3\n")
    settings = Settings(project.root)
    seen = []

    def check(session, examples):
        seen.append(page.read_text())
        if len(seen) > 1:
            raise KeyboardInterrupt
        return session.check(examples)

    with pytest.raises(KeyboardInterrupt):
        repair(
            settings,
            [],
            lambda session: session.collect([page], []),
            check,
            SecondOpinion(settings, {}),
            write=True,
        )
    assert seen[1] == ">>> 1 + 1\n2\n"
    assert page.read_text() == ">>> 1 + 1\n3\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write another user's file")
def test_a_file_keeps_its_owner(tmp_path):
    file = tmp_path / "a.rst"
    file.write_text("old")
    os.chown(file, 1234, 5678)
    write_atomically(file, b"new")
    assert (file.stat().st_uid, file.stat().st_gid, file.read_text()) == (1234, 5678, "new")
