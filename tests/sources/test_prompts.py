import ast
import doctest

import pytest
from collect_support import faults, shown, sources
from hypothesis import given
from hypothesis import strategies as st

from docval.core.dialects import DIALECTS
from docval.sources.code.prompts import read_session
from docval.sources.source import split_lines


def test_output_ends_at_a_blank_line_or_a_prompt(read):
    example = read.page(">>> a\n1\n2\n>>> b\n>>> c\n3\n\nProse.\n")
    assert shown(example) == [(1, "a", "1\n2"), (4, "b", None), (5, "c", "3")]
    assert (example.statements[0].claim.line, example.statements[0].claim.end_line) == (2, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">>> if a:\n>>>     b\n>>> else:\n>>>     c\n>>> d", ["if a:\n    b\nelse:\n    c", "d"]),
        (">>> @wrap\n>>> def f():\n>>>     pass\n>>> f()", ["@wrap\ndef f():\n    pass", "f()"]),
        (">>> f(1,\n>>> 2)\n>>> g", ["f(1,\n2)", "g"]),
        (">>> f(1,\n      2)\n>>> g", ["f(1,\n  2)", "g"]),
        (">>> a = 1 + \\\n>>>     2", ["a = 1 + \\\n    2"]),
        (">>> s = '''a\n\nb'''\n>>> s", ["s = '''a\n\nb'''", "s"]),
        (">>> def f():\n>>>     a\n>>>\n>>> # c\n>>>     b", ["def f():\n    a\n\n# c\n    b"]),
        (">>> def f():\n        return 1\n>>> f()", ["def f():\n    return 1", "f()"]),
        (">>> print('(')\n>>> a", ["print('(')", "a"]),
        (">>> a  # (\n>>> b", ["a  # (", "b"]),
        (">>> for a in b:\n...     c\n...\n>>> d", ["for a in b:\n    c", "d"]),
    ],
)
def test_a_statement_may_be_continued_in_any_style(read, text, expected):
    example = read.page(text)
    assert (sources(example), faults(example)) == (expected, [])


def test_an_unclosed_bracket_does_not_swallow_what_follows(read):
    example = read.page(">>> f((1)\n1\n>>> 2\n2\n")
    assert shown(example) == [(1, "f((1)", "1"), (3, "2", "2")]


def test_doctest_starts_a_statement_at_every_prompt(read):
    assert sources(read.page(">>> if a:\n>>>     b", dialect="doctest")) == ["if a:", "    b"]
    assert faults(read.page(">>> a = 1\n... b = 2", dialect="doctest")) == [("syntax", "error", 1)]


def test_a_tensor_may_hold_blank_lines(read):
    text = ">>> x\ntensor([[[1]],\n\n        [[2]]])\n\nProse (with brackets).\n"
    assert shown(read.page(text)) == [(1, "x", "tensor([[[1]],\n\n        [[2]]])")]
    assert shown(read.page(text, dialect="doctest")) == [(1, "x", "tensor([[[1]],")]


def test_a_bracket_that_never_closes_does_not_make_prose_a_claim(read):
    assert shown(read.page(">>> print('(')\n(\n\nProse.\n")) == [(1, "print('(')", "(")]


def test_dots_may_begin_an_output(read):
    assert shown(read.page(">>> f()\n...\nlast\n")) == [(1, "f()", "...\nlast")]
    assert shown(read.page(">>> f()\n...end\n")) == [(1, "f()", "...end")]


def test_output_under_a_comment_belongs_to_the_statement_above(read):
    assert shown(read.page(">>> f()\n>>> # gives\n1\n")) == [(1, "f()", "1")]


def test_output_under_a_skip_is_no_claim(read):
    assert shown(read.page(">>> f()\n>>> # xdoctest: +SKIP\n1\n")) == [(1, "f()", None)]


def test_a_slightly_misaligned_output_is_still_a_claim(read):
    assert shown(read.docstring("Example:\n    >>> 1 + 1\n   3\n")) == [(3, "1 + 1", "3")]
    assert shown(read.docstring("Example:\n    >>> f()\nReturns:\n")) == [(3, "f()", None)]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (">>>", "needs a space"),
        (">>>> ", "four"),
        (">>>\xa0", "U+00A0 NO-BREAK SPACE"),
        ("\u200b>>> ", "U+200B ZERO WIDTH SPACE"),
        (">\u200d>> ", "U+200D"),
        ("\ufeff>>> ", "U+FEFF"),
    ],
)
def test_a_malformed_prompt_is_named_and_the_rest_is_still_read(read, prompt, cause):
    example = read.page(f">>> a\n{prompt}b\n2\n>>> c\n")
    assert faults(example) == [("prompt", "error", 2)]
    assert cause in example.findings[0].message
    assert shown(example) == [(1, "a", None), (2, "b", "2"), (4, "c", None)]


def test_a_malformed_prompt_in_skipped_code_is_only_a_note(read):
    assert faults(read.page(">>> # xdoctest: +SKIP\n>>>a\n")) == [("prompt", "note", 2)]


def test_rows_of_arrows_are_no_prompts(read):
    assert read.pages("Title\n>>>>>\n\n>>>>>>> theirs\n") == []


STATEMENTS = st.sampled_from(
    [
        "a = 1",
        "f('(', \"]\")  # [",
        "x = [\n    1,\n    2,\n]",
        "s = '''\n# text\n'''",
        "a = 1 + \\\n    2",
        "if a:\n    b\nelif c:\n    d\nelse:\n    e",
        "try:\n    a\nexcept E:\n    b\nfinally:\n    c",
        "@wrap(\n    1)\n@other\nclass A:\n    def f(self):\n        pass\n\n    x = 1",
        "with a as b: c",
        "else_ = {1:\n2}",
    ]
)
OUTPUTS = st.sampled_from([None, "1", "a\n<BLANKLINE>\n  b", "[1, ..., 3]", "Traceback:\n  ...\nE"])
SESSIONS = st.lists(st.tuples(STATEMENTS, OUTPUTS, st.booleans()), max_size=6)


def render(session, continuation, indent):
    lines = []
    for source, output, prose in session:
        first, *rest = source.split("\n")
        lines += [f">>> {first}", *(f"{continuation} {line}" for line in rest)]
        lines += output.split("\n") if output else []
        lines += ["", "Some (prose).", ""] if prose else []
    return "".join(f"{' ' * indent}{line}".rstrip() + "\n" for line in lines)


@given(SESSIONS, st.sampled_from(sorted(DIALECTS)), st.integers(0, 8))
def test_standard_sessions_are_read_as_doctest_reads_them(session, dialect, indent):
    text = render(session, "...", indent)
    pieces = read_session(split_lines(text), DIALECTS[dialect])
    assert [(p.line, p.source, p.claim.text if p.claim else "", p.problems) for p in pieces] == [
        (e.lineno + 1, e.source.rstrip(), e.want.rstrip(), ())
        for e in doctest.DocTestParser().get_examples(text)
    ]


@given(SESSIONS, st.sampled_from(["docval", "xdoctest"]))
def test_primary_prompts_are_split_where_python_splits_them(session, dialect):
    pieces = read_session(split_lines(render(session, ">>>", 4)), DIALECTS[dialect])
    assert [(ast.dump(ast.parse(p.source)), p.claim and p.claim.text) for p in pieces] == [
        (ast.dump(ast.parse(source)), output) for source, output, _ in session
    ]


FRAGMENTS = [">>> ", "... ", "...", "\n", "\n", "  ", "(", ")", "'", '"""', "\\", "#", ":", "if a"]


@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join), st.sampled_from(sorted(DIALECTS)))
def test_any_text_is_read_in_order(text, dialect):
    lines = split_lines(text)
    end = 0
    for piece in read_session(lines, DIALECTS[dialect]):
        assert ">>>" in lines[piece.line - 1].text
        assert piece.line > end
        end = piece.line
