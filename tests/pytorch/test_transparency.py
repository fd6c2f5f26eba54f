"""The checks change nothing that an example does, and leave torch as it was."""

import os
import random
import sys

import pytest
import torch
from autograd_pages import cube, found, needs_torch, observe, output, script, verdicts

from docval.pytorch import private, state

EXAMPLES = {
    "call counts and random state": """
        import random
        calls = []
        class Noisy(Function):
            @staticmethod
            def forward(ctx, x, log):
                calls.append(1); log.append(1); print("forward")
                return x + torch.rand_like(x) + random.random()
            @staticmethod
            def backward(ctx, grad):
                return grad, None
        log = []
        with saved_tensors_hooks(lambda t: print("pack") or t.detach(), lambda t: t):
            Noisy.apply(torch.ones(5000, requires_grad=True), log).sin().sum().backward()
        print(calls, log, torch.rand(1), random.random())
    """,
    "lifetimes": script(
        cube(),
        """
        import weakref
        x = leaf(1.0) * 2
        with saved_tensors_hooks(lambda t: t.tolist(), torch.tensor):
            y = Cube.apply(x)
        alive = [weakref.ref(x), weakref.ref(y), weakref.ref(y.grad_fn)]
        del x, y
        print([reference() for reference in alive])
        """,
    ),
    "modes": script(
        cube(),
        """
        from torch.overrides import TorchFunctionMode
        class Log(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                print(func.__name__)
                return func(*args, **(kwargs or {}))
        x = leaf(1.0)
        with Log(), saved_tensors_hooks(lambda t: t, lambda t: t):
            Cube.apply(x)
        """,
    ),
    "profiler": script(
        cube(),
        """
        x = leaf(1.0)
        with torch.autograd.profiler.profile() as profile:
            Cube.apply(x)
        print([event.name for event in profile.function_events])
        """,
    ),
    "errors": script(
        cube(),
        """
        with torch.no_grad():
            view = Cube.apply(leaf(1.0))
        for attempt in (Cube.apply, lambda: Cube.apply(None), lambda: Cube.apply(cls=1)):
            try:
                attempt()
            except TypeError as error:
                print(error)
        """,
    ),
    "compiler": script(
        cube(),
        """
        def backend(graph, inputs):
            print([node.op for node in graph.graph.nodes])
            return graph
        def broken(x):
            print("break")
            return Cube.apply(x.sin())
        torch.compiler.reset()
        whole = torch.compile(lambda x: Cube.apply(x), backend=backend, fullgraph=True)
        whole(leaf(1.0)).backward()
        torch.compile(broken, backend=backend)(leaf(1.0)).backward()
        class Opaque(Cube):
            @staticmethod
            def forward(ctx, x):
                print("break")
                return x * 2
        torch.compile(lambda x: Opaque.apply(x).cos(), backend=backend)(leaf(1.0))
        """,
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_torch("2.8")] * (n == "compiler")) for n in EXAMPLES]
)
def test_output_is_the_same_with_and_without_checks(name):
    plain = output(observe(EXAMPLES[name], checks=False))
    assert plain
    assert output(observe(EXAMPLES[name])) == plain


def test_replay_leaves_the_generators_where_the_example_left_them():
    def after(checks):
        observe(EXAMPLES["call counts and random state"], checks=checks)
        return torch.rand(1).item(), random.random()

    assert after(checks=True) == after(checks=False)


def test_every_patch_is_removed():
    owners = [
        private.function_base(),
        torch.autograd.Function,
        torch.autograd,
        torch.library.Library,
        private.raw_class(),
        private.transform_entry()[0],
        torch.autograd.function.BackwardCFunction,
        torch.autograd.graph.saved_tensors_hooks,
    ]
    before = [dict(vars(owner)) for owner in owners]
    observe(script(cube(), "y = Cube.apply(leaf(1.0))", "y.grad_fn._raw_saved_tensors"))
    observe(EXAMPLES["lifetimes"])
    assert [dict(vars(owner)) for owner in owners] == before


@pytest.fixture
def restored():
    before = state.snapshot()
    yield before
    state.restore(before)


@pytest.mark.parametrize(
    ("leak", "name"),
    [
        ("torch.set_grad_enabled(False)", "grad mode"),
        ("torch.set_default_dtype(torch.float64)", "default dtype"),
        ("torch.set_default_device('meta')", "default device"),
        ("torch.set_printoptions(precision=2)", "print options"),
        ("torch.autograd.set_detect_anomaly(True)", "anomaly detection"),
        ("saved_tensors_hooks(lambda t: t, lambda t: t).__enter__()", "default saved-tensor hooks"),
        ("nn.modules.module.register_module_forward_hook(print)", "global module hooks"),
        ("torch.backends.cudnn.benchmark = True", "cuDNN benchmark"),
        ("torch.set_flush_denormal(True)", "flushing of denormals"),
        ("torch.autocast('cpu').__enter__()", "CPU autocast"),
    ],
)
def test_leaked_state_is_a_note_spoils_no_replay_and_can_be_restored(leak, name, restored):
    trace = observe(script(cube(), "Cube.apply(leaf(1.0, 2.0))", leak, "pass"))
    assert found(trace) == [("global-state", "note", 12)]
    assert name in trace.findings[0].message
    assert verdicts(trace) == {"Cube": "right"}
    state.restore(restored)
    assert state.snapshot() == restored


def test_state_that_is_put_back_is_no_note():
    assert found(observe("torch.set_grad_enabled(False)\ntorch.set_grad_enabled(True)")) == []


def test_private_names_of_torch_are_where_we_look():
    missing = [feature for feature in private.FEATURES if not private.has(feature)]
    assert missing in (["frames"], ["older frames"])
    assert [name for name, value in state.snapshot().items() if value == "unknown"] == []


def test_a_check_imports_nothing_heavy(project):
    source = script(cube(), "Cube.apply(leaf(1.0, 2.0))  # docval: +NO_SYNC")
    code = f"""
import sys, autograd_pages as pages
print(pages.verdicts(pages.observe({source!r})), {{"sympy", "torch._dynamo"}} & set(sys.modules))
"""
    run = project.python("-c", code, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert run.output == "{'Cube': 'right'} set()\n"


def test_a_replay_that_hangs_or_crashes_is_undecided(project):
    for name, act in {"hang": "time.sleep(600)", "crash": "os.abort()"}.items():
        forward = f"x.dtype == torch.float64 and {act}; return x**3"
        source = script(
            '"""A page."""\nimport os, time, torch\nfrom torch.autograd import Function',
            cube().replace("return x**3", forward),
            "Cube.apply(torch.ones(2, requires_grad=True))",
        )
        project.write(f"plot_{name}.py", source)
    project.configure("timeout = 5\ngallery-timeout = 5")
    run = project.check(".")
    assert run.statuses == {"plot_crash.py": "passed", "plot_hang.py": "passed"}, run.output
    for example in run.examples.values():
        assert [check["verdict"] for check in example["gradients"]] == ["unchecked"]
