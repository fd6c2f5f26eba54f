"""Which blocks of a page are Python, and which of them run."""

import pytest
from collect_support import faults, shown, sources


def unrun(example):
    return [(block.line, block.reason) for block in example.unrun]


@pytest.mark.parametrize(
    "page",
    [
        "``` { #id .python title='a.py' }\nf(1)\n```",
        "```{.py}\nf(1)\n```",
        "```\nf(1)\n```",
        "!!! note\n    ```python\n    f(1)\n    ```",
        '=== "A"\n\n    ??? tip\n\n        ```python\n        f(1)\n        ```',
        "::: {.callout-note}\n::: inner\n```python\nf(1)\n```\n:::\n:::",
        "::: pkg.module\n\n" * 300 + "```python\nf(1)\n```",
        "<details>\n<summary>More</summary>\n\n```python\nf(1)\n```\n</details>",
        "<!-- set-up\n```python\nf(1)\n```\n-->",
        '??? "Title"\n    ```python\n    f(1)\n    ```',
        "```ipython\nIn [1]: f(1)\n```",
        "```{ipython} python\nf(1)\n```",
        "- Item\n\n\xa0\xa0```python\n\xa0\xa0f(1)\n\xa0\xa0```",
        "```python\n%timeit -n 10 f(1)\n```",
    ],
    ids=lambda page: page[:20],
)
def test_plain_python_is_counted_and_runs_with_the_wide_scope(read, page):
    counted = read.page(page, "page.md")
    assert counted.is_only_counted and 'scope = "all"' in counted.unrun[0].reason
    assert sources(read.page(page, "page.md", scope="all")) == ["f(1)"]


@pytest.mark.parametrize(
    "text",
    [
        "pip install torch",
        "$ python train.py --lr=0.1",
        "CUDA_VISIBLE_DEVICES=0 python train.py",
        "lr = 0.1\nname = 'a'",
        "[tool.a]\nb = 1",
        "model:\n  size: (1, 2)",
        "tensor([1., 2.])",
        "Linear(in_features=3, out_features=4)",
        "auto x = torch::ones(2);",
        "f(x);",
        "RuntimeError: f() is wrong",
    ],
)
def test_commands_settings_and_outputs_are_not_python(read, text):
    page = "Text::\n\n   " + text.replace("\n", "\n   ")
    assert read.pages(page, scope="all") == []


def test_a_literal_block_follows_highlight_and_needs_the_wide_scope(read):
    page = "::\n\n   a()\n\n.. highlight:: c\n\n::\n\n   b()\n\n.. highlight:: py\n\n::\n\n   c = 1"
    assert sources(read.page(page, scope="all")) == ["a()", "c = 1"]
    assert read.page(page, code_blocks=True).is_only_counted


def test_a_peers_dialect_only_counts_plain_code(read):
    assert read.page(
        "```python\nf()\n```", "page.md", scope="all", dialect="doctest"
    ).is_only_counted


def test_text_that_was_commented_out_is_no_set_up(read):
    page = "<!--\n## Old\n\nDo this:\n\n```python\nf(1)\n```\n-->"
    assert read.pages(page, "page.md", scope="all") == []


def test_marks_keep_a_block_from_running(read):
    page = "```python notest\na\n```\n```python\n# docval: -RUN\nb = 1\n```\n```\n>>> c\n```"
    example = read.page(page, "page.md", scope="all")
    assert unrun(example) == [(2, "marked not to run"), (5, "marked -RUN")]
    assert example.unrun[1].names == ("b",)


def test_plain_code_before_a_prompt_runs_in_any_scope(read):
    page = "```python\na = 1\n>>> a\n1\n\nb = f(a)\n>>> b\n\nc = f(b)\n```"
    assert sources(read.page(page, "page.md")) == ["a = 1", "a", "b = f(a)", "b"]
    assert sources(read.page(page, "page.md", scope="all"))[-1] == "c = f(b)"
    assert sources(read.page("```\n$ python\nPython 3.12\n>>> a\n```", "page.md")) == ["a"]


@pytest.mark.parametrize(
    ("between", "fence", "text", "doubtful"),
    [
        ("Output:", "text", "done", False),
        ("**This prints:**", "", "done", False),
        ("", "", "tensor(1)", False),
        ("It fails with:", "python", "KeyError: 1", False),
        ("", "text", "done", True),
        ("Then install it:", "text", "done", None),
        ("You will see something like this output:", "text", "1", None),
        ("", "bash", "python a.py", None),
        ("", "yaml", "a: 1", None),
    ],
)
def test_a_block_may_show_the_output_of_the_one_above(read, between, fence, text, doubtful):
    page = f"```python\nf()\ng()\n```\n\n{between}\n\n```{fence}\n{text}\n```"
    first, last = read.page(page, "page.md", scope="all").statements
    assert first.claim is None
    assert (last.claim and last.claim.doubtful) == doubtful


def test_snippets_keep_their_own_lines(read):
    read.write("lib/a.py", "a = 1\n# --8<-- [start:two]\nb = 2\n# --8<-- [end:two]\nc = 3\n")
    read.write("part.md", "```python\nd\n```\n")
    page = (
        '```python\n--8<-- "lib/a.py:two"\n--8<--\nlib/a.py:5\n--8<--\ne\n```\n\n--8<-- "part.md"'
    )
    example = read.page(page, "docs/page.md", scope="all")
    assert [(s.path, s.line, s.source) for s in example.statements] == [
        ("lib/a.py", 3, "b = 2"),
        ("lib/a.py", 5, "c = 3"),
        ("docs/page.md", 6, "e"),
        ("part.md", 2, "d"),
    ]
    missing = read.page('```python\n--8<-- "gone.py"\n```', "page.md", scope="all")
    assert faults(missing) == [("unreadable", "error", 2)]


def test_each_block_may_have_its_own_names(read):
    page = "<!--\n```python\nsetup()\n```\n-->\n```python\na\n```\n```pycon\n>>> b\n```"
    examples = read.pages(page, "page.md", scope="all", namespace="block")
    assert {example.id: sources(example) for example in examples} == {
        "page.md#block-1": ["setup()", "a"],
        "page.md#block-2": ["setup()", "b"],
    }


@pytest.mark.parametrize(
    ("settings", "comment", "severity"),
    [
        ({}, "", "error"),
        ({"scope": "all"}, "", "error"),
        ({"checks": {"comment": "error"}}, "", "error"),
        ({"scope": "all"}, "  # docval: +NOTE(comment)", "note"),
        ({"scope": "all"}, "  # docval: +IGNORE(comment)", None),
        ({"scope": "all", "dialect": "doctest"}, "", None),
    ],
)
def test_the_level_of_a_comment(read, settings, comment, severity):
    (statement,) = read.page(f">>> y = f()  # (2, 3){comment}", **settings).statements
    assert (statement.claim and statement.claim.severity) == severity


def test_no_break_spaces_may_indent_a_testcode(read):
    page = ".. testcode::\n\n\xa0\xa0 print(1)\n\n.. testoutput::\n\n\xa0\xa0 1\n"
    assert shown(read.page(page)) == [(3, "print(1)", "1")]


def test_options_that_myst_cannot_read_are_named(read):
    example = read.page('```{doctest}\n:skipif: "open\n>>> 1\n```', "page.md")
    assert faults(example) == [("directive", "error", 2)]


def test_the_cells_of_jupyter_sphinx_are_plain_code(read):
    page = """
        .. jupyter-execute::
           :hide-code:

           x = f(1)

        .. jupyter-execute::

           x

        .. jupyter-execute::
           :raises:

           f(0)
        """
    example = read.page(page, scope="all")
    assert sources(example) == ["x = f(1)", "x"]
    assert [reason for _, reason in unrun(example)] == ["marked `:raises:`"]
    assert read.page(page, code_blocks=True).is_only_counted


def test_python_in_an_unknown_directive_is_counted_and_prose_is_not(read):
    page = ".. run-python::\n\n   x = f(1)\n\n.. note::\n\n   Call f(1) first.\n"
    reason = "plain code in `run-python`, a directive that docval does not run"
    assert unrun(read.page(page, scope="all")) == [(3, reason)]
