"""Asks git what it ignores."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

_LIST = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def ignored_paths(folder: Path) -> set[Path]:
    """The ignored files and folders under `folder`; none where it is ignored as a whole."""
    if any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        listing = _git(folder, *_LIST)
    elif (folder / ".gitignore").is_file():
        # An unpacked archive has the file but no repository.
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--bare", "--template=", empty)
            listing = _git(folder, f"--git-dir={empty}", "--work-tree=.", *_LIST)
    else:
        return set()
    return {folder / name for name in listing.split("\0") if name} - {folder}


def _git(folder: Path, *arguments: str) -> str:
    # A hook's variables point at its own repository, relative to that one's top.
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)
