"""Examples that need pytest's own process."""

import json
import subprocess
import sys

import pytest
from pytest_runs import run_pytest
from support import Project

CONFTEST = """
    import random

    import pytest
    import torch

    @pytest.fixture(autouse=True)
    def prepare(request, doctest_namespace, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        doctest_namespace.update(torch=torch, random=random, log=[], drawn=random.random())
        if "seeded" in request.node.name and "unseeded" not in request.node.name:
            torch.manual_seed(42)

    @pytest.fixture(autouse=True, scope="session")
    def once():
        random.seed(0)

    @pytest.fixture
    def answer():
        return 42
"""
PAGES = {
    "a_unseeded_first.rst": (">>> random.random()\n0.25\n", "passed"),
    "seeded_right.rst": (">>> torch.rand(2)\ntensor([0.8823, 0.9150])\n", "passed"),
    "seeded_wrong.rst": (">>> torch.rand(2)\ntensor([0.8823, 0.9151])\n", "failed"),
    "unseeded.rst": (">>> torch.rand(2)\ntensor([0.1111, 0.2222])\n", "passed"),
    "unseeded_shape.rst": (">>> torch.rand(2)\ntensor([0.1111])\n", "failed"),
    "fixture.rst": (">>> getfixture('answer')\n42\n", "passed"),
    "reruns.rst": (
        ">>> import os\n>>> os.mkdir('out')\n>>> log.append(1)\n>>> log\n[1]\n"
        ">>> torch.rand(1)\ntensor([0.1111])\n",
        "passed",
    ),
    "leak_1.rst": (
        ">>> import os, numpy\n>>> torch.set_grad_enabled(False)\n"
        ">>> torch.set_default_dtype(torch.float64)\n>>> torch.set_printoptions(precision=1)\n"
        ">>> os.environ['LEAK'] = '1'\n>>> numpy.set_printoptions(precision=1)\n",
        "passed",
    ),
    "leak_2.rst": (
        ">>> import os, numpy\n>>> x = torch.ones(1, requires_grad=True) / 3\n"
        ">>> str(x), x.dtype, 'LEAK' in os.environ, str(numpy.array([0.125]))\n"
        "('tensor([0.3333], grad_fn=<DivBackward0>)', torch.float32, False, '[0.125]')\n",
        "passed",
    ),
    "import_1.rst": (">>> import configures\n", "passed"),
    "import_2.rst": (">>> import configures, os\n>>> os.environ['SET_ON_IMPORT']\n'1'\n", "passed"),
    "gradient.rst": (
        ">>> class F(torch.autograd.Function):\n"
        "...     forward = staticmethod(lambda ctx, x: x * 2)\n"
        "...     backward = staticmethod(lambda ctx, grad: grad * 3)\n"
        ">>> F.apply(torch.ones(2, requires_grad=True)).sum().backward()\n",
        "failed",
    ),
    "warning.rst": (">>> import warnings\n>>> warnings.warn('hi')\nUserWarning: hi\n", "passed"),
    "leaves.rst": (">>> import pytest; pytest.skip('not today')\n>>> 1\n2\n", "skipped"),
    "exits.rst": (">>> raise SystemExit(0)\n", "failed"),
    "loop.rst": (">>> while True: pass  # docval: +TIMEOUT(0.1)\n", "failed"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("here"))
    project.configure('json = "out.json"')
    project.write("conftest.py", CONFTEST)
    project.write("configures.py", "import os\nos.environ['SET_ON_IMPORT'] = '1'")
    project.write("plot_apart.py", '"""A"""\nimport os\nos._exit(1)\n')
    project.write(
        "test_after.py", "import torch\ndef test_it():\n    assert torch.is_grad_enabled()"
    )
    for name, (text, _) in PAGES.items():
        project.write(name, text)
    run = run_pytest(project, "--docval", "-Werror::UserWarning")
    examples = json.loads((project.root / "out.json").read_text())["examples"]
    run.results = {example["id"]: example for example in examples}
    return run


@pytest.mark.parametrize("name", PAGES)
def test_verdicts(run, name):
    assert run.outcomes[name] == PAGES[name][1], run.output


def test_values_are_claims_only_where_a_fixture_seeds_each_item(run):
    assert run.results["seeded_right.rst"]["claims"]["by_value"] == 1
    assert run.results["unseeded.rst"]["claims"]["by_structure"] == 1


def test_the_autograd_checks_run(run):
    assert [finding["code"] for finding in run.results["gradient.rst"]["findings"]] == ["gradient"]


def test_scripts_stay_in_workers_and_tests_are_unharmed(run):
    assert (run.outcomes["plot_apart.py"], run.outcomes["test_it"]) == ("failed", "passed")


def test_it_says_what_is_lost(run):
    assert "ran in pytest's process, for the fixture once: no isolation" in run.output


def test_each_way_in_which_a_project_prepares_its_examples(project):
    project.write("named/a.rst", ">>> getfixture('tmp_path').is_dir()\nTrue\n")
    project.write(
        "loaded/conftest.py",
        "import sys, types\nsys.modules['made_up'] = types.ModuleType('made_up')",
    )
    project.write("loaded/a.rst", ">>> import made_up\n")
    project.write("loaded/user.py", '""">>> 1"""\nimport made_up\n')
    project.write(
        "hook/conftest.py", "import random\ndef pytest_runtest_setup():\n    random.seed(1)"
    )
    project.write("hook/a.rst", ">>> import random\n>>> random.randint(10, 99)\n26\n")
    project.write("hook/b.rst", ">>> import random\n>>> random.randint(10, 99)\n27\n")
    project.write(
        "x/conftest.py",
        "import pytest\n@pytest.fixture\ndef xdoctest_namespace():\n    return {'name': 1}",
    )
    project.write("x/a.rst", ">>> name\n1\n")
    project.write(
        "own.py",
        '''
        """
        >>> state
        ['set']
        """
        import pytest
        state = []

        @pytest.fixture(autouse=True, scope="module")
        def fill():
            state.append("set")
        ''',
    )
    run = run_pytest(project, "--docval")
    passed = ["named/a.rst", "loaded/a.rst", "user", "hook/b.rst", "x/a.rst", "own"]
    assert run.outcomes == dict.fromkeys(passed, "passed") | {"hook/a.rst": "failed"}, run.output
    forced = run_pytest(project, "--docval", "--docval-mode=workers", "x")
    assert forced.outcomes == {"x/a.rst": "failed"}


def test_examples_leave_the_generators_of_tests_alone(project):
    project.write("conftest.py", "import random\nrandom.seed(1)")
    project.write("a.rst", ">>> import random\n>>> random.random()\n0.5\n")
    project.write(
        "test_b.py", "import random\ndef test_b():\n    assert random.randint(10, 99) == 27"
    )
    run = run_pytest(project, "--docval", "--docval-mode=in-process")
    assert run.outcomes == {"a.rst": "passed", "test_b": "passed"}


def test_the_debugger_stops_among_the_examples_names(project):
    project.write("error.rst", ">>> def f(local):\n...     return 1 / 0\n>>> f('in-' + 'frame')\n")
    project.write("output.rst", ">>> name = 'in-' + 'example'\n>>> 1\n2\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--docval", "--pdb"],
        cwd=project.root,
        input="p local\nc\np name\nc\n",
        capture_output=True,
        text=True,
    )
    assert "'in-frame'" in done.stdout and "'in-example'" in done.stdout, done.stdout
    assert "output.rst(2)" in done.stdout


def test_coverage_sees_what_examples_run(project):
    project.write("lib.py", 'def used():\n    """>>> used()"""\n    return 1\n')
    for _ in range(2):  # A cached pass would run nothing.
        run = run_pytest(project, "--docval", "--cov=lib", "--cov-fail-under=100", plugins=["cov"])
        assert run.status == 0, run.output


PARAMETRIZED = """
    import pytest

    @pytest.fixture(scope="session", params=[1, 2, pytest.param(3, marks=pytest.mark.skip)])
    def size(request):
        return request.param

    @pytest.fixture(autouse=True)
    def prepare(doctest_namespace, size):
        doctest_namespace["size"] = size

    def pytest_generate_tests(metafunc):
        raise AssertionError("this hook is for test functions")
"""


def test_an_example_runs_for_each_parameter_of_a_fixture(project):
    project.configure('json = "out.json"')
    project.write("conftest.py", PARAMETRIZED)
    project.write("all.rst", ">>> import random\n>>> size * 0\n0\n>>> random.random()\n0.5\n")
    project.write("two.rst", ">>> size\n2\n")
    run = run_pytest(project, "--docval")
    assert run.outcomes == {
        "all.rst[1]": "passed",
        "all.rst[2]": "passed",
        "all.rst[3]": "skipped",
        "two.rst[1]": "failed",
        "two.rst[2]": "passed",
        "two.rst[3]": "skipped",
    }, run.output
    examples = json.loads((project.root / "out.json").read_text())["examples"]
    verdicts = [(example["id"], example["status"]) for example in examples]
    assert verdicts == [("all.rst", "passed"), ("two.rst", "failed")]


def test_fixtures_per_test_lists_examples_at_their_place(project):
    project.write("conftest.py", PARAMETRIZED)
    project.write("a.rst", "Title\n\n>>> size\n2\n")
    run = run_pytest(project, "--docval", "--fixtures-per-test")
    assert run.status == 0, run.output
    for text in ("fixtures used by a.rst[1]", "(a.rst:3)", "prepare -- conftest.py"):
        assert text in run.output
