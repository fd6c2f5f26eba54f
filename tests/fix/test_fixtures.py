"""`docval fix` in projects whose `conftest.py` prepares the examples."""

CONFTEST = """
    import decimal

    import pytest

    @pytest.fixture(autouse=True)
    def prepare(doctest_namespace):
        doctest_namespace["answer"] = 42
        with decimal.localcontext(prec=3):
            yield
"""
THIRD = ">>> import decimal\n>>> print(decimal.Decimal(2) / 3, 'left')\n"
SAVE = ">>> open('saved', 'w').close()\n"
#: Each page before and after.
PAGES = {
    "right.rst": (">>> import decimal\n>>> decimal.getcontext().prec\n3\n", None),
    "two_outputs.rst": (THIRD + "0.5 left\n", None),
    "needs_name.rst": (SAVE + ">>> answer + one\n41\n", SAVE + ">>> answer + one\n43\n"),
    "plain.rst": (">>> 1 + 1\n3\n", ">>> 1 + 1\n2\n"),
    "crash.rst": (">>> import os\n>>> os._exit(1)\n", None),
    "lib.py": ('"""\n>>> answer\n0\n"""\n', '"""\n>>> answer\n42\n"""\n'),
}


def test_only_outputs_that_hold_with_the_fixtures_are_written(project):
    project.configure('json = "out.json"\n[tool.pytest.ini_options]\naddopts = "-x -n2"')
    project.write("conftest.py", CONFTEST)
    files = {name: project.write(name, before) for name, (before, _) in PAGES.items()}
    run = project.docval("fix", "--setup", 'one = len("é")')
    after = {name: file.read_text() for name, file in files.items()}
    assert after == {name: new or old for name, (old, new) in PAGES.items()}, run.output
    assert "two_outputs.rst:2: left alone: its output is another under pytest" in run.output
    assert "with conftest.py: 1 example." in run.output
    assert "Mended 3 claims in 3 files. 2 failures left alone" in run.output
    assert not {"saved", "out.json", ".pytest_cache"} & {f.name for f in project.root.iterdir()}


def test_nothing_is_written_where_pytest_cannot_say(project):
    project.write("inner/conftest.py", "import not_installed")
    inner = project.write("inner/a.rst", ">>> 1 + 1\n3\n")
    outer = project.write("a.rst", ">>> 1 + 1\n3\n")
    run = project.docval("fix")
    assert (inner.read_text(), outer.read_text()) == (">>> 1 + 1\n3\n", ">>> 1 + 1\n2\n")
    assert "pytest did not run it: ModuleNotFoundError: No module named 'not_i" in run.output
    assert project.docval("fix", env={"PYTEST_ADDOPTS": "--noconftest"}).status == 0
    assert inner.read_text() == outer.read_text()


def test_an_output_that_depends_on_a_parameter_is_left_alone(project):
    project.write(
        "conftest.py",
        """
        import pytest

        @pytest.fixture(autouse=True, params=[1, 2])
        def prepare(request, doctest_namespace):
            doctest_namespace["n"] = request.param
        """,
    )
    page = project.write("a.rst", ">>> n * 0\n5\n>>> n\n2\n")
    run = project.docval("fix")
    assert page.read_text() == ">>> n * 0\n0\n>>> n\n2\n", run.output
    assert "a.rst:3: left alone: its output depends on the parameter of a fixture" in run.output
