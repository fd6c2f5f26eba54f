"""Examples as pytest items, run in workers."""

import json
import subprocess
import sys

import pytest
from pytest_runs import run_pytest
from support import Project


def fill(project):
    project.write("pkg/__init__.py", "from pkg.core import right, wrong")
    project.write(
        "pkg/core.py",
        '''
        def right():
            """
            >>> 1 + 1
            2
            """

        def wrong():
            """
            >>> 1 + 1
            3
            """
        ''',
    )
    project.write("docs/off.md", "```\n>>> 1  # doctest: +SKIP\n2\n```\n")
    project.write("docs/part.rst", ">>> 1\n1\n>>> 1  # doctest: +SKIP\n2\n")
    project.write("examples/plot_sum.py", '"""Sum"""\nprint(1 + 2)  # Out: 3\n')
    project.write("tests/test_plain.py", "def test_plain():\n    assert 1 + 1 == 2\n")
    return project


OUTCOMES = {
    "docs/off.md": "skipped",
    "docs/part.rst": "passed",
    "examples/plot_sum.py": "passed",
    "pkg.right": "passed",
    "pkg.wrong": "failed",
    "test_plain": "passed",
}
CLAIMS = "Claims: 6 documented, 4 checked by value, 0 by structure, 2 not checked"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return fill(Project(tmp_path_factory.mktemp("items")))


def test_it_is_off_and_light_unless_asked(project):
    fill(project).write(
        "tests/test_light.py",
        """
        import sys

        def test_light():
            ours = {name for name in sys.modules if name.startswith("docval")}
            assert ours == {"docval", "docval.fix", "docval.frontends", "docval.frontends.pytest"}
        """,
    )
    assert run_pytest(project).outcomes == {"test_light": "passed", "test_plain": "passed"}


def test_one_item_for_each_example_and_last_failed(sample):
    run = run_pytest(sample, "--docval", "-v", "-rsf")
    assert (run.status, run.outcomes) == (1, OUTCOMES), run.output
    assert "pkg/core.py:9: error: " in run.output
    assert "docs/part.rst::docs/part.rst PASSED IN PART" in run.output
    assert "SKIPPED [1] docs/off.md:2: marked SKIP" in run.output
    assert "FAILED pkg/core.py::pkg.wrong - " in run.output
    assert CLAIMS in run.output
    assert "pytest's process" not in run.output
    assert run_pytest(sample, "--docval", "--lf").outcomes == {"pkg.wrong": "failed"}


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["-k", "right or plain", "-m", "docval"], ["pkg.right"]),
        (
            ["pkg/core.py::pkg.right", "docs/part.rst::docs/part.rst"],
            ["pkg.right", "docs/part.rst"],
        ),
        (["pkg", "--deselect=pkg/core.py::pkg.core.wrong"], ["pkg.right"]),
        (["-k", "pkg.core.right"], ["pkg.right"]),
        (["-x", "pkg", "examples"], ["pkg.right", "pkg.wrong"]),
    ],
)
def test_selection(sample, arguments, names):
    assert list(run_pytest(sample, "--docval", *arguments).outcomes) == names


def test_xdist_gives_the_same_items_coverage_and_report(sample):
    arguments = "--docval", "-n2", "--docval-set=json=out.json", "--docval-set=cache=false"
    run = run_pytest(sample, *arguments, plugins=["xdist"])
    assert run.outcomes == OUTCOMES, run.output
    assert CLAIMS in run.output
    assert len(json.loads((sample.root / "out.json").read_text())["examples"]) == 5


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_fail_under_counts_what_pytest_skips(project, workers):
    project.configure("fail-under = 60")
    project.write("a.rst", ">>> 1\n1\n")
    project.write("b.rst", ">>> 1\n1\n")
    project.write(
        "conftest.py",
        """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                if isinstance(item, pytest.DoctestItem) and item.name == "b.rst":
                    item.add_marker(pytest.mark.skip)
        """,
    )
    run = run_pytest(project, "--docval", workers, plugins=["xdist"])
    assert (run.status, run.outcomes) == (1, {"a.rst": "passed", "b.rst": "skipped"})
    assert "Too few claims were checked: 50%" in run.output


def test_known_failures_and_mended_entries(project):
    project.write("old.rst", ">>> 1\n2\n")
    project.write("mended.rst", ">>> 1\n2\n")
    project.docval("baseline")
    project.write("mended.rst", ">>> 1\n1\n")
    for mode in ("workers", "in-process"):
        run = run_pytest(project, "--docval", f"--docval-mode={mode}")
        assert (run.status, run.outcomes) == (0, {"mended.rst": "passed", "old.rst": "xfailed"})
        assert "drops them):\n  mended.rst" in run.output


def test_a_crash_or_failed_import_fails_only_its_item(project):
    project.write("conftest.py", "collect_ignore = list(['ignored.py'])")
    project.write("exits.rst", ">>> import os\n>>> os._exit(0)\n")
    project.write("dies.py", '""">>> 1"""\nimport os\nos._exit(0)\n')
    project.write("broken.py", '""">>> 1"""\nimport no_such_package\n')
    project.write("ignored.py", f'""">>> 1"""\nopen({str(project.root / "ran")!r}, "w")\n')
    project.write("fine.py", '""">>> 1"""\n')
    run = run_pytest(project, "--docval")
    failed = dict.fromkeys(["broken", "dies", "exits.rst"], "failed")
    assert run.outcomes == failed | {"fine": "passed"}, run.output
    assert not (project.root / "ran").exists()


def test_a_conftest_that_only_defines_things_leaves_failures_in_workers(project):
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef unused(): ...")
    project.write("a.rst", ">>> import sys\n>>> 'conftest' in sys.modules\nTrue\n")
    assert run_pytest(project, "--docval").outcomes == {"a.rst": "failed"}


def test_a_named_script_runs_once_and_named_tests_still_run(project):
    project.configure('writable = ["."]')
    project.write("plot_a.py", '"""A"""\nwith open("log", "a") as log:\n    log.write("x")\n')
    project.write("checks.py", 'def test_it():\n    """>>> 1"""\n')
    run = run_pytest(project, "--docval", "plot_a.py", "checks.py")
    assert list(run.outcomes) == ["plot_a.py", "checks.test_it", "test_it"]
    assert (project.root / "log").read_text() == "x"


def test_without_arguments_the_paths_setting_joins_testpaths(project):
    fill(project).configure(
        """
        paths = ["docs"]
        modules = ["pkg"]
        exclude = ["off.md"]

        [tool.pytest.ini_options]
        testpaths = ["tests"]
        """
    )
    run = run_pytest(project, "--docval", "-n1", plugins=["xdist"])
    assert set(run.outcomes) == {"test_plain", "docs/part.rst", "pkg.right", "pkg.wrong"}


def test_examples_run_where_pytest_was_started_and_see_its_pythonpath(project):
    project.configure('[tool.pytest.ini_options]\npythonpath = ["lib"]')
    project.write("lib/helper.py", "VALUE = 7")
    project.write("docs/data.txt", "here")
    project.write("docs/a.rst", ">>> import helper\n>>> open('data.txt').read()\n'here'\n")
    command = [sys.executable, "-P", "-m", "pytest", "--docval"]
    done = subprocess.run(command, cwd=project.root / "docs", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("settings", "argument", "message"),
    [
        ("timout = 3", "-q", "Did you mean 'timeout'?"),
        ("", "--docval-set=seed", "expected KEY=VALUE"),
        ("flags = ['ELIPSIS']", "-q", "Did you mean 'ELLIPSIS'?"),
        ("paths = ['nowhere']", "-q", "does not exist"),
    ],
)
def test_wrong_settings_are_a_usage_error(project, settings, argument, message):
    project.configure(settings)
    run = run_pytest(project, "--docval", argument)
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert message in run.output and "Traceback" not in run.output


def test_output_cannot_issue_workflow_commands(project):
    project.write("a.rst", ">>> print('::error::forged')\nother\n")
    output = run_pytest(project, "--docval", env={"GITHUB_ACTIONS": "true"}).output
    assert "::error file=a.rst,line=1" in output
    word = output.partition("::stop-commands::")[2].split()[0]
    assert output.index("::stop-commands::") < output.index("FAILURES")
    assert output.rindex("forged") < output.rindex(f"::{word}::")
