"""Properties of the rewriter, with Python's own compiler and doctest as the witnesses."""

import ast
import doctest
import py_compile
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from docval.core.config import Settings
from docval.core.model import Claim, Statement
from docval.fix import edits
from docval.sources import formats
from docval.sources.rewrite.choice import claim_text
from docval.sources.rewrite.ellipses import keep_ellipses
from docval.sources.rewrite.mend import Mend, Unmendable

AWKWARD = ['"', "'", '"""', "'''", "\\", "{", "}", "%", "#", " ", "é", "π", "\x1b", "\r", "\x0c"]
AWKWARD += ["```", ">>> ", "...", "# Out:", "# %%", ":hide:", "a", "1", "\\n", "\u2028"]
lines = st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join)
outputs = st.lists(lines, min_size=1, max_size=4).map("\n".join).filter(bool)
tame_outputs = st.lists(st.from_regex(r"[a-z][a-z {}%\\'é]{0,8}[a-z]", fullmatch=True), min_size=1)
newlines = st.sampled_from(["\n", "\r\n"])
margins = st.sampled_from(["", "  ", "    ", "\t"])


def rewrite(name, data, output, statement=None):
    """The new bytes; None where the mend is refused, which must leave the bytes alone."""
    with tempfile.TemporaryDirectory() as folder:
        file, project = Path(folder, name), Settings(Path(folder))
        file.write_bytes(data)
        statement = statement or formats.read(file, project)[0].statements[0]
        try:
            mend = Mend(statement, claim_text(statement, output))
        except Unmendable:
            return None
        edit, refusals = edits.prepare(file, data, [mend], project)
    assert bool(refusals) == (not edit.mends)
    assert edit.mends or edit.new == data
    return edit.new if edit.mends else None


@st.composite
def modules(draw):
    """The bytes before and after the claim `STALE`, in a module that sets `doc`."""
    quote, margin = draw(st.sampled_from(['"""', "'''"])), draw(margins)
    prefix, filling = draw(
        st.sampled_from([("", ""), ("r", ""), ("f", ""), ("R", ".format()"), ("", " % ()")])
    )
    encoding = draw(st.sampled_from(["utf-8", "latin-1"]))
    closing = draw(st.sampled_from(["", f"\n{margin}", f"\n{margin}>>> g()\n{margin}7\n"]))
    head = f"# coding: {encoding}\ndoc = {prefix}{quote}é\n\n{margin}>>> f()\n{margin}"
    tail = f"{closing}{quote}{filling}\nafter = 'é'  \n"
    newline = draw(newlines)
    return tuple(part.replace("\n", newline).encode(encoding) for part in (head, tail))


IN_MODULE = Statement("f()", "m.py", 4, Claim("STALE", 5, 5))


def documented(data):
    namespace = {}
    exec(compile(data, "m.py", "exec"), namespace)
    assert namespace["after"] == "é"
    return doctest.DocTestParser().get_examples(namespace["doc"])[0].want


@settings(max_examples=300)
@given(modules(), outputs)
def test_a_docstring_says_the_output_or_stays_as_it_is(module, output):
    head, tail = module
    new = rewrite("m.py", head + b"STALE" + tail, output, IN_MODULE)
    if new is not None:
        assert new.startswith(head) and new.endswith(tail)
        want = [line if line.strip() else "<BLANKLINE>" for line in output.split("\n")]
        assert documented(new) == "\n".join(want) + "\n"
        if b"\r\n" in head:
            assert new.count(b"\n") == new.count(b"\r\n") == new.count(b"\r")


@settings(max_examples=60)
@given(modules(), tame_outputs)
def test_ordinary_outputs_are_never_refused(module, output):
    assume("'''" not in "".join(output))
    new = rewrite("m.py", b"STALE".join(module), "\n".join(output), IN_MODULE)
    assert new and documented(new) == "\n".join(output) + "\n"


PAGES = [
    ("a.rst", "é\n\n::\n\n   >>> f()\n   STALE\n   >>> g()\n   7\n\nEnd"),
    ("a.rst", ".. testcode::\n\n\tf()\n\n.. testoutput::\n\n\tSTALE\n\n>>> g()\n7"),
    ("a.md", "```pycon\n>>> f()\nSTALE\n```\n\n```pycon\n>>> g()\n7\n```\n"),
    ("a.md", "```{testcode}\nf()\n```\n\n```{testoutput}\nSTALE\n```\n\n```\n>>> g()\n7\n```\n"),
    ("plot_a.py", '"""é"""\nf()\n# Out:\n# STALE\ng()  # Out: 7\n'),
    ("plot_a.py", '"""é"""\nf()  # Out: STALE\n# Remark.\ng()  # Out: 7\n'),
]


@settings(max_examples=300)
@given(st.sampled_from(PAGES), newlines, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), outputs)
def test_a_page_or_script_keeps_its_other_statements(page, newline, encoding, output):
    name, source = page
    assume(encoding != "utf-16" or not name.endswith(".py"))
    source = source.replace("\n", newline)
    new = rewrite(name, source.encode(encoding), output)
    if new is None:
        return
    head, tail = source.split("STALE")
    text = new.decode(encoding)
    assert new == text.encode(encoding)
    assert text.startswith(head.removesuffix("  # Out: ").rstrip(" #\t\r\n")) and text.endswith(
        tail
    )
    if name.endswith(".py"):
        assert ast.dump(ast.parse(new)) == ast.dump(ast.parse(source))
    with tempfile.TemporaryDirectory() as folder:
        file, project = Path(folder, name), Settings(Path(folder))
        file.write_bytes(new)
        first, second = formats.read(file, project)[0].statements
    assert (second.source[:3], second.claim.text) == ("g()", "7")
    claimed = first.claim.text.replace("<BLANKLINE>", "") if first.claim else ""
    assert claimed.split() == output.split()


def test_a_claim_that_is_not_at_its_line_is_refused():
    data = b'\ndoc = """\n\n>>> f()\nother\n>>> f()\nSTALE\n"""\n'
    assert rewrite("m.py", data, "1", IN_MODULE) is None


def test_stale_bytecode_cannot_outlive_a_mend_of_the_same_size(tmp_path):
    file = tmp_path / "m.py"
    file.write_bytes(b'"""1"""')
    compiled = Path(py_compile.compile(str(file)))
    edits.write(file, b'"""1"""', b'"""2"""')
    assert not compiled.exists()


words = st.lists(st.sampled_from(["[", "]", ",", "1", "2.", "3.5", "a", " ", "\n", "..."]))


@given(words.map("".join), words.map("".join))
def test_kept_ellipses_still_match_the_output(stale, output):
    kept = keep_ellipses(stale, output)
    flags = doctest.ELLIPSIS | doctest.DONT_ACCEPT_BLANKLINE
    assert doctest.OutputChecker().check_output(kept, output, flags)


@pytest.mark.parametrize(
    ("stale", "output", "kept"),
    [
        ("[1, ..., 9], int32", "[1, 2, 3, 9], int64", "[1, ..., 9], int64"),
        ("[7, ...]", "[1, 2, 3]", "[1, ...]"),
        ("tensor(2., grad_fn=<...>)", "tensor(3., grad_fn=<Add0>)", "tensor(3., grad_fn=<...>)"),
        ("a ... c 1 ... z", "a b b c 2 x y z", "a ... c 2 ... z"),
        ("head 1\n...\ntail", "head 2\nb\nc\ntail", "head 2\n...\ntail"),
        ("Size is wrong...", "Shape is wrong for this", "Shape is wrong..."),
        ("[1, 2, ...]", "None", "None"),
        ("1", "[1, ..., 9]", "[1, ..., 9]"),
    ],
)
def test_an_ellipsis_that_still_fits_is_kept(stale, output, kept):
    assert keep_ellipses(stale, output) == kept


def test_a_huge_output_keeps_its_ends():
    output = str(list(range(100_000)))
    stale = "[5, ..." + ", 7, ..." * 1000 + ", 99999]"
    assert keep_ellipses(stale, output) == "[0, ..., 99999]"
