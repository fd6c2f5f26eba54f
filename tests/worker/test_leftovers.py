"""What an example leaves in a library, in C or in `sys.modules` passes no later example."""

import glob
import os

import pytest
from support import Project, check_here

LIBRARY = """
import array, io, mimetypes, xml.dom

BUFFER, NUMBERS = io.StringIO(), array.array("i")

def register():
    mimetypes.add_type("x/project", ".project")

def forgetful():
    return xml.dom.minidom.parseString

def add_dialect():
    import csv
    csv.register_dialect("project", delimiter=";")
"""
#: What one example does, and what then holds for the next one, but not in a fresh process.
LEAKS = [
    ("import mimetypes\n>>> mimetypes.add_type('x/a', '.aa')", "mimetypes.types_map['.aa']"),
    ("lib.register()", "mimetypes.types_map['.project']"),
    ("import copyreg\n>>> copyreg.add_extension('a', 'b', 250)", "copyreg._inverted_registry[250]"),
    ("import shutil\n>>> shutil.register_archive_format('a', len)", "shutil._ARCHIVE_FORMATS['a']"),
    ("import json\n>>> json.dumps.extra = 1", "json.dumps.extra"),
    (
        "import json\n>>> e = json.JSONEncoder; e.key_separator = '='",
        "json.dumps({1: 1}).index('=')",
    ),
    ("import json\n>>> vars(json._default_encoder).update(a=1)", "json._default_encoder.a"),
    ("import csv\n>>> _ = csv.field_size_limit(5)", "assert csv.field_size_limit() == 5"),
    ("lib.add_dialect()", "csv.get_dialect('project').delimiter.index(';')"),
    ("import os\n>>> class Kept: pass\n>>> os.register_at_fork(before=Kept)", "assert KEPT()"),
    ("import pydoc; pydoc.Helper.topics.update(A=1)", "import pydoc; pydoc.Helper.topics['A']"),
    ("_ = lib.BUFFER.write('a')", "lib.BUFFER.getvalue()[0]"),
    ("lib.NUMBERS.append(1)", "lib.NUMBERS[0]"),
    ("import xml.dom.minidom", "lib.forgetful()"),
]
SETUP = """
import copyreg, csv, json, lib, mimetypes, shutil
KEPT = lambda: any(kind.__name__ == "Kept" for kind in object.__subclasses__())
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("leaks") / "project")
    project.write("lib/__init__.py", f'"""\n>>> 1\n1\n"""{LIBRARY}')
    for number, (leak, symptom) in enumerate(LEAKS):
        project.write(f"{number:02}a.rst", f">>> {leak}\n")
        project.write(f"{number:02}b.rst", f">>> {symptom}\n")
    return check_here(project, jobs=1, setup=SETUP)


@pytest.mark.parametrize("number", range(len(LEAKS)), ids=[leak for leak, _ in LEAKS])
def test_an_example_cannot_pass_by_what_another_left(results, number):
    pair = results[f"{number:02}a.rst"], results[f"{number:02}b.rst"]
    assert [result.status for result in pair] == ["passed", "failed"]


def test_state_that_cannot_be_read_is_never_shared(project):
    project.write("lib/__init__.py", '"""\n>>> next(ids)\n0\n"""\nids = (n for n in range(9))')
    project.write("z.rst", ">>> import lib; next(lib.ids)\n1\n")
    assert check_here(project, jobs=1)["z.rst"].status == "failed"


def test_a_result_that_a_library_keeps_hides_no_call(project):
    library = '''"""\n>>> 1\n1\n"""\nfrom packaging import memo\ndef f(): return {}'''
    memo = "import functools, packaging; packaging.memo = functools.cache(lambda f: f())"
    for name in "yz":
        project.write(f"{name}.rst", ">>> import lib\n>>> lib.memo(lib.f)\n1\n")
    for value, status in ((1, "passed"), (2, "failed")):
        project.write("lib/__init__.py", library.format(value).replace("from", f"{memo}\nfrom"))
        assert check_here(project, jobs=1)["z.rst"].status == status


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="semaphores are files only on Linux")
def test_a_semaphore_is_removed(project):
    page = """
        >>> import multiprocessing
        >>> multiprocessing.lock = multiprocessing.get_context("spawn").Lock()
        >>> raise ValueError(multiprocessing.lock._semlock.name)
        """
    project.write("a.rst", page)
    name = check_here(project)["a.rst"].errors[0].message.partition("/")[2]
    assert name.startswith("mp-") and not glob.glob(f"/dev/shm/sem.{name}")
