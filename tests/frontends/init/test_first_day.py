"""After `docval init`, what fails in a library is a fault of its docs."""

import pytest
from support import Project

PYPROJECT = """
[project]
name = "tiny-bo"
dependencies = ["absent-required"]
[project.optional-dependencies]
io = ["absent-optional"]
"""
MODELS = '''
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fractions import Fraction

class Sampler:
    def __init__(self, *, shape): ...

def fit(model, steps=1):
    """
    >>> fit(model, steps=2)
    >>> 1 + 1
    2
    """

def predict(model):
    """
    >>> mean = predict(model)
    >>> mean
    0.5
    """

def stale_keyword():
    """
    >>> fit(model, iterations=2)
    """

class SingleTask:
    """
    >>> SingleTaks(model)
    """

def own_names():
    """
    >>> tinybo.models.fit(Fraction(1, 2))
    """

def optional():
    """
    >>> import absent_optional
    >>> absent_optional.read()
    1
    >>> 2
    2
    """

def guarded():
    """
    >>> guarded()
    """
    raise RuntimeError("absent_optional is not installed")

def required():
    """
    >>> import absent_required
    """
'''
ACQUISITION = '''
def acquire(model, sampler):
    """
    >>> sampler = Sampler(1024)
    >>> acquire(model, sampler)
    """

def aliased():
    """
    >>> tb.Sampler(shape=1) and Reader
    """
'''


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first") / "project")
    project.write("pyproject.toml", PYPROJECT)
    project.write("tinybo/__init__.py", "from .models import Sampler")
    project.write("tinybo/models.py", MODELS)
    project.write("tinybo/acquisition.py", ACQUISITION)
    project.write("tinybo/io.py", 'import absent_optional\nclass Reader:\n    """>>> Reader()"""')
    return project


@pytest.fixture(scope="module")
def before(project):
    return project.check("tinybo")


@pytest.fixture(scope="module")
def init(project, before):
    return project.docval("init")


def failed(run):
    return {name.rpartition(".")[2] for name, status in run.statuses.items() if status == "failed"}


def test_without_settings_only_a_docstrings_own_names_are_supplied(before):
    assert before.statuses["tinybo.models.own_names"] == "passed"
    assert failed(before) == {
        *("fit", "predict", "stale_keyword", "optional", "guarded", "required"),
        *("acquire", "aliased", "io", "SingleTask"),
    }


def test_undefined_names_are_tallied_with_the_line_that_mends_each(before):
    rows = [line.split(None, 2) for line in before.output.splitlines()]
    assert ["1", "Sampler", "from tinybo import Sampler"] in rows
    assert ["3", "model", "(no import is known)"] in rows
    assert "hint: Add `from tinybo import Sampler` to the example" in before.output


def test_init_says_what_it_chose_and_why(init):
    assert '"import tinybo as tb",' in init.output
    assert "# Names that 2 of 11 examples use and do not import." in init.output
    assert "# 5 of 11 examples leave names to the reader, such as model," in init.output


def test_afterwards_only_real_faults_fail(project, init):
    run = project.check()
    assert failed(run) == {"stale_keyword", "SingleTask", "required", "acquire"}
    assert "Did you mean 'SingleTask'?" in run.output
    assert "takes 1 positional argument" in run.output
    assert run.statuses["tinybo.models.fit"] == "partial"
    assert run.statuses["tinybo.io"] == run.statuses["tinybo.acquisition.aliased"] == "skipped"
    assert run.examples["tinybo.models.optional"]["claims"]["unchecked"] == {
        "needs the package absent-optional": 1
    }


@pytest.mark.process
@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("assert graph.copy() is graph", "partial"),
        ("y = graph.removed(x)", "failed"),
        ("y = graph.present(graph)", "passed"),
        ("y = graph.scale()", "partial"),
    ],
)
def test_plain_code_in_a_package_that_is_named_like_a_variable(tmp_path, code, status):
    project = Project(tmp_path / "project")
    project.write("pyproject.toml", "[tool.docval]\nscope = 'all'\noptional-packages = ['absent']")
    library = "present = id\ndef scale(): raise RuntimeError('Absent required.')\n"
    project.write(
        "graph/__init__.py",
        f'{library}def f():\n    """\n    >>> x = 1\n\n    Use::\n\n        {code}\n    """',
    )
    assert project.check("graph").statuses == {"graph.f": status}
