"""Renaming, aliasing, commenting and splitting the code of the cases changes no verdict."""

import ast
import csv
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from docval.core import config
from docval.core.flow import names_of
from docval.gaps.guesses import is_slip
from docval.session import Session

pytestmark = pytest.mark.process
TESTS = Path(__file__).parent.parent
#: Names that suggest a free sign, a clock, uninitialised memory, rounding error or chance.
MISLEADING = ["qr", "eigh", "perf_counter", "empty", "norm", "dist", "fork_rng", "default_rng"]
REMARK = "  # qr(a) time() empty(3) abs(x).max() manual_seed(0) torch.cuda.is_available()"


def is_free(statement):
    """A claim in a comment points into its statement's syntax tree, so that must stay."""
    return (
        statement.role == "code" and not statement.watches and names_of(statement.source).compiles
    )


class Respelling(ast.NodeTransformer):
    def __init__(self, example, chance):
        self.chance = chance
        self.text = "\n".join(statement.source for statement in example.statements)
        shown = " ".join(it.claim.text for it in example.statements if it.claim)
        shown += " ".join(it.source for it in example.statements if not is_free(it))
        self.unused = [name for name in MISLEADING if name not in self.text]
        chance.shuffle(self.unused)
        defined = re.findall(r"^(?:def|class) (\w+)", self.text, re.MULTILINE)
        # A typo of a name is known by its spelling, so that name stays.
        words = re.findall(r"\w+", self.text)
        free = (it for it in defined if it not in shown and not any(is_slip(w, it) for w in words))
        self.renamed = {name: self.new_name() for name in free}
        self.imported = {"torch", *re.findall(r"^import (\w+)$", self.text, re.MULTILINE)}

    def new_name(self):
        return self.unused.pop() if self.unused else f"name{self.chance.getrandbits(32)}"

    def visit_Name(self, node):
        return ast.Name(self.renamed.get(node.id, node.id), node.ctx)

    def visit_FunctionDef(self, node):
        if node.col_offset == 0:
            node.name = self.renamed.get(node.name, node.name)
        return self.generic_visit(node)

    visit_ClassDef = visit_FunctionDef

    def sources(self, statement):
        """Statements that do what this one does. The last shows what it showed."""
        tree = self.visit(ast.parse(statement.source))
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
                # Apart from its `.cuda()`, a model really is built on the CPU.
                elif isinstance(getattr(call.func, "value", None), ast.Call) and function != "cuda":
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
        if not is_free(statement):
            statements.append(statement)
            continue
        *before, last = respelling.sources(statement)
        statements += [replace(statement, source=s, claim=None, graphs=()) for s in before]
        statements.append(replace(statement, source=last))
    return replace(example, statements=tuple(statements))


@pytest.mark.parametrize(
    ("folder", "least"),
    [
        ("cases", 30),
        ("more-cases/judgement", 15),
        ("more-cases/plain", 75),
        ("more-cases/blame", 30),
        ("more-cases/notebooks", 15),
    ],
)
def test_no_verdict_changes(tmp_path, folder, least):
    (tmp_path / "pyproject.toml").touch()
    shutil.copytree(TESTS / folder, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "cases.tsv").open(newline="") as file:
        cases = {
            row["file"]: row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        }
    with Session(replace(config.load(tmp_path), cache=False)) as session:
        examples = [it for it in session.collect([tmp_path], []) if it.path in cases]
        changed = [new for old in examples if (new := respelled(old)) != old]
        assert len(changed) >= least
        results = session.check(changed).examples
    allowed = {
        "pass": {"passed"},
        "partial": {"partial"},
        "holds": {"passed", "partial", "skipped"},
    }
    flipped = []
    for path in sorted({result.path for result in results}):
        case, own = cases[path], [result for result in results if result.path == path]
        statuses = {result.status for result in own}
        if case["verdict"] == "fail":
            codes = {finding.code for result in own for finding in result.errors}
            holds = "failed" in statuses and case["code"] in {"", *codes}
        else:
            holds = statuses <= allowed[case["verdict"]]
        flipped += [] if holds else [path]
    assert flipped == []
