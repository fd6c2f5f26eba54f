"""Follows docs/tutorial.md: saves its files, runs its commands, and compares what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^(`{3,})(\w+)\n(.*?)^\2$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


@pytest.mark.process
def test_the_tutorial_ends_green_with_a_preview(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    failed = []
    for name, _, language, text in BLOCK.findall(TUTORIAL.read_text()):
        if language != "console":
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
            continue
        for command, shown in COMMAND.findall(text):
            done = subprocess.run(
                command,
                shell=True,
                cwd=tmp_path,
                env={**os.environ, **AUTHOR, "PATH": path, "NO_COLOR": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=600,
            )
            pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
            # A slow machine prints lines of progress first.
            assert re.search(f"{pattern}\\Z", done.stdout, re.DOTALL), f"{command}\n{done.stdout}"
            failed += [command] * bool(done.returncode)
    assert failed == ["docval check", "docval fix"]
    assert "gradient checked" in (tmp_path / "www" / "index.html").read_text()
    assert "keep the dtype" in (tmp_path / "www" / "pr-1" / "index.html").read_text()
