"""Installed packages, laid out as their checkouts are."""

import compileall
import importlib.util
import shutil
import sys
from pathlib import Path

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
