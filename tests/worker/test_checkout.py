"""After `pip install .`, examples are checked against the source, and not the installed copy."""

import shutil
import site
import subprocess
import venv

import pytest

RIGHT, WRONG = "def area(w, h): return w * h\n", "def area(w, h): return w + h\n"
BUILT = "from . import _built\n"


@pytest.fixture
def installed(project, tmp_path):
    """Gives a function that installs a folder, and one that runs a module of that environment."""
    venv.create(tmp_path / "venv", symlinks=True)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )
    project.write("pyproject.toml", '[project]\nname = "shapes"\n[tool.docval]\npaths = ["a.rst"]')
    project.write("a.rst", ">>> import shapes\n>>> shapes.area(2, 3)\n6\n")

    def install(folder):
        return shutil.copytree(project.root / folder, packages / folder.rpartition("/")[2])

    def run(*arguments):
        command = [tmp_path / "venv/bin/python", "-Pm", *(arguments or ("docval", "check"))]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return install, run


@pytest.mark.parametrize("folder", ["src/shapes", "shapes"])
def test_an_edit_of_the_source_is_seen(project, installed, folder):
    install, run = installed
    project.write(f"{folder}/__init__.py", RIGHT)
    install(folder)
    assert run()[0] == 0
    project.write(f"{folder}/__init__.py", WRONG)
    status, output = run()
    assert status == 1 and "got 5" in output


def test_the_copy_stands_in_only_while_it_equals_the_source(project, installed):
    install, run = installed
    project.write("src/shapes/__init__.py", BUILT + RIGHT)
    (install("src/shapes") / "_built.py").touch()
    assert run()[0] == 0
    project.write("src/shapes/__init__.py", BUILT + WRONG)
    pytest_run = ("pytest", "--docval")
    for command in ((), pytest_run, (*pytest_run, "--docval-mode=in-process")):
        status, output = run(*command)
        assert status == 2, output
        assert "differs" in output and "src/shapes/__init__.py" in output


def test_a_folder_with_a_librarys_name_does_not_hide_the_library(project, installed):
    install, run = installed
    project.write("datasets/__init__.py", RIGHT)
    install("datasets")
    project.write("datasets/__init__.py", WRONG)
    project.write("a.rst", ">>> import datasets\n>>> datasets.area(2, 3)\n6\n")
    assert run()[0] == 0
