"""Measures the group `changed`: what it finds, and what it wrongly reports.

    python benchmarks/changed.py planted [SEED]
    python benchmarks/changed.py steady REPORTS REPORTS

`planted` makes twenty random edits, one at a time, to the functions of kornia that its examples
without an output call. The right statement comes from plain runs that keep a whole copy of every
tensor. An edit that raises, or changes no tensor there, is drawn again.

`steady` compares two folders of reports that `field.py --reports` wrote for one commit.
"""

import ast
import contextlib
import importlib
import inspect
import io
import random
import sys
import textwrap
import warnings
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Report
from docval.experiments.runs import SEED
from docval.experiments.verify import verify
from docval.report import json_file
from docval.report.changed import describe
from docval.report.comparison import compare
from docval.session import Session
from docval.worker.in_process import run_here

PACKAGES = ["kornia.filters", "kornia.color", "kornia.enhance", "kornia.losses", "kornia.geometry"]
PLANTED = 20
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def tensors_in(value, path, depth=6):
    import torch

    if isinstance(value, torch.Tensor):
        yield path, value.detach().clone()
        if value.is_leaf and value.grad is not None:
            yield f"{path}.grad", value.grad.clone()
    elif depth and not (inspect.ismodule(value) or inspect.isclass(value)):
        items = dict(enumerate(value)) if isinstance(value, list | tuple) else value
        for key, item in (
            items if isinstance(items, dict) else getattr(value, "__dict__", {})
        ).items():
            yield from tensors_in(item, f"{path}.{key}", depth - 1)


def plain_run(example, called):
    """After each statement, a copy of every tensor. kornia's functions are added to `called`."""
    import torch

    def note(frame, event, _):
        if event == "call" and "/kornia/" in frame.f_code.co_filename:
            function = frame.f_globals.get(frame.f_code.co_name)
            if inspect.isfunction(function) and function.__code__ is frame.f_code:
                called[function] = None

    given = vars(importlib.import_module(example.module.name))
    names, states = dict(given), []
    torch.manual_seed(SEED)
    for statement in example.statements:
        is_expression = isinstance(ast.parse(statement.source).body[-1], ast.Expr)
        sys.setprofile(note)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                names["(result)"] = (eval if is_expression else exec)(statement.source, names)
        finally:
            sys.setprofile(None)
        own = {key: value for key, value in names.items() if value is not given.get(key)}
        states.append(dict(tensors_in(own, "")))
    return states


def first_to_differ(before, after):
    def agree(a, b):
        alike = (a.shape, a.dtype) == (b.shape, b.dtype)
        return alike and a.allclose(b, rtol=1e-4, atol=1e-5, equal_nan=True)

    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if old.keys() != new.keys() or not all(agree(old[key], new[key]) for key in old):
            return index
    return None


def edited(function, rng):
    """The function's code with one operator swapped or one number changed, and what was done."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    tree.body[0].decorator_list = []
    nodes = [
        node
        for statement in tree.body[0].body
        for node in ast.walk(statement)
        if (isinstance(node, ast.BinOp) and type(node.op) in SWAPS)
        or (isinstance(node, ast.Constant) and type(node.value) in (int, float))
    ]
    node = rng.choice(nodes)
    old = ast.unparse(node)
    if isinstance(node, ast.BinOp):
        node.op = SWAPS[type(node.op)]()
    else:
        node.value = node.value * 1.1 if isinstance(node.value, float) else node.value + 1
    module = compile(tree, function.__code__.co_filename, "exec")
    [code] = (each for each in module.co_consts if inspect.iscode(each))
    return code, f"{function.__name__}: {old[:30]} -> {ast.unparse(node)[:30]}"


def planted(seed="1"):
    warnings.simplefilter("ignore")
    rng, settings = random.Random(int(seed)), Settings(Path.cwd(), cache=False, offline=True)
    with Session(settings) as session:
        examples = session.collect([], PACKAGES)
    examples = [e for e in examples if e.statements and not any(s.claim for s in e.statements)]
    print(f"{len(examples)} examples have no output")

    def report(example):
        result = verify(example, settings, lambda plan: run_here(example, plan, settings))
        return json_file.loads(json_file.dumps(Report((result,))), "report")

    shown, done = 0, set()
    while len(done) < PLANTED:
        example, called = rng.choice(examples), {}
        try:
            before = plain_run(example, called)
            function = rng.choice([each for each in called if each not in done])
            code, what = edited(function, rng)
        except Exception:
            continue
        original, function.__code__ = function.__code__, code
        try:
            index = first_to_differ(before, plain_run(example, {}))
            head = None if index is None else report(example)
        except Exception:
            head = None
        function.__code__ = original
        if head and not head.examples[0].errors:
            done.add(function)
            lines = [each.statement.line for each in compare(head, report(example)).differences]
            shown += (right := lines == [example.statements[index].line])
            print("shown " if right else "MISSED", example.id, what, "" if right else lines)
    print(f"{shown} of {PLANTED} are shown at the right statement")
    return shown >= 18


def steady(first, second):
    wrong = 0
    for file in sorted(Path(second).glob("*.json")):
        comparison = compare(json_file.read(file), json_file.read(Path(first, file.name)))
        outcomes = [[o.computed for o in each.outcomes] for each in comparison.head.examples]
        values = [[v for c in each if c for v in c.values] for each in outcomes]
        flat = [value for each in values for value in each]
        print(
            f"{file.stem}: {len(comparison.changed)} changed and {len(comparison.lost)} lost, of "
            f"{sum(map(bool, values))} examples with {len(flat)} values, "
            f"{sum('chance' in value.basis for value in flat)} of them left to chance"
        )
        for each in comparison.differences:
            print(f"  {each.example}:{each.statement.line} {each.statement.source}", describe(each))
        wrong += len(comparison.changed + comparison.lost)
    return not wrong


if __name__ == "__main__":
    sys.exit(not {"planted": planted, "steady": steady}[sys.argv[1]](*sys.argv[2:]))
