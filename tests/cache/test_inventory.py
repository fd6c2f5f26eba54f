"""No change to a file of the project or to a variable can hide, whichever way it is read."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from support import Project, check_here

#: Reads a file's first byte as C code does, with no audit event.
IN_C = (
    "import ctypes; c = ctypes.CDLL(None); b = ctypes.create_string_buffer(1)\n"
    ">>> def first(name): c.read(c.open(os.fsencode(name), 0), b, 1); return b.value.decode()\n"
    ">>> "
)
PAGE = ">>> import os, pathlib\n>>> {}\n{}\n"


def passes_twice(project, **settings):
    assert {r.status for r in check_here(project, **settings).values()} == {"passed"}
    assert all(r.cached for r in check_here(project, **settings).values())


@pytest.mark.parametrize("file", ["data/x.bin", ".hidden/x", "_build/x", "ignored.pt"])
def test_a_data_file_reaches_examples_that_never_name_it(project, file):
    project.configure('cwd = "root"')
    project.write(".gitignore", "*.pt")
    project.write(file, "1")
    project.write("a.rst", PAGE.format(f"{IN_C}first({file[::-1]!r}[::-1])", "'1'"))
    passes_twice(project)
    project.write(file, "2")
    assert check_here(project)["a.rst"].status == "failed"


#: For each page: code that is true, and a page or module whose new content makes it false.
SEEN_SOURCES = {
    "named": (f"{IN_C}first('named.md') == '1'", "named.md"),
    "ending": (f"{IN_C}first(f'{{3 + 4}}.rest') == '1'", "7.rest"),
    "listed": (f"{IN_C}first('notes/' + os.listdir('notes')[0]) == '1'", "notes/only.md"),
    "by_package": (f"import names; {IN_C}first(names.FILE) == '1'", "told.md"),
    "by_file": (f"{IN_C}first(open('pointer').read()) == '1'", "pointed.md"),
    "module": (f"{IN_C}first('module.py') == '1'", "module.py"),
    "size": ("os.path.getsize('size.dm'[:5] + 'dm'[::-1]) == 1", "size.md"),
    "absent": ("not pathlib.Path('dm.tnesba'[::-1]).exists()", "absent.md"),
    "folder": ("not os.path.isdir('new')", "new/page.md"),
}


def test_a_page_or_module_reaches_only_those_that_could_open_it(project):
    project.configure('cwd = "root"\nisolate = true\nexclude = ["*.md", "*.rest"]')
    project.write("names.py", "FILE = 'told.md'")
    project.write("pointer", "pointed.md")
    project.write("bystander.rst", ">>> 1\n1\n")
    for name, (code, file) in SEEN_SOURCES.items():
        project.write(f"{name}.rst", PAGE.format(code, True))
        if name not in ("absent", "folder"):
            project.write(file, "1")
    passes_twice(project)
    for _, file in SEEN_SOURCES.values():
        project.write(file, "22")
    project.write("tests/test_new.py", "")
    results = check_here(project)
    assert results.pop("bystander.rst").cached
    assert {name for name, result in results.items() if result.status != "failed"} == set()


def test_dates_and_line_numbers_reach_those_that_read_them(project):
    project.configure('cwd = "root"\nisolate = true')
    library = "def f(): pass\n"
    own = PAGE.format("import sys; sys._getframe().f_lineno", 2)
    project.write("lib.py", library)
    project.write("own.rst", own)
    project.write("line.rst", PAGE.format("import lib; lib.f.__code__.co_firstlineno", 1))
    project.write("date.rst", PAGE.format("pathlib.Path('stamp').stat().st_mtime > 9", True))
    project.write("exists.rst", PAGE.format("import lib; pathlib.Path('stamp').exists()", True))
    stamp = project.write("stamp", "")
    passes_twice(project)
    os.utime(stamp, (1, 1))
    project.write("lib.py", "# Moved.\n" + library)
    project.write("own.rst", "Moved.\n\n" + own)
    results = check_here(project)
    assert results.pop("exists.rst").cached
    assert {result.status for result in results.values()} == {"failed"}


def test_outputs_rerun_nothing(project):
    project.write("a.rst", ">>> 1\n1\n")
    for name in ("first", "second", "third"):
        project.write(".mypy_cache/CACHEDIR.TAG", name)
        project.write(".a.rst.swp", name)
        with open(project.root / f"{name}.log", "w") as log:
            command = [sys.executable, "-m", "docval", "check", "--json", f"{name}.json"]
            subprocess.run(command, cwd=project.root, stdout=log, check=True)
    assert "1 cached" in (project.root / "third.log").read_text()


def test_a_package_that_starts_a_process_as_it_is_imported_is_not_cached(project):
    library = '"""\n>>> N\n0\n"""\nimport os\nN = os.system("true")\n'
    project.write("lib/__init__.py", library)
    assert [check_here(project)["lib"].cached for _ in range(2)] == [False, False]


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_code_is_followed_wherever_it_lies():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        project = Project(Path(folder))
        project.write("lib/__init__.py", "from lib._build import f")
        project.write("a.rst", ">>> import lib; lib.f()\n1\n")
        for value, status in ((1, "passed"), (22, "failed")):
            project.write("lib/_build/__init__.py", f"def f(): return {value}")
            assert check_here(project)["a.rst"].status == status


def test_variables_in_a_venv_that_borrows_its_packages(project, tmp_path):
    venv, borrowed = tmp_path / "venv", tmp_path / "borrowed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n{borrowed}\n"
    )
    (borrowed / "other-1.dist-info").mkdir(parents=True)
    (borrowed / "other-1.dist-info/RECORD").write_text("other.py,sha256=a,1")
    (borrowed / "other.py").write_text("import os\nMODE = os.getenv('OTHER_MODE')")
    project.write("a.rst", ">>> import other, packaging.tags; other.MODE\n")
    project.write("b.rst", ">>> import os; len(os.environ) > 0\nTrue\n")

    def check(**variables):
        command = [venv / "bin/python", "-m", "docval", "check", "-v", "--isolate"]
        options = {"cwd": project.root, "env": os.environ | variables, "text": True}
        return subprocess.run(command, capture_output=True, **options).stdout

    check()
    output = check(UNRELATED="1")
    assert "a.rst (cached)" in output
    assert "b.rst (not cached: the environment variable UNRELATED changed)" in output
    assert "a.rst (not cached: the environment variable OTHER_MODE changed)" in check(OTHER_MODE="")
    assert "the environment variable TORCH_X changed" in check(TORCH_X="1")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_cache_holds_no_ignored_source_and_no_value(project, monkeypatch):
    monkeypatch.setenv("PLAIN", "value-of-plain")
    project.write(".gitignore", "local.py")
    project.write("lib/__init__.py", "from lib.local import key  # Shared.")
    project.write("a.rst", ">>> import lib, os; len(lib.key()), len(os.getenv('PLAIN'))\n(7, 14)\n")
    for key, status in (("private", "passed"), ("private!", "failed")):
        project.write("lib/local.py", f"def key(): return {key!r}")
        assert check_here(project)["a.rst"].status == status
    kept = b"".join(file.read_bytes() for file in project.root.glob(".docval_cache/v*/*"))
    assert b"# Shared." in kept
    assert b"'private" not in kept and b"value-of-plain" not in kept


def test_a_known_failure_is_cached_while_it_is_known(project):
    project.write("lib.py", "def f(): return 2")
    project.write("a.rst", ">>> import lib; lib.f()\n1\n")
    assert project.docval("baseline").status == 0
    first, second = (check_here(project)["a.rst"] for _ in range(2))
    assert second.known and second.cached and second.findings == first.findings
    known = project.root / "docval-known-failures.txt"
    accepted = known.read_text()
    known.unlink()
    result = check_here(project)["a.rst"]
    assert not result.known and not result.cached
    known.write_text(accepted)
    check_here(project)
    project.write("lib.py", "def f(): return 1")
    assert check_here(project)["a.rst"].status == "passed"
