import pytest
import torch
from autograd_pages import found, observe, output, script

DATA = "x = torch.tensor([1.0, -2.0, 3.0]); mask = x > 0; i = torch.tensor([0, 2]); n = i[1]"


def under_no_sync(code):
    return observe(script(DATA, "# docval: +NO_SYNC", code))


@pytest.mark.parametrize(
    ("code", "named", "alternative"),
    [
        ("x.nonzero()", "nonzero()", "nonzero_static"),
        ("torch.where(mask)", "where()", "nonzero_static"),
        ("x[mask]", "a boolean index", "torch.where"),
        ("x[[True, False, True]]", "a boolean index", "torch.where"),
        ("x[mask] = torch.ones(2)", "an assignment through", "torch.where"),
        ("x.masked_select(mask)", "masked_select()", "torch.where"),
        ("x.index_put_((mask,), torch.ones(2))", "index_put_()", "torch.where"),
        ("torch.tensor([x[0], x[1]])", "tensor()", "torch.stack"),
        ("x.to_sparse()", "to_sparse()", "torch.where"),
        ("x.unique()", "unique()", "sort"),
        ("i.bincount()", "bincount()", "scatter_add_"),
        ("i.repeat_interleave(i)", "repeat_interleave()", "output_size"),
        ("nn.functional.one_hot(i)", "one_hot()", "num_classes"),
        ("x.sum().item()", "item()", "Keep it a tensor"),
        ("float(x[0])", "float()", "Keep it a tensor"),
        ("x.tolist()", "tolist()", "Keep it a tensor"),
        ("x.numpy()", "numpy()", "Keep it a tensor"),
        ("x[:n]", "a tensor used as an integer", "Keep it a tensor"),
        ("x[n]", "a tensor used as an integer", "Keep it a tensor"),
        ("x[n] = 1.0", "a tensor used as an integer", "Keep it a tensor"),
        ("x.narrow(0, n, 1)", "narrow()", "Keep it a tensor"),
        ("range(n)", "a tensor used as an integer", "Keep it a tensor"),
        ("torch.zeros(n)", "zeros()", "Keep it a tensor"),
        ("1 if mask.any() else 0", "bool()", "torch.where"),
        ("torch.equal(x, x)", "equal()", ".all()"),
        ("for _ in range(3): x.max().item()", "item()", "Keep it a tensor"),
        (
            "w = leaf(1.0); w.register_hook(lambda g: g * g.item()); w.backward()",
            "item()",
            "Keep it a tensor",
        ),
    ],
)
def test_a_sync_is_named_with_its_alternative(code, named, alternative):
    trace = under_no_sync(code)
    assert found(trace) == [("host-sync", "error", 4)]
    assert trace.findings[0].message.startswith(named)
    assert alternative in trace.findings[0].hint


@pytest.mark.parametrize(
    "code",
    [
        "x[i], x[0], x[n[None]], x[[0, 1]], x[1:]",
        "x[i] = 0.0",
        "x[mask] = 0",
        "x.index_put((i,), x[:2]), torch.tensor([1.0, 2.0]), torch.as_tensor(x)",
        "torch.where(mask, x, 0).sum() / mask.sum()",
        "torch.nonzero_static(x, size=2)",
        "i.repeat_interleave(i, output_size=2), i.repeat_interleave(2)",
        "nn.functional.one_hot(i, 3)",
        "print(x, f'{x[0]:.1f}', len(x), x.shape)",
        "w = leaf(1.0, 2.0, 3.0); w[i].sum().backward(); torch.optim.Adam([w]).step()",
        "nn.functional.cross_entropy(nn.BatchNorm1d(3)(torch.randn(2, 3)), i)",
    ],
)
def test_static_code_passes(code):
    assert found(under_no_sync(code)) == []


def test_inline_flag_holds_for_its_statement_and_the_functions_that_it_defines():
    trace = observe(f"""
        {DATA}
        def mean(x):  # docval: +NO_SYNC
            return x[x > 0].mean()
        x.nonzero()
        print(mean(x).item())
    """)
    assert found(trace) == [("host-sync", "error", 3)]
    assert output(trace) == "2.0\n"


def test_compiled_code_is_still_compiled():
    trace = under_no_sync("""
        def backend(graph, inputs):
            print("compiled")
            return graph
        print(torch.compile(lambda x: x * 2, backend=backend, fullgraph=True)(x))
        print(torch.cond(mask[0], torch.neg, torch.abs, (x,)))
    """)
    assert output(trace) == "compiled\ntensor([ 2., -4.,  6.])\ntensor([-1.,  2., -3.])\n"
    assert found(trace) == [] or torch.__version__ < "2.8"
    assert found(trace) in ([], [("unavailable", "note", 7)])
