"""`--docval` beside the other doctest plugins, and with their settings."""

import pytest
from pytest_runs import run_pytest

PEERS = ["doctestplus", "xdoctest"]


@pytest.mark.parametrize(
    "options",
    [
        ["--doctest-modules", "--doctest-glob=*.rst"],
        ["--doctest-plus", "--doctest-rst"],
        ["--doctest-plus", "--xdoctest", "--xdoctest-glob=*.rst"],
    ],
)
def test_nothing_is_collected_twice(project, options):
    project.write("test_mod.py", 'def test_it():\n    """\n    >>> 1\n    1\n    """\n')
    project.write("page.rst", ">>> 1\n1\n")
    if "--doctest-rst" in options:
        project.write("docs/api/generated.rst", ">>> 1\n2\n")
    run = run_pytest(project, "--docval", *options, plugins=PEERS)
    assert run.items == [(name, "passed") for name in ("page.rst", "test_mod.test_it", "test_it")]


def test_their_settings_are_read(project):
    project.write(
        "pytest.ini",
        """
        [pytest]
        doctest_optionflags = FLOAT_CMP MY_FLAG
        doctest_plus_rtol = 0.1
        doctest_encoding = latin-1
        doctest_norecursedirs = old
        doctest_subpackage_requires = needs/* = no_such_package;pytest
        text_file_comment_chars = .tex=%%%
        filterwarnings = error
        """,
    )
    project.configure('[tool.xdoctest]\noptions = "+ignore_exception_detail"')
    project.write("near.rst", ">>> 1.05\n1.000\n")
    project.write("far.rst", ">>> 1.5\n1.000\n")
    project.write(
        "detail.rst", ">>> 1 / 0\nTraceback (most recent call last):\nZeroDivisionError: x"
    )
    (project.root / "latin.rst").write_bytes(">>> ord('é')\n233\n".encode("latin-1"))
    project.write("old/a.rst", ">>> 1\n2\n")
    project.write("needs/a.rst", ">>> 1\n2\n")
    project.write("a.tex", "%%% doctest-skip::\n\n>>> 1\n2\n")
    project.write("preamble.rst", ">>> given\n7\n")
    project.write("broken.py", '""">>> 1"""\nimport no_such_package\n')
    options = [
        "--doctest-glob=*.tex",
        "--doctest-ignore-import-errors",
        "--doctest-report=ndiff",
        r"--xdoctest-global-exec=a = 3\ngiven = a + 4",
    ]
    run = run_pytest(project, "--docval", *options, plugins=PEERS)
    assert run.outcomes == {
        "near.rst": "passed",
        "far.rst": "failed",
        "detail.rst": "passed",
        "latin.rst": "passed",
        "needs/a.rst": "skipped",
        "a.tex": "skipped",
        "preamble.rst": "passed",
        "broken": "skipped",
    }, run.output
    for notice in ("MY_FLAG is a custom", "--doctest-report has no effect", "Warning filters"):
        assert notice in run.output


def test_it_works_without_any_doctest_plugin(project):
    project.write("a.rst", ">>> getfixture('tmp_path').is_dir()\nTrue\n")
    assert run_pytest(project, "--docval", "-pno:doctest").outcomes == {"a.rst": "passed"}


def test_the_doctest_dialect_has_pytests_default_flag(project):
    project.write("cut.rst", ">>> 'abc'\n'a...'\n")
    project.write("silent.rst", ">>> 1\n")
    run = run_pytest(project, "--docval", "--docval-set", "dialect=doctest")
    assert run.outcomes == {"cut.rst": "passed", "silent.rst": "failed"}
