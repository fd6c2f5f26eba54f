"""A shared worker gives the verdicts of a fresh one."""

import pytest
from support import Project

LIBRARY = '''
"""
>>> 1
1
"""
import dataclasses, functools, itertools, json, pathlib
from urllib.parse import urlsplit

LIMIT = 1
NAMES, OTHERS = [], ["x"]
CONFIG = {"mode": "slow", "nested": {"depth": 1}}
ids = itertools.count()
FOLDER = pathlib.Path(__file__).parent / "data"

@dataclasses.dataclass(slots=True)
class Options:
    verbose: bool = False

class Layer:
    default = 1

OPTIONS, LAYER = Options(), Layer()

@functools.cache
def shared():
    return {}

parse = functools.cache(json.loads)
VERSION, HOME = parse("1"), urlsplit("/home")

def remember(item, seen=[]):
    seen.append(item)
    return len(seen)

def _counter():
    count = 0
    def tick():
        nonlocal count
        count += 1
        return count
    return tick

tick = _counter()
'''
#: What one example does, and what then holds for the next one, but not in a fresh process.
LEAKS = [
    ("import os; os.environ['LEAK'] = '1'", "import os; os.environ['LEAK']"),
    ("lib.LIMIT = 2", "assert lib.LIMIT == 2"),
    ("lib.LIMIT = 1.0", "assert type(lib.LIMIT) is float"),
    ("lib.NAMES.append(lib.OTHERS.pop())", "lib.NAMES[0]"),
    ("lib.CONFIG['mode'] = 'fast'", "assert lib.CONFIG['mode'] == 'fast'"),
    ("lib.CONFIG['nested']['depth'] = 2", "assert lib.CONFIG['nested']['depth'] == 2"),
    ("lib.CONFIG['other'] = lib.CONFIG.pop('nested')", "lib.CONFIG['other']"),
    ("lib.OPTIONS.verbose = True", "assert lib.OPTIONS.verbose"),
    ("lib.Layer.default = 2", "assert lib.Layer.default == 2"),
    ("lib.Layer.__len__ = lambda self: 1", "len(lib.LAYER)"),
    ("lib.LAYER.size = 2", "lib.LAYER.size"),
    ("lib.shared()['key'] = 1", "lib.shared()['key']"),
    ("lib.parse('[]').append(1)", "lib.parse('[]')[0]"),
    ("lib.remember(1)", "assert lib.remember(1) > 1"),
    ("lib.tick()", "assert lib.tick() > 1"),
    ("next(lib.ids)", "assert next(lib.ids)"),
    ("import math; math.tau2 = 1", "import math; math.tau2"),
    (
        "import colorsys\n>>> colorsys.ONE_THIRD = 1",
        "import colorsys; assert colorsys.ONE_THIRD == 1",
    ),
    ("import builtins; builtins.leak = 1", "leak"),
    ("import sys; sys.path.append('/leak')", "import sys; sys.path.remove('/leak')"),
    ("import sys; sys.modules['planted'] = type(sys)('planted')", "import planted"),
    ("import sys; sys.modules['shutil'] = lib", "import shutil; shutil.LIMIT"),
    ("import xml.dom.minidom", "import xml.dom; xml.dom.minidom.parseString"),
    ("import wsgiref.simple_server", "import wsgiref as w; w.handlers"),
    (
        "import decimal; decimal.getcontext().traps[decimal.DivisionByZero] = False",
        "import decimal; decimal.Decimal(1) / 0",
    ),
    (
        "import logging; logging.getLogger('app').setLevel(10)",
        "import logging; assert logging.getLogger('app').level",
    ),
    ("import os; os.umask(0o123)", "import os; assert os.umask(0o123) == 0o123"),
    ("open('leak.txt', 'w').close()", "open('leak.txt')"),
    ("1 + 1", "_"),
]


@pytest.fixture(scope="module")
def statuses(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("leaks") / "project")
    project.configure('setup = "import lib"')
    project.write("lib/__init__.py", LIBRARY)
    for number, (leak, symptom) in enumerate(LEAKS):
        project.write(f"{number:02}a.rst", f">>> {leak}\n")
        project.write(f"{number:02}b.rst", f">>> {symptom}\n")
    return project.check("-j", "1").statuses


@pytest.mark.parametrize("number", range(len(LEAKS)), ids=[leak for leak, _ in LEAKS])
def test_an_example_cannot_pass_by_what_another_left(statuses, number):
    assert (statuses[f"{number:02}a.rst"], statuses[f"{number:02}b.rst"]) == ("passed", "failed")


@pytest.mark.usefixtures("open_tmp_path")
def test_harmless_use_keeps_the_worker(project, tmp_path):
    project.write("lib/__init__.py", LIBRARY)
    for name in "abc":
        project.write(
            f"{name}.rst",
            f"""
            >>> import copy, lib, logging, os, tempfile
            >>> import xml.dom.minidom
            >>> _ = copy.deepcopy(lib.LAYER), str(lib.FOLDER), lib.shared(), xml.dom.minidom
            >>> _ = lib.urlsplit("/{name}")  # Python memoises it.
            >>> logging.getLogger("{name}").debug("unheard")
            >>> tempfile.TemporaryDirectory().cleanup()
            >>> print(os.getpid(), file=open("{tmp_path / "log"}", "a"))
            """,
        )
    assert project.check("-j", "1").status == 0
    assert len(set((tmp_path / "log").read_text().split())) == 1
