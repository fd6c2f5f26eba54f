"""Every front end says how many Python blocks it found, which did not run, and what runs them."""

import textwrap

import pytest
from pytest_runs import run_pytest
from sphinx_site import Site

pytestmark = pytest.mark.process

SWITCH = 'plain code, which runs with `scope = "all"`'
PAGES = {
    "plain": """
        .. code-block:: python

           print(1)  # 1

        Then::

           y = model(x)

        .. code-block:: bash

           pip install model
        """,
    "mixed": """
        .. code-block:: python

           size = 2

        >>> size + 1
        3

        Not this:

        >>> 1 / 0  # doctest: +SKIP
        """,
    "quiet": "\n>>> a = 1\n",
    "claim": "\n>>> 1\n1\n",
}
BLOCKS = {"found": 7, "run": 3, "not_run": {SWITCH: 3, "marked SKIP": 1}}
SUMMARY = f"Blocks: 7 found, 3 ran, 4 did not 3 {SWITCH} 1 marked SKIP"
LISTED = [
    f"not run docs/mixed.rst:6 ({SWITCH})",
    "not run docs/mixed.rst:13 (marked SKIP)",
    f"not run docs/plain.rst:6 ({SWITCH})",
    f"not run docs/plain.rst:10 ({SWITCH})",
]
HINT = f"hint: `size` is defined in a block above that did not run: {SWITCH}."
NOTHING = f"Blocks: 2 found, 0 ran, 2 did not 2 {SWITCH} No example found."


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "project")
    for name, text in PAGES.items():
        site.write(f"docs/{name}.rst", f"{name}\n=====\n{textwrap.dedent(text)}")
    return site


def words(text):
    return " ".join(text.split())


def listed(run):
    return [words(line) for line in run.output.splitlines() if "not run docs/" in line]


def test_the_command_counts_them_also_from_the_cache(site):
    first, cached = site.check("docs"), site.check("docs", "-v")
    for run in (first, cached):
        assert run.report["blocks"] == BLOCKS
        assert SUMMARY in words(run.output) and HINT in run.output
    assert (listed(first), listed(cached)) == ([], LISTED)
    assert "ran docs/quiet.rst (cached) " in words(cached.output)
    assert "passed docs/claim.rst (cached) " in words(cached.output)


def test_the_switch_that_is_named_runs_them(site):
    run = site.check("docs", "--scope", "all")
    reasons = {"marked SKIP": 1, "a fragment: nothing defines `model`": 1}
    assert (run.status, run.report["blocks"]) == (0, {"found": 7, "run": 5, "not_run": reasons})


def test_finding_no_example_names_the_switch(site):
    for run in (site.check("docs/plain.rst"), run_pytest(site, "--docval", "docs/plain.rst")):
        assert run.status == 5 and NOTHING in words(run.output)


def test_examples_that_were_deselected_are_not_missing(site):
    assert "No example" not in run_pytest(site, "--docval", "docs", "-k", "nothing").output


def test_merged_shards_count_each_block_once(site):
    for index in (1, 2):
        site.docval("check", "docs", "--shard", f"{index}/2", "--json", f"{index}.json")
    assert SUMMARY in words(site.docval("merge", "1.json", "2.json").output)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_counts_them(site, workers):
    run = run_pytest(site, "--docval", "docs", "-v", "-n", workers, plugins=["xdist"])
    assert SUMMARY in words(run.output) and HINT in run.output
    assert listed(run) == LISTED


def test_sphinx_counts_them_also_in_pages_that_it_does_not_read_again(site):
    first, again = site.build(), site.build("-v")
    for run in (first, again):
        assert run.report["blocks"] == BLOCKS
        assert SUMMARY in words(run.output) and HINT in run.output
    assert (listed(first), listed(again)) == ([], LISTED)

    page = words(site.text("docval-report"))
    assert "3 of 7 Python blocks ran." in page
    assert f"3 blocks: {SWITCH.replace('`', '')}" in page and "docs/plain.rst:10" in page
    assert site.marks("quiet") == ["Ran, with no output to check"]
    assert site.marks("claim")[0].startswith("Verified")


def test_a_summary_for_a_pull_request_counts_them(site):
    site.docval("check", "docs", "--json", "head.json")
    output = site.docval("compare", "head.json").output
    assert "3 of 7 Python blocks ran." in output and 'scope = "all"' in output
