"""Notebooks in `docval fix`, in pytest, and in a project that never asked for them."""

import pytest
from notebook_support import code, error, notebook, picture, result, stream

pytestmark = pytest.mark.process


@pytest.mark.parametrize("layout", [{}, {"indent": None, "joined": True}])
def test_fix_rewrites_the_stale_outputs_alone(project, layout):
    def saved(printed, shown, message):
        return notebook(
            code("print('a')\nprint(1)\n2", stream(f"a\n{printed}\n"), picture(), result(shown)),
            code("import random\nrandom.random()", result("0.123")),
            code("0.1 + 0.2", result("0.3")),
            code("1 / 0", error("ZeroDivisionError", message)),
            **layout,
        )

    file = project.write("a.ipynb", saved("5", "[2,\n 3]", "old"))
    run = project.docval("fix", "a.ipynb")
    assert run.status == 0, run.output
    assert file.read_text() == saved("1", "2", "division by zero")


def test_pytest_collects_notebooks(project):
    project.write("right.ipynb", notebook(code("1", result("1"))))
    project.write("wrong.ipynb", notebook(code("1", result("2"))))
    project.write("unnamed.ipynb", notebook(code("1", result("2"))))
    for mode in ("workers", "in-process"):
        run = project.python(
            "-m", "pytest", "--docval", f"--docval-mode={mode}", "right.ipynb", "wrong.ipynb"
        )
        assert "1 failed, 1 passed" in run.output, run.output
        assert "error: cell 1: documented 2, got 1" in run.output


def test_the_default_scope_runs_no_notebook_and_imports_no_library_for_one(project):
    project.configure('writable = ["."]')
    project.write("page.rst", ">>> 1\n1\n")
    project.write("a.ipynb", notebook(code("%time open('ran', 'w')")))
    project.write("broken.ipynb", "{")
    project.write("b.qmd", "```{python}\nopen('ran', 'w')\n```\n")
    project.write("c.py", "# %%\nopen('ran', 'w')\n")
    run = project.check(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (run.status, run.statuses) == (0, {"page.rst": "passed"})
    assert (run.report["blocks"]["found"], run.report["blocks"]["run"]) == (5, 1)
    assert not (project.root / "ran").exists()
    assert "IPython" not in run.output and "nbformat" not in run.output
