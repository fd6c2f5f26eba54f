"""Words and numbers that show a reader why a gradient is wrong."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from docval.pytorch.checks.gradient import patterns
from docval.pytorch.checks.gradient.probes import Probe, Problem, ones
from docval.pytorch.checks.gradient.survey import Verdict, holds
from docval.pytorch.numerics import magnitude, real

_ROWS = 4
_LARGE = 100_000
_MARKER = "If it differs on purpose, mark the definition `# docval: +SURROGATE_GRAD`."
_DERIVE = (
    "Derive the gradient for {name} again: autograd on the code of forward gives the true one."
)
_REDRAWN = (
    "Backward draws other random numbers than forward did, such as another dropout mask. "
    "Save them, or restore the generator's state."
)


@dataclass(frozen=True)
class _Row:
    element: str
    at: float
    analytic: float
    numeric: float


def table(problem: Problem, verdict: Verdict, generator: torch.Generator) -> str:
    """Analytic beside numeric, in the plainest setting that shows the difference."""
    name = problem.names[verdict.index].partition(" (")[0]
    near = "near the example's inputs"
    settings = [
        (problem.inputs, ones, "of the summed output, at the example's inputs"),
        (verdict.point, ones, f"of the summed output, {near}"),
        (verdict.point, None, f"for a random incoming gradient, {near}"),
    ]
    for point, weigh, caption in settings:
        with contextlib.suppress(Exception):
            probe = Probe(problem, point, generator, weigh)
            if weigh and probe.agrees_at_once(verdict.index):
                continue
            rows = _rows(probe, verdict, search=not weigh)
            if _disagree(problem, rows) or not weigh:
                width = max(len(name + row.element) for row in rows)
                lines = [f"{'':{width}} {'value':>12} {'analytic':>12} {'numeric':>12}"]
                lines += [
                    f"{name + r.element:{width}} {r.at:12.5g} {r.analytic:12.5g} {r.numeric:12.5g}"
                    for r in rows
                ]
                return "\n".join([f"The derivative {caption}:", *lines])
    return ""


def _disagree(problem: Problem, rows: list[_Row]) -> bool:
    size = max((abs(row.numeric) for row in rows), default=0)
    allowed = max(size * problem.precision.tolerance * 2, 1e-6)
    return any(not abs(row.analytic - row.numeric) <= allowed for row in rows)


def _rows(probe: Probe, verdict: Verdict, search: bool) -> list[_Row]:
    index = verdict.index
    count = real(probe.point[index]).numel()
    shown = min(count, 1 if count > _LARGE else _ROWS)
    positions = [i * (count - 1) // max(shown - 1, 1) for i in range(shown)]
    rows = [row for position in positions if (row := _row(probe, verdict, position))]
    if search and count > shown and not _disagree(probe.problem, rows):
        worst = _row(probe, verdict, _worst_position(probe, index))
        return [worst, *rows[1:]] if worst else rows
    return rows


def _shaped(values: Tensor, like: Tensor) -> Tensor:
    if like.is_complex():
        return torch.view_as_complex(values.reshape(*like.shape, 2))
    return values.reshape(like.shape)


def _row(probe: Probe, verdict: Verdict, position: int) -> _Row | None:
    """None at a kink, where there is no derivative to show."""
    index = verdict.index
    x = probe.point[index]
    direction = torch.zeros_like(real(x))
    value = float(real(x)[position])
    size = abs(value) or magnitude(x)
    direction[position] = size
    along = _shaped(direction, x)
    slope = probe.slope(index, along, verdict.step)
    if not slope.bend <= max(abs(slope.value), size) / 5:
        return None
    rest, part = divmod(position, 2 if x.is_complex() else 1)
    indices: list[str] = []
    for length in reversed(x.shape):
        rest, coordinate = divmod(rest, length)
        indices.insert(0, str(coordinate))
    element = f"[{', '.join(indices)}]" if indices else ""
    element += (".real", ".imag")[part] if x.is_complex() else ""
    return _Row(element, value, probe.analytic(index, along)[0] / size, slope.value / size)


def _worst_position(probe: Probe, index: int) -> int:
    """Bisect for an element whose derivative is wrong."""
    x = probe.point[index]
    direction = real(probe.direction(index))

    def gap(start: int, stop: int) -> float:
        part = torch.zeros_like(direction)
        part[start:stop] = direction[start:stop]
        along = _shaped(part, x)
        numeric = probe.slope(index, along, probe.problem.precision.steps[0]).value
        return abs(probe.analytic(index, along)[0] - numeric)

    start, stop = 0, direction.numel()
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (middle, stop) if gap(start, middle) < gap(middle, stop) else (start, middle)
    return start


def cause(problem: Problem, verdict: Verdict, generator: torch.Generator) -> tuple[str | None, str]:
    """The likely cause, if one is recognised, and a remedy."""
    if problem.kind == "double backward":
        return None, (
            "Build backward from differentiable ops on saved inputs and outputs: a saved "
            "intermediate value has no history."
        )
    name = problem.names[verdict.index].partition(" (")[0]
    found: tuple[str | None, str] | None = None
    if verdict.ratio:
        said = _factor(problem, verdict.ratio, problem.inputs[verdict.index])
        found = said, f"Multiply the gradient for {name} by {1 / verdict.ratio:.4g}. {_MARKER}"
    elif problem.kind == "backward":
        with contextlib.suppress(Exception):
            found = _by_experiment(problem, verdict, generator, name)
    return found or (None, f"{_DERIVE.format(name=name)} {_MARKER}")


def _factor(problem: Problem, ratio: float, x: Tensor) -> str:
    if math.isclose(ratio, -1, rel_tol=2e-3):
        return "its sign is flipped"
    tensors = [*problem.inputs, *problem.function(problem.inputs)]
    lengths = {length for tensor in tensors for length in (*tensor.shape, tensor.numel())}
    lengths |= {tensor.numel() // x.numel() for tensor in tensors}
    factor = ratio if ratio > 1 else 1 / ratio
    if factor < 1.5 or not math.isclose(factor, round(factor), rel_tol=2e-3):
        return f"it is {ratio:.{4 if 1 <= ratio < 1.01 else 3}g} times the true one"
    whole = round(factor)
    size = f"it is {whole} times too {'large' if ratio > 1 else 'small'}"
    if whole not in lengths or all(tensor.shape == x.shape for tensor in tensors):
        return size if ratio > 1 else f"{size} (a missing factor?)"
    swap = "a sum in place of a mean" if ratio > 1 else "a mean in place of a sum"
    return f"{size} (a missing factor, or {swap}?)"


def _by_experiment(
    problem: Problem, verdict: Verdict, generator: torch.Generator, name: str
) -> tuple[str | None, str] | None:
    probe = Probe(problem, verdict.point, generator)
    gradient = probe.gradients[verdict.index]
    if gradient is None or not real(gradient).any():
        returned = "None" if gradient is None else "zeros"
        cause = f"it returns {returned}, yet the output depends on that input"
        return cause, f"Return a gradient for {name}, or it never trains. {_MARKER}"
    if not real(gradient).isfinite().all():
        return "it is not finite", "Rewrite the formula so that it cannot overflow or divide by 0."
    summed = Probe(problem, verdict.point, generator, ones).gradients[verdict.index]
    if summed is not None and torch.equal(real(summed), real(gradient)):
        return (
            "it ignores the incoming gradient",
            "Multiply by the gradient that backward is given.",
        )
    for position in range(len(probe.outputs) if len(probe.outputs) > 1 else 0):

        def only(outputs: list[Tensor], position: int = position) -> list[Tensor]:
            return [torch.full_like(y, float(i == position)) for i, y in enumerate(outputs)]

        alone = Probe(problem, verdict.point, generator, only)
        share = alone.gradients[verdict.index]
        if (share is None or not real(share).any()) and alone.compare(
            verdict.index
        ).state != "agrees":
            hint = "Add its share, or pass that output to ctx.mark_non_differentiable."
            return "it ignores the gradient of one of the outputs", hint
    if holds(replace(problem, backward_seed=problem.seed), generator, verdict.index):
        return None, _REDRAWN
    return patterns.recognised(probe, verdict.index, verdict.step)
