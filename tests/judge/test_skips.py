"""A skip or another device excuses only the failures that it can have caused."""

import pytest
from judging import echoed, judge, statement

from docval.core.gaps import Gap, Need, Shortfall
from docval.core.model import Effects, Observation

OFF = Gap(Need.DIRECTIVE, "off")


def after(*sources, want="2", seen=None):
    """The last source carries the claim. One that starts with `!` is skipped."""
    *before, last = sources
    statements = [statement(source.removeprefix("!"), line=n) for n, source in enumerate(before)]
    observations = [
        Observation(
            skipped=OFF if source.startswith("!") else None,
            shortfall=Shortfall(OFF) if source.startswith("!") else None,
            effects=Effects(device=Gap(Need.DEVICE, "cuda") if "is_available" in source else None),
        )
        for source in before
    ]
    return judge([*statements, statement(last, want, line=9)], [*observations, seen or echoed("1")])


@pytest.mark.parametrize(
    "sources",
    [
        ("x = 1", "!x = 2", "x"),
        ("x = 1", "!x += 1", "y = f(x)", "y"),
        ("x = f()", "!x.add_(1)", "x.sum()"),
        ("x = f()", "!x[0] = 2", "x[0]"),
        ("x = f()", "!x.appendleft(1)", "x"),
        ("x = f()", "!shuffle(x)", "x"),
        ("m = f()", "!m.load_state_dict(state)", "m.bias"),
        ("x = f()", "!nn.init.ones_(x)", "x"),
        ("x = f()", "!loss.backward()", "x.grad"),
    ],
)
def test_a_claim_that_needs_a_skipped_statement_is_not_checked(sources):
    result = after(*sources)
    assert (result.status, result.claims.unchecked) == ("partial", {"off": 1})
    assert after(*sources, want="1").claims.by_value == 1


@pytest.mark.parametrize(
    "sources",
    [
        ("x = 1", "!y = x", "x"),
        ("x = f()", "!print(x)", "x"),
        ("!x = 2", "x = 1", "x"),
        ("import torch", "!torch.set_num_threads(2)", "torch.ones(1)"),
        ("x = f()", "!x = x.cuda()", "x.sum()"),
        ("d = 'cuda' if torch.cuda.is_available() else 'cpu'", "f(d)"),
    ],
)
def test_any_other_claim_still_fails(sources):
    assert after(*sources).status == "failed"


@pytest.mark.parametrize(
    ("choice", "status"),
    [
        ("!x = x.cuda()", "partial"),
        ("x = x.to('cuda' if torch.cuda.is_available() else 'cpu')", "partial"),
        ("x = x.clone()", "failed"),
    ],
)
def test_a_documented_device(choice, status):
    want, seen = "tensor([1.], device='cuda:0')", echoed("tensor([1.])")
    assert after("x = f()", choice, "x", want=want, seen=seen).status == status
    assert after("x = f()", choice, "x.is_cuda", want="True", seen=echoed("False")).status == status
