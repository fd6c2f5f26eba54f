"""Renaming, aliasing, commenting and splitting the code of the cases changes no verdict."""

import ast
import csv
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from docval.core.config import Settings
from docval.session import Session

pytestmark = pytest.mark.process
TESTS = Path(__file__).parent.parent
#: Names that suggest a free sign, a clock, uninitialised memory, rounding error or chance.
MISLEADING = ["qr", "eigh", "perf_counter", "empty", "norm", "dist", "fork_rng", "default_rng"]
REMARK = "  # qr(a) time() empty(3) abs(x).max() manual_seed(0) torch.cuda.is_available()"


class Respelling(ast.NodeTransformer):
    def __init__(self, example, chance):
        self.chance = chance
        self.text = "\n".join(statement.source for statement in example.statements)
        shown = " ".join(
            statement.claim.text for statement in example.statements if statement.claim
        )
        self.unused = [name for name in MISLEADING if name not in self.text]
        chance.shuffle(self.unused)
        defined = re.findall(r"^def (\w+)", self.text, re.MULTILINE)
        self.renamed = {name: self.new_name() for name in defined if name not in shown}
        self.imported = {"torch", *re.findall(r"^import (\w+)$", self.text, re.MULTILINE)}

    def new_name(self):
        return self.unused.pop() if self.unused else f"name{self.chance.getrandbits(32)}"

    def visit_Name(self, node):
        return ast.Name(self.renamed.get(node.id, node.id), node.ctx)

    def visit_FunctionDef(self, node):
        if node.col_offset == 0:
            node.name = self.renamed.get(node.name, node.name)
        return self.generic_visit(node)

    def sources(self, statement):
        """Statements that do what this one does. The last shows what it showed."""
        try:
            tree = self.visit(ast.parse(statement.source))
        except SyntaxError:
            return [statement.source]
        before = []
        raises = statement.claim and "Error" in statement.claim.text
        match tree.body:
            case [ast.Expr(ast.Call() as call) | ast.Assign(value=ast.Call() as call)] if (
                not raises
            ):
                owner, _, function = ast.unparse(call.func).rpartition(".")
                if re.fullmatch(r"[\w.]+", owner) and owner.partition(".")[0] in self.imported:
                    before.append(f"{(alias := self.new_name())} = {owner}.{function}")
                    call.func = ast.Name(alias)
                elif isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call):
                    before.append(f"{(part := self.new_name())} = {owner}")
                    call.func.value = ast.Name(part)
                if call.args and isinstance(call.args[0], ast.Call | ast.BinOp):
                    before.append(f"{(part := self.new_name())} = {ast.unparse(call.args[0])}")
                    call.args[0] = ast.Name(part)
        return [*before, ast.unparse(tree) + REMARK]


def respelled(example):
    respelling = Respelling(example, random.Random(example.id))
    statements = []
    for statement in example.statements:
        if statement.watches or statement.role != "code":  # Their comments are claims.
            return example
        *before, last = respelling.sources(statement)
        statements += [replace(statement, source=s, claim=None, graphs=()) for s in before]
        statements.append(replace(statement, source=last))
    return replace(example, statements=tuple(statements))


def test_no_verdict_changes(tmp_path):
    cases = {}
    for folder in ("cases", "more-cases/judgement"):
        shutil.copytree(TESTS / folder, tmp_path, dirs_exist_ok=True)
        with (tmp_path / "cases.tsv").open(newline="") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            cases |= {row["file"]: row for row in rows}
    with Session(Settings(tmp_path, cache=False)) as session:
        examples = session.collect([tmp_path], [])
        changed = [new for old in examples if (new := respelled(old)) != old]
        assert len(changed) >= 45
        results = session.check(changed).examples
    for path in {result.path for result in results}:
        case, own = cases[path], [result for result in results if result.path == path]
        statuses = {result.status for result in own}
        if case["verdict"] == "fail":
            codes = {finding.code for result in own for finding in result.errors}
            assert "failed" in statuses and case["code"] in {"", *codes}, path
        else:
            assert statuses == {"passed" if case["verdict"] == "pass" else "partial"}, own
