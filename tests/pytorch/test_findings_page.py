"""docs/findings.md lists every finding code, and each of its examples gives that code."""

import ast
import re
import typing
from pathlib import Path

import pytest
from support import Project

from docval.core.config import CHECKS
from docval.core.model import Interruption

ROOT = Path(__file__).parents[2]
_, *PARTS = re.split(r"^### (\S+)\n", (ROOT / "docs" / "findings.md").read_text(), flags=re.M)
SECTIONS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
EXAMPLES = {
    code: (f"case_{code.replace('-', '_')}.{'py' if match[1] == 'python' else 'rst'}", match[2])
    for code, text in SECTIONS.items()
    if (match := re.search(r"^```(rst|python)(?: notest)?\n(.*?)^```", text, re.M | re.S))
}
#: Calls that are given a code, and its position among their arguments.
TAKES_CODE = {"Finding": 0, "Problem": 0, "_note": 0, "_refuse": 0, "report": 0, "Verdict": 1}
JUDGES = ("judge", "experiments")


def words(node):
    if isinstance(node, ast.IfExp):
        return words(node.body) | words(node.orelse)
    is_word = isinstance(node, ast.Constant) and re.fullmatch(r"[a-z]+(-[a-z]+)*", str(node.value))
    return {node.value} if is_word and isinstance(node.value, str) else set()


def codes_in(file):
    codes = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Call):
            position = TAKES_CODE.get(ast.unparse(node.func).rpartition(".")[2], len(node.args))
            codes.update(*map(words, node.args[position : position + 1]))
        elif (isinstance(node, ast.keyword) and node.arg == "code") or (
            isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "code"
        ):
            codes |= words(node.value)
        elif isinstance(node, ast.Tuple) and len(node.elts) == 2 and file.parent.name in JUDGES:
            code, message = node.elts  # A note.
            if re.match(r"f?['\"]\w+ \w+ \w+|message$", ast.unparse(message)):
                codes |= words(code)
    return codes


def test_the_page_lists_the_codes_of_the_source_and_no_others():
    codes = {*CHECKS, *typing.get_args(typing.get_type_hints(Interruption)["code"])}
    codes.update(*map(codes_in, (ROOT / "src" / "docval").rglob("*.py")))
    # The findings of the check `comment` have the codes `output` and `error`.
    assert set(SECTIONS) == codes - {"comment"} | {"output"}


@pytest.mark.parametrize("code", SECTIONS)
def test_each_has_an_example_and_a_remedy(code):
    assert "```" in SECTIONS[code]
    assert "**Remedy.**" in SECTIONS[code]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("findings") / "project")
    project.configure('deprecations = "error"\naudit-skips = true\nmemory = "1GiB"')
    for name, text in EXAMPLES.values():
        project.write(name, text)
    return project.check(".")


@pytest.mark.parametrize("code", EXAMPLES)
def test_its_example_gives_that_finding(code, run):
    severity = re.match(r"\s*(Error|Note)", SECTIONS[code])[1].lower()
    found = {f["code"] for f in run.findings(severity) if f["path"] == EXAMPLES[code][0]}
    assert code in found, run.findings(severity)
