"""Which scripts and notebooks count as run by the project's site."""

import json

import pytest

from docval.core.config import Settings
from docval.sources import formats

GALLERY = "import os, re\nextensions = ['sphinx_gallery.gen_gallery']\n"


def fate(root, conf, name, text='"""Title"""\nx = 1\n', gallery=("examples",)):
    for path, content in ((root / "docs/conf.py", conf), (root / name, text)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (example,) = formats.read(root / name, Settings(root, gallery=gallery, scope="all"))
    return example.skip or ("site" if example.run_by_site else "confined")


@pytest.mark.parametrize(
    ("table", "name", "expected"),
    [
        ("{}", "examples/plot_a.py", "site"),
        ("{}", "examples/basics/plot_a.py", "site"),
        ("{}", "examples/train.py", "filename_pattern leaves"),
        ("{}", "examples/basics/helpers/plot_a.py", "does not hold"),
        ("{}", "tools/plot_a.py", "does not hold"),
        ("{'examples_dirs': '../tutorials'}", "examples/train.py", "confined"),
        ("{'filename_pattern': '.*'}", "examples/train.py", "site"),
        ("dict(ignore_pattern='gpu')", "examples/plot_gpu.py", "ignore_pattern"),
        ("{'plot_gallery': 'False'}", "examples/plot_a.py", "plot_gallery is off"),
        ("{'filename_pattern': re.escape(os.sep) + 'demo'}", "examples/demo.py", "site"),
        ("{'filename_pattern': os.getenv('UNSET', 'demo')}", "examples/plot_a.py", "leaves it"),
        ("{}\nsphinx_gallery_conf['ignore_pattern'] = f'{1}'", "examples/plot_1.py", "ignore_"),
        ("{'ignore_pattern': ignore_pattern}\nignore_pattern = 'a'", "examples/plot_a.py", "ign"),
        ("{'filename_pattern': chosen()}", "examples/train.py", "computes"),
        ("{'filename_pattern': chosen()}", "examples/plot_a.py", "confined"),
        ("load_conf()", "examples/plot_a.py", "confined"),
        ("{'ignore_pattern': os.remove('docs/conf.py')}", "examples/plot_a.py", "confined"),
    ],
)
def test_a_script_runs_as_the_gallery_says(tmp_path, monkeypatch, table, name, expected):
    monkeypatch.chdir(tmp_path)
    assert expected in fate(tmp_path, f"{GALLERY}sphinx_gallery_conf = {table}\n", name)
    assert (tmp_path / "docs/conf.py").exists()


def test_a_script_that_no_site_runs_is_confined(tmp_path):
    assert fate(tmp_path, "extensions = []", "examples/train.py") == "confined"


@pytest.mark.parametrize(
    ("conf", "name", "has_run", "expected"),
    [
        ("extensions = []", "docs/a.ipynb", False, "confined"),
        ("extensions = ['myst_nb']", "docs/a.ipynb", False, "site"),
        ("extensions = ['myst_nb']", "docs/a.ipynb", True, "confined"),
        ("extensions = ['myst_nb']", "notebooks/a.ipynb", False, "confined"),
        ("extensions = ['myst_nb']; nb_execution_mode = 'off'", "docs/a.ipynb", False, "confined"),
        ("extensions = ['myst_nb']; nb_execution_mode = 'force'", "docs/a.ipynb", True, "site"),
        ("extensions = ['myst_nb']; nb_execution_mode = mode()", "docs/a.ipynb", False, "confined"),
        ("extensions = ['nbsphinx']", "docs/a.ipynb", False, "site"),
        ("extensions = ['nbsphinx']", "docs/a.ipynb", True, "confined"),
        (
            "extensions = ['nbsphinx']; exclude_patterns = ['x']",
            "docs/x/a.ipynb",
            False,
            "confined",
        ),
    ],
)
def test_a_notebook_is_confined_unless_the_site_executes_it(
    tmp_path, conf, name, has_run, expected
):
    outputs = [{"output_type": "stream", "name": "stdout", "text": "1\n"}] * has_run
    cell = {"cell_type": "code", "metadata": {}, "source": "print(1)", "outputs": outputs}
    cell["execution_count"] = 1 if has_run else None
    text = json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]})
    assert fate(tmp_path, conf, name, text) == expected
