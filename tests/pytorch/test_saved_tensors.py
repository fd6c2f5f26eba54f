import pytest
import torch
from autograd_pages import cube, found, needs_raw_data, observe, output, script

needs_metadata = pytest.mark.skipif(
    not hasattr(torch.ones(1, requires_grad=True).sin().grad_fn, "_input_metadata"),
    reason="this torch does not tell which gradients a node takes",
)
WITH_AND_WITHOUT_BACKWARD = ["y.sum().backward()", pytest.param("", marks=needs_metadata)]


def hooked(pack, unpack, x="leaf(0.3, 1.7, -2.1)", then="y.sum().backward()"):
    return observe(
        script(
            f"x = {x}",
            f"with saved_tensors_hooks(lambda t: {pack}, lambda p: {unpack}):\n    y = x.sin()",
            then,
        )
    )


@pytest.mark.parametrize(
    ("pack", "unpack", "severity"),
    [
        ("t.detach()", "p", None),
        ("t.tolist()", "torch.tensor(p)", None),
        ("t.detach() * 4", "p / 4", None),
        ("t.detach().half()", "p.float()", "note"),
        ("t.detach().to(torch.float8_e5m2)", "p.float()", "note"),
        ("(t.detach() * 57).round().to(torch.int8)", "p / 57", "note"),
        ("t.detach() / 8", "p", "error"),
        ("t.detach().double()", "p", "note"),
        ("t.detach()[:1]", "p", "error"),
        ("t.detach().flip(0)", "p", "error"),
        ("(t.detach() * 1e6).half()", "p.float() / 1e6", "error"),
    ],
)
@pytest.mark.parametrize("then", WITH_AND_WITHOUT_BACKWARD)
def test_round_trip_whether_or_not_backward_runs(pack, unpack, severity, then):
    assert found(hooked(pack, unpack, then=then)) == [("saved-tensor", severity, 3)] * bool(
        severity
    )


def test_large_and_strided_tensors_are_sampled():
    x = "torch.randn(300, 300, requires_grad=True).T"
    assert found(hooked("t.detach().contiguous()", "p", x)) == []
    assert found(hooked("t.detach().T", "p", x)) == [("saved-tensor", "error", 3)]


def test_an_edit_in_place_that_hooks_hide_from_torch():
    trace = hooked("t.detach()", "p", "leaf(1.0) + 1", "x.add_(1)\ny.backward()")
    assert "edited in place" in trace.findings[0].message


def test_an_edit_in_place_harms_no_graph_that_is_never_used():
    assert found(hooked("t.detach()", "p", "leaf(1.0) + 1", "x.add_(1)")) == []


@pytest.mark.parametrize(("rounding", "severity"), [("round", "note"), ("trunc", "error")])
def test_four_bits_are_a_loss_of_precision_unless_the_errors_lean(rounding, severity):
    x = "torch.linspace(-1, 1, 99, requires_grad=True)"
    trace = hooked(f"(t.detach() * 7).{rounding}()", "p / 7", x)
    assert found(trace) == [("saved-tensor", severity, 3)]


@pytest.mark.parametrize(("unpack", "errors"), [("kept.pop()", 0), ("kept[-1]", 1)])
def test_each_saved_tensor_is_tried_if_backward_never_runs(unpack, errors):
    trace = observe(f"""
        kept = []
        with saved_tensors_hooks(lambda t: kept.append(t.detach()), lambda _: {unpack}):
            y = leaf(1.0, 2.0).sin().sin()
    """)
    assert found(trace) == [("saved-tensor", "error", 3)] * errors


def test_an_unused_graph_is_not_unpacked_from_a_store_that_was_used_again():
    trace = observe("""
        kept = []
        hooks = saved_tensors_hooks(lambda t: kept.append(t.detach()), lambda _: kept[0])
        with hooks:
            unused = leaf(1.0).sin()
        kept.clear()
        with hooks:
            leaf(3.0).sin().backward()
    """)
    assert found(trace) == []


def test_hooks_of_torch_and_running_statistics_are_left_alone():
    trace = observe("""
        norm = nn.BatchNorm1d(2)
        x = torch.randn(5, 2, requires_grad=True)
        with saved_tensors_hooks(torch.Tensor.detach, lambda t: t):
            y = norm(x) * norm(x + 5) * nn.RReLU()(x)
        with torch.autograd.graph.save_on_cpu():
            y = y.sin()
        y.sum().backward()
    """)
    assert found(trace) == []


@needs_raw_data
@pytest.mark.parametrize("raw", ["x.sin().grad_fn", "Cube.apply(x).grad_fn"])
def test_register_hooks(raw):
    attribute = "_raw_saved_self" if "sin" in raw else "_raw_saved_tensors[0]"
    source = script(
        cube(),
        f"x = leaf(1.0)\nnode = {raw}",
        f"node.{attribute}.register_hooks(lambda t: t.detach() * 2, abs)",
        f"print(node.{attribute}.data, node.{attribute}.unpack_hook)",
    )
    trace = observe(source)
    assert [f for f in found(trace) if f[1] == "error"] == [("saved-tensor", "error", 13)]
    assert output(trace) == "tensor([2.]) <built-in function abs>\n"


USE = "raw.register_hooks(lambda t: t.detach(), lambda t: t)"
CUSTOM = "y = Cube.apply(x)\nraw = y.grad_fn._raw_saved_tensors[0]"
BUILT_IN = "y = x.sin()\nraw = y.grad_fn._raw_saved_self"
IN_A_LIST = "y = x[torch.tensor([0])]\nraw = y.grad_fn._raw_saved_indices[0]"


def errors_of(taking, between, use=USE, raises=False):
    trace = observe(script(cube(), "x = leaf(1.0)", taking, between, use), raises=raises)
    return [finding for finding in found(trace) if finding[1] == "error"]


@pytest.mark.parametrize("taking", [CUSTOM, BUILT_IN, IN_A_LIST])
def test_use_of_a_live_raw_tensor_is_fine(taking):
    assert errors_of(taking, "y.backward(retain_graph=True)") == []


@pytest.mark.parametrize("taking", [CUSTOM, IN_A_LIST])
def test_use_after_backward_that_torch_lets_pass(taking):
    # The real call would write to a destroyed object, so this looks the method up only.
    found = errors_of(taking, "y.backward()", use="raw.register_hooks")
    assert found == [("use-after-free", "error", 15)]


def test_use_after_backward_that_torch_refuses_is_left_to_the_docs():
    assert (
        errors_of(BUILT_IN, "y.backward()", f"try:\n    {USE}\nexcept RuntimeError:\n    pass")
        == []
    )


@pytest.mark.parametrize("taking", [CUSTOM, BUILT_IN, IN_A_LIST])
def test_use_after_the_graph_is_gone_is_stopped_before_it_crashes(taking):
    assert errors_of(taking, "del y", raises=True) == [("use-after-free", "error", 15)]


@pytest.mark.parametrize(("op", "severity"), [("relu", "note"), ("tanh", "error")])
@pytest.mark.parametrize("then", WITH_AND_WITHOUT_BACKWARD)
@pytest.mark.parametrize("size", [8, 20_000])
def test_a_hook_is_judged_by_the_gradient_that_it_gives(op, severity, then, size):
    trace = observe(f"""
        x = torch.randn({size}, requires_grad=True)
        with saved_tensors_hooks(lambda t: t > 0, lambda mask: print("unpack") or mask.float()):
            y = x.{op}()
        {then}
    """)
    assert found(trace) == [("saved-tensor", severity, 3)]
    assert output(trace) == "unpack\n" * bool(then)


def test_one_harmless_node_does_not_clear_the_others():
    trace = observe("""
        with saved_tensors_hooks(lambda t: t > 0, lambda mask: mask.float()):
            y = torch.randn(8, requires_grad=True).sin().relu()
        y.sum().backward()
    """)
    assert ("saved-tensor", "error", 2) in found(trace)


@pytest.mark.parametrize(
    ("pack", "unpack", "op", "then", "severity"),
    [
        ("t", "p", "tanh()", "", "error"),
        ("(t, 1)", "p[0]", "tanh()", "", "error"),
        ("t", "p", "tanh()", "y.backward()", "note"),
        ("t.detach()", "p", "tanh()", "", None),
        ("t", "p", "neg().sin()", "", None),
    ],
)
def test_a_pack_hook_that_keeps_its_graph_alive(pack, unpack, op, then, severity):
    trace = observe(f"""
        import weakref
        with saved_tensors_hooks(lambda t: {pack}, lambda p: {unpack}):
            y = leaf(1.0).{op}
        {then}
        alive = weakref.ref(y)
        del y
        print(alive() is not None)
    """)
    assert found(trace) == [("saved-tensor", severity, 3)] * bool(severity)
    assert output(trace) == f"{severity == 'error'}\n"


@pytest.mark.parametrize("reentrant", [True, False])
@pytest.mark.parametrize(
    ("layer", "preserve", "errors"),
    [("Dropout", False, 1), ("Dropout", True, 0), ("Tanh", False, 0)],
)
def test_a_checkpoint_must_give_the_plain_gradient(layer, preserve, reentrant, errors):
    trace = observe(f"""
        from torch.utils.checkpoint import checkpoint
        block = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.{layer}())
        x = torch.randn(6, 4, requires_grad=True)
        y = checkpoint(block, x, use_reentrant={reentrant}, preserve_rng_state={preserve})
    """)
    assert found(trace) == [("saved-tensor", "error", 5)] * errors
