"""Scores the `gradient` check on model-labelled Functions, beside stock `gradcheck`, and times it.

    python benchmarks/gradients.py [--verbose]

Each `# %% LABEL: title` cell of a `gradients_*.py` file is one example. Its last line applies the
Function. A label is `right`, `wrong`, or `odd`: right, or different on purpose, in a way that
trips a plain comparison. Only `marked` cells carry SURROGATE_GRAD.

The rules now fit every set, so a score here guards against regressions. docs/benchmarks.md has the
figure for unseen Functions.
"""

import argparse
import ast
import re
import statistics
import sys
import time
import timeit
import warnings
from collections import Counter
from pathlib import Path

import torch

from docval.core.config import Settings
from docval.core.model import Example, Plan, Statement
from docval.pytorch.observers import Observers
from docval.worker.in_process import run_here

HERE = Path(__file__).resolve().parent
SETS = ("textbook", "numerics", "layers")
SMALL_BUDGET, LARGE_BUDGET = 0.020, 1.0

LARGE = """
class Tanh(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.tanh()
        ctx.save_for_backward(y)
        return y
    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return {formula}
Tanh.apply(torch.randn(1_000_000, requires_grad=True))
"""
FORMULAS = {
    "right": "grad * (1 - y * y)",
    "wrong": "grad * (1 - y)",
    "wrong by 5%": "grad * (1 - y * y) * 1.05",
}


def cells(name):
    """The shared imports of a set, and the label, title and source of each example."""
    text = (HERE / f"gradients_{name}.py").read_text()
    imports, *parts = re.split(r"^# %% (\w+): (.*)\n", text, flags=re.MULTILINE)
    return imports, list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))


def run_docval(imports, source, seed=0, checks=True, **settings):
    lines = source.split("\n")
    statements = []
    for node in ast.parse(source).body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        text = "\n".join(lines[first - 1 : node.end_lineno])
        flags = frozenset(re.findall(r"# docval: \+(\w+)", text))
        statements.append(Statement(text, "cell", first, flags=flags, mode="exec"))
    example = Example("cell", "page", "cell", 1, tuple(statements))
    trace = run_here(example, Plan(seed, checks=checks), Settings(HERE, setup=imports, **settings))
    if not trace.observations:
        raise RuntimeError(f"the imports fail:\n{trace.findings[0].detail}")
    if failure := next((seen.raised for seen in trace.observations if seen.raised), None):
        raise RuntimeError(f"the example itself fails:\n{failure.traceback}")
    return trace


def alarms(trace):
    return [f for f in trace.findings if f.code in ("gradient", "vmap") and f.severity == "error"]


def stock_objects(imports, source, **options):
    """Whether `gradcheck` fails, in float64, at the example's inputs."""
    *body, last = ast.parse(source).body
    namespace = {}
    torch.manual_seed(0)
    exec(imports, namespace)
    exec(compile(ast.Module(body, []), "cell", "exec"), namespace)
    function = eval(ast.unparse(last.value.func), namespace)
    inputs = [widened(eval(ast.unparse(node), namespace)) for node in last.value.args]
    try:
        with warnings.catch_warnings(action="ignore"):
            forward = "def jvp" in source
            torch.autograd.gradcheck(function, inputs, check_forward_ad=forward, **options)
            if "create_graph=True" in source:
                torch.autograd.gradgradcheck(function, inputs)
    except Exception:
        return True
    return False


def widened(value):
    if not isinstance(value, torch.Tensor) or not (value.is_floating_point() or value.is_complex()):
        return value
    wide = torch.promote_types(value.dtype, torch.float64)
    return value.detach().to(wide).requires_grad_(value.requires_grad)


def cost(imports, source, repeats):
    """Seconds of CPU time that the checks add to an example."""

    def best(checks):
        times = []
        for _ in range(repeats):
            start = time.process_time()
            run_docval(imports, source, checks=checks)
            times.append(time.process_time() - start)
        return min(times)

    return best(True) - best(False)


def score(name, verbose):
    imports, examples = cells(name)
    total, ours, stock, undecided = Counter(), Counter(), Counter(), Counter()
    for label, title, source in examples:
        trace = run_docval(imports, source)
        alarmed = bool(alarms(trace))
        total[label] += 1
        ours[label] += alarmed
        undecided[label] += any(check.verdict == "unchecked" for check in trace.gradients)
        stock[label] += stock_objects(imports, source)
        if verbose or alarmed != (label == "wrong"):
            verdicts = "; ".join(f"{c.verdict} ({c.reason})" for c in trace.gradients)
            mark = "ok" if alarmed == (label == "wrong") else "MISJUDGED"
            print(f"  {mark}: {label}: {title}: {verdicts.replace(' (None)', '')}")
    print(f"{name}: {total.total()} Functions")
    print(
        f"  {'label':8}{'count':>6}{'docval alarms':>15}{'undecided':>11}{'gradcheck alarms':>18}"
    )
    for label in sorted(total):
        print(f"  {label:8}{total[label]:6}{ours[label]:15}{undecided[label]:11}{stock[label]:18}")
    return ours["wrong"] >= 0.95 * total["wrong"] and ours.total() == ours["wrong"]


def time_checks():
    torch.set_num_threads(1)  # As in a worker.
    small = []
    for name in SETS:
        imports, examples = cells(name)
        small += [(cost(imports, source, 5), title) for _, title, source in examples]
    median, (worst, title) = statistics.median(seconds for seconds, _ in small), max(small)
    over = sum(seconds > SMALL_BUDGET for seconds, _ in small)
    print(f"small, CPU time: median {median * 1000:.1f} ms, worst {worst * 1000:.1f} ms ({title})")
    print(f"  {over} of {len(small)} over the budget of {SMALL_BUDGET * 1000:.0f} ms")
    within = median <= SMALL_BUDGET
    for label, formula in FORMULAS.items():
        source = LARGE.format(formula=formula)
        seconds, alarmed = cost(imports, source, 3), bool(alarms(run_docval(imports, source)))
        fast = stock_objects(imports, source, fast_mode=True)
        print(
            f"a million elements, {label}: {seconds:.2f} s of {LARGE_BUDGET:.0f}, "
            f"docval {'fails' if alarmed else 'passes'} it, "
            f"gradcheck(fast_mode=True) {'fails' if fast else 'passes'} it"
        )
        within &= seconds <= LARGE_BUDGET and alarmed == (label != "right")
    return within


def time_observers():
    """What every example pays, whether or not it defines a Function."""
    example = Example("cell", "page", "cell", 1, (Statement("pass", "cell", 1),))
    settings = Settings(HERE)

    def watch():
        observers = Observers(example, settings, {}, lambda *place: None)
        observers.start()
        with observers.statement(0):
            pass
        list(observers.finish())
        observers.stop()

    seconds = min(timeit.repeat(watch, number=100, repeat=20)) / 100
    print(f"watching an example of one statement: {seconds * 1e6:.0f} microseconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--verbose", action="store_true", help="show every verdict")
    verbose = parser.parse_args().verbose
    met = [*(score(name, verbose) for name in SETS), time_checks()]
    time_observers()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
