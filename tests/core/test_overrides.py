"""Settings differ by path or module."""

import pytest

from docval.core import config
from docval.core.model import UsageError


def test_each_example_gets_the_last_override_that_names_it(project):
    project.configure(
        """
        setup = "where = 'everywhere'"
        exclude = ["pkg.a.excluded"]

        [[tool.docval.overrides]]
        modules = ["pkg"]
        setup = "where = 'pkg'"

        [[tool.docval.overrides]]
        modules = ["pkg.a.special"]
        paths = ["guide/*.rst"]
        setup = "where = 'special'"

        [[tool.docval.overrides]]
        paths = ["slow.rst", "loud.rst"]
        timeout = 0.2
        max-output = 100

        [[tool.docval.overrides]]
        paths = ["old.rst"]
        modules = ["pkg.a.old"]
        flags = ["+SKIP"]
        """
    )
    shown = {"usual": "'pkg'", "special": "'special'", "excluded": "0", "old": "0"}
    project.write("pkg/__init__.py", "")
    project.write(
        "pkg/a.py", "".join(f'def {n}():\n    """>>> where\n    {v}"""\n' for n, v in shown.items())
    )
    project.write("index.rst", ">>> import time; time.sleep(0.3); where\n'everywhere'\n")
    project.write("guide/page.rst", ">>> where\n'special'\n")
    project.write("old.rst", ">>> 1 / 0\n")
    project.write("slow.rst", ">>> import time; time.sleep(30)\n")
    project.write("loud.rst", ">>> print('x' * 1000)\n")
    run = project.check(".")
    assert run.errors == [("output-limit", "loud.rst", 1), ("timeout", "slow.rst", 1)]
    assert {name for name, status in run.statuses.items() if status == "passed"} == {
        *("pkg.a.usual", "pkg.a.special", "index.rst", "guide/page.rst")
    }
    assert run.statuses["old.rst"] == run.statuses["pkg.a.old"] == "skipped"
    assert "pkg.a.excluded" not in run.statuses


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("timeout = 1", "needs `paths` or `modules`"),
        ("paths = ['a']\njobs = 2", "cannot set 'jobs'"),
        ("paths = ['a']\ntimeout = 'long'", "timeout: expected a positive number"),
    ],
)
def test_a_wrong_override_names_its_file_and_cause(project, table, message):
    project.configure(f"[[tool.docval.overrides]]\n{table}")
    with pytest.raises(UsageError, match=rf"pyproject.toml:2: .*{message}"):
        config.load(project.root)
