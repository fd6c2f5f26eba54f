"""What a statement lacks is seen by what it does. `<error>` marks each line that must fail."""

import re
import textwrap

import pytest
from support import Project

from docval.worker.devices import final_move

LIBRARY = """
import collections, enum, functools, importlib.util, os, shutil

try:
    import absent_fast
except ImportError:
    absent_fast = None
HAS_FAST = absent_fast is not None
if HAS_FAST:
    from .fast import Turbo
try:
    from .extra import *
except ImportError:
    pass
_settings, MODES = {}, {"soft": 1}


def forwarding(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper


def renaming(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, size=kwargs.pop("old", 1), **kwargs)
    return wrapper


@forwarding
def clip(values, most): ...
@renaming
def grow(size): ...


class WindowLoader:
    def __init__(self, width, log=None, mode="soft", plan=None):
        importlib.util.find_spec("absent_logger")
        if log and os.path.exists(log):
            print("appending")
        if width < 0:
            raise ValueError("the width is negative")
        if mode not in MODES:
            raise ValueError("the mode must be 'soft' or 'absent_fast'")
        if plan:
            _settings["plan"] = plan
        self.width = width

    def fit(self, data, epochs=1):
        self.best = 1

    def plan(self):
        plan = _settings.get("plan")
        if plan is None:
            raise RuntimeError("no plan")


def has_plan():
    return "plan" in _settings
def fast():
    if not HAS_FAST:
        raise RuntimeError("not on this machine: AbsentFast is needed")
def film():
    if not shutil.which("absent-encoder"):
        raise RuntimeError("cannot film")
def resume(folder):
    found = os.path.isdir(folder)
    if not found:
        raise ValueError("nothing to resume")
def slow_way():
    try:
        import absent_fast
    except ImportError:
        return 1 / 0
def audio():
    try:
        import absent_audio.filters
    except ImportError:
        print("no audio")
    return absent_audio.filters
def unbound():
    count += 1
class Trainer:
    def __init__(self, model):
        self.models = {"main": model}
    def run(self):
        return self.models["main"].device
def lazy():
    import absent_helper
def misnamed():
    return widht
def table(name):
    return open(os.path.join(os.path.dirname(__file__), name + ".json"))
try:
    import absent_paint
    COLORFUL = True
except ImportError:
    COLORFUL = False
def paint(coats):
    program = shutil.which("absent-brush")
    if coats < 0:
        raise ValueError("the coats are negative")
    if coats > 1:
        assert COLORFUL
    if program is None:
        raise RuntimeError("cannot paint")
def connect(tries=1):
    host = os.environ.get("ABSENT_HOST")
    if tries < 0:
        raise ValueError("the tries are negative")
    if not host:
        raise RuntimeError("no host")
def read(path):
    try:
        return open(path)
    except OSError:
        pass
    raise ValueError(f"cannot read {path}")
Point = collections.namedtuple("Point", "x y")
Color = enum.Enum("Color", "RED BLUE")
class Stepper:
    def step(self): ...
    def __setstate__(self, state):
        self.__dict__.update(state)
def broken(path=None):
    raise RuntimeError("broken")
"""
#: For each page: the reason for which it is partly skipped, and its blocks.
PAGES = {
    "flag": ("needs the package absent_fast", "lib.fast()"),
    "guarded_export": ("needs the package absent_fast", "from lib import Turbo\nlib.Turbo()"),
    "program": ("needs the program absent-encoder", "lib.film()"),
    "folder": ("needs the file runs", "folder = 'runs'\nlib.resume(folder)"),
    "variable": ("needs the environment variable ABSENT", "import os\nos.environ['ABSENT']"),
    "arguments": (
        "needs arguments on the command line",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('data')\np.parse_args()",
    ),
    "source_shown": (
        "a fragment with a placeholder, by its spelling",
        "from lib import WindowLoader",
        "class WindowLoader:\n    pass",
        "WindowLoader(2).width",
    ),
    "star_export": ("needs the package absent_extra", "lib.from_extra()\nlib.from_extra(xs)"),
    "caught_import": ("needs the package absent_audio", "lib.audio()"),
    "holder": (
        "a fragment: nothing defines `move`",
        "model = lib.WindowLoader(1)\ntrainer = lib.Trainer(model)\nmove(model)\ntrainer.run()",
    ),
    "state": (
        "a fragment: nothing defines `mine`",
        "lib.WindowLoader(1, plan=mine)\nlib.WindowLoader(1).plan()\nprint(lib.has_plan())  # True",
    ),
    "progress": (
        "a fragment: nothing defines `data`",
        "loader = lib.WindowLoader(1)\nlog = loader.fit(data)\nloader.best",
    ),
    "dots": ("a fragment with a placeholder", "losses = []\n...\nprint(losses[0])"),
    "any_member": ("a fragment with a placeholder, by its spelling", "lib.SomeLoader(2)"),
    "late_name": ("a fragment: nothing defines `net`", "def f():\n    return net\nf()", "net = 1"),
    "right_calls": (
        "a fragment: nothing defines `xs`",
        "lib.clip(xs, 1)\nlib.clip(*xs)\nlib.clip(xs, ...)\nlib.grow(old=xs)",
        "lib.WindowLoader.fit(xs)\nlib.clip(\n    xs,  # And so on.\n)",
        "loader = lib.WindowLoader(xs)",
        "loader.generate(xs)",
    ),
    "flag_of_other_name": ("needs the package absent_paint", "lib.paint(2)"),
    "result_of_search": ("needs the program absent-brush", "lib.paint(1)"),
    "variable_tested": ("needs the environment variable ABSENT_HOST", "lib.connect()"),
    "failed_open": ("needs the file notes", "lib.read('notes')"),
    "empty_listing": ("needs the file pics", "import glob\nall = glob.glob('pics/*.png')\nall[0]"),
    "keyboard": ("needs input from the keyboard", "name = input()"),
    "held": (
        "a fragment: nothing defines `data`",
        "model = lib.WindowLoader(1)\ntrainer = lib.Trainer(model)\ntrainer.run(*data)\nmodel.best",
    ),
    "odd_objects": (
        "a fragment: nothing defines `use`",
        "class Proxy:\n    def __getattribute__(self, name):\n        raise KeyError(name)\n"
        "    def __call__(self):\n        pass\nproxy = Proxy()\nuse(proxy)\nprint(1)  # 1",
    ),
    "probed": (
        None,
        "def f():\n    assert getattr(lib, 'newer', None)\n    lib.newer()",
        "def g():\n    if not hasattr(lib, 'newer'):\n        return\n    lib.newer()\n"
        "    lib.older()  <error>",
        "def h():\n    if not hasattr(lib, 'clip'):\n        return\n"
        "    lib.clip(1, mots=2)  <error>",
    ),
    "right_unrun": (
        "a fragment: nothing defines `extend`",
        "loader = lib.WindowLoader(1)\nextend(loader)\nloader.added()\nloader.history",
        "import os\ndef f():\n    from lib import Turbo, extra\n"
        "    if os.name == 'java':\n        os.jvm()",
        "def g():\n    try:\n        lib.newer()\n    except AttributeError:\n        pass",
        "box = lib.WindowLoader(1)\ndef h():\n    box.append(1)\nbox = []",
    ),
    "wrong_unrun": (
        None,
        "loader = lib.WindowLoader(1)\nloader.fit(xs)\nloader.fitt(1)  <error>\n"
        "loader.fit(1, steps=1)  <error>\nprint(loader.widht)  <error>",
        "box = lib.WindowLoader(1)\ndef f():\n    box.fit(1, steps=1)  <error>",
        "def g():\n    import math\n    from lib import clp  <error>\n    math.sqroot(2)  <error>",
        "class Mine(lib.WindowLoader):\n    def __init__(self):\n"
        "        super().__init__(1, size=2)  <error>",
        "if False:\n    lib.clipp(1, 2)  <error>",
        "try:\n    lib.clip(xs)  <error>\nexcept KeyboardInterrupt:\n    pass",
        "lib.Point(xs, z=1)  <error>\nuse(lib.Color.GREEN)  <error>",
        "lib.Stepper().stop(xs)  <error>",
    ),
    "wrong_argument": (None, "lib.paint(-1)  <error>\nlib.connect(-1)  <error>"),
    "short_name": (None, "Stepper(1, 2)  <error>"),
    "probes": (
        None,
        "lib.WindowLoader(-1, log='run.log')  <error>\nlib.WindowLoader(1, mode='hard')  <error>",
        "lib.slow_way()  <error>\nlib.broken('absent/file')  <error>",
    ),
    "broken_library": (
        None,
        "lib.lazy()  <error>\nlib.misnamed()  <error>\nlib.table('iris')  <error>",
        "lib.unbound()  <error>\nlib.from_nowhere()  <error>",
        "from lib.gone import x  <error>\nimport tiny_lib  <error>",
    ),
    "other_state": (
        None,
        "lib.WindowLoader(1, plan=mine)\nlib.WindowLoader(-1)  <error>\nlib.broken()  <error>",
        "lib.WindowLoader(1, mode='hard')  <error>",
    ),
    "unrun": (
        None,
        "lib.clip(xs)  <error>\nlib.clip(xs, 1, 2)  <error>\nlib.clip(xs, least=1)  <error>",
        "loader = lib.WindowLoader(xs)\nloader.fitt(xs)  <error>",
        "loader.fit(xs, steps=1)  <error>",
        "ys = [1]\nys.append(xs)\nzs = [1]\nfill(zs)\nlib.clip(zs, least=1)  <error>",
        "def never():\n    lib.clipp(1, 2)  <error>\n    lib.WindowLoader(1).fit()  <error>",
        "def called():\n    return lib.clipp(1, 2)\ncalled()  <error>",
    ),
    "imports": (
        None,
        "import os\nWindowLoader(xs)  <error>\nmath.sqrt(2)  <error>\nmath.sqrt(3)",
        "weights = 1\nprint(wieghts)  <error>\nWidowLoader(xs)  <error>\nimport pytset  <error>",
        "del weights\nprint(weights)  <error>",
    ),
    "excerpt": (None, "print(WindowLoader(2).width)  # 2\nWindowLoader(-math.e)  <error>"),
    "leftover": (None, "import math\nx = -1", "math.sqrt(x)  <error>"),
}
MARK = re.compile(r"  <error>$", re.MULTILINE)
PROMPTS = """
    >>> import lib, os
    >>> lib.fast()
    >>> fetch("a.pt")  # docval: +SKIP
    >>> open("a.pt")
    >>> open("b.pt")
    >>> box = lib.WindowLoader(1)
    >>> box.size = 1  # docval: +SKIP
    >>> box.size
    >>> box.size + undefined
    >>> undefined + box.size
    >>> import absent_helper
    >>> import warnings
    >>> done = warnings.warn("\\n    Slow.")
    /lib/lazy.py:127: UserWarning:
        Slow.
"""


def page(blocks):
    return "".join(f"```python\n{block}\n```\n\n" for block in ("import lib", *blocks))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fragments") / "project")
    project.write("pyproject.toml", '[project]\nname = "tiny-lib"\n[tool.docval]\nscope = "all"')
    project.write("lib/__init__.py", LIBRARY)
    project.write("lib/extra.py", "import absent_extra\ndef from_extra(): ...")
    for name, (_, *blocks) in PAGES.items():
        project.write(f"{name}.md", MARK.sub("", page(blocks)))
    project.write("prompts.rst", textwrap.dedent(PROMPTS))
    return project.check(".")


def error_lines(example):
    return sorted(it["line"] for it in example["findings"] if it["severity"] == "error")


@pytest.mark.parametrize("name", PAGES)
def test_verdicts(run, name):
    reason, *blocks = PAGES[name]
    example = run.examples[f"{name}.md"]
    lines = enumerate(page(blocks).split("\n"), 1)
    assert error_lines(example) == [number for number, line in lines if MARK.search(line)]
    assert (example["status"], example["reason"]) == ("partial" if reason else "failed", reason)


def test_prompts_tolerate_only_what_no_author_can_supply(run):
    assert error_lines(run.examples["prompts.rst"]) == [5, 10, 11]


def test_an_excerpt_is_told_which_imports_it_got(run):
    example = run.examples["excerpt.md"]
    notes = [it["message"] for it in example["findings"] if it["code"] == "excerpt"]
    assert [note.split("`")[-2] for note in notes] == [
        "from lib import WindowLoader",
        "import math",
    ]
    assert example["claims"]["by_value"] == 1


def test_hints(run):
    hints = [
        it["hint"]
        for name in ("imports.md", "leftover.md")
        for it in run.examples[name]["findings"]
    ]
    assert "Add `import math` to the example, or to the `setup` setting." in hints
    assert "Did you mean 'WindowLoader'?" in hints
    assert hints[-1].startswith("`x` has its value from line 7. If each block")


@pytest.mark.parametrize(
    "code", ["import absent_helper", "raise ImportError('install absent_helper')", "1 / 0"]
)
def test_a_package_that_cannot_be_imported_is_never_green(project, code):
    project.configure('scope = "all"')
    project.write("lib/__init__.py", f'"""Args:\n    x: Nothing.\n"""\n{code}')
    project.write("page.md", page(["lib.f()"]))
    project.write("excerpt.md", "```python\nlib.f()\n```\n")
    run = project.check(".")
    assert run.statuses["page.md"] == run.statuses["excerpt.md"] == "failed" and run.status == 1


@pytest.mark.parametrize(
    ("move", "is_lacking"),
    [
        (".to(device='cuda:99')", True),
        (".to(torch.device('cuda:99')).eval()", True),
        (".to('cuda:99' if fast else 'cpu')", False),
        (".to(best('cuda:99'))", False),
    ],
)
def test_a_move_is_seen_before_the_model_is_built(move, is_lacking):
    namespace = {"torch": pytest.importorskip("torch")}
    assert bool(final_move(f"model = Huge(){move}", namespace)) == is_lacking
