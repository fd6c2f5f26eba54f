"""`Returns`, and the shapes in `Args`, are held against real calls."""

import textwrap
import types

import numpy
import pytest

from docval.core.sections import Reference
from docval.judge.calls import judge_calls
from docval.sources.docstrings.sections.reading import read_sections
from docval.sources.docstrings.sections.results import argument_claims, result_claims
from docval.sources.source import split_lines
from docval.worker.calls import Calls, Occasion

X = numpy.zeros((2, 5))
ARGS = "Args:\n    x (array): of shape (N, C).\n\n"


def giving(x, result, verbose=False):
    return result


def judged(text, *calls, by_tests=False):
    found = read_sections(split_lines(textwrap.dedent(text)))
    names, scope = ["x", "verbose"], {"np": numpy, "Box": types.SimpleNamespace}
    claims = (
        *argument_claims(found.parameters, names, scope),
        *result_claims(*found.returns, names, scope),
    )
    heard = Calls(Reference(claims=claims, target=f"{__name__}:giving"), Occasion("a test"))
    for call in calls:
        giving(*call)
    heard.close()
    return judge_calls(claims, heard.calls, by_tests)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Returns:\n    int: a count.", 3, "3"),
        ("Returns:\n    float: a share.", numpy.float32(1), X),
        ("Returns:\n    Optional[List[int]]: some.", [1], (1,)),
        ("Returns:\n    box (Box): it.", types.SimpleNamespace(), {}),
        ("Returns:\n    A dict of scores.", {}, [1]),
        ("Returns:\n    A tuple ``(hits, misses)``.", (1, 2), (1, 2, 3)),
        ("Returns:\n    A 2-tuple of counts.", (1, 2), 1),
        ("Returns:\n    Tuple[int, str]: both.", (1, "a"), (1, 2)),
        ("Returns:\n    a (int): one.\n    b (str): two.", (1, "a"), (1, "a", 3)),
        ("Returns:\n    - sums, of shape (N,).\n    - a count.", (X[:, 0], 1), (X[0], 1)),
        ("Returns:\n    np.ndarray: of shape :math:`(C, N)`.", X.T, X),
        ("Returns:\n    the rows (Nx5 array).", X, X[:, :3]),
        ("Returns:\n    Halves, with shape ``[N, C / 2]``.", X[:, :2], X),
        ("Returns:\n    The same shape as ``x``.", X, X.T),
        ("Returns\n-------\nsums : np.ndarray, shape (N,)\n    The sums.", X[:, 0], X[0]),
        ("Returns\n-------\nlow : int\nhigh : int\n    Ends.", (1, 2), (1, 2, 3)),
        (":returns: the ends.\n:rtype: (:class:`int`, :class:`int`)", (1, 2), (1, "2")),
        (":return: sums of shape (N,)", X[:, 0], X),
    ],
)
def test_a_result_that_differs_is_found(text, right, wrong):
    assert judged(ARGS + text, (X, right)) == ({}, {"Args", "Returns"})
    assert len(judged(ARGS + text, (X, wrong)).faults) == 1


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("A tensor of spikes and the new state.", (X, 1)),
        ("A list of rows.", X),
        ("A pair of points.", X),
        ("A tuple of (name, value) pairs.", (1, 2, 3)),
        ("int: a count. If verbose, also the details.", (1, "all")),
        ("int: a count.", None),
        ("Values in the range (0, 1).", X),
        ("The size (H, W) of the image.", X[0]),
        ("A batch of rows of shape (C,).", X),
        ("Losses of shape (N,), or a scalar if they are reduced.", X.sum(keepdims=True)),
        ("Samples of shape ``(a * b) x q x m``.", X),
        ("Rows. If x is of shape (3, 4) or (4, 4), only three.", X),
        ("np.ndarray: the rows.\n    np.ndarray: their mask, which\n    has shape (N,).", X),
        ("map: the attention map.", X),
        ("loss (float): one.\n    accuracy (float): two.", {"loss": 1, "accuracy": 2}),
    ],
)
def test_what_may_be_true_is_not_blamed(text, result):
    assert judged(f"{ARGS}Returns:\n    {text}", (X, result)).faults == {}


def test_a_claim_is_false_only_if_no_call_fits():
    text = ARGS + "Returns:\n    Sums of shape (N,)."
    assert judged(text, (X, X), (X, X[:, 0], True), by_tests=True).faults == {}
    (fault,) = judged(text, (X, X), (X, X[0], True), by_tests=True).faults
    assert fault.message == "the result is documented as (N,) with N = 2, but the test's is (2, 5)"


@pytest.mark.parametrize("misfit", [X[0], [1, 2], {"x": 1}])
def test_a_test_that_misuses_the_object_checks_nothing(misfit):
    text = "Args:\n    x (np.ndarray): of shape (N, C).\n\nReturns:\n    int: a count."
    assert judged(text, (misfit, "no count"), by_tests=True) == ({}, set())


def test_an_example_must_fit_the_shapes_of_its_arguments():
    text = "Args:\n    x: of shape (B, 3).\n\nReturns:\n    int: a count."
    (fault,) = judged(text, (X, 1)).faults
    assert fault.message == "x is documented as (B, 3), but the example's is (2, 5)"
    assert judged(text, (X[0, :3], 1)).faults == {}
