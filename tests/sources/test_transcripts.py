"""Outputs that stand inside plain code: after `>>>`, and in IPython's sessions."""

import pytest
from collect_support import faults, shown, sources
from hypothesis import given, settings
from hypothesis import strategies as st

from docval.sources.code.plain_code import read_code
from docval.sources.code.transcripts import transcript_of
from docval.sources.source import split_lines


def claims(read, code, language="python"):
    example = read.page(f"```{language}\n{code}\n```\n", "page.md", scope="all")
    return [(source, claim) for _, source, claim in shown(example)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print(a)\n>>> [1, 2]\nassert a", [("print(a)", "[1, 2]"), ("assert a", None)]),
        ("a.size\n\n>>> 23\nb = 1", [("a.size", "23"), ("b = 1", None)]),
        ("a = f()\n>>> Index([[0],\n...        [1]])", [("a = f()", "Index([[0],\n       [1]])")]),
        (
            "print(a)\n>>> Data(\n    x=[2],\n)\ng()",
            [("print(a)", "Data(\n    x=[2],\n)"), ("g()", None)],
        ),
        ("f()\n>>> Index([[2], n=3)\nassert a", [("f()", "Index([[2], n=3)"), ("assert a", None)]),
        ("print(a)\n>>> done", [("print(a)", "done")]),
        ("print(a)\n>>> loss: 0.5\n>>> two words", [("print(a)", "loss: 0.5\ntwo words")]),
        ("print(a)\n>>> 1\n2", [("print(a)", "1\n2")]),
        ("for i in a:\n    print(i)\n>>> 1\n>>> 2", [("for i in a:\n    print(i)", "1\n2")]),
    ],
)
def test_an_arrow_under_code_marks_its_output(read, code, expected):
    assert claims(read, code) == expected


@pytest.mark.parametrize(
    ("code", "last"),
    [
        ("import os\n>>> 1\n1", ("1", "1")),
        ("a = 1\n>>> a + 1\n2", ("a + 1", "2")),
        ("a = 1\n>>> [a]\n[1]", ("[a]", "[1]")),
        ("a = f()\n>>> a.backward()", ("a.backward()", None)),
        ("a = f()\n>>> Net(a)\nNet(size=1)", ("Net(a)", "Net(size=1)")),
        ("print(a)\n>>> b = 2", ("b = 2", None)),
        ("print(a)\n>>> f(a)\n3", ("f(a)", "3")),
    ],
)
def test_a_prompt_under_code_stays_a_prompt(read, code, last):
    assert claims(read, code)[-1] == last


def test_an_output_inside_a_function_is_not_taken_for_that_of_its_definition(read):
    page = read.page(
        "```python\nfor i in a:\n    f(i)\n    >>> 1\n    g(i)\n```", "a.md", scope="all"
    )
    assert not any(statement.claim for statement in page.statements)
    assert faults(page) == [("directive", "note", 4)]


def test_arrows_under_a_heading_of_a_docstring(read):
    text = "Example:\n    a = f()\n\n    print(a)\n    >>> 3\n    print(b)\n    >>> None\n\nMore.\n"
    example = read.docstring(text, scope="all")
    assert shown(example) == [(3, "a = f()", None), (5, "print(a)", "3"), (7, "print(b)", "None")]


def test_an_ipython_session(read):
    session = """\
# Start here
In [1]: def f():
   ...:     return 1
   ...:

In [2]: print("a"); f()
a
Out[2]: 1

In [3]: table
Out[3]:
   x

0  1

In [4]: 1 / 0
---------------------------------------------------------------------------
ZeroDivisionError                         Traceback (most recent call last)
Cell In[4], line 1
----> 1 1 / 0

ZeroDivisionError: division by zero"""
    assert claims(read, session, "") == [
        ("def f():\n    return 1", None),
        ('print("a"); f()', "a\n1"),
        ("table", "   x\n\n0  1"),
        ("1 / 0", "ZeroDivisionError: division by zero"),
    ]


def test_the_ipython_directive_claims_only_what_it_tests(read):
    page = read.page(
        """
        .. ipython::

           In [1]: np.ones(1)
           Out[1]: replaced by the build

           @doctest
           In [2]: 1 + 1
           Out[2]: 2

        .. ipython:: python

           @savefig line.png
           draw()

        .. ipython::
           :verbatim:

           In [3]: launch()
        """,
        scope="all",
    )
    assert sources(page) == ["import numpy as np", "np.ones(1)", "1 + 1", "draw()"]
    assert [s.claim.text for s in page.statements if s.claim] == ["2"]
    assert [block.reason for block in page.unrun] == ["marked `verbatim`"]


LINES = [
    "a = 1",
    "print(a)",
    ">>> 1",
    ">>> (",
    "... 2",
    ")",
    "",
    "In [1]: a",
    "Out[1]:",
    "   ...: b",
    "# c",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=8))
def test_no_line_is_lost_or_both_code_and_output(texts):
    lines = split_lines("\n".join(texts) + "\n")
    if transcript := transcript_of(lines):
        assert [line.number for line in transcript.code] == [line.number for line in lines]
        for claim in transcript.outputs:
            inside = transcript.code[claim.line - 1 : claim.end_line]
            assert all(line.blank or line.text.startswith("#") for line in inside)
        transcript.claimed(read_code(transcript.code))


@pytest.mark.process
def test_fix_rewrites_the_outputs_and_keeps_the_code_below(project):
    project.configure('scope = "all"')
    page = """
        ```python
        print("a\\nb")
        >>> {}
        assert True
        ```

        ```ipython
        In [1]: type(1)
        Out[1]: int

        In [2]: 1 + 1
        Out[2]: {}
        ```
        """
    file = project.write("page.md", page.format("c", 3))
    run = project.docval("fix", "page.md")
    fixed = file.read_text()
    assert fixed == project.write("want.txt", page.format("a\n        ... b", 2)).read_text(), (
        run.output
    )
