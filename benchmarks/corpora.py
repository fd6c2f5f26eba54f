"""Other people's code for the benchmarks: installed packages and pinned repositories."""

import compileall
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

FETCHED = Path(__file__).parents[1] / ".corpora"

_SEEDING = """
import random, numpy, pytest, torch

@pytest.fixture(autouse=True)
def seed():
    for function in (random.seed, numpy.random.seed, torch.manual_seed):
        function(42)
"""
_NAMES = """
import pytest

@pytest.fixture(autouse=True)
def names(doctest_namespace):
    doctest_namespace.update({{name: __import__(module) for name, module in {!r}.items()}})
"""
#: What each package's own conftest.py provides, which its wheel leaves out.
CONFTESTS = {
    "einops": _NAMES.format({"np": "numpy"}),
    "torchmetrics": _SEEDING,
    "kornia": _NAMES.format({"np": "numpy", "torch": "torch", "kornia": "kornia"}),
}


def check_out(package, folder):
    """Copy a package unedited, and compile it, as any earlier run would have."""
    if not (spec := importlib.util.find_spec(package)):
        sys.exit(f"{package} is not installed; it is in the extra `bench`.")
    without_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spec.origin).parent, folder / package, ignore=without_bytecode)
    (folder / "conftest.py").write_text(CONFTESTS[package])
    (folder / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    compileall.compile_dir(folder, quiet=2)


def checkout(repository, commit):
    """The files of a GitHub repository at a commit. They are fetched once, and never committed."""
    folder = FETCHED / f"{repository.replace('/', '+')}@{commit[:12]}"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.part")
        for command in (
            ["init", "--quiet"],
            ["fetch", "--quiet", "--depth=1", f"https://github.com/{repository}", commit],
            ["checkout", "--quiet", "FETCH_HEAD"],
        ):
            draft.mkdir(parents=True, exist_ok=True)
            subprocess.run(["git", *command], cwd=draft, check=True)
        draft.rename(folder)
    return folder
