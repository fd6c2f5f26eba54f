"""Plants one fault in each claim of the passing docstrings, and counts how many docval catches.

    python benchmarks/mutation.py [torch] [torchmetrics] [torch.linalg] ...

Each claim gets one mutant of each kind that fits it. Whether an output varies is decided here, by
plain text over several seeds, and not by the judge under test. Exits 1 below the target.

To count false alarms, random outputs are also documented as other seeds print them.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from docval.core import machine
from docval.core.config import Settings
from docval.core.model import Example, Observation, Plan, Result, Trace
from docval.experiments.verify import verify
from docval.pool import scheduling
from docval.pool.pool import Pool
from docval.protocol.messages import RunJob
from docval.session import Session
from docval.sources.code.outputs import typed

TARGET = 0.998
SEEDS = range(1, 9)
REDRAWS = 4
CORPORA = {
    "torch": {"setup": "import torch; from torch import nn; import torch.nn.functional as F"},
    "torchmetrics": {"seed": 42},
}
NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[+-]?\d+)?(?![\dx])")
ERROR = re.compile(r"^[\w.]*(?:Error|Exception): ", re.MULTILINE)


def splice(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def matches(pattern: str | re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Those outside the author's remarks, which claim nothing."""
    blanked = re.sub(r"#.*", lambda remark: "#" * len(remark[0]), text)
    return list(re.finditer(pattern, blanked))


def digit(text: str, chance: random.Random) -> str | None:
    places = [i for m in matches(NUMBER, text) for i in range(*m.span()) if text[i].isdigit()]
    if not places:
        return None
    at = chance.choice(places)
    return splice(text, at, at + 1, chance.choice("0123456789".replace(text[at], "")))


def shape(text: str, chance: random.Random) -> str | None:
    """Drop an element of a row, repeat one, or add a dimension."""
    if rows := matches(r"(?:(?<=[(\[ ])|^)\[([^\[\]()]*\d[^\[\]()]*)\]", text):
        row = chance.choice(rows)
        items = row[1].split(",")
        changes = [f"[{row[0]}]", f"[{row[1]},{items[-1]}]", f"[{','.join(items[1:])}]"]
        return None if "..." in row[1] else splice(text, *row.span(), chance.choice(changes))
    if scalars := matches(r"(?<=tensor\()[^\[\](),]+", text):
        scalar = chance.choice(scalars)
        return splice(text, *scalar.span(), f"[{scalar[0]}]")
    return None


def dtype(text: str, chance: random.Random) -> str | None:
    if named := matches(r"(?<=torch\.)(?:b?float|u?int|complex)\d+", text):
        name = chance.choice(named)
        other = chance.choice(sorted({"float16", "float64", "int16", "int32"} - {name[0]}))
        return splice(text, *name.span(), other)
    if plain := matches(r"tensor\([^()=]*\d[^()=]*(?=\))", text):
        end = chance.choice(plain).end()
        return splice(text, end, end, ", dtype=torch.float64")
    return None


def grad_fn(text: str, chance: random.Random) -> str | None:
    if named := matches(r"\w+(?=Backward)", text):
        name = chance.choice(named)
        return splice(text, *name.span(), "Mul" if name[0] != "Mul" else "Add")
    if plain := matches(r"tensor\([^()=]*\d\.[^()=]*(?=\))", text):
        end = chance.choice(plain).end()
        return splice(text, end, end, ", grad_fn=<AddBackward0>")
    return None


def message(text: str, chance: random.Random) -> str | None:
    error = ERROR.search(text)
    words = [
        word for word in matches("[A-Za-z]{3,}", text) if error and word.start() >= error.end()
    ]
    return splice(text, *chance.choice(words).span(), "otherwise") if words else None


MUTATIONS: dict[str, Callable[[str, random.Random], str | None]] = {
    "digit": digit,
    "shape": shape,
    "dtype": dtype,
    "grad_fn": grad_fn,
    "error message": message,
}


@dataclass(frozen=True)
class Mutant:
    kind: str
    varies: bool
    caught: bool
    description: str


def redrawn(
    example: Example,
    original: Result,
    observations: Sequence[Observation],
    judge: Callable[[Example], Result],
) -> Iterator[Mutant]:
    """Each claim that holds by structure, with all outputs as one more run printed them."""
    statements = list(example.statements)
    for index, seen in enumerate(observations):
        claim, text = statements[index].claim, seen.output or seen.assigned
        if claim and not claim.inferred and text and not seen.raised:
            statements[index] = replace(statements[index], claim=replace(claim, text=text.strip()))
    result = judge(replace(example, statements=tuple(statements)))
    for before, after in zip(original.outcomes, result.outcomes, strict=True):
        if before.state == "structure":
            messages = [error.message for error in result.errors if error.line == after.line]
            yield Mutant("nothing", True, after.state == "failed", f"{example.id}: {messages}")


def mutants(example: Example, settings: Settings, pool: Pool, kinds: list[str]) -> Iterator[Mutant]:
    # A mutant runs the same code as the original, so each plan needs to run only once.
    traces: dict[str, Trace] = {}

    def run(plan: Plan) -> Trace:
        if repr(plan) not in traces:
            traces[repr(plan)] = pool.run(RunJob(example, plan), 0)[0]
        return traces[repr(plan)]

    if not any(statement.claim for statement in example.statements):
        return
    original = verify(example, settings, run)
    if original.status not in ("passed", "partial"):
        return
    drew = any(seen.effects.drew for trace in traces.values() for seen in trace.observations)
    seeds = [settings.seed] if settings.seed is not None else SEEDS if drew else SEEDS[:1]
    plans = [Plan(seed, checks=False) for seed in seeds]
    samples = [run(plan).observations for plan in (*plans, replace(plans[0], perturbation="probe"))]
    for observations in samples[:REDRAWS] if drew and settings.seed is None else ():
        yield from redrawn(example, original, observations, lambda e: verify(e, settings, run))
    for index, statement in enumerate(example.statements):
        held = original.outcomes[index].state in ("value", "structure")
        # `field.py --falsify` falsifies the claims in ordinary comments.
        if not statement.claim or statement.claim.inferred or not held:
            continue
        shown = {(s[index].output, s[index].assigned) for s in samples if index < len(s)}
        for kind in kinds:
            text = MUTATIONS[kind](
                statement.claim.text, random.Random(f"{example.id} {index} {kind}")
            )
            if text is None:
                continue
            statements = list(example.statements)
            claim = typed(replace(statement.claim, text=text), settings.dialect_rules)
            statements[index] = replace(statement, claim=claim)
            result = verify(replace(example, statements=tuple(statements)), settings, run)
            caught = result.status == "failed" and result.outcomes[index].state == "failed"
            before, after = (" ".join(t.split())[:200] for t in (statement.claim.text, text))
            yield Mutant(kind, len(shown) > 1, caught, f"{example.id}: {before} -> {after}")


def measure(package: str, root: Path, kinds: list[str]) -> list[Mutant]:
    settings = Settings(root, offline=True, cache=False, **CORPORA[package.partition(".")[0]])
    with Session(settings) as session:
        examples = session.collect([], [package])
    pool = Pool(settings)
    try:
        pool.want(scheduling.preloads_for_examples(examples, settings))
        with ThreadPoolExecutor(machine.cores()) as threads:
            groups = threads.map(
                lambda example: list(mutants(example, settings, pool, kinds)), examples
            )
            return [mutant for group in groups for mutant in group]
    finally:
        pool.close()


def share(group: list[Mutant]) -> str:
    caught = sum(mutant.caught for mutant in group)
    return f"{caught} of {len(group)} ({caught / len(group):.1%})" if group else "none"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", default=list(CORPORA))
    parser.add_argument("--kind", action="append", choices=MUTATIONS, help="plant only these")
    arguments = parser.parse_args()
    packages, kinds = arguments.packages, arguments.kind or list(MUTATIONS)
    if unknown := {package.partition(".")[0] for package in packages} - set(CORPORA):
        parser.error(f"choose from {', '.join(CORPORA)}, not {', '.join(unknown)}")
    os.environ["TORCH_DOCTEST_AUTOGRAD"] = "1"
    fixed = []
    for package in packages:
        with tempfile.TemporaryDirectory() as root:
            found = measure(package, Path(root), kinds)
        fixed += [mutant for mutant in found if not mutant.varies]
        print(f"{package:15} {'fixed outputs':28}outputs that vary")
        for kind in kinds:
            groups = [[m for m in found if (m.kind, m.varies) == (kind, v)] for v in (False, True)]
            print(f"  {kind:14}{share(groups[0]):28}{share(groups[1])}", flush=True)
        right = [mutant for mutant in found if mutant.kind == "nothing"]
        print(f"  False alarms on random outputs that other seeds printed: {share(right)}")
        for mutant in right:
            if mutant.caught:
                print(f"blamed {mutant.description}")
    for mutant in fixed:
        if not mutant.caught:
            print(f"missed {mutant.kind}: {mutant.description}")
    print(f"Caught {share(fixed)} mutants of fixed outputs; the target is {TARGET:.1%}.")
    return 0 if fixed and sum(mutant.caught for mutant in fixed) >= TARGET * len(fixed) else 1


if __name__ == "__main__":
    sys.exit(main())
