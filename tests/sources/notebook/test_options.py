"""What myst-nb, nbsphinx and Quarto are told about a notebook."""

import pytest
from collect_support import sources
from notebook_support import PYTHON, code, notebook, stream

from docval.sources import discover, formats

CELL = "```{python}\nf()\n```\n"


def book(read, conf="", metadata=None, cells=None, **values):
    read.write("docs/conf.py", conf)
    text = notebook(*(cells or [code("f()")]), metadata=PYTHON | (metadata or {}))
    return read.page(text, "docs/slow/book.ipynb", scope="all", **values)


@pytest.mark.parametrize(
    ("conf", "metadata", "runs"),
    [
        ('nb_execution_mode = "off"', {}, False),
        ('jupyter_execute_notebooks = "off"', {}, False),
        ('nbsphinx_execute = "never"', {}, False),
        ('nb_execution_excludepatterns = ["slow/*"]', {}, False),
        ('nb_execution_excludepatterns = ["fast/*", ""]', {}, True),
        ("nb_execution_mode = compute()", {}, True),
        ("this is no Python", {}, True),
        ("", {"mystnb": {"execution_mode": "off"}}, False),
        ("", {"nbsphinx": {"execute": "never"}}, False),
        ('nbsphinx_execute = "never"', {"nbsphinx": {"execute": "always"}}, True),
        ('nb_execution_mode = "off"', {"mystnb": {"execution_mode": "force"}}, True),
    ],
)
def test_a_notebook_that_the_site_switches_off_is_skipped(read, conf, metadata, runs):
    assert (book(read, conf, metadata).statements[0].skip is None) == runs


def test_it_runs_all_the_same_when_it_is_asked_for(read):
    assert not book(read, 'nbsphinx_execute = "never"', flags=("RUN",)).statements[0].skip
    file = read.root / "docs/slow/book.ipynb"
    assert not formats.read(file, read.settings(), [file])[0].statements[0].skip


@pytest.mark.parametrize("name", ["nb_execution_allow_errors", "nbsphinx_allow_errors"])
def test_errors_may_be_allowed(read, name):
    assert book(read, f"{name} = True").statements[0].cell.may_raise
    own = {"mystnb": {"execution_allow_errors": False}, "nbsphinx": {"allow_errors": False}}
    assert not book(read, f"{name} = True", own).statements[0].cell.may_raise


@pytest.mark.parametrize(
    ("tool", "executed"), [("myst_nb", True), ("nbsphinx", False), ("x", False)]
)
def test_whether_the_site_executes_a_notebook_with_some_outputs(read, tool, executed):
    cells = [code("f()", stream("1")), code("g()")]
    assert book(read, f"extensions = [{tool!r}]", cells=cells).run_by_site == executed


def test_quarto(read):
    read.write("site/_quarto.yml", "project:\n  execute-dir: project\n")
    read.write("site/_a.qmd", CELL.replace("f()", "a()"))
    read.write("site/part/_b.qmd", CELL.replace("f()", "b()"))
    text = f'{{{{< include /_a.qmd >}}}}\n\n{{{{< include "_b.qmd" >}}}}\n\n{CELL}'
    page = read.page(text, "site/part/page.qmd", scope="all")
    assert (sources(page), page.folder) == (["a()", "b()", "f()"], "site")
    assert [file.name for file in discover.discover([read.root], read.settings()).files] == [
        "page.qmd"
    ]
    off = read.page(f"---\nexecute:\n  enabled: false\n---\n{CELL}", "off.qmd", scope="all")
    assert "switches" in off.statements[0].skip
