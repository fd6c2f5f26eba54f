import runpy
import sys
from pathlib import Path

import pytest
from autograd_pages import cube, found, function, needs_torch, observe, script, verdicts
from hypothesis import given, settings
from hypothesis import strategies as st

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "gradients.py"))
CELLS = [
    pytest.param(imports, label, source, id=f"{label}: {title}")
    for imports, cells in map(BENCHMARK["cells"], BENCHMARK["SETS"])
    for label, title, source in cells
]
APPLY = "Cube.apply(leaf(1.0, 2.0))"

NEW_STYLE = """
class Scale(Function):
    generate_vmap_rule = True
    @staticmethod
    def forward(x, factor=2.0):
        return x.sin() * factor
    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.factor = inputs[1]
    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].cos() * {factor}, None
"""


@pytest.mark.parametrize(("imports", "label", "source"), CELLS)
def test_benchmark_functions_get_their_labels(imports, label, source):
    trace = BENCHMARK["run_docval"](imports, source)
    assert bool(BENCHMARK["alarms"](trace)) == (label == "wrong"), trace.gradients
    if label == "right":
        assert {check.verdict for check in trace.gradients} == {"right"}


@settings(max_examples=25)
@given(
    values=st.lists(
        st.sampled_from([0.0, 1.0, -1.0, 0.5, 1e-3, 37.0, -900.0]), min_size=1, max_size=5
    ),
    factor=st.sampled_from([1, -1, 0.5, 1.02]),
)
def test_verdict_follows_the_factor_wherever_the_inputs_lie(values, factor):
    trace = observe(script(cube(f"3 * x**2 * {factor}"), f"Cube.apply(leaf(*{values}))"))
    assert verdicts(trace) == {"Cube": "right" if factor == 1 else "wrong"}


def test_message_names_the_input_the_cause_and_both_numbers():
    (finding,) = observe(script(cube("x**2"), APPLY)).findings
    assert finding.message == (
        "Cube: its backward gives a wrong derivative for x: "
        "it is 3 times too small (a missing factor?)"
    )
    rows = [line.split() for line in finding.detail.splitlines()[1:]]
    assert rows == [
        ["value", "analytic", "numeric"],
        ["x[0]", "1", "1", "3"],
        ["x[1]", "2", "4", "12"],
    ]


def test_one_wrong_element_among_many_is_shown():
    slope = "3 * x**2 * (torch.arange(200) != 77)"
    (finding,) = observe(
        script(cube(slope), "Cube.apply(torch.ones(200).requires_grad_())")
    ).findings
    assert "x[77]" in finding.detail


@pytest.mark.parametrize(
    "use",
    [
        "alias = Scale.apply\nalias(leaf(1.0))",
        pytest.param("Scale.apply(leaf(1.0), factor=3.0)", marks=needs_torch("2.8")),
        "Scale.apply(torch.ones(2))",
        "with torch.no_grad():\n    Scale.apply(leaf(1.0))",
        "with torch.inference_mode():\n    Scale.apply(torch.ones(2))",
        "torch.func.grad(lambda x: Scale.apply(x).sum())(torch.ones(2))",
        "torch.func.vmap(Scale.apply, in_dims=1)(torch.ones(2, 3))",
        "torch.func.vmap(torch.func.grad(Scale.apply))(torch.ones(3))",
        "Scale.apply(leaf(1.0).bfloat16())",
        "torch.autograd.gradcheck(Scale.apply, leaf(1.0).double(), raise_exception=False)",
    ],
)
@pytest.mark.parametrize(("factor", "verdict"), [("ctx.factor", "right"), ("1", "wrong")])
def test_every_way_to_apply_is_seen(use, factor, verdict):
    assert verdicts(observe(script(NEW_STYLE.format(factor=factor), use))) == {"Scale": verdict}


def test_a_maximum_is_not_taken_for_a_quantiser():
    source = cube("torch.ones_like(x)").replace("return x**3", "return x.max()")
    assert verdicts(observe(script(source, "Cube.apply(leaf(1.0, 3.0, 2.0))"))) == {"Cube": "wrong"}


@pytest.mark.parametrize(
    ("before", "after", "slope", "verdict"),
    [
        ("3", "5", "3 * x**2", "right"),
        ("3", "5", "3 * x", "wrong"),
        ("torch.tensor(3.0)", "power + 2", "3 * x**2", "unchecked"),
    ],
)
def test_a_global_that_is_rebound_after_the_call(before, after, slope, verdict):
    source = cube(slope).replace("x**3", "x**power")
    trace = observe(script(f"power = {before}", source, APPLY, f"power = {after}"))
    assert verdicts(trace) == {"Cube": verdict}


@pytest.mark.parametrize(
    ("for_x", "verdict"),
    [("grad @ w.sign().T", "surrogate"), ("None", "wrong"), ("grad @ w.sign()", "wrong")],
)
def test_a_slip_beside_a_straight_through_input(for_x, verdict):
    trace = observe(f"""
        class Binary(Function):
            @staticmethod
            def forward(ctx, w, x):
                ctx.save_for_backward(w, x)
                return x @ w.sign()
            @staticmethod
            def backward(ctx, grad):
                w, x = ctx.saved_tensors
                return x.T @ grad, {for_x}
        Binary.apply(leaf([1.0, -2.0], [3.0, 4.0]), leaf([1.0, 2.0], [0.5, 0.1]))
    """)
    assert verdicts(trace) == {"Binary": verdict}


def test_a_backward_that_cannot_run_is_wrong_though_no_input_requires_grad():
    source = cube().replace("ctx.save_for_backward(x)", "pass")
    (finding,) = observe(script(source, "Cube.apply(torch.ones(2))")).findings
    assert "its backward raises ValueError" in finding.message


def test_a_later_call_can_reach_the_wrong_branch():
    source = script(cube("3 * x**2 * (x < 4)"), APPLY)
    assert verdicts(observe(source)) == {"Cube": "right"}
    assert verdicts(observe(script(source, "Cube.apply(leaf(5.0, 2.0))"))) == {"Cube": "wrong"}


@pytest.mark.parametrize(
    ("forward", "backward", "verdict"),
    [
        ("x.abs()", "g", "wrong"),
        ("x.relu()", "g", "wrong"),
        ("torch.where(x > 0, x, x / 10)", "torch.where(x > 0, g, g / 100)", "wrong"),
        ("x.abs()", "g * x.sign()", "right"),
        ("x.clamp(min=1e-12).log()", "g / x", "right"),
        ("x.clamp(min=0).log1p()", "g / (1 + x)", "right"),
        ("3 * x.clamp(0, 5)", "3 * g", "right"),
        ("x.abs().sqrt()", "g / 2 / x.abs().sqrt()", "right"),
        ("x * x.clamp(min=1e-12).log()", "g * (x.clamp(min=1e-12).log() + 1)", "right"),
    ],
)
def test_an_activation_is_tried_across_zero_unless_its_domain_ends_there(
    forward, backward, verdict
):
    (check,) = function("x", forward, backward, "leaf(1.0, 2.0)").gradients
    assert check.verdict == verdict
    assert verdict == "right" or check.reason.startswith("for negative inputs")


@pytest.mark.parametrize(
    ("forward", "backward", "constant", "verdict"),
    [
        ("x * c", "g", "1.0", "wrong"),
        ("x * c", "g", "torch.tensor(1.0)", "wrong"),
        ("x.masked_fill(c, 0)", "g", "torch.zeros(2, dtype=torch.bool)", "wrong"),
        ("x * c", "g * c", "torch.ones(2)", "right"),
        ("x + c", "g", "torch.ones(2)", "right"),
        # These hold for labels of -1 and 1, and for those that sum to 1, only.
        ("(1 - x * c) ** 2", "2 * g * (x - c)", "torch.ones(2)", "right"),
        ("c * x.exp() + (1 - c) ** 2 * x", "g * (c * x.exp() + 1 - c)", "1.0", "right"),
    ],
)
def test_a_neutral_constant_that_backward_ignores(forward, backward, constant, verdict):
    (check,) = function(
        "x, c", forward, f"{backward}, None", f"leaf(0.3, 2.0), {constant}"
    ).gradients
    assert check.verdict == verdict
    assert verdict == "right" or "ignores c" in check.reason


@pytest.mark.parametrize(
    ("forward", "verdict"),
    [
        ("x.sign() * x.abs().mean()", "surrogate"),
        ("x.sign() * x.abs().mean(1, keepdim=True)", "surrogate"),
        ("(x / x.abs().mean()).round().clamp(-1, 1) * x.abs().mean()", "surrogate"),
        ("x.mean().expand_as(x)", "wrong"),
        ("x * (x == x.amax(1, keepdim=True))", "surrogate"),
        ("x / x.abs().mean()", "wrong"),
        ("x.relu()", "wrong"),
    ],
)
def test_a_quantiser_whose_scale_comes_from_all_elements(forward, verdict):
    assert verdicts(function("x", forward, "g", "leaf([0.2, -0.8], [0.5, 1.3])")) == {"Op": verdict}


@pytest.mark.parametrize(
    ("forward", "backward", "verdict"),
    [
        ("torch.maximum(a, b)", "g * (a < b), g * (a > b)", "wrong"),
        ("b.clone(), a.clone()", "g, *more", "wrong"),
        ("a.clone(), b.clone()", "-g, *more", "surrogate"),
    ],
)
def test_to_choose_between_inputs_is_not_the_identity(forward, backward, verdict):
    assert verdicts(function("a, b", forward, backward, "leaf(1.0), leaf(3.0)")) == {"Op": verdict}


@pytest.mark.parametrize(
    ("forward", "backward", "verdict"),
    [
        (
            "a.inverse() @ b",
            "-(a.inverse() @ g).outer(a.inverse() @ b), a.inverse() @ g",
            "right",
        ),
        ("a @ b", "g.outer(b), a @ g", "wrong"),
    ],
)
def test_an_input_beside_a_symmetric_matrix(forward, backward, verdict):
    arguments = "leaf([2.0, 1.0], [1.0, 3.0]), leaf(1.0, 2.0)"
    assert verdicts(function("a, b", forward, backward, arguments)) == {"Op": verdict}


@pytest.mark.parametrize(("second", "verdict"), [("a * tb", "right"), ("0", "wrong")])
def test_jvp_must_use_each_tangent_that_the_example_gives(second, verdict):
    trace = observe(f"""
        from torch.autograd.forward_ad import dual_level
        class Product(Function):
            @staticmethod
            def forward(ctx, a, b):
                ctx.save_for_forward(a, b)
                return a * b
            @staticmethod
            def jvp(ctx, ta, tb):
                a, b = ctx.saved_tensors
                return ta * b + {second}
        with dual_level() as level:
            Product.apply(*(torch._make_dual(torch.ones(2), torch.ones(2), level) for _ in "ab"))
    """)
    assert verdicts(trace) == {"Product": verdict}


def test_a_slip_that_zeros_hide():
    assert verdicts(function("x", "x.tanh()", "g * (1 - x**2)", "leaf(0.0, 0.0)")) == {
        "Op": "wrong"
    }


@pytest.mark.parametrize(
    ("levels", "factor", "verdict"), [(255, 1, "right"), (255, 2, "wrong"), (1, 1, "wrong")]
)
def test_values_saved_as_bytes(levels, factor, verdict):
    trace = observe(f"""
        class Sigmoid(Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward((x.sigmoid() * {levels}).round().byte())
                return x.sigmoid()
            @staticmethod
            def backward(ctx, grad):
                y = ctx.saved_tensors[0] / {levels}
                return grad * y * (1 - y) * {factor}
        Sigmoid.apply(leaf(1.0, -2.0, 0.4))
    """)
    assert verdicts(trace) == {"Sigmoid": verdict}


def test_a_class_made_many_times_is_reported_once():
    body = "".join(f"    {line}\n" for line in [*cube("x").splitlines(), APPLY])
    assert found(observe(f"for _ in range(3):\n{body}")) == [("gradient", "error", 3)]


def test_a_redefined_class_is_checked_each_time():
    trace = observe(script(cube("x"), APPLY, cube(), APPLY))
    assert [check.verdict for check in trace.gradients] == ["wrong", "right"]


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ("", "it is never applied"),
        ("Cube.apply(torch.ones(2, device='meta'))", "x is a meta tensor"),
        ("Cube.apply(torch.arange(3))", "it is given no dense floating-point tensor"),
        ("Cube.apply(torch.zeros(1).expand(2**23 + 1))", "more than 8,388,608 elements"),
        ("Cube.apply(leaf(float('nan')))", "its output is not finite"),
    ],
)
def test_what_is_not_checked_says_so(use, reason):
    trace = observe(script(cube("x"), use))
    assert verdicts(trace) == {"Cube": "unchecked"}
    assert found(trace) == [("gradient", "note", 2)]
    assert reason in trace.findings[0].message


def test_a_backward_that_raises_on_purpose_is_not_blamed():
    source = cube().replace("return grad * 3 * x**2", "raise RuntimeError('not differentiable')")
    assert verdicts(observe(script(source, APPLY))) == {"Cube": "unchecked"}


def test_an_error_of_backward_that_the_example_shows_is_not_blamed():
    shown = f"try:\n    {APPLY}.sum().backward()\nexcept RuntimeError:\n    pass"
    assert verdicts(observe(script(cube("x, None, grad"), shown))) == {"Cube": "unchecked"}
    assert verdicts(observe(script(cube("x, None, grad"), APPLY))) == {"Cube": "wrong"}


@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("SURROGATE_GRAD", []),
        ("IGNORE(gradient)", []),
        ("NOTE(gradient)", [("gradient", "note", 2)]),
    ],
)
def test_a_directive_counts_on_the_class_or_on_the_call(directive, expected):
    mark = f"  # docval: +{directive}"
    assert found(observe(script(cube("x", mark), APPLY))) == expected
    assert found(observe(script(cube("x"), APPLY + mark))) == expected


def test_second_order_is_checked_only_where_the_example_differentiates_twice():
    once = script(
        cube("3 * x.detach() * x"),
        "x = leaf(1.0, 2.0)",
        "(slope,) = torch.autograd.grad(Cube.apply(x).sum(), x, create_graph=True)",
    )
    assert verdicts(observe(once)) == {"Cube": "right"}
    (finding,) = observe(script(once, "slope.sum().backward()")).findings
    assert "double backward" in finding.message
    assert finding.severity == "error"


def test_once_differentiable_is_not_blamed_for_the_second_order():
    decorated = "@torch.autograd.function.once_differentiable\n    def backward"
    source = script(
        cube().replace("def backward", decorated),
        "x = leaf(1.0, 2.0)",
        "(slope,) = torch.autograd.grad((Cube.apply(x) + x * x).sum(), x, create_graph=True)",
        "slope.sum().backward()",
    )
    (check,) = observe(source).gradients
    assert check.verdict == "unchecked"
    assert "once_differentiable" in check.reason


@pytest.mark.parametrize(("factor", "expected"), [(1, []), (2, [("gradient", "error", 9)])])
def test_custom_op(factor, expected):
    trace = observe(f"""
        Tensors = __import__("typing").List[torch.Tensor]
        @torch.library.custom_op("docs::wave{factor}", mutates_args=())
        def wave(xs: Tensors, *, height: float = 1.0) -> torch.Tensor:
            return xs[0].sin() * xs[1] * height
        def setup_context(ctx, inputs, keyword_only_inputs, output):
            ctx.save_for_backward(*inputs[0])
            ctx.height = keyword_only_inputs["height"]
        def backward(ctx, grad):
            a, b = ctx.saved_tensors
            return [grad * a.cos() * b * ctx.height, grad * a.sin() * ctx.height * {factor}]
        wave.register_autograd(backward, setup_context=setup_context)
        wave([leaf(1.0), leaf(2.0)], height=3.0)
    """)
    assert found(trace) == expected
    assert verdicts(trace) == {f"docs::wave{factor}": "wrong" if expected else "right"}
    assert all("for xs[1]" in finding.message for finding in trace.findings)


def test_op_of_the_older_library_api_and_one_that_is_never_applied():
    trace = observe("""
        library = torch.library.Library("older", "FRAGMENT")
        for name in ("used", "unused"):
            library.define(f"{name}(Tensor x) -> Tensor")
            library.impl(name, lambda x: x * 2, "CPU")
        torch.library.register_autograd("older::used", lambda ctx, grad: grad, lib=library)
        torch.library.register_autograd("older::unused", lambda ctx, grad: grad, lib=library)
        torch.ops.older.used(leaf(1.0))
    """)
    assert verdicts(trace) == {"older::used": "wrong", "older::unused": "unchecked"}


def test_functions_of_a_library_are_opt_in(tmp_path, monkeypatch):
    (tmp_path / "cubes.py").write_text("from torch.autograd import Function\n" + cube("x"))
    monkeypatch.syspath_prepend(tmp_path)
    source = "import cubes\ncubes.Cube.apply(leaf(1.0, 2.0))"
    try:
        assert observe(source).gradients == ()
        (finding,) = observe(source, library_functions=("cubes.*",)).findings
    finally:
        sys.modules.pop("cubes", None)
    assert (finding.severity, Path(finding.path).name, finding.line) == ("error", "cubes.py", 2)


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ("x", "an input"),
        ("(x, 2)", "an input"),
        ("y", "an output"),
        ("x + 1", None),
        ("x.shape", None),
    ],
)
def test_tensor_kept_on_ctx(kept, expected):
    source = cube().replace("return x**3", f"y = x**3; ctx.kept = {kept}; return y")
    notes = [(f.code, f.severity, f.message) for f in observe(script(source, APPLY)).findings]
    assert [note[:2] for note in notes] == [("ctx-tensor", "note")] * bool(expected)
    assert all(f"keeps {expected} as ctx.kept" in note[2] for note in notes)
