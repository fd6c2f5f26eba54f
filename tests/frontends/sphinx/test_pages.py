"""Pages and docstrings in real builds."""

import json
import re
from pathlib import Path

import pytest
from sphinx_site import Site, rerun, warned

LIBRARY = '''
    def double(x):
        """Twice as much.

        Args:
            x: A number.

        Example:
            >>> double(2)
            4
        """
        return 2 * x


    def positive(x):
        """Refuses the rest.

        Example::

            >>> positive(-1)
            Traceback (most recent call last):
            ValueError: not positive
        """
        if x <= 0:
            raise ValueError("not positive")


    class Base:
        def name(self):
            """
            >>> Base().name()
            'base'
            """
            return "base"


    class Child(Base):
        """
        >>> Child(1).size
        1
        """

        def __init__(self, size):
            """
            >>> Child(2).size
            2
            """
            self.size = size

        def name(self):
            return "child"
'''
FAULTS = {
    "lib/tools.py": [("            4\n", "            5\n"), ("Error: not pos", "Error: too pos")],
    "docs/guide.rst": [("   30\n", "   31\n"), ("   ab\n", "   ba\n")],
    "docs/part.txt": [("11\n", "12\n")],
    "docs/notes.md": [("[1, 2]\n```", "[2, 1]\n```")],
}


def make_site(root):
    site = Site(root, 'autoclass_content = "both"\ndoctest_global_setup = "TEN = 10"')
    site.write("lib/tools.py", LIBRARY)
    site.write(
        "docs/index.rst", "Home\n====\n\n.. toctree::\n\n   api\n   guide\n   Notes <notes>\n"
    )
    site.write(
        "docs/api.rst",
        """
        API
        ===

        .. autofunction:: tools.double
        .. autofunction:: tools.positive
        .. autoclass:: tools.Child
           :members: name
        """,
    )
    site.write("docs/part.txt", "Left out.\n\n.. from here\n\n>>> TEN + 1\n11\n")
    site.write(
        "docs/guide.rst",
        """
        Guide
        =====

        .. testsetup::

           import tools

        .. doctest::
           :options: +FLOAT_CMP

           >>> tools.double(TEN) + 10  # docval: +ELLIPSIS
           30

        .. testcode:: other

           print("a" + "b")

        .. testoutput:: other

           ab

        .. include:: part.txt
           :start-after: from here

        .. doctest-skip::

           >>> 1 / 0
           3

        .. doctest-requires:: no_such_package

           >>> import no_such_package

        .. code-block:: python

           never_run()
        """,
    )
    site.write(
        "docs/notes.md",
        """
        # Notes

        ```pycon
        >>> # docval: +NORMALIZE_WHITESPACE
        >>> sorted([2, 1])
        [1, 2]
        ```

        ```text
        >>> 1
        2
        ```
        """,
    )
    return site


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    site = make_site(tmp_path_factory.mktemp("right") / "project")
    return site, site.build("-W")


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    site = make_site(tmp_path_factory.mktemp("wrong") / "project")
    for name, edits in FAULTS.items():
        for old, new in edits:
            site.edit(name, old.replace(" " * 12, " " * 8), new.replace(" " * 12, " " * 8))
    return site, site.build("-j", "2")


def faulty_lines(site):
    places = [
        ("lib/tools.py", ">>> double(2)"),
        ("lib/tools.py", ">>> positive(-1)"),
        ("docs/guide.rst", ">>> tools.double"),
        ("docs/guide.rst", 'print("a"'),
        ("docs/part.txt", ">>> TEN"),
        ("docs/notes.md", ">>> sorted"),
    ]
    return sorted((name.split("/")[1], site.line_of(name, text)) for name, text in places)


def test_docval_alone_checks_docstrings_rest_and_myst(right):
    site, run = right
    assert run.status == 0, run.output
    assert site.marks("api") == ["Verified by value"] * 5
    assert site.marks("notes") == ["Verified by value"]
    assert site.marks("guide")[:3] == ["Verified by value"] * 3


def test_skips_show_their_reason_and_plain_blocks_get_no_mark(right):
    skipped, required = right[0].marks("guide")[3:]
    assert skipped.startswith("Skipped: ")
    assert required.startswith("Skipped: ") and "no_such_package" in required


def test_directive_comments_are_hidden(right):
    site, _ = right
    assert "docval:" not in site.text("guide") + site.text("notes")
    assert ">>> tools.double(TEN) + 10\n30" in site.text("guide")
    assert site.text("notes").count(">>>") == 2


def test_marks_stay_out_of_the_search_index(right):
    assert "verifi" not in (right[0].root / "build/html/searchindex.js").read_text()


def test_each_fault_is_a_warning_at_its_true_line_and_the_html_is_written(wrong):
    site, run = wrong
    assert run.status == 1
    assert warned(run) == faulty_lines(site)
    assert site.marks("api")[:3] == ["Failed", "Failed", "Verified by value"]
    assert re.search(r"- ?5\n\+ ?4", site.text("api"))
    assert re.search(r"- ?5\n +\+ ?4", run.output)


def test_each_finding_links_to_its_block(wrong):
    site, run = wrong
    urls = [finding["url"] for finding in run.findings()]
    assert len(set(urls)) == 6
    for url in urls:
        page, anchor = url.split(".html#")
        below = site.page(page).split(f'id="{anchor}"')[1]
        assert re.search(r'data-docval="(\w+)"', below)[1] == "failed"


def test_ids_and_verdicts_are_those_of_the_command(wrong):
    site, run = wrong
    paths = ("docs/guide.rst", "docs/notes.md", "lib")
    command = site.check(*paths, "--setup", "TEN = 10", env={"PYTHONPATH": str(site.root / "lib")})
    assert run.statuses == command.statuses
    assert sorted(run.errors) == sorted(command.errors)


def test_a_failure_stays_a_failure_on_an_unchanged_rebuild(wrong):
    site, _ = wrong
    run = site.build()
    assert "0 added, 0 changed" in run.output
    assert (run.status, warned(run)) == (1, faulty_lines(site))


def test_the_docval_builder_checks_and_writes_no_html(wrong):
    site, _ = wrong
    run = site.build(builder="docval")
    assert (run.status, warned(run)) == (1, faulty_lines(site))
    assert not list((site.root / "build/docval").rglob("*.html"))


def test_warn_only_holds_under_dash_w_and_marks_can_be_turned_off(wrong):
    site, first = wrong
    options = ("-Ddocval_warn_only=1", "-Ddocval_marks=0", "-Ddocval_report_page=0")
    run = site.build("-W", *options, out="plain")
    assert (run.status, warned(run)) == (0, faulty_lines(site))
    assert "docval-mark" not in site.page("api", "plain")
    assert not (site.root / "build/plain/docval-report.html").exists()
    assert [each["url"] for each in run.findings()] == [each["url"] for each in first.findings()]


def test_only_what_changed_runs_and_marks_follow_the_verdict(tmp_path):
    site = make_site(tmp_path / "project")
    site.write("lib/rates.py", "RATE = 3\n")
    site.write("docs/notes.md", "# Notes\n\n```\n>>> import rates\n>>> rates.RATE\n3\n```\n")
    assert site.build().status == 0
    assert rerun(site.build()) == []

    site.edit("lib/tools.py", "double(2)\n        4", "double(3)\n        6")
    site.edit("docs/notes.md", "RATE\n3", "RATE + 1\n4")
    assert rerun(site.build()) == ["docs/notes.md", "tools.double"]

    site.write("lib/rates.py", "RATE = 30\n")  # No page depends on this, as Sphinx sees it.
    run = site.build()
    assert "0 changed" in run.output
    assert (run.status, site.marks("notes")) == (1, ["Failed"])


def test_a_generated_block_is_reported_as_not_checked(tmp_path):
    site = Site(
        tmp_path / "project",
        """
        from docutils import nodes
        from docutils.parsers.rst import Directive

        class Generate(Directive):
            def run(self):
                return [nodes.doctest_block(">>> 1 + 1\\n3", ">>> 1 + 1\\n3")]

        def setup(app):
            app.add_directive("generate", Generate)
        """,
    )
    site.write("docs/page.rst", "Page\n====\n\n.. generate::\n\n>>> 1 + 1\n2\n")
    run = site.build("-W")
    generated, written = site.marks("page")
    assert generated.startswith("Skipped: the block is generated")
    assert written == "Verified by value"
    assert sorted(run.statuses.values()) == ["passed", "skipped"]
    assert (run.report["claims"]["documented"], run.report["claims"]["by_value"]) == (2, 1)


@pytest.mark.usefixtures("open_tmp_path")
def test_other_builders_run_nothing(tmp_path):
    site = Site(tmp_path / "project")
    site.write(
        "docs/page.rst",
        f"""
        Page
        ====

        >>> x = open({json.dumps(str(tmp_path / "ran"))}, "w")

        .. autograd-graph:: x
        """,
    )
    for builder in ("linkcheck", "text"):
        run = site.build("-W", builder=builder)
        assert run.status == 0, run.output
    assert not (tmp_path / "ran").exists()


def test_bad_pages_are_findings_and_the_rest_is_checked(tmp_path):
    site = Site(tmp_path / "project", 'extensions += ["pytest_doctestplus.sphinx.doctestplus"]')
    site.write("docs/a.rst", "A\n=\n\n>>> 1 +\n2\n\n>>> 2  # docval: +SKPI\n2\n")
    site.write("docs/b.rst", "B\n=\n\n>>> 1\n1\n>>>2\n2\n")
    site.write("docs/c.rst", "C\n=\n\n>>> 3\n3\n\n.. doctest-skip::\n\n   >>> 4\n   5\n")
    site.write(
        "docs/d.rst",
        "D\n=\n\n>>> d = 1\n\n.. autograd-graph:: d\n\n.. testsetup::\n\n   >>> d\n   2\n",
    )
    run = site.build()
    assert run.status == 1
    assert warned(run) == [("a.rst", 4), ("a.rst", 7), ("b.rst", 6), ("d.rst", 6), ("d.rst", 10)]
    assert run.output.count("WARNING") == 5
    assert site.marks("d") == ["Failed outside this block"]
    assert site.marks("a") + site.marks("b") == ["Failed"] * 3
    assert site.marks("c")[0] == "Verified by value"


@pytest.mark.parametrize(
    ("conf", "arguments", "message"),
    [
        (
            "docval_timeot = 5",
            [],
            "conf.py:4: docval_timeot: unknown setting. Did you mean 'docval_timeout'?",
        ),
        ("", ["-Ddocval_job=2"], "-D docval_job: unknown setting. Did you mean 'docval_jobs'?"),
        ("docval_seed = 'x'", [], "conf.py:4: docval_seed is 'x': expected a whole number"),
    ],
)
def test_a_wrong_setting_exits_2_with_no_traceback(tmp_path, conf, arguments, message):
    run = Site(tmp_path / "project", conf).build(*arguments)
    assert run.status == 2
    assert message in run.output
    assert "Traceback" not in run.output


def test_checking_no_example_exits_5(tmp_path):
    assert Site(tmp_path / "project").build(builder="docval").status == 5


def test_docstrings_of_awkward_kinds(tmp_path):
    site = Site(tmp_path / "project", 'autodoc_mock_imports = ["absent_package"]')
    site.write("lib/mocked.py", '"""\n>>> 1\n1\n"""\nimport absent_package\n')
    site.write("lib/pkg/__init__.py", "from pkg.twin import twin\n")
    site.write(
        "lib/pkg/twin.py",
        '''
        """
        >>> "module"
        'wrong'
        """

        #: >>> SIZE
        #: 4
        SIZE = 3


        def twin():
            """
            >>> "function"
            'function'
            """
        ''',
    )
    site.write("docs/a.rst", "A\n=\n\n.. autofunction:: pkg.twin.twin\n")
    site.write("docs/b.rst", "B\n=\n\n.. automodule:: pkg.twin\n   :members: SIZE\n")
    site.write("docs/c.rst", "C\n=\n\n.. automodule:: mocked\n\nSee :ref:`docval-report`.\n")
    run = site.build(builder="dirhtml", out="html")
    assert (run.status, warned(run)) == (1, [("twin.py", 2)])
    assert site.marks("a/index") == ["Verified by value"]
    module, comment = site.marks("b/index")
    assert (module, comment.split(":")[0]) == ("Failed", "Skipped")
    assert "absent_package, which autodoc mocks" in site.marks("c/index")[0]
    assert 'class="reference internal" href="../docval-report/"' in site.page("c/index")
    assert run.findings()[0]["url"].startswith("b/#docval-")


def test_docstrings_of_attributes(tmp_path):
    site = Site(tmp_path / "project")
    site.write("lib/pkg/__init__.py", "from pkg.sizes import Box\n")
    site.write(
        "lib/pkg/sizes.py",
        '''
        LIMIT = 3
        """
        >>> LIMIT
        3
        """

        class Box:
            width = 1
            """
            >>> Box.width
            7
            """
        ''',
    )
    site.write("docs/api.rst", ".. autodata:: pkg.sizes.LIMIT\n.. autoattribute:: pkg.Box.width\n")
    run = site.build()
    assert (run.status, warned(run)) == (1, [("sizes.py", 10)])
    assert run.statuses == {"pkg.sizes.LIMIT": "passed", "pkg.Box.width": "failed"}
    assert site.marks("api") == ["Verified by value", "Failed"]


def test_a_project_that_autodocs_torch_linalg(tmp_path):
    import torch.linalg

    site = Site(tmp_path / "project", 'docval_setup = "import torch"')
    names = ("det", "cross", "solve_ex")
    site.write("docs/api.rst", "".join(f".. autofunction:: torch.linalg.{n}\n" for n in names))
    run = site.build()
    assert run.statuses["torch.linalg.det"] == run.statuses["torch.linalg.cross"] == "passed"
    assert [mark.split()[0] for mark in site.marks("api")] == ["Verified", "Verified", "Failed"]
    # Its example calls the function with one argument too few.
    (finding,) = run.findings()
    lines = Path(torch.linalg.__file__).read_text().splitlines()
    assert "torch.linalg.solve_ex(A)" in lines[finding["line"] - 1]


def test_a_build_that_mocks_leave_unchecked_fails_but_read_the_docs_gets_its_site(tmp_path):
    site = Site(tmp_path / "project", 'autodoc_mock_imports = ["absent_package"]')
    site.write("docs/a.rst", "A\n=\n\n>>> import absent_package\n")
    run = site.build()
    assert run.status == 1 and "no example could run" in run.output
    site.write("docs/b.rst", "B\n=\n\n>>> 1\n2\n")
    run = site.build("-W", env={"READTHEDOCS": "True"})
    assert (run.status, site.marks("b")) == (0, ["Failed"])
