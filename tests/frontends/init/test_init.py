"""`docval init`, and the pre-commit hooks."""

import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from docval.core import config
from docval.frontends.cli import main


@pytest.fixture
def init(project, monkeypatch):
    (project.root / "pyproject.toml").write_text('[project]\nname = "demo"\n')
    monkeypatch.chdir(project.root)
    return lambda *arguments: CliRunner().invoke(main, ["init", *arguments])


def table(project):
    config.load(project.root)
    values = config.read_pyproject(project.root / "pyproject.toml")[1]["tool"]["docval"]
    assert values.pop("scope") == "all"
    return values


def test_it_finds_docs_and_packages_and_check_then_runs_them(project, init):
    project.write("README.md", "```\n>>> import demo\n```\n")
    project.write("src/demo/__init__.py", '""">>> 1"""\n')
    project.write("tests/__init__.py", '""">>> 1 / 0"""\n')
    project.write("doc/source/index.rst", ">>> 2\n2\n")
    project.write("demos/first.py", '"""First"""\nprint(1)  # Out: 1\n')
    project.write(
        "doc/source/conf.py",
        """
        raise SystemExit("conf.py must not run")
        sphinx_gallery_conf = {"examples_dirs": ["../../demos"], "gallery_dirs": "auto"}
        """,
    )
    result = init()
    assert table(project) == {
        "paths": ["README.md", "doc/source", "demos", "src/demo"],
        "gallery": ["demos"],
        "exclude": ["doc/source/auto"],
    }
    assert "Run `docval check`" in result.output and "doc/source/conf.py" in result.output
    names = ["README.md", "doc/source/index.rst", "demos/first.py", "demo"]
    assert project.check().statuses == dict.fromkeys(names, "passed")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "setup.cfg",
            "[tool:pytest]\ndoctest_plus = enabled\ndoctest_norecursedirs = old\n"
            "doctest_optionflags =\n  FLOAT_CMP\n  MY_FLAG\n",
            {
                "dialect": "doctestplus",
                "flags": ["FLOAT_CMP", "-ELLIPSIS", "-NORMALIZE_WHITESPACE"],
                "exclude": ["old"],
            },
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = --doctest-modules",
            {"dialect": "doctest", "flags": ["ELLIPSIS"]},
        ),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\n"
            "addopts = ['--xdoctest', '--xdoctest-global-exec', 'import os']\n"
            "[tool.xdoctest]\noptions = '+ignore_whitespace,-ellipsis'",
            {
                "dialect": "xdoctest",
                "flags": ["IGNORE_WHITESPACE", "-ELLIPSIS"],
                "setup": "import os",
            },
        ),
        (
            "docs/conf.py",
            "extensions = []\nextensions.append('sphinx.ext.doctest')\n"
            "doctest_default_flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE\n"
            "doctest_global_setup = '''\nif True:\n    a = \"é\"\n'''\n",
            {
                "paths": ["docs"],
                "dialect": "sphinx",
                "flags": [
                    "ELLIPSIS",
                    "NORMALIZE_WHITESPACE",
                    "-DONT_ACCEPT_TRUE_FOR_1",
                    "-IGNORE_EXCEPTION_DETAIL",
                ],
                "setup": ["if True:", '    a = "é"'],
            },
        ),
    ],
)
def test_present_settings_carry_over(project, init, name, text, expected):
    project.write(name, text)
    result = init()
    assert table(project) == expected
    assert ("MY_FLAG" in text) == ("no flag MY_FLAG" in result.output)


@pytest.mark.parametrize(("option", "dialect"), [("", None), ("--doctest-glob=*.md", "doctest")])
def test_pages_that_doctest_never_ran_keep_docvals_dialect(project, init, option, dialect):
    project.write("pytest.ini", f"[pytest]\naddopts = --doctest-modules {option}")
    project.write("README.md", "```python\nx = 1\n```")
    init()
    assert table(project).get("dialect") == dialect


def test_names_and_a_seed_carry_over_from_conftest(project, init):
    project.write("pytest.ini", "[pytest]\naddopts = --doctest-modules")
    project.write(
        "conftest.py",
        """
        import numpy, pytest, torch
        from os import path

        @pytest.fixture(autouse=True)
        def prepare(doctest_namespace):
            torch.manual_seed(7)
            doctest_namespace["np"] = numpy
            doctest_namespace.update({"torch": torch, "data": load()}, path=path)
        """,
    )
    init()
    assert table(project)["seed"] == 7
    assert sorted(table(project)["setup"]) == [
        "from os import path",
        "import numpy as np",
        "import torch",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml",
            "[project]\ndependencies = ['einops']\n[project.optional-dependencies]\n"
            "io = ['Pillow>=9; os_name==\"posix\"', 'einops', 'unused']",
        ),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\neinops = '*'\nPillow = {version = '*', optional = true}",
        ),
        (
            "pyproject.toml",
            "[dependency-groups]\nnotebooks = ['Pillow', 'unused', {include-group = 'dev'}]",
        ),
        ("docs/requirements.txt", "-e .\n# Plots\nPillow==13.0\nunused"),
        (
            "setup.cfg",
            "[options]\ninstall_requires = einops\n"
            "[options.extras_require]\nio =\n Pillow\n einops",
        ),
        (
            "setup.py",
            "io = ['Pillow', 'einops']\nextras = {'io': io}\nraise SystemExit\n"
            "setup(install_requires=['einops'], extras_require=extras)",
        ),
    ],
)
def test_optional_packages_come_from_the_extras(project, init, name, text):
    project.write("demo/__init__.py", "import PIL, einops, io")
    project.write(name, text)
    init()
    assert table(project)["optional-packages"] == ["pillow"]


def test_an_extra_is_found_under_the_name_that_the_project_imports(project, init):
    project.write(
        "pyproject.toml",
        '[project]\nname = "demo"\ndependencies = ["needed"]\n[project.optional-dependencies]\n'
        'more = ["absent-ppl", "absent-api", "needed-plugin", "pytest-plugin"]',
    )
    project.write("demo/__init__.py", "import absent, os\nimport needed\nimport pytest")
    project.write("README.md", ">>> from absentapi import run")
    init()
    assert table(project)["optional-packages"] == ["absent", "absentapi"]


def test_a_package_whose_import_is_guarded_is_optional(project, init):
    project.write("pyproject.toml", "[project]\ndependencies = ['einops']")
    project.write(
        "demo/__init__.py",
        """
        import unguarded
        has_ucxx = importlib.util.find_spec("ucxx")
        Measures, _ = optional_import("Metrics.pairs", name="Measures")
        try:
            import einops, tomllib, demo.fast
            from apex.optim import Adam
            from . import _C
        except ImportError:
            pass
        """,
    )
    init()
    assert table(project)["optional-packages"] == ["Metrics", "apex", "ucxx"]


def test_plain_code_in_docstrings_gets_imports_and_needs_no_leave_for_its_variables(project, init):
    block = '"""\nArgs:\n    x: one.\n\nExample::\n\n    y = math.floor(x)\n"""'
    for name in ("__init__", "a", "b"):
        project.write(f"demo/{name}.py", block)
    project.write("README.md", "```python\nos.getcwd()\n```")
    init()
    assert table(project) == {"paths": ["README.md", "demo"], "setup": ["import math"]}


def test_a_pages_plain_code_gets_only_the_imports_that_every_reader_knows(project, init):
    project.write("pkg/__init__.py", "class Encoder: ...\ndef run(): ...")
    project.write("README.md", "```python\npkg.run()\nnp.zeros(2)\nEncoder()\nmodel.fit()\n```\n")
    init()
    setup = ["import numpy as np", "import pkg"]
    assert table(project) == {"paths": ["README.md", "pkg"], "setup": setup}


def test_sphinxs_dialect_is_not_kept_for_examples_that_it_could_not_run(project, init):
    project.write("docs/conf.py", "extensions = ['sphinx.ext.doctest']")
    project.write("docs/index.rst", ">>> math.floor(1.5)\n1\n")
    init()
    assert table(project) == {"paths": ["docs"], "setup": ["import math"]}


@pytest.mark.parametrize(
    ("page", "dialect"),
    [
        (">>> 1\n1\n\n.. code:: python\n\n   x = 1\n", None),
        (".. testcode::\n\n   x = 1\n", "sphinx"),
    ],
)
def test_sphinxs_dialect_needs_more_than_a_line_of_boilerplate(project, init, page, dialect):
    project.write("docs/conf.py", "extensions = ['sphinx.ext.doctest']")
    project.write("docs/guide/index.rst", page)
    output = init().output
    assert table(project).get("dialect") == dialect
    assert ("runs no plain code blocks" in output) == bool(dialect)


LIBRARY = {
    "demo/__init__.py": "from demo.layers import Head, Pool, fold",
    "demo/layers.py": "import demo.nn.aggr as aggr\nfrom demo import data\n"
    "from pathlib import Path\nclass Pool: ...\ndef fold(x): ...\n"
    "class Head:\n    @abstractmethod\n    def run(self): ...",
    "demo/fused.py": "try:\n    import demo._C\n    class FusedAdam: ...\nexcept ImportError: pass",
    "demo/optim.py": "try:\n    from demo.fused import FusedAdam\nexcept ImportError: pass",
    "demo/data.py": "def load(): ...",
    "demo/nn/__init__.py": "",
    "demo/nn/aggr.py": "def mean(): ...",
    "demo/zoo.py": "class Model: ...\nclass DeepModel: ...\ndef train(net): ...\n"
    "class Encoder:\n    def __init__(self, width, *, bias=True): ...",
}


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("Model()", None),
        ("Model(...)", None),
        ("Head()", None),
        ("train(1)", None),
        ("FusedAdam(1)", None),
        ("aggr(1)", None),
        ("data.edges", None),
        ("Encoder(depth=2)", None),
        ("Encoder(1, 2)", None),
        ("Encoder(bias=False)", None),
        ("fold(1, 2)", None),
        ("Encoder(4, bias=False)", "from demo.zoo import Encoder"),
        ("DeepModel()", "from demo.zoo import DeepModel"),
        ("Pool()", "from demo import Pool"),
        ("fold(1)", "from demo import fold"),
        ("aggr.mean()", "import demo.nn.aggr as aggr"),
        ("data.load()", "from demo import data"),
        ("Path('.')", "from pathlib import Path"),
    ],
)
def test_a_name_is_imported_only_where_its_use_fits(project, init, code, line):
    for name, text in LIBRARY.items():
        project.write(name, text)
    project.write("README.md", f"```\n>>> {code}\n```")
    init()
    assert table(project).get("setup") == (line and [line])


def test_a_word_that_another_example_imports_is_no_placeholder(project, init):
    for name, text in LIBRARY.items():
        project.write(name, text)
    project.write("docs/a.rst", ">>> from demo.zoo import Model")
    project.write("docs/b.rst", ">>> Model()")
    init()
    assert table(project)["setup"] == ["from demo.zoo import Model"]


def test_the_projects_own_habit_beats_a_convention(project, init):
    project.write("demo/__init__.py", "import demo.distributions as dist")
    project.write("demo/distributions.py", "class Normal: ...")
    project.write("README.md", "```\n>>> dist.Normal()\n```")
    init()
    assert table(project)["setup"] == ["import demo.distributions as dist"]


def test_doctest_fixtures_count_outside_conftest_too(project, init):
    project.write("README.md", "```\n>>> dist.Normal(0, 1)\n```")
    project.write(
        "tests/doctest_fixtures.py",
        "import torch\ndef names(doctest_namespace):\n"
        "    doctest_namespace['dist'] = torch.distributions",
    )
    init()
    assert table(project)["setup"] == ["import torch", "dist = torch.distributions"]


def test_neither_tools_nor_what_the_package_needs_are_optional(project, init):
    project.write(
        "pyproject.toml",
        "[project.optional-dependencies]\ndev = ['pylint', 'flaky', 'torch']\nlog = ['wandb']",
    )
    project.write(
        "demo/__init__.py",
        """
        # pylint: disable=all
        try:
            import torch, basis
        except ImportError:
            raise SystemExit("Install torch.")
        from . import net
        """,
    )
    project.write(
        "demo/net.py",
        "import basis\nis_installed('wandb')\ndef plot():\n    from lazy.figures import draw",
    )
    project.write("demo/other_backend.py", "import absent_backend, numpy")
    project.write("demo/tests/test_net.py", "import flaky")
    init()
    assert table(project)["optional-packages"] == ["wandb", "absent_backend", "lazy"]


def test_notebooks_and_scripts_that_are_left_out_are_named(project, init):
    for name in ("notebooks/a", "notebooks/more/b", "docs/c", "examples/d", "tour", ".venv/e"):
        project.write(f"{name}.ipynb", "{}")
    project.write("examples/__init__.py", "")
    project.write("examples/train.py", "")
    output = init().output
    assert ": tour.ipynb, examples/ (1 notebook, 1 script), notebooks/ (2 notebooks). " in output
    assert table(project) == {"paths": ["docs"]}


@pytest.mark.parametrize(("prompts", "allowed"), [(2, None), (3, True)])
def test_prompts_that_use_a_free_name_are_counted_one_by_one(project, init, prompts, allowed):
    project.write("README.rst", ">>> model.step()\n" * prompts)
    init()
    assert table(project).get("allow-undefined-names") == allowed


def test_setup_supplies_no_variable_and_hides_no_global(project, init):
    project.write("demo/__init__.py", "def mean(): ...\nclass Path: ...")
    project.write("demo/a.py", 'from pathlib import Path\n""">>> Path(".")"""')
    project.write("demo/b.py", '""">>> Path(), mean, signal.mean(), Absent()"""')
    project.write("demo/c.py", "from absent_package import Absent")
    init()
    assert table(project) == {"paths": ["demo"], "optional-packages": ["absent_package"]}


def test_the_projects_own_backward_passes_are_checked(project, init):
    project.write("src/demo/__init__.py", "")
    function = "class {}(torch.autograd.Function): ...\n".format
    project.write("src/demo/a.py", function("Swish") + 'def swish():\n    ">>> swish()"')
    project.write("src/demo/c.py", function("Mish"))
    project.write("README.md", "Call `Mish.apply`.")
    project.write("src/demo/b.py", '@torch.library.custom_op("demo_ops::twice")\ndef twice(): ...')
    project.write("src/other/__init__.py", "class Sine(sympy.Function): ...")
    init()
    assert table(project)["library-functions"] == ["demo.a.*", "demo.c.Mish", "demo_ops::*"]


def test_a_backward_pass_that_no_docs_show_is_only_suggested(project, init):
    project.write("demo/__init__.py", '""">>> 1"""\nfrom demo.manifold import Exp')
    project.write("demo/manifold.py", "class Exp(torch.autograd.Function): ...")
    assert "add to `library-functions`: demo.manifold.*" in init().output
    assert "library-functions" not in table(project)


@pytest.mark.parametrize("test", ["tests/unit/test_a.py", "demo/tests/test_a.py", None])
def test_checking_the_calls_of_tests_is_suggested_where_there_are_some(project, init, test):
    project.write("README.md", "")
    project.write("demo/__init__.py", "")
    project.write(test or "tests/data.py", "")
    assert ("`pytest --docval --docval-calls`" in init().output) == bool(test)


@pytest.mark.parametrize(
    ("text", "paths"),
    [('"""\nLosses\n======\n"""', ["examples"]), ('"""Plots the losses."""', None), ("", None)],
)
def test_a_plotting_script_makes_a_gallery_only_with_a_title(project, init, text, paths):
    project.write("examples/study/plot_losses.py", text)
    init()
    assert table(project).get("paths") == paths


def test_what_cannot_be_read_is_named(project, init):
    project.write("docs/conf.py", "doctest_global_setup = open('setup.txt').read()")
    project.write("conftest.py", "def fill(doctest_namespace): ...")
    output = init().output
    assert "doctest_global_setup in conf.py is computed" in output
    assert "Run `pytest --docval`" in output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_only_appends_and_only_once(project, init, encoding):
    file = project.root / "pyproject.toml"
    before = '# é\r\n[project]\r\nname = "demo"'.encode(encoding)
    file.write_bytes(before)
    project.write("README.rst", "")
    assert init().exit_code == 0
    after = file.read_bytes()
    assert after.startswith(before)
    added = after.decode(encoding).partition('"demo"')[2]
    assert added.startswith("\r\n\r\n[tool.docval]\r\n") and "\n" not in added.replace("\r\n", "")
    assert table(project) == {"paths": ["README.rst"]}
    assert "already" in init().output
    assert file.read_bytes() == after


@pytest.mark.parametrize("text", ["[project", "tool = {ruff = {}}\n"])
def test_a_pyproject_that_cannot_take_the_table_is_left_alone(project, init, text):
    file = project.write("pyproject.toml", text)
    result = init()
    assert result.exit_code == 2 and "pyproject.toml" in result.output
    assert file.read_text() == text


def test_ci_files_fit_the_project_and_overwrite_nothing(project, init):
    project.write("pyproject.toml", "[project.optional-dependencies]\ndocs = []\n")
    project.write("doc/conf.py", "")
    project.write("doc/requirements.txt", "")
    mine = project.write(".github/workflows/docs-preview.yml", "mine")
    assert "docs-preview.yml exists" in init("--ci", "github").output
    assert mine.read_text() == "mine"
    workflow = (project.root / ".github/workflows/docs.yml").read_text()
    assert yaml.safe_load(workflow)["jobs"]
    assert "pip install -e '.[docs]' -r doc/requirements.txt" in workflow
    assert "include: .gitlab/docval.yml" in init("--ci", "gitlab").output
    assert "sphinx-build -b html doc " in (project.root / ".gitlab/docval.yml").read_text()


def test_the_hooks_check_and_mend_in_the_projects_environment(project):
    hooks = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    assert {hook["language"] for hook in hooks} == {"system"}
    check, fix = (shlex.split(hook["entry"])[1:] for hook in hooks)
    project.write("a.rst", ">>> 1\n2\n")
    assert [project.docval(*entry).status for entry in (check, fix, check)] == [1, 0, 0]


def test_ci_follows_a_branch_that_has_no_commit_yet(project):
    subprocess.run(["git", "init", "-q", "-b", "trunk"], cwd=project.root, check=True)
    assert project.docval("init", "--ci", "github").status == 0
    workflows = "".join(file.read_text() for file in project.root.glob(".github/workflows/*"))
    assert 'branches: ["trunk"]' in workflows
