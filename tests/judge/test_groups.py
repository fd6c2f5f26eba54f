import traceback

import pytest
from judging import echoed, judge, statement

from docval.core.model import Observation, Raised


def fail(*members):
    raise ExceptionGroup("bad batch", list(members))


def printed_by_python(*members):
    try:
        fail(*members)
    except ExceptionGroup as group:
        return "".join(traceback.format_exception(group)).rstrip()


MEMBERS = ValueError("two dimensions"), ExceptionGroup("inner", [TypeError("floats")])
WHOLE = printed_by_python(*MEMBERS)
RAISED = Observation(raised=Raised("ExceptionGroup", "bad batch (2 sub-exceptions)", WHOLE))


@pytest.mark.parametrize(
    ("want", "status"),
    [
        (WHOLE, "passed"),
        (WHOLE[WHOLE.index("  | ExceptionGroup") :], "passed"),
        (WHOLE.partition("\n  +-+")[0], "passed"),
        (WHOLE.replace("two dimensions", "two ..."), "passed"),
        ("Traceback (most recent call last):\nExceptionGroup: bad batch ...", "passed"),
        (WHOLE.replace("bad batch (", "bad row ("), "failed"),
        (WHOLE.replace("two dimensions", "three dimensions"), "failed"),
        (WHOLE.replace("TypeError", "KeyError"), "failed"),
    ],
)
def test_a_group_and_its_members_are_claims(want, status):
    result = judge([statement(want=want)], [RAISED])
    assert (result.status, result.outcomes[0].replacement) == (status, None)


def test_a_documented_group_must_be_raised():
    [error] = judge([statement(want=WHOLE)], [echoed("1")]).errors
    assert error.message == "documented ExceptionGroup, but nothing was raised"
