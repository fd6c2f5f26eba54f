"""The comments of Sybil, phmdoctest and pytest-codeblocks, and the snippets of MkDocs."""

import sys

import pytest
from collect_support import shown, sources

A, B = "```python\na()\n```\n", "```python\nb()\n```\n"


def running(read, page, name="page.md", scope="all"):
    """The statements that nothing switches off."""
    statements = read.page(page, name, scope=scope).statements
    return [s.source for s in statements if not s.skip and not (s.skipif and eval(s.skipif, {}))]


@pytest.mark.parametrize(
    "comment",
    [
        "% skip: next",
        "<!-- skip: next -->",
        '<!--- skip: next "too slow" --->',
        f'<!-- skip: next if(sys.platform == "{sys.platform}", reason="a, b") -->',
        "<!--phmdoctest-skip-->",
        "<!--phmdoctest-mark.skip-->\n<!--phmdoctest-label test_a-->",
        "<!--pytest.mark.skip-->",
        '<!--pytest.mark.skip(reason="slow")-->',
        "<!--pytest.mark.xfail-->",
        '<!--pytest.mark.skipif(sys.version_info > (3, 1), reason="new")-->',
        "<!--pytest-codeblocks:skip-->",
    ],
)
def test_a_comment_switches_off_the_next_block_only(read, comment):
    assert running(read, f"{comment}\n{A}{B}") == ["b()"]
    assert running(read, f"{comment}\n```sh\nls\n```\n{A}{B}") == ["a()", "b()"]


@pytest.mark.parametrize(
    "comment",
    ["<!-- skip: next if(1 > 2) -->", "<!-- skip next time -->", "<!--pytest.mark.slow-->"],
)
def test_other_comments_switch_off_nothing(read, comment):
    assert running(read, f"{comment}\n{A}{B}") == ["a()", "b()"]


def test_a_switch_is_used_up_by_a_block_that_is_only_counted(read):
    assert running(read, f"% skip: next\n{A}```pycon\n>>> b()\n```", scope="prompts") == ["b()"]


def test_sybil_skips_one_statement_of_a_session_or_all_to_its_end(read):
    page = (
        ".. skip: next\n\n>>> a\n>>> b\n\n.. skip: start\n\n>>> c\n\n>>> d\n\n.. skip: end\n\n>>> e"
    )
    assert running(read, page, "page.rst") == ["b", "e"]


def test_a_whole_file_and_requirements(read):
    assert running(read, f"<!--pytest-codeblocks:skipfile-->\n{A}{B}") == []
    page = f"<!--pytest-codeblocks:importorskip(a.b)-->\n{A}<!--phmdoctest-mark.skipif<3.8-->\n{B}"
    statements = read.page(page, "page.md", scope="all").statements
    assert [s.requires for s in statements] == [("module:a.b",), ("python>=3.8",)]


def test_a_comment_makes_or_unmakes_an_output(read):
    marked = f"{A}Some words.\n\n<!--pytest-codeblocks:expected-output-->\n```\nhi\n```"
    assert shown(read.page(marked, "page.md", scope="all")) == [(2, "a()", "hi")]
    waived = f"{A}<!--phmdoctest-skip-->\n```\n12\n```\n{B}"
    assert shown(read.page(waived, "page.md", scope="all")) == [(2, "a()", None), (9, "b()", None)]


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("page.rst", ".. invisible-code-block: python\n\n    a()\n"),
        ("page.md", "% invisible-code-block: python\n%\n% a()\n"),
        ("page.md", "<!--- invisible-code-block: python\na()\n--->\n"),
    ],
)
def test_invisible_code_runs_in_any_scope(read, name, page):
    assert sources(read.page(page, name)) == ["a()"]


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ("1:1,3:4", "acd"),
        ("3", "cd"),
        (":2", "ab"),
        ("-3", "cd"),
        ("2:-3", "bc"),
        ("-4:-3,:1", "bca"),
    ],
)
def test_the_ranges_of_a_snippet(read, ranges, expected):
    read.write("part.txt", "a\nb\nc\nd\n")
    page = read.page(f'```python\n--8<-- "part.txt:{ranges}"\n```', "page.md", scope="all")
    assert sources(page) == list(expected)


@pytest.mark.parametrize("base", ["[none, docs/parts]", "docs/parts", "!relative $docs_dir/parts"])
def test_a_session_comes_from_the_base_path(read, base):
    extensions = "  - toc:\n      slugify: !!python/name:a.b\n  - pymdownx.snippets:\n"
    read.write("mkdocs.yml", f"markdown_extensions:\n{extensions}      base_path: {base}\n")
    read.write("part.txt", ">>> wrong\n")
    read.write("docs/parts/part.txt", ">>> 1 + 1\n2\n")
    page = read.page('```pycon\n--8<-- "part.txt"\n```', "docs/page.md")
    assert shown(page) == [(1, "1 + 1", "2")]
    assert page.statements[0].path == "docs/parts/part.txt"
