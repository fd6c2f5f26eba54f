"""Whatever is edited, the cached verdict is the uncached one."""

import random
import subprocess
import sys
import sysconfig

import pytest
from support import Project
from support import check_here as check

pytestmark = pytest.mark.process

LOAD_BY_PATH = (
    "import importlib.util as u; s = u.spec_from_file_location('p', 'plugins/by_path.py'); "
    "m = u.module_from_spec(s); s.loader.exec_module(m); m.VALUE"
)
PATCHED = (
    "import sys, unittest.mock as k\n>>> with k.patch.dict(sys.modules): import patched\n"
    ">>> patched.VALUE"
)
#: For each page: code that gives 1, and a file whose new content makes it give 2.
HIDDEN_INPUTS = {
    "by_path": (LOAD_BY_PATH, "plugins/by_path.py", "VALUE = 2"),
    "patched": (PATCHED, "patched.py", "VALUE = 2"),
    "linecache": ("import linecache; int(linecache.getline('lines.md', 1))", "lines.md", "2"),
    "get_data": (
        "import pkgutil; int(pkgutil.get_data('package', 'notes.md'))",
        "package/notes.md",
        "2",
    ),
    "plugins": (
        "import pkgutil; len(list(pkgutil.iter_modules(['extras'])))",
        "extras/second.py",
        "",
    ),
    "now_a_package": ("import grown; grown.VALUE", "grown/__init__.py", "VALUE = 2"),
    "now_in_src": ("import moved; moved.VALUE", "src/moved.py", "VALUE = 2"),
    "own_path": (
        "import sys; sys.path[:0] = ['first', 'second']; import found; found.VALUE",
        "first/found.py",
        "VALUE = 2",
    ),
    "source": (
        "import inspect, quoted; inspect.getsource(quoted.f).count('#')",
        "quoted.py",
        "def f():\n    return 0  ## Only a comment changed.",
    ),
}


@pytest.fixture(scope="module")
def after_hidden_edits(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hidden") / "project")
    project.configure('cwd = "root"')
    for name in ("plugins/by_path", "patched", "grown", "moved", "second/found", "extras/first"):
        project.write(f"{name}.py", "VALUE = 1")
    project.write("quoted.py", "def f():\n    return 0  # Zero.")
    for name, text in {
        "lines.md": "1",
        "package/notes.md": "1",
        "package/__init__.py": "",
    }.items():
        project.write(name, text)
    for name, (code, *_) in HIDDEN_INPUTS.items():
        project.write(f"{name}.rst", f">>> {code}\n1\n")
    project.write("bystander.rst", ">>> import colorsys; 1\n1\n")
    # In workers of their own, so that no page is rerun for another's inputs.
    check(project, isolate=True)
    assert all(r.cached and r.status == "passed" for r in check(project, isolate=True).values())
    for _, file, text in HIDDEN_INPUTS.values():
        project.write(file, text)
    return check(project, isolate=True)


@pytest.mark.parametrize("name", HIDDEN_INPUTS)
def test_an_input_cannot_hide_behind_the_import_system(after_hidden_edits, name):
    assert after_hidden_edits[f"{name}.rst"].status == "failed"
    assert after_hidden_edits["bystander.rst"].cached


def test_a_new_variable_reaches_those_that_list_the_environment(project, monkeypatch):
    project.write("copy.rst", ">>> import os; 'NEW' in os.environ.copy()\nFalse\n")
    project.write(
        "items.rst", ">>> import os; any(k == 'NEW' for k, _ in os.environ.items())\nFalse"
    )
    check(project, isolate=True)
    assert all(result.cached for result in check(project, isolate=True).values())
    monkeypatch.setenv("NEW", "1")
    assert [result.status for result in check(project, isolate=True).values()] == ["failed"] * 2


def test_a_declared_folder_includes_its_hidden_files(project):
    project.configure('cwd = "root"\ncache-inputs = ["data"]')
    project.write("a.rst", ">>> import os; os.path.getsize('data/.hidden/.size')\n1\n")
    for text, status in (("1", "passed"), ("12", "failed")):
        project.write("data/.hidden/.size", text)
        assert check(project)["a.rst"].status == status


def test_an_editable_install_that_points_elsewhere_is_noticed(project, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = next(venv.glob("lib/*/site-packages"))
    (site / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    project.write("a.rst", ">>> import lib; lib.VALUE\n1\n")
    for value, status in ((1, 0), (2, 1)):
        checkout = Project(tmp_path / f"checkout{value}")
        checkout.write("lib.py", f"VALUE = {value}")
        (site / "_lib.pth").write_text(str(checkout.root))
        command = [venv / "bin/python", "-m", "docval", "check"]
        assert subprocess.run(command, cwd=project.root, capture_output=True).returncode == status


def test_code_that_torch_runs_in_its_own_way_is_not_missed(project):
    library = "import torch\n"
    pages = {
        "eager": "lib.eager(x)",
        "script": "torch.jit.script(lib.script)(x)",
        "fx": "torch.fx.symbolic_trace(lib.fx)(x)",
        "compile": "torch.compile(lib.compile, backend='eager')(x)",
    }
    for name, call in pages.items():
        library += f"def {name}(x):\n    return {name}_helper(x)\n"
        library += f"def {name}_helper(x):\n    return x + 1\n"
        page = f">>> import lib, torch\n>>> x = torch.zeros(())\n>>> int({call})\n1\n"
        project.write(f"{name}.rst", page)
    project.write("hub.rst", ">>> import torch; torch.hub.load('.', 'model', source='local')\n1\n")
    project.write("unused.rst", ">>> import lib; 1\n1\n")
    project.configure('cwd = "root"')
    for value, status in ((1, "passed"), (2, "failed")):
        project.write("lib.py", library.replace("x + 1", f"x + {value}"))
        project.write("hubconf.py", f"def model():\n    return {value}\n")
        results = check(project, isolate=True)
        unused = results.pop("unused.rst")
        assert {result.status for result in results.values()} == {status}
    assert unused.cached


#: Ways to define `{f}(x)`, which gives `{body}`.
SHAPES = [
    "def {f}(x):\n{doc}    return {body}",
    "@functools.cache\ndef {f}(x):\n{doc}    return {body}",
    "@logged\ndef {f}(x):\n{doc}    return {body}",
    "def {f}(x):\n{doc}    return (lambda: {body})()",
    "def {f}(x, memo={{}}):\n{doc}    return memo[x] if x in memo else memo.setdefault(x, {body})",
    "def {f}(x):\n{doc}    if not hasattr({f}, 'y'):\n        {f}.y = {body}\n    return {f}.y",
    "def _{f}(x):\n    yield {body}\ndef {f}(x):\n{doc}    return next(_{f}(x))",
    "def _{f}(x):\n    return {body}\nAT_IMPORT_{f} = _{f}(1)\n"
    "def {f}(x):\n{doc}    return AT_IMPORT_{f}",
    "class _{f}:\n    x = 1\n    @functools.cached_property\n    def y(self):\n"
    "        x = self.x\n        return {body}\nONE_{f} = _{f}()\n"
    "def {f}(x):\n{doc}    return ONE_{f}.y",
]
HEADER = """import functools, os, pathlib
def logged(function):
    @functools.wraps(function)
    def call(x):
        return function(x) + {logged}
    return call
CONSTANT = {constant}
"""


class RandomProject:
    """A package of functions that call each other. Each number in `state` is one edit away."""

    def __init__(self, project, chance):
        self.project, self.chance = project, chance
        self.names = [f"f{number}" for number in range(14)]
        self.shapes = {name: chance.choice(SHAPES) for name in self.names}
        self.callees = {
            name: chance.sample(self.names[:index], min(index, chance.choice([0, 0, 1, 2])))
            for index, name in enumerate(self.names)
        }
        self.reads = dict(
            zip(chance.sample(self.names, 3), ("constant", "file", "variable"), strict=True)
        )
        self.state = dict.fromkeys([*self.names, "logged", "constant", "file", "variable"], 0)
        self.padding = dict.fromkeys(self.names, 0)
        self.documented = {name: self.value(name) for name in self.names}

    def value(self, name):
        """What a function gives for 1, while nothing is edited."""
        return 1 + sum(map(self.value, self.callees[name]))

    def edit(self):
        # Mostly back towards the original, since only passes are cached.
        for name in self.state:
            self.state[name] *= self.chance.random() < 0.3
        weights = [3 if name in self.names else 1 for name in self.state]
        for name in self.chance.choices(list(self.state), weights, k=self.chance.randint(0, 2)):
            self.state[name] = self.chance.randint(1, 9)
        self.padding[self.chance.choice(self.names)] += 1

    def write(self, monkeypatch):
        terms = {
            "constant": "CONSTANT",
            "file": "int((pathlib.Path(__file__).parents[1] / 'number.txt').read_text())",
            "variable": "int(os.environ['NUMBER'])",
        }
        self.project.write("number.txt", str(self.state["file"]))
        monkeypatch.setenv("NUMBER", str(self.state["variable"]))
        self.project.write("lib/__init__.py", "from lib import first, second\n")
        for module, names in (("first", self.names[:7]), ("second", self.names[7:])):
            text = "from lib.first import *\n" * (module == "second") + HEADER.format(**self.state)
            for name in names:
                parts = ["x", str(self.state[name]), terms.get(self.reads.get(name), "0")]
                parts += [f"{callee}(x)" for callee in self.callees[name]]
                doc = f'    """\n    >>> {name}(1)\n    {self.documented[name]}\n    """\n'
                doc += "    pass\n" * self.padding[name]
                text += self.shapes[name].format(f=name, doc=doc, body=" + ".join(parts)) + "\n"
                call = f">>> import lib; lib.{module}.{name}(1)"
                self.project.write(f"{name}.rst", f"{call}\n{self.documented[name]}\n")
            self.project.write(f"lib/{module}.py", text)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_edits_of_random_projects_never_change_a_verdict(project, monkeypatch, seed):
    def verdicts(results):
        return {
            name: (r.status, r.line, [(f.code, f.line) for f in r.findings])
            for name, r in results.items()
        }

    subject, hits, failures = RandomProject(project, random.Random(seed)), 0, 0
    subject.write(monkeypatch)
    assert {result.status for result in check(project).values()} == {"passed"}
    for _ in range(5):
        subject.edit()
        subject.write(monkeypatch)
        cached = check(project)
        assert verdicts(cached) == verdicts(check(project, cache=False, isolate=True)), (
            subject.state
        )
        hits += sum(result.cached for result in cached.values())
        failures += sum(result.status == "failed" for result in cached.values())
    assert hits and failures
