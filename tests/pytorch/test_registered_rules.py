"""Batching rules, fake kernels and schemas are held against what they stand for."""

import itertools

import pytest
from autograd_pages import found, needs_torch, observe, script, verdicts

SERIALS = itertools.count()


@pytest.mark.parametrize(
    ("rule", "errors"),
    [
        ("Total.apply(x.movedim(in_dims[0], 0), dim + 1), 0", 0),
        ("Total.apply(x.movedim(in_dims[0], 0), dim), 0", 1),
        ("Total.apply(x, dim + 1), 0", 1),
        ("Total.apply(x, dim + 1) if in_dims[0] == 0 else 1 / 0, 0", 0),
    ],
)
def test_the_vmap_rule_of_a_function(rule, errors):
    trace = observe(f"""
        class Total(Function):
            forward = staticmethod(lambda x, dim: x.cumsum(dim))
            setup_context = staticmethod(lambda ctx, inputs, output: None)
            @staticmethod
            def vmap(info, in_dims, x, dim):
                return {rule}
        torch.vmap(Total.apply, (0, None))(torch.ones(4, 3), 0)
    """)
    assert [f for f in found(trace) if f[1] == "error"] == [("vmap", "error", 2)] * errors


def op(body, *rest, mutates=()):
    """Three lines that define the op `op(a, b)`, and then the rest."""
    return observe(
        script(
            f"""
            @torch.library.custom_op("rules::op{next(SERIALS)}", mutates_args={mutates})
            def op(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
                return {body}
            """,
            *rest,
        )
    )


CALL = "op(torch.ones(2), torch.ones(2))"
SIZE = "torch.library.get_ctx().new_dynamic_size()"


@pytest.mark.parametrize(
    ("body", "fake", "said"),
    [
        ("a.outer(b)", "a.new_empty(len(a), len(b))", None),
        ("a.outer(b)", "a.new_empty(len(a), len(a))", "shape [3, 3], where the op gives [3, 2]"),
        ("a > b", "torch.empty_like(a)", "dtype torch.float32, where the op gives torch.bool"),
        ("a.outer(b).T", "a.new_empty(len(b), len(a))", "strides (2, 1)"),
        ("a[b > 0]", f"a.new_empty({SIZE})", None),
        ("a[:2] + b[:2]", "torch.empty_like(a)", None),
    ],
)
def test_a_fake_kernel(body, fake, said):
    trace = op(body, f"op.register_fake(lambda a, b: {fake})", CALL)
    assert found(trace) == [("custom-op", "error", 5)] * bool(said)
    assert all(said in finding.message for finding in trace.findings)


@pytest.mark.parametrize(("mutates", "errors"), [((), 1), (("a",), 1), (("b",), 0)])
def test_an_edit_must_be_declared(mutates, errors):
    assert found(op("a + b.neg_()", CALL, mutates=mutates)) == [("custom-op", "error", 2)] * errors


@needs_torch("2.5")
@pytest.mark.parametrize(("out_dim", "errors"), [(0, 0), (1, 1)])
def test_the_vmap_rule_of_an_op(out_dim, errors):
    rule = f"""
        @op.register_vmap
        def rule(info, in_dims, a, b):
            return op(a.movedim(in_dims[0], 0), b.movedim(in_dims[1], 0)), {out_dim}
    """
    assert found(op("a * b", rule, CALL)) == [("vmap", "error", 5)] * errors


@pytest.mark.parametrize(("sign", "verdict"), [("-", "right"), ("", "wrong")])
def test_the_backward_of_an_op_that_autograd_never_sees(sign, verdict):
    trace = op("a - b", f"op.register_autograd(lambda ctx, g: (g, {sign}g))", CALL)
    assert list(verdicts(trace).values()) == [verdict]
