"""Docstrings that include their set-up from the docs, and keep their groups apart."""

import pytest
from pytest_runs import run_pytest
from sphinx_site import Site

pytestmark = pytest.mark.process

MODULE = '''
def add(items):
    """Add an item.

    .. include:: defaults.rst
       :start-after: :orphan:

    .. testcode:: 1

       print(add(items))

    .. testoutput:: 1

       [0, 1]

    .. testcode:: 2

       print(add(add(items)))

    .. testoutput:: 2

       [0, 1, 1]
    """
    items.append(1)
    return items
'''
DEFAULTS = """
:orphan:

.. testcode:: default, 1, 2, 3

   from tally import *
   items = [0]
"""
PASSED = {"tally.add#1": "passed", "tally.add#2": "passed"}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "project", "exclude_patterns = ['defaults.rst']")
    site.configure('scope = "all"\npython-path = ["lib"]')
    site.write("lib/tally.py", MODULE)
    site.write("docs/defaults.rst", DEFAULTS)
    site.write("docs/api.rst", "API\n===\n\n.. autofunction:: tally.add\n")
    return site


def test_each_group_starts_from_the_included_set_up(site):
    assert site.check("lib").statuses == PASSED
    assert run_pytest(site, "--docval", "lib").status == 0


def test_a_build_marks_each_group_and_notices_an_edit_of_the_set_up(site):
    assert site.build("-W").statuses == PASSED
    assert sum(mark.startswith("Verified") for mark in site.marks("api")) == 2
    site.edit("docs/defaults.rst", "[0]", "[5]")
    assert set(site.build().statuses.values()) == {"failed"}


def test_the_cache_notices_an_edit_of_the_set_up_and_fix_mends_each_group(site):
    site.check("lib")
    site.edit("docs/defaults.rst", "items = [0]", "\n" * 50 + "   items = [5]")
    assert set(site.check("lib").statuses.values()) == {"failed"}
    assert site.docval("fix", "lib").status == 0
    assert (site.root / "lib/tally.py").read_text() == MODULE.lstrip().replace("[0,", "[5,")


def test_a_copy_of_the_file_is_no_rival(site):
    site.write("docs/generated/defaults.rst", DEFAULTS)
    assert site.check("lib").statuses == PASSED


def test_a_file_that_cannot_be_told_from_another_is_named(site):
    site.write("docs/other/defaults.rst", "Other text.")
    notes = {finding["message"] for finding in site.check("lib").findings("note")}
    assert notes == {"defaults.rst is not included: the docs have several files of that name"}


def test_the_default_scope_runs_no_included_code_and_names_the_switch(site):
    run = site.check("lib", "--scope", "prompts")
    assert run.statuses == {"tally.add": "failed"}
    assert 'included by a docstring, and so runs with `scope = "all"`' in run.findings()[0]["hint"]
    assert sum(run.report["blocks"]["not_run"].values()) == 1
