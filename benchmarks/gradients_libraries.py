"""Scores the `gradient` check on the Functions of six libraries, and on mutants of them.

    python benchmarks/gradients_libraries.py [--verbose]

Each call below is one example, model-labelled from the library's source: `right`, `deliberate`
(its gradient differs on purpose) or `wrong`. Each Function that docval calls right is then run with
its backward scaled, negated and dropped. The libraries are installed into .corpora on first use.
Functions that need a compiled extension, a GPU or a process group are left out.
"""

import argparse
import contextlib
import pkgutil
import subprocess
import sys
from collections import Counter
from unittest import mock

import torch
from corpora import FETCHED
from gradients import alarms, run_docval

#: Without their dependencies, some of which would replace torch.
PACKAGES = """entmax==1.3 linear_operator==0.6.1 snntorch==1.0.0 spikingjelly==2.0.0 monai==1.6.2
timm==1.0.32 loguru==0.7.3 tqdm==4.67.1"""
LIBRARIES = ("entmax", "linear_operator", "snntorch", "spikingjelly", "monai", "timm")
MUTATIONS = {"scaled": lambda g: g * 1.25, "negated": torch.neg, "dropped": lambda g: None}

SETUP = """
import torch, entmax, linear_operator as lo, snntorch.surrogate as snn, snntorch.functional as SF
from linear_operator import operators as ops, settings
from monai.networks.blocks.activation import SwishImplementation
from monai.visualize.gradient_based import _GradReLU
from spikingjelly.activation_based import lava_exchange, quantize, surrogate as jelly
from spikingjelly.activation_based.layer.online_learning import ReplaceforGrad
from spikingjelly.activation_based.neuron.dsr import DSRIFNode, DSRLIFNode
from spikingjelly.timing_based.functional import tempotron
from snntorch.functional import quant
from timm.layers import activations_me as me
def x(*shape):
    return torch.randn(*shape, requires_grad=True)
def spd(n=5):
    a = torch.randn(n, n)
    return ops.DenseLinearOperator((a @ a.T + torch.eye(n)).requires_grad_())
def spikes(*shape):
    return (torch.rand(*shape) < 0.4).float().requires_grad_()
target = torch.tensor([0, 3, 1])
"""
_ITERATIVE = "with settings.max_cholesky_size(0): "
_JELLY = """PiecewiseQuadratic PiecewiseExp Sigmoid SoftSign SuperSpike ATan NonzeroSignLogAbs Erf
PiecewiseLeakyReLU SquarewaveFourierSeries S2NN QPseudoSpike LeakyKReLU FakeNumericalGradient
LogTailedReLU DeterministicPass Rect"""
_SNN = """straight_through_estimator triangular fast_sigmoid atan heaviside sigmoid
spike_rate_escape SSO SFS"""
CALLS = {
    "right": [
        *(
            f"entmax.{name}(x(3, 6), dim=-1)"
            for name in ("sparsemax", "entmax15", "entmax_bisect", "sparsemax_bisect")
        ),
        "entmax.entmax_bisect(x(3, 6), torch.tensor(1.4, requires_grad=True))",
        "entmax.normmax_bisect(x(3, 6))",
        "entmax.budget_bisect(x(3, 6) / 2, budget=2)",
        *(
            f"entmax.{name}_loss(x(3, 6), target)"
            for name in ("sparsemax", "sparsemax_bisect", "entmax15", "entmax_bisect")
        ),
        "entmax.normmax_bisect_loss(x(3, 6), target)",
        "ops.ToeplitzLinearOperator(x(5)) @ x(5, 2)",
        "spd() @ x(5, 2)",
        "spd().solve(x(5, 2))",
        "spd().solve(x(5, 2), x(3, 5))",
        _ITERATIVE + "spd().solve(x(5, 2))",
        "ops.KroneckerProductLinearOperator(spd(2), spd(3)).solve(x(6, 2))",
        "spd().inv_quad(x(5, 2))",
        "spd().pivoted_cholesky(3)",
        "spd().sqrt_inv_matmul(x(5, 2))",
        "spd().sqrt_inv_matmul(x(5, 2), x(3, 5))",
        "spd().diagonalization(method='lanczos')",
        "lo.dsmm(torch.randn(4, 5).relu().to_sparse(), x(5, 2))",
        "quantize.clamp(x(3, 4), -0.5, 0.5)",
        "tempotron(torch.tensor([1.0, 3.0, 7.0], requires_grad=True), torch.tensor([0, 1, 2]), "
        "torch.tensor([0, 3]), torch.rand(2, 3, requires_grad=True), 50.0)",
        "SwishImplementation.apply(x(3, 4))",
        *(
            f"me.{name}_me(x(3, 4) * 2)"
            for name in ("swish", "mish", "hard_sigmoid", "hard_swish", "hard_mish")
        ),
    ],
    "deliberate": [
        _ITERATIVE + "spd().inv_quad_logdet(x(5, 2), logdet=True)",
        "spd().root_decomposition(method='lanczos')",
        "spd().root_inv_decomposition(method='lanczos')",
        *(f"snn.{name}()(x(3, 4))" for name in _SNN.split()),
        "snn.custom_surrogate(lambda x, grad, spikes: grad * x.sigmoid())(x(3, 4))",
        "quant.state_quant(num_bits=3)(x(3, 4))",
        "SF.loss.SpikeTime.FirstSpike.apply(spikes(6, 2, 3), 'cpu')",
        "SF.loss.SpikeTime.MultiSpike.apply(spikes(6, 2, 3), 2, 'cpu')",
        "SF.loss.SpikeTime.Tolerance.apply(x(2, 3), torch.zeros(2, 3), 0.5)",
        *(f"jelly.{name}()(x(3, 4))" for name in _JELLY.split()),
        "jelly.poisson_pass.apply(torch.rand(3, 4, requires_grad=True))",
        *(f"quantize.{name}ATGF.apply(x(3, 4))" for name in ("Round", "Ceil", "Floor")),
        "quantize.step_quantize(x(3, 4), 0.25)",
        "quantize.k_bit_quantize(torch.rand(3, 4, requires_grad=True), 3)",
        "quantize.MultiLevelSpikeCountATGF.apply(x(3, 4) * 3, 4, 0.0, 4.0)",
        "lava_exchange.LeakyIntegratorStep.apply(x(3, 4), torch.tensor(900.0), x(3, 4), 4096)",
        "ReplaceforGrad.apply(x(3, 4), x(3, 4))",
        "DSRIFNode(T=4, v_threshold=1.0)(x(4, 2, 3))",
        "DSRLIFNode(T=4, v_threshold=0.3)(x(4, 2, 3) * 20)",
        "_GradReLU()(x(3, 4))",
    ],
    "wrong": [
        "entmax.budget_bisect(x(2, 6, 1), budget=2, dim=1)",
        "snn.LeakySpikeOperator.apply(x(3, 4), 0.1)",
    ],
}


def install():
    folder = FETCHED / "gradient-libraries"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.part")
        options = ["--quiet", "--no-deps", "--upgrade", "--target", draft]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, *PACKAGES.split()], check=True
        )
        draft.rename(folder)
    sys.path.append(str(folder))
    # timm as a whole imports torchvision, and the module in use here does not.
    for name in ("timm", "timm.layers"):
        path = folder.joinpath(*name.split("."))
        sys.modules[name] = type(sys)(name)
        sys.modules[name].__path__ = [str(path)]


def check(source):
    return run_docval(SETUP, source, library_functions=tuple(f"{name}.*" for name in LIBRARIES))


@contextlib.contextmanager
def mutated(name, mutation):
    function = pkgutil.resolve_name(name)
    original, depth = function.backward, 0

    def backward(ctx, *incoming):
        nonlocal depth
        depth += 1
        try:
            gradients = original(ctx, *incoming)
        finally:
            depth -= 1
        gradients = gradients if isinstance(gradients, tuple) else (gradients,)
        return tuple(g if g is None or depth else mutation(g) for g in gradients)

    with mock.patch.object(function, "backward", staticmethod(backward)):
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--verbose", action="store_true", help="show every verdict")
    verbose = parser.parse_args().verbose
    install()
    torch.set_num_threads(1)
    verdicts, functions, mutants = Counter(), set(), Counter()
    for label, source in ((label, each) for label, sources in CALLS.items() for each in sources):
        checks = check(source).gradients
        if not checks:
            sys.exit(f"This applies no Function: {source}")
        for seen in checks:
            verdicts[label, seen.verdict] += 1
            functions.add(seen.name)
            if (
                verbose
                or seen.verdict == "unchecked"
                or (seen.verdict == "wrong") != (label == "wrong")
            ):
                print(f"  {label}: {source}: {seen.verdict} ({seen.reason})")
            for kind, mutation in MUTATIONS.items() if seen.verdict == "right" else ():
                with mutated(seen.name, mutation):
                    caught = any(seen.name in alarm.message for alarm in alarms(check(source)))
                mutants[caught] += 1
                if not caught:
                    print(f"  MISSED, {kind}: {source}")
    columns = ("right", "surrogate", "unchecked", "wrong")
    print(f"{verdicts.total()} calls of {len(functions)} Functions")
    print(f"  {'label':12}" + "".join(f"{column:>11}" for column in columns))
    for label in CALLS:
        print(f"  {label:12}" + "".join(f"{verdicts[label, column]:11}" for column in columns))
    print(f"mutants caught: {mutants[True]} of {mutants.total()}")
    met = (
        verdicts["wrong", "wrong"] == len(CALLS["wrong"])
        and not verdicts["right", "wrong"] + verdicts["deliberate", "wrong"]
        and sum(verdicts[label, "unchecked"] for label in CALLS) < 0.05 * verdicts.total()
        and mutants[True] >= 0.95 * mutants.total()
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
