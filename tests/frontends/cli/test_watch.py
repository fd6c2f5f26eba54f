import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.process

LIBRARY = '''
def double(x):
    """
    >>> double(2)
    4
    """
    return {}


def other():
    """
    >>> other()
    1
    """
    return 1
'''


def wait_for(condition, log):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)
    return value


class Watch:
    def __init__(self, project, tmp_path, *arguments):
        self.report, self.log = project.root / "report.json", project.root / "watch.log"
        self.scratch = tmp_path / "tmp"
        self.scratch.mkdir()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "docval", "watch", "--json", self.report, *arguments],
            cwd=project.root,
            env=os.environ | {"TMPDIR": str(self.scratch)},
            stdout=self.log.open("w"),
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def until(self, **expected):
        """Wait for a report with these statuses, by file or function, and give its examples."""

        def examples():
            found = json.loads(self.report.read_text())["examples"] if self.report.exists() else ()
            found = {e["id"].removesuffix(".rst").removeprefix("lib."): e for e in found}
            return {name: e["status"] for name, e in found.items()} == expected and found

        return wait_for(examples, self.log)

    def says(self, text):
        wait_for(lambda: text in self.log.read_text(), self.log)


@pytest.fixture
def start(project, tmp_path):
    started = []
    yield lambda *arguments: started.append(Watch(project, tmp_path, *arguments)) or started[-1]
    for watch in started:
        watch.process.kill()
        watch.process.wait()


def test_a_working_day(project, start):
    project.write("lib.py", LIBRARY.format("2 * x"))
    page = project.write("page.rst", ">>> import lib; lib.double(1)\n2\n")
    watch = start()
    right = {"double": "passed", "other": "passed", "page": "passed"}
    watch.until(**right)

    project.write("lib.py", LIBRARY.format("3 * x"))
    assert watch.until(**right | {"double": "failed", "page": "failed"})["other"]["cached"]
    watch.says("page.rst:1: error")

    # An editor that saves by renaming.
    project.write(".page.rst.tmp", ">>> import lib; lib.double(1)\n3\n").replace(page)
    watch.until(**right | {"double": "failed"})
    watch.says("Mended: page.rst\nStill failing: lib.py:3\n")

    project.write("lib.py", LIBRARY.format("(2 *"))
    watch.until(lib="failed", page="failed")
    project.write("lib.py", LIBRARY.format("2 * x"))
    page.unlink()
    project.write("new/deep.rst", ">>> NAME\n1\n")
    watch.until(double="passed", other="passed", **{"new/deep": "failed"})

    project.configure("setup = ")
    watch.says("not valid TOML")
    project.configure('setup = "NAME = 1"')
    watch.until(double="passed", other="passed", **{"new/deep": "passed"})

    family = psutil.Process(watch.process.pid).children(recursive=True)
    watch.process.send_signal(signal.SIGINT)
    assert watch.process.wait(60) == 130
    assert family and not [p for p in family if p.is_running() and p.status() != "zombie"]
    assert not os.listdir(watch.scratch)
    assert watch.log.read_text().endswith("Interrupted.\n")


@pytest.mark.usefixtures("open_tmp_path")
def test_only_what_was_edited_is_imported_again(project, start, tmp_path):
    imports = tmp_path / "imports"
    library = LIBRARY + f"print(file=open({str(imports)!r}, 'a'))\n"
    library += "import pathlib; SIZE = int(pathlib.Path(__file__).with_name('size').read_text())\n"
    project.write("lib/size", "1")
    project.write("lib/__init__.py", library.format("2 * x"))
    project.write("page.rst", ">>> import lib; lib.SIZE\n1\n")
    watch = start()
    watch.until(double="passed", other="passed", page="passed")
    project.write("page.rst", ">>> import lib; lib.SIZE\n2\n")
    watch.until(double="passed", other="passed", page="failed")
    assert imports.read_text() == "\n"
    project.write("lib/size", "2")
    watch.until(double="passed", other="passed", page="passed")
    assert imports.read_text() == "\n\n"


@pytest.mark.usefixtures("open_tmp_path")
def test_a_library_that_only_a_page_imports_stays_imported(project, start, tmp_path):
    imports = tmp_path / "imports"
    slow = f"import time; time.sleep(0.2); print(file=open({str(imports)!r}, 'a'))\n"
    project.write("lib/__init__.py", slow)
    project.write("page.rst", ">>> import lib; 0\n0\n")
    watch = start("page.rst")
    watch.until(page="passed")
    counts = []
    for number in (1, 2, 3):
        watch.report.unlink()
        project.write("page.rst", f">>> import lib; {number}\n{number}\n")
        watch.until(page="passed")
        counts.append(len(imports.read_text()))
    assert len(set(counts)) == 1


@pytest.mark.usefixtures("open_tmp_path")
def test_a_save_abandons_the_round_that_it_outdates(project, start, tmp_path):
    flag = tmp_path / "started"
    project.write("page.rst", f">>> import time; open({str(flag)!r}, 'w').close(); time.sleep(999)")
    watch = start("--timeout", "1000")
    wait_for(flag.exists, watch.log)
    project.write("page.rst", ">>> 1\n1\n")
    watch.until(page="passed")
    assert "failed" not in watch.log.read_text().replace("0 failed", "")


def test_files_that_examples_write_start_no_endless_rounds(project, start):
    project.configure('cwd = "root"\nwritable = ["."]')
    project.write(
        "page.rst",
        """
        >>> import os, time
        >>> print(f"TIME = {time.time()}", file=open("made.py", "w"))
        >>> os.system("echo X = 1 > shell.py")
        0
        """,
    )
    watch = start()
    watch.until(page="passed")

    def is_quiet():
        before = watch.log.read_text()
        time.sleep(3)
        return watch.log.read_text() == before

    wait_for(is_quiet, watch.log)
    assert watch.log.read_text().count("1 example") < 4


def test_a_line_names_its_example(project):
    project.write("lib.py", LIBRARY.format("x"))
    project.write("page.md", "Text.\n\n```pycon\n>>> 1\n1\n```\n")
    assert project.check("page.md:3", "lib.py:12").statuses == {
        "lib.other": "passed",
        "page.md": "passed",
    }
    assert project.check("lib.py:4").errors == [("output", "lib.py", 3)]
    run = project.check("lib.py:7")
    assert run.status == 2
    assert "lib.py:7: no example is at this line. The nearest starts at line" in run.output
    assert "does not exist" in project.check("absent.md:3").output
