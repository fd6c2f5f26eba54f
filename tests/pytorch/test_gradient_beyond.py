"""The faults that the example's own arguments hide, and the gradients that differ on purpose."""

import pytest
import torch
from autograd_pages import cube, function, observe, script, verdicts

ROOT = "(lambda L, Q: Q * L.sqrt() @ Q.T)(*torch.linalg.eigh(a))"
SYLVESTER = "(lambda L, Q: Q @ (Q.T @ g @ Q / (L.sqrt()[:, None] + L.sqrt())) @ Q.T)"
SYLVESTER += "(*torch.linalg.eigh(a))"
SPD = "leaf([2.0, 1.0, 0.5], [1.0, 3.0, 0.2], [0.5, 0.2, 1.0])"
LOWER = "leaf([2.0, 0.0], [1.0, 3.0])"
TABLE = "leaf(1.0, 2.0, 3.0, 4.0)"
OVERWRITE = "torch.zeros_like(x).index_put((i,), g), None"
LONG = "torch.randn(1000, requires_grad=True)"
MIXED = "leaf(0.1, -2.0, 0.7, 0.3)"

#: The parameters, forward, backward and arguments of a Function; its verdict, and words of it.
CASES = {
    "a scale of the steps": (
        (
            "x, s",
            "(x / s).round() * s",
            "g, (g * ((x / s).round() - x / s)).sum()",
            f"{MIXED}, leaf(0.3)[0]",
        ),
        "surrogate",
        "flat",
    ),
    "a scale after the steps": (
        ("x, s", "x.round() * s", "g * s, (g * x).sum()", f"{MIXED}, leaf(0.3)[0]"),
        "wrong",
        "for s",
    ),
    "uniform weights that sum to 1": (
        (
            "x, w",
            "(x - 1) @ w + 1 / w.sum()",
            "g * w / w.sum(), None",
            f"{MIXED}, torch.full((4,), 0.25)",
        ),
        "right",
        "",
    ),
    "a forgotten branch": (
        ("x", "torch.where(x > 0, x, x.exp())", "g * torch.where(x > 0, 1, x)", MIXED),
        "wrong",
        "wrong only where x is negative",
    ),
    "gradients in the wrong order": (
        ("x, y", "x * y", "g * x, g * y", f"{MIXED}, {TABLE}"),
        "wrong",
        "returned in the place of y",
    ),
    "matrix root": (("a", ROOT, SYLVESTER, SPD), "right", "symmetric a [3, 3]"),
    "matrix root, scaled": (("a", ROOT, f"-3 * {SYLVESTER}", SPD), "wrong", "for a"),
    "matrix root, as if it commuted": (
        ("a", ROOT, f"g @ ({ROOT}).inverse() / 2", SPD),
        "wrong",
        "",
    ),
    "quadratic form": (
        ("a, x", "x @ a @ x", "g * x.outer(x), 2 * g * a @ x", f"{SPD}, leaf(1.0, 2.0, 3.0)"),
        "right",
        "symmetric a",
    ),
    "quadratic form of any matrix": (
        ("a, x", "x @ a @ x", "g * x.outer(x), 2 * g * a @ x", f"{LOWER}, leaf(1.0, 2.0)"),
        "wrong",
        "for x",
    ),
    "triangular": (("a", "a.det()", "g * (a.det() / a.diag()).diag()", LOWER), "right", "lower"),
    "an index overwrites": (
        ("x, i", "x[i]", OVERWRITE, f"{TABLE}, torch.tensor([3, 1])"),
        "wrong",
        "where an index repeats in i",
    ),
    "a part of a permutation": (
        ("x, i", "x[i]", OVERWRITE, f"{TABLE}, torch.randperm(4)[:2]"),
        "right",
        "",
    ),
    "a scatter": (
        (
            "x, i",
            "x.new_zeros(5).index_put((i,), x)",
            "g[i], None",
            "leaf(1., 2.), torch.tensor([3, 1])",
        ),
        "right",
        "",
    ),
    "no conjugate": (
        ("x, c", "x * c", "g * c, None", "leaf(1j, 2), torch.tensor([2 + 0j, 3])"),
        "wrong",
        "where c has an imaginary part",
    ),
    "a target of zeros": (
        ("x, t", "(x - t) ** 2", "2 * g * (x + t), None", "leaf(1.0, 2.0), torch.zeros(2)"),
        "wrong",
        "where t is not zero",
    ),
    "n for n - 1": (("x", "x.var()", "g * 2 * (x - x.mean()) / len(x)", LONG), "wrong", "smaller"),
    "written for one size": (("x", "x.var()", "g * 2 * (x - x.mean()) / 999", LONG), "right", ""),
    "the wrong guard": (
        (
            "a, b",
            "a * b",
            "g * b, g * a if ctx.needs_input_grad[0] else None",
            "leaf(1.), leaf(2.)",
        ),
        "wrong",
        "for b changes when a requires no grad",
    ),
    "the incoming gradient edited": (
        ("x", "x.relu()", "g.mul_(x > 0)", "leaf(1.0, 2.0)"),
        "wrong",
        "edits the incoming gradient",
    ),
    "the incoming gradient reshaped": (
        ("x", "x.sum(1)", "g.unsqueeze_(1).expand_as(x)", LOWER),
        "right",
        "",
    ),
    "no mark_dirty": (("x", "x.mul_(2)", "2 * g", "leaf(1.0) + 1"), "wrong", "ctx.mark_dirty"),
    "top-k": (
        ("x", "x * (x.abs() >= x.abs().topk(2).values[-1])", "g", MIXED),
        "surrogate",
        "straight through",
    ),
    "top-k, doubled": (
        ("x", "x * (x.abs() >= x.abs().topk(2).values[-1])", "2 * g", MIXED),
        "wrong",
        "",
    ),
    "guided": (("x", "x.relu()", "g.clamp(min=0) * (x > 0)", MIXED), "surrogate", "filters"),
    "masked by the gradient": (("x", "x.relu()", "g * (g > 0)", TABLE), "wrong", ""),
    "an estimate": (
        ("x", "x.sin()", "g * x.cos() * 2 * torch.rand_like(x)", MIXED),
        "surrogate",
        "right on average",
    ),
    "a biased estimate": (("x", "x.sin()", "g * x.cos() * torch.rand_like(x)", MIXED), "wrong", ""),
    "dropout without its mask": (("x", "torch.dropout(x, 0.5, True)", "g", LONG), "wrong", ""),
    "finite differences": (
        ("x", "x.exp()", "g * ((x + 0.02).exp() - x.exp()) / 0.02", MIXED),
        "surrogate",
        "finite differences",
    ),
    "one percent too large": (("x", "x.exp()", "g * x.exp() * 1.01", MIXED), "wrong", ""),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    parts, verdict, words = CASES[name]
    (check,) = function(*parts).gradients
    assert check.verdict == verdict, check.reason
    assert words in check.reason


def test_a_right_verdict_says_what_was_checked():
    (check,) = function(
        "x, w", "x * w", "g * w, (g * x).sum()", "leaf(1., 2.), leaf(3.)[0]"
    ).gradients
    assert check.reason == "backward for x [2], w, near the example's values"


@pytest.mark.parametrize(
    ("slope", "verdict"), [("(1 - y.sin() / 2)", "wrong"), ("(1 + y.sin() / 2)", "surrogate")]
)
@pytest.mark.parametrize("steps", ["steps", "4"])
def test_a_solver_that_stops_early(steps, slope, verdict):
    trace = observe(f"""
        class Solve(Function):
            @staticmethod
            def forward(ctx, x, steps):
                y = x
                for _ in range({steps}):
                    y = x + y.cos() / 2
                ctx.save_for_backward(y)
                return y
            @staticmethod
            def backward(ctx, grad):
                (y,) = ctx.saved_tensors
                return grad / {slope}, None
        Solve.apply(leaf(0.6, 0.9), 3)
    """)
    assert verdicts(trace) == {"Solve": verdict}


@pytest.mark.parametrize(("calls", "verdict"), [(1, "right"), (2, "wrong")])
def test_state_on_the_class_is_blamed_where_two_calls_share_it(calls, verdict):
    source = cube().replace("ctx.save_for_backward(x)", "Cube.x = x")
    source = source.replace("(x,) = ctx.saved_tensors", "x = Cube.x")
    assert verdicts(observe(script(source, *["Cube.apply(leaf(2.0))"] * calls))) == {
        "Cube": verdict
    }


RECOMPUTE = """
class Recompute(Function):
    @staticmethod
    def forward(ctx, block, x, *weights):
        ctx.block, ctx.weights, ctx.state = block, weights, torch.get_rng_state()
        ctx.save_for_backward(x)
        return block(x)
    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad(), torch.random.fork_rng():
            {restore}
            y = ctx.block(x)
        {rest}
block = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.3))
Recompute.apply({arguments})  # docval: +IGNORE(ctx-tensor)
block.eval()
"""
RESTORE = "torch.set_rng_state(ctx.state)"
X = "torch.randn(6, 4, requires_grad=True)"
PASSED = f"block, {X}, *block.parameters()"
RETURNED = "return None, *torch.autograd.grad(y, (x, *ctx.weights), grad)"
NESTED = "y.backward(grad); return None, x.grad"


@pytest.mark.parametrize(
    ("arguments", "restore", "rest", "blamed"),
    [
        (PASSED, RESTORE, RETURNED, None),
        (f"block, {X}", RESTORE, NESTED, None),
        (f"lambda x: block(x) + x, {X}", RESTORE, NESTED, None),
        (f"block.requires_grad_(False), {X}", RESTORE, RETURNED, None),
        (PASSED, "pass", RETURNED, "another dropout mask"),
        (f"block, {X}", RESTORE, RETURNED, "for block.0.weight and"),
        (f"block.forward, {X}", RESTORE, RETURNED, "for block.0.weight and"),
    ],
)
def test_a_module_as_an_argument(arguments, restore, rest, blamed):
    trace = observe(RECOMPUTE.format(arguments=arguments, restore=restore, rest=rest))
    assert verdicts(trace) == {"Recompute": "wrong" if blamed else "right"}, trace.gradients
    assert all(blamed in f"{f.message} {f.hint}" for f in trace.findings if f.code == "gradient")


def test_the_replay_leaves_a_module_as_it_was():
    source = RECOMPUTE.format(arguments=f"block, {X}", restore=RESTORE, rest=NESTED)
    observe(script(source, "torch.kept = block, block[0].weight, block[1].running_mean.clone()"))
    block, weight, mean = vars(torch).pop("kept")
    assert block[0].weight is weight and weight.grad is None and not block[2].training
    assert block[1].running_mean.equal(mean)


def test_a_starred_input_is_named_by_its_shape_and_the_class_is_not_repeated():
    source = cube("x").replace("(ctx, x):", "(ctx, *xs):\n        (x,) = xs")
    (finding,) = observe(script(source, "Cube.apply(leaf(1.0, 2.0))")).findings
    assert "for xs[0] (shape [2])" in finding.message
    assert finding.source == ""


@pytest.mark.parametrize(("second", "verdict"), [("a * tb", "right"), ("0", "wrong")])
def test_a_tangent_under_torch_func_jvp(second, verdict):
    trace = observe(f"""
        class Product(Function):
            forward = staticmethod(lambda a, b: a * b)
            setup_context = staticmethod(lambda ctx, inputs, y: ctx.save_for_forward(*inputs))
            @staticmethod
            def jvp(ctx, ta, tb):
                a, b = ctx.saved_tensors
                return ta * b + {second}
        pair = torch.ones(2), torch.ones(2)
        torch.func.jvp(Product.apply, pair, pair)
    """)
    assert verdicts(trace) == {"Product": verdict}


@pytest.mark.parametrize(("slope", "verdict"), [("3 * x**2", "right"), ("3 * x", "wrong")])
def test_a_function_that_only_a_compiled_module_applies(slope, verdict):
    use = """
        class Net(nn.Linear):
            def forward(self, x, *, scale):
                return Cube.apply(super().forward(x) * scale)
        torch.compile(Net(2, 2), backend="eager", fullgraph=True)(torch.ones(2), scale=2)
    """
    assert verdicts(observe(script(cube(slope), use))) == {"Cube": verdict}


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "surrogate"), (1, "wrong")])
def test_a_random_factor_is_judged_by_its_product(factor, verdict):
    trace = observe(f"""
        class Root(Function):
            @staticmethod
            def forward(ctx, a):
                root = torch.linalg.cholesky(a) @ torch.linalg.qr(torch.randn_like(a)).Q
                ctx.save_for_backward(root)
                return root
            @staticmethod
            def backward(ctx, grad):
                return grad @ ctx.saved_tensors[0].inverse() * {factor}
        Root.apply({SPD})
    """)
    assert verdicts(trace) == {"Root": verdict}


@pytest.mark.parametrize(
    ("forward", "backward", "verdict"),
    [
        ("-(p * p.log()).sum()", "g * (p.log().mean() - p.log())", "surrogate"),
        ("-(p * p.log()).sum()", "g * (p.log() - p.log().mean())", "wrong"),
        # Right along the simplex, but by oversight: nothing is projected.
        ("p / p.sum()", "g / p.sum()", "wrong"),
    ],
)
def test_a_gradient_projected_on_the_simplex(forward, backward, verdict):
    assert verdicts(function("p", forward, backward, "leaf(0.2, 0.3, 0.5)")) == {"Op": verdict}


@pytest.mark.parametrize(("saved", "verdict"), [("before", "right"), ("after", "wrong")])
def test_a_mask_drawn_again_from_a_saved_state(saved, verdict):
    trace = observe(f"""
        class Drop(Function):
            @staticmethod
            def forward(ctx, x):
                before = torch.get_rng_state()
                y = nn.functional.dropout(x, 0.25)
                after = torch.get_rng_state()
                ctx.state = {saved}
                return y
            @staticmethod
            def backward(ctx, grad):
                with torch.random.fork_rng(devices=[]):
                    torch.set_rng_state(ctx.state)
                    return nn.functional.dropout(grad, 0.25)
        Drop.apply(torch.linspace(1, 2, 12).requires_grad_())
    """)
    assert verdicts(trace) == {"Drop": verdict}


def test_a_random_orthogonal_factor_excuses_nothing():
    forward = "torch.linalg.qr(a)[0] * torch.randn(3).sign()"
    assert verdicts(function("a", forward, "torch.zeros_like(a)", SPD)) == {"Op": "wrong"}


@pytest.mark.parametrize(
    ("forward", "verdict"), [("x + 5 * (x == 0)", "surrogate"), ("x + 5", "wrong")]
)
def test_a_flipped_sign_where_spikes_have_no_derivative(forward, verdict):
    assert verdicts(function("x", forward, "-g", "leaf(0.0, 1.0, 0.0, 1.0)")) == {"Op": verdict}


@pytest.mark.parametrize(
    ("second", "verdict"), [("b", "wrong"), ("(0 if b is None else b)", "right")]
)
def test_backward_goes_from_each_output_alone(second, verdict):
    trace = observe(f"""
        class Op(Function):
            @staticmethod
            def forward(ctx, x):
                ctx.set_materialize_grads(False)
                return x * 2, x * 3
            @staticmethod
            def backward(ctx, a, b):
                return (0 if a is None else a) * 2 + {second} * 3
        sum(Op.apply(leaf(1.0, 2.0))).sum().backward()
    """)
    assert verdicts(trace) == {"Op": verdict}
