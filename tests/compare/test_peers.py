"""Each peer's own checker is the oracle for its dialect."""

import doctest
from dataclasses import replace

import pytest
from _pytest import doctest as pytest_doctest
from hypothesis import given, settings
from hypothesis import strategies as st
from judging import SETTINGS, echoed, judge, printed, raised, statement
from xdoctest import checker, directive

from docval.core.dialects import DIALECTS
from docval.core.model import Observation, Warned
from docval.judge.rules import PeerRules

WORDS = [
    "a",
    "1",
    "True",
    "0.33",
    "0.334",
    " ",
    "  ",
    "\n",
    "...",
    "'a'",
    "u'a'",
    "b'a'",
    "\x1b[1m",
]
lines = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map("".join)


@st.composite
def near_pairs(draw):
    """A claim and an output that share most of their text, as a claim can be written."""
    start, end = draw(lines | st.just("")), draw(lines | st.just(""))
    want, got = (f"{start}{draw(lines)}{end}".rstrip("\n") for _ in range(2))
    want = "\n".join(line if line.strip() else "<BLANKLINE>" for line in want.split("\n"))
    return want + "\n", got + "\n"


COMMON = ["ELLIPSIS", "NORMALIZE_WHITESPACE", "DONT_ACCEPT_BLANKLINE"]
DOCTEST = [*COMMON, "DONT_ACCEPT_TRUE_FOR_1", "NUMBER", "ALLOW_UNICODE", "ALLOW_BYTES"]
XDOCTEST = [*COMMON, "IGNORE_WHITESPACE", "NORMALIZE_REPR"]


@settings(max_examples=400)
@given(near_pairs(), st.frozensets(st.sampled_from(DOCTEST)))
def test_doctest_as_pytest_extends_it(pair, flags):
    bits = sum(doctest.register_optionflag(flag) for flag in flags)
    expected = pytest_doctest._get_checker().check_output(*pair, bits)
    assert PeerRules(DIALECTS["doctest"], flags).compare(*pair).holds == expected


@settings(max_examples=400)
@given(near_pairs(), st.frozensets(st.sampled_from(XDOCTEST)))
def test_xdoctest(pair, flags):
    state = directive.RuntimeState({flag: flag in flags for flag in XDOCTEST})
    expected = checker.check_output(pair[1], pair[0], state)
    assert PeerRules(DIALECTS["xdoctest"], flags).compare(*pair).holds == expected


ERROR = "Traceback (most recent call last):\n  ...\nValueError: bad"
WARNED = printed("1", warnings=(Warned("UserWarning", "slow"),))


@pytest.mark.parametrize(
    ("want", "flags", "seen", "passing"),
    [
        (None, (), printed("1"), "docval xdoctest"),
        (None, ("IGNORE_OUTPUT",), printed("1"), "docval doctest sphinx doctestplus xdoctest"),
        ("1", (), echoed("True"), "doctest doctestplus"),
        ("[1,  2]", (), echoed("[1, 2]"), "docval doctestplus xdoctest"),
        ("[1, ...]", (), echoed("[1, 2]"), "docval sphinx doctestplus xdoctest"),
        ("0.33", (), echoed("0.333"), "docval"),
        ("0.333333", ("FLOAT_CMP",), echoed("0.3333333"), " ".join(DIALECTS)),
        ("'<i8'", (), echoed("'<i4'"), "doctestplus"),
        ("a", (), echoed("'a'"), "docval xdoctest"),
        ("None", (), Observation(), "docval xdoctest"),
        ("1", (), Observation(assigned="1"), "docval"),
        (ERROR, (), raised("ValueError", "bad"), " ".join(DIALECTS)),
        (ERROR, (), raised("ValueError", "worse"), "sphinx"),
        (ERROR, ("IGNORE_EXCEPTION_DETAIL",), raised("a.ValueError", "x"), " ".join(DIALECTS)),
        (ERROR, ("IGNORE_WANT",), Observation(), ""),
        ("ValueError: bad", (), raised("ValueError", "bad"), "docval"),
        ("1\nUserWarning: slow", ("SHOW_WARNINGS",), WARNED, " ".join(DIALECTS)),
    ],
)
def test_where_the_dialects_differ(want, flags, seen, passing):
    def passes(name):
        subject = statement("f()", want, *flags, dialect=name)
        return judge([subject], [seen], replace(SETTINGS, dialect=name)).status == "passed"

    assert set(filter(passes, DIALECTS)) == set(passing.split())
