"""Text from a report fires nothing in Markdown or in a runner's log."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from preview_support import docval, example, finding, write_report

from docval.core.config import Settings
from docval.core.model import Finding, Report, Result
from docval.preview import comment
from docval.preview.commits import Commit
from docval.preview.forges.base import Repository
from docval.preview.pages.changes import Change
from docval.preview.subject import Subject
from docval.report import annotations, markdown
from docval.report.comparison import compare

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "\u2028",
    " ",
    "@alice",
    "/merge",
    "<img>",
    "</details>",
    "](",
    ")",
    "[",
    "\\",
    "#",
    "::",
    "\ud800",
    "\0",
    "../",
    "'",
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def report_of(text, status="failed"):
    error = Finding("output", "error", text, 1, text, text, text, text, text, url=text)
    return Report((Result(text, text, 1, status, findings=(error,)),))


@given(hostile, st.sampled_from([None, "same", "other"]))
def test_a_comment_holds_a_reports_text_only_as_code(text, base):
    bases = {None: None, "same": report_of(text), "other": Report(())}
    summary = comment.Summary(
        Subject(1, Commit("abc123")),
        comparison=compare(report_of(text), bases[base]),
        changes=(Change("changed", markdown.printable(text), text),),
        url="https://docs.invalid/",
        repository=Repository("github", "", "https://forge.invalid/a/b", "a/b"),
    )
    body = comment.render(summary, "label")
    body.encode()
    assert not re.search(r"(?m)^/|\r", body)
    blocks = MarkdownIt().parse(body)
    tokens = blocks + [child for block in blocks for child in block.children or ()]
    for token in tokens:
        if token.type in ("text", "html_inline", "html_block"):
            assert not re.search("@alice|/merge|<img", token.content), body
        if token.type == "link_open":
            assert token.attrs["href"].startswith(
                ("https://docs.invalid/pr-1/", "https://forge.invalid/a/b/")
            )
    assert blocks[-2].content.endswith("</sub>")


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (Result("a.f", "a $(x).py", 1, "failed"), ["a $(x).py", "--only", "a.f"]),
        (Result("-x.md", "-x.md", 1, "failed", "page"), ["./-x.md", "--only", "-x.md"]),
        (Result("pkg.f", "/lib/pkg/a.py", 1, "failed"), ["-m", "pkg", "--only", "pkg.f"]),
        (Result("pkg.f", "docstring of pkg.f", 1, "failed"), ["-m", "pkg", "--only", "pkg.f"]),
    ],
)
def test_the_command_that_reproduces_a_failure(result, words):
    [command] = markdown.commands(result, ())
    assert shlex.split(command) == ["docval", "check", *words]


def obeyed(log):
    """The commands that GitHub's runner acts on, as (name, properties, message)."""
    commands, resume = [], None
    for line in re.split("[\r\n]", log):
        match = re.fullmatch(r"::(\S+?)(?: (.*?))?::(.*)", line.lstrip()) or re.search(
            r"##\[(\w+)()\](.*)", line
        )
        if not match:
            continue
        name, properties, message = match.groups()
        if resume:
            resume = None if name == resume else resume
        elif name == "stop-commands":
            resume = message
        else:
            pairs = (pair.split("=", 1) for pair in (properties or "").split(",") if pair)
            commands.append((name, {key: unquote(value) for key, value in pairs}, unquote(message)))
    assert resume is None
    return commands


@pytest.fixture
def actions(monkeypatch, work):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(work.parent))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(work / "summary.md"))
    return work / "summary.md"


def test_nothing_is_emitted_outside_actions(capsys, work):
    with annotations.stopped_commands():
        annotations.emit(report_of("a.md"), Settings(work))
    assert capsys.readouterr().out == ""


def test_an_annotation_carries_any_text_and_counts_from_the_repository(actions, capsys, work):
    text = "a,b:c%0A\n::add-mask::x"
    with annotations.stopped_commands():
        print(text, "##[error]x")
        annotations.emit(report_of(text), Settings(work))
        print(text)
    [(name, properties, message)] = obeyed(capsys.readouterr().out)
    assert (name, properties["file"], properties["line"]) == ("error", f"work/{text}", "1")
    assert message.startswith(text)
    assert "0 of 1 example passed" in actions.read_text()


def test_githubs_limits_are_kept(actions, capsys, work):
    error = Finding("output", "error", "a.md", 1, "m" * 5000, detail=("d" * 300 + "\n") * 30)
    results = tuple(Result(str(n), "a.md", 1, "failed", findings=(error,)) for n in range(200))
    actions.write_text("x" * 500_000)
    annotations.emit(Report(results), Settings(work))
    messages = [message for _, _, message in obeyed(capsys.readouterr().out)]
    assert len(messages) == 10 and max(map(len, messages)) == 4096
    assert messages[-1].startswith("191 more")
    assert 1_000_000 < actions.stat().st_size <= 1024 * 1024


def test_compare_makes_errors_only_of_the_authors_failures(actions):
    old, new = finding("old", line=1), finding("new\n::warning::x ##[warning]y", line=2)
    write_report("base.json", example("a", "failed", old), example("b", "failed", old))
    write_report("head.json", example("a", "failed", old, new), example("b", "failed", old))
    commands = obeyed(docval("compare", "head.json", "--base", "base.json", status=1))
    assert [(name, p["title"], p["line"]) for name, p, _ in commands] == [
        ("error", "docval: a", "2"),
        ("notice", "docval: broken upstream: b", "1"),
    ]
    assert "breaks 1 of 2 examples" in actions.read_text()


def test_check_annotates_a_failure_and_obeys_nothing_that_an_example_prints(actions):
    Path("a.md").write_text('```\n>>> print("::warning::x\\n##[warning]y")\nother\n```\n')
    [(name, properties, _)] = obeyed(docval("check", "a.md", "--no-cache", status=1))
    assert (name, properties["file"], properties["line"]) == ("error", "work/a.md", "2")
