"""The hint for an undefined name says where the name can be had."""

import pytest

from docval.core.config import Settings
from docval.core.model import Claim, Example, Finding, Statement, UnrunBlock
from docval.judge.hints import with_hint


def hinted(root, name, unrun=()):
    example = Example("page.rst", "page", "page.rst", 1, unrun=unrun)
    message = f"NameError: name {name!r} is not defined"
    return with_hint(
        Finding("error", "error", "page.rst", 9, message), message, example, Settings(root)
    )


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("Deep", "from pkg import Deep"),
        ("Starred", "from pkg.sub import Starred"),
        ("plain", "from pkg.other import plain"),
        ("pkg", "import pkg"),
        ("pk", "import pkg as pk"),
        ("Normal", "from torch.distributions import Normal"),
        ("np", "import numpy as np"),
        ("itertools", "import itertools"),
        ("Hidden", None),
        ("model", None),
    ],
)
def test_the_hint_gives_the_import_line(project, name, line):
    project.write(
        "src/pkg/__init__.py", '""">>> 1\n>>> import pkg as pk\n"""\nfrom .sub import Deep'
    )
    project.write("src/pkg/sub/__init__.py", "from ._impl import *")
    project.write("src/pkg/sub/_impl.py", "class Deep: ...\nclass Starred: ...")
    project.write("src/pkg/_private.py", "class Hidden: ...")
    project.write(
        "src/pkg/other.py",
        "from torch.distributions import (\n    Beta,  # noqa\n    Normal,\n)\ndef plain(): ...",
    )
    finding = hinted(project.root, name)
    assert finding.cause == f"undefined name {name}"
    assert finding.hint.startswith(f"Add `{line}` " if line else "Define or import")


def test_a_name_from_a_block_that_did_not_run_is_told_apart(tmp_path):
    def block(line):
        return (UnrunBlock("page.rst", line, "a plain block; set `code-blocks`", ("x",)),)

    finding = hinted(tmp_path, "x", block(3))
    assert finding.cause == "name from a block that did not run"
    assert "set `code-blocks`" in finding.hint
    assert hinted(tmp_path, "x", block(20)).cause == "undefined name x"


@pytest.mark.parametrize(
    ("claim", "output", "code"),
    [(")", "", "syntax"), ("])\n3", "3", "syntax"), (")", "))", "output"), ("(3)", "4", "output")],
)
def test_a_stray_bracket_is_no_wrong_output(tmp_path, claim, output, code):
    statement = Statement("f(1)", "page.rst", 1, Claim(claim, 2, 2))
    example = Example("page.rst", "page", "page.rst", 1, (statement,))
    finding = Finding("output", "error", "page.rst", 1, "they differ")
    finding = with_hint(finding, output, example, Settings(tmp_path))
    assert (finding.code, finding.line) == (code, 2 if code == "syntax" else 1)
