"""Runs a script as one example in this process, with the autograd checks on."""

import tempfile
import textwrap
from pathlib import Path

import pytest
import torch

from docval.core.config import Settings
from docval.core.model import Plan
from docval.sources.script import read_script
from docval.worker.in_process import run_here

SETUP = """
import torch
from torch import nn
from torch.autograd import Function
from torch.autograd.graph import saved_tensors_hooks
def leaf(*values):
    return torch.tensor(values, requires_grad=True)
"""

needs_raw_data = pytest.mark.skipif(
    not hasattr(torch._C._autograd.SavedTensor, "data"), reason="this torch hides saved tensors"
)


def needs_torch(version):
    """For a test whose example, or whose subject, older versions of torch do not have."""
    return pytest.mark.skipif(torch.__version__ < version, reason=f"needs torch {version}")


def observe(source, checks=True, raises=False, **settings):
    """The trace. Line 1 of the script is its docstring, so the first line shown is line 2."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        file = root / "plot_page.py"
        file.write_text('"""A page."""\n' + textwrap.dedent(source).removeprefix("\n"))
        settings = Settings(root, setup=SETUP, **settings)
        example = read_script(file, settings)
        assert example.findings == ()
        trace = run_here(example, Plan(seed=0, checks=checks), settings)
    errors = [seen.raised.traceback for seen in trace.observations if seen.raised]
    assert bool(errors) == raises, errors
    return trace


def found(trace):
    return [(finding.code, finding.severity, finding.line) for finding in trace.findings]


def verdicts(trace):
    return {check.name: check.verdict for check in trace.gradients}


def output(trace):
    return "".join(seen.output for seen in trace.observations)


def cube(slope="3 * x**2", mark=""):
    """Nine lines that define a Function."""
    return f"""\
class Cube(Function):{mark}
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3
    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * {slope}
"""


def script(*parts):
    return "".join(textwrap.dedent(part).strip("\n") + "\n" for part in parts)


def function(parameters, forward, backward, arguments):
    """The trace of a Function whose backward sees the parameters of its forward."""
    return observe(f"""
        class Op(Function):
            @staticmethod
            def forward(ctx, {parameters}):
                ctx.given = {parameters},
                return {forward}
            @staticmethod
            def backward(ctx, g, *more):
                {parameters}, = ctx.given
                return {backward}
        Op.apply({arguments})  # docval: +IGNORE(ctx-tensor)
    """)
