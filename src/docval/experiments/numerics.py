"""Finds the differences that another linear algebra library or processor may cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from docval.compare import numerics
from docval.compare.arrays import Reading
from docval.core.model import Binding
from docval.experiments.runs import Experiments, Run

#: Runs with turned vectors: n of them tell 2 ** n - 1 vectors apart.
_MOST_SIGN_RUNS, _FEWEST_SIGN_RUNS = 12, 4


def with_documented_signs(
    experiments: Experiments, index: int, run: Run, got: Reading, bindings: Sequence[Binding] = ()
) -> Reading:
    """`got`, with each vector of a factorisation turned to the sign that the docs show."""
    rules = experiments.rules[index]
    want = rules.readings_of(run.verdicts[index].want or "")[-1]
    if not numerics.differs_in_sign(want, got, rules.compare_readings(want, got)):
        return got
    first = experiments.perturbed("signs", 0, bindings)
    vectors = max(
        (seen.effects.vectors for seen in first.trace.observations[: index + 1]), default=0
    )
    count = min(vectors.bit_length(), experiments.affordable(_MOST_SIGN_RUNS, _FEWEST_SIGN_RUNS))
    turned = [experiments.perturbed("signs", bit, bindings) for bit in range(count)]
    samples = experiments.samples(index, [run, *turned])
    return numerics.with_signs_of(want, got, samples, rules.compare_readings)


def after_numerics(experiments: Experiments, run: Run) -> Run:
    """Accept each steady output that differs only in free signs and in rounding error."""
    revised = {}
    for index in run.mismatches:
        verdict, rules = run.verdicts[index], experiments.rules[index]
        if verdict.varies or verdict.replayed:
            continue
        want = rules.readings_of(verdict.want or "")[-1]
        got = with_documented_signs(experiments, index, run, experiments.samples(index, [run])[0])
        if rules.compare_readings(want, got).holds:
            revised[index] = replace(verdict, state="value", code="")
        elif rules.compare_readings(want, numerics.with_largest_error(got, experiments.slow)).holds:
            runs = [run, *(experiments.perturbed("rounding", mode) for mode in (0, 1))]
            rounded = experiments.samples(index, runs)
            double = experiments.samples(index, [run, experiments.perturbed("double")])
            got, only_error = numerics.with_rounding_error(got, rounded, double)
            if rules.compare_readings(want, got).holds:
                verdict = replace(verdict, state="structure" if only_error else "value")
                revised[index] = replace(verdict, code="")
    return run.revised(revised)
