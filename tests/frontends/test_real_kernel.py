"""Notebooks that a real kernel has just stored hold, under the command and in real sites."""

import shutil

import nbclient
import nbformat
import pytest
from preview_servers import unavailable
from sphinx_site import Site

pytestmark = pytest.mark.process

CELLS = [
    "2 + 3",
    "Out[1] * 2, _, _1",
    "In[1], _i",
    "_ = 'mine'",
    "7",
    "_",
    "handle = display('waiting', display_id=True)\nprint('shown')",
    "handle.update('finished')",
    "import asyncio, contextvars\nvariable = contextvars.ContextVar('v')\nvariable.set(1);",
    "task = asyncio.create_task(asyncio.sleep(0, 4))",
    "await task, variable.get()",
    "x = = 1",
    "if True:\nx = 1",
    "cd = 2 + 2\nprint(cd)",
    "get_ipython().ast_node_interactivity = 'last_expr_or_assign'",
    "last = 9",
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    cells = [nbformat.v4.new_markdown_cell("# Book"), *map(nbformat.v4.new_code_cell, CELLS)]
    book = nbformat.v4.new_notebook(cells=cells)
    client = nbclient.NotebookClient(book, allow_errors=True, kernel_name="python3")
    client.execute(cwd=folder)
    return nbformat.writes(book)


def test_every_output_is_checked_and_a_stale_one_is_found(project, stored):
    project.write("right.ipynb", stored)
    stale = stored.replace("\"'finished'\"", "\"'waiting'\"").replace('"4\\n"', '"5\\n"')
    project.write("stale.ipynb", stale)
    run = project.check("right.ipynb", "stale.ipynb")
    assert run.statuses["right.ipynb"] == "passed", run.output
    assert run.examples["right.ipynb"]["claims"]["by_value"] == stored.count('"output_type"')
    assert sorted(finding["cell"] for finding in run.findings()) == [8, 15]


@pytest.mark.parametrize(
    ("tool", "conf"),
    [
        ("myst_nb", "nb_execution_mode = 'o' + 'ff'"),
        ("nbsphinx", "nbsphinx_execute = 'nev' + 'er'"),
    ],
)
def test_a_site_s_own_settings_say_which_notebooks_run(tmp_path, stored, tool, conf):
    if tool == "nbsphinx" and not shutil.which("pandoc"):
        unavailable("nbsphinx needs pandoc")
    site = Site(tmp_path / "site", f"extensions += [{tool!r}]", conf)
    site.configure('scope = "all"\n[[tool.docval.overrides]]\npaths = ["asked.*"]\nflags = ["RUN"]')
    site.write("docs/asked.ipynb", stored)
    site.write("docs/off.ipynb", stored.replace("2 + 3", "1 / 0"))
    run = site.build()
    assert run.status == 0, run.output
    assert run.statuses == {"docs/asked.ipynb": "passed", "docs/off.ipynb": "skipped"}
    assert len(site.marks("asked")) == len(CELLS)
    assert all("switches its execution off" in mark for mark in site.marks("off"))
