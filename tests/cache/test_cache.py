import ast
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project, check_here

from docval.cache.docstrings import split_docstrings

LIBRARY = '''
import os
from pathlib import Path

from lib.constants import FACTOR

OFFSET = int((Path(__file__).parents[1] / "offset.txt").read_text())


def scale(x):
    """Multiply by the factor.{prose}

    >>> scale(2)
    {scaled}
    """
    return x * FACTOR + OFFSET + {slip}


def greeting():
    """Read the greeting.

    >>> greeting()
    'hello'
    """
    return (Path(__file__).parents[1] / "greeting.txt").read_text() + os.getenv("SUFFIX", "")
'''
ORIGINAL = {"prose": "", "scaled": 6, "slip": 0, "factor": 3, "offset": 0, "greeting": "hello"}
ORIGINAL |= {"page": 9, "helper": 1, "optional": False, "extra_file": False}
EDITED = {
    "prose": "\n\n    More.",
    "scaled": 7,
    "slip": 1,
    "factor": 4,
    "offset": 1,
    "greeting": "howdy",
}
EDITED |= {"page": 8, "helper": 2, "optional": True, "extra_file": True}


def lay_out(project, **edits):
    state = ORIGINAL | edits
    files = {
        "lib/__init__.py": LIBRARY.format(**state),
        "lib/constants.py": f"FACTOR = {state['factor']}\n",
        "offset.txt": str(state["offset"]),
        "greeting.txt": state["greeting"],
        "page.rst": f">>> import lib\n>>> lib.scale(3)\n{state['page']}\n",
        "reader.rst": ">>> import lib\n>>> 'More' in lib.scale.__doc__\nFalse\n",
        "probe.rst": ">>> import importlib.util as u\n>>> print(u.find_spec('optional'))\nNone\n",
        "gallery/helper.py": f"VALUE = {state['helper']}\n",
        "gallery/data/first": "",
        "gallery/plot_a.py": '"""\nA\n=\n"""\nimport os, helper\n'
        "print(helper.VALUE, os.listdir('data'))  # Out: 1 ['first']\n",
    }
    for name, present in (("optional.py", "optional"), ("gallery/data/second", "extra_file")):
        if state[present]:
            files[name] = ""
        else:
            (project.root / name).unlink(missing_ok=True)
    for name, text in files.items():
        project.write(name, text)


def reran(run):
    return {name for name, example in run.examples.items() if not example["cached"]}


@pytest.fixture
def warm(project):
    lay_out(project)
    run = project.check()
    assert run.status == 0, run.output
    assert reran(run) == set(run.examples)
    return project


def test_nothing_runs_when_nothing_changed_even_in_a_new_checkout(warm, tmp_path):
    shutil.copytree(warm.root, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    for project in (warm, Project(tmp_path / "elsewhere")):
        # No server can start without a scratch folder, so none was needed.
        script = (
            "import tempfile; del tempfile.mkdtemp; from docval.frontends.cli import main; main()"
        )
        run = project.python("-P", "-c", script, "check")
        assert run.status == 0, run.output
        assert "6 passed (6 cached)" in run.output


def test_an_edited_page_reruns_alone(warm):
    lay_out(warm, page=8)
    run = warm.check("-v")
    assert reran(run) == {"page.rst"}
    assert "page.rst (not cached: the example changed)" in run.output
    assert "page.rst (not cached: it failed last time)" in warm.check("-v").output


def test_an_edited_docstring_reruns_itself_and_readers_of_docstrings(warm):
    before = warm.check().examples["lib.greeting"]["line"]
    lay_out(warm, scaled=7, prose="\n\n    More.")
    run = warm.check()
    assert reran(run) == {"lib.scale", "reader.rst"}
    assert run.examples["lib.greeting"]["line"] == before + 2


@pytest.mark.parametrize(
    ("edit", "victim", "reason"),
    [
        ("slip", "page.rst", "the code in lib changed"),
        ("factor", "page.rst", "the code in lib changed"),
        ("offset", "page.rst", "offset.txt changed"),
        ("greeting", "lib.greeting", "greeting.txt changed"),
        ("helper", "gallery/plot_a.py", "the code in gallery/helper.py changed"),
        ("extra_file", "gallery/plot_a.py", "the files in gallery/data changed"),
        ("optional", "probe.rst", "the module optional appeared or went"),
    ],
)
def test_a_changed_input_cannot_hide(warm, edit, victim, reason):
    lay_out(warm, **{edit: EDITED[edit]})
    run = warm.check("-v")
    assert run.statuses[victim] == "failed"
    assert f"{victim} (not cached: {reason})" in run.output


def test_variables_settings_devices_and_packages_are_inputs(warm, tmp_path):
    assert warm.check(env={"SUFFIX": "!"}).statuses["lib.greeting"] == "failed"
    assert "a setting changed" in warm.check("-v", "--seed", "1").output
    assert (
        "the device changed"
        in warm.check("-v", "--seed", "1", env={"CUDA_VISIBLE_DEVICES": "7"}).output
    )
    record = tmp_path / "site" / "other-1.0.dist-info" / "RECORD"
    record.parent.mkdir(parents=True)
    for content in ("other.py,sha256=a,1", "other.py,sha256=b,1"):
        record.write_text(content)
        run = warm.check("-v", env={"PYTHONPATH": str(tmp_path / "site")})
    assert run.output.count("an installed package changed") == len(run.examples)


def test_a_declared_input_covers_what_the_cache_cannot_see(project):
    project.configure('cwd = "root"\ncache-inputs = ["data/*.bin"]')
    project.write("a.rst", ">>> import os\n>>> os.path.getsize('data/a.bin')\n1\n")
    project.write("data/a.bin", "1")
    assert [reran(project.check()) for _ in range(2)] == [{"a.rst"}, set()]
    project.write("data/a.bin", "12")
    assert project.check().status == 1


def test_a_module_that_takes_the_place_of_another_is_an_input(project):
    file = project.write("patches/shutil.py", "VALUE = 1\n")
    project.write(
        "a.rst",
        f"""
        >>> import importlib.machinery, sys
        >>> loader = importlib.machinery.SourceFileLoader("shutil", {str(file)!r})
        >>> sys.modules["shutil"] = module = type(sys)("shutil")
        >>> module.__file__ = loader.path
        >>> loader.exec_module(module)
        >>> module.VALUE
        1
        """,
    )
    project.check("a.rst")
    assert project.check("a.rst").examples["a.rst"]["cached"]
    file.write_text("VALUE = 22\n")
    assert project.check("a.rst").statuses == {"a.rst": "failed"}


def test_a_library_that_reads_its_docstrings_depends_on_them(project):
    library = 'def f():\n    """{}"""\n\ndef size():\n    return len(f.__doc__)\n'
    project.write("a.rst", ">>> import lib\n>>> lib.size()\n3\n")
    for docstring, status in (("one", 0), ("three", 1)):
        project.write("lib.py", library.format(docstring))
        assert project.check().status == status


@pytest.mark.parametrize(
    "code",
    [
        "import subprocess; _ = subprocess.run(['true'])",
        "n = open('count').read(); _ = open('count', 'w').write(n + '1')",
        "import os; open('count').close(); os.rename('count', 'a'); os.rename('a', 'count')",
    ],
)
def test_an_example_with_effects_that_cannot_be_traced_always_runs(project, code):
    project.configure('cwd = "root"\nwritable = ["."]')
    project.write("count", "")
    project.write("a.rst", f">>> {code}\n")
    assert [reran(project.check()) for _ in range(2)] == [{"a.rst"}] * 2


def test_docstrings_come_back_from_the_cache_as_they_were_read(project):
    docstring = ">>> x = [1, 2]  # [first, second]\n>>> y = len(x)  # 2\n>>> y\n2"
    project.write("lib.py", f'"""\n{docstring}\n"""')
    first, second = (check_here(project, scope="all")["lib"] for _ in range(2))
    assert second.cached and (second.status, second.claims) == ("passed", first.claims)


def test_damage_costs_only_a_rerun(warm):
    for number, file in enumerate(sorted((warm.root / ".docval_cache/v1").iterdir())):
        data = file.read_bytes()
        file.write_bytes([b"", data[: len(data) // 2], data.replace(b'"', b"'", 1)][number % 3])
    run = warm.check()
    assert (run.status, reran(run)) == (0, set(run.examples))
    assert not reran(warm.check())


def test_concurrent_runs_agree(project):
    lay_out(project)
    with ThreadPoolExecutor(4) as pool:
        assert [run.status for run in pool.map(project.docval, ["check"] * 4)] == [0] * 4
    assert not reran(project.check())


def test_the_size_is_bounded(project):
    project.configure('cache-size = "5kB"')
    for number in range(40):
        project.write(f"{number}.rst", f">>> {number}\n{number}\n")
    assert project.check().status == 0
    sizes = [file.stat().st_size for file in (project.root / ".docval_cache/v1").iterdir()]
    assert sum(sizes) <= 5000


TEXTS = st.text("ab #'\"\\\n([{)", max_size=8)
PLACES = [
    "{}",
    "def f():\n    {}  # comment",
    "x = {}",
    "x = (\n    {}\n)",
    "x = \\\n{}",
    "x = {{1:\n    {}\n}}",
    "{}.upper()",
    "# it's (\n{}",
]


@given(st.lists(st.tuples(st.sampled_from(PLACES), TEXTS, st.booleans()), max_size=5))
def test_exactly_the_string_statements_are_split_off(parts):
    def literal(text, triple):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"""{escaped}"""' if triple else repr(text)

    source = "\n".join(place.format(literal(text, triple)) for place, text, triple in parts)
    expected = ast.parse(source)
    for node in ast.walk(expected):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    code, _ = split_docstrings(source.encode())
    assert ast.dump(ast.parse(code)) == ast.dump(expected)
