"""The causes in a chained traceback are claims."""

import pytest

from docval.core.claims import error_in

CAUSE = "The above exception was the direct cause of the following exception:"
STACK = "Traceback (most recent call last):\n  ...\n"
CODE = """\
>>> try:
...     {}["top"]
... except KeyError as error:
...     raise ValueError("no layer") from error
"""


def chain(*errors):
    return f"\n\n{CAUSE}\n\n".join(errors)


def test_a_chain_is_split_into_its_errors():
    error = error_in(
        "printed\n" + chain(f"{STACK}KeyError: 1", "OSError: 2", f"{STACK}ValueError: 3")
    )
    assert [cause.text for cause in error.causes] == ["KeyError: 1", "OSError: 2"]
    assert (error.before, error.text) == ("printed\n", "ValueError: 3")


@pytest.mark.process
def test_a_wrong_cause_fails(project):
    last = f"{STACK}ValueError: no layer"
    pages = {
        "right": CODE + chain(f"{STACK}KeyError: 'top'", last),
        "left_out": CODE + last,
        "message": CODE + chain(f"{STACK}KeyError: 'other'", last),
        "too_many": CODE + chain(f"{STACK}OSError", f"{STACK}KeyError: 'top'", last),
        "none": '>>> raise ValueError("no layer")\n' + chain(f"{STACK}KeyError: 'top'", last),
    }
    for name, text in pages.items():
        project.write(f"{name}.md", f"```pycon\n{text}\n```\n")
    run = project.check(".")
    assert [path for _, path, _ in run.errors] == ["message.md", "none.md", "too_many.md"]
    assert all("documented the cause" in finding["message"] for finding in run.findings())
