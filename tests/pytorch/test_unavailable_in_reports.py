"""A check that cannot see is named wherever results are shown."""

from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Environment, Finding, Outcome, Report, Result
from docval.report import html_marks, html_page, json_file, markdown, terminal

MESSAGE = "the gradient check is unavailable on torch 9.0"
FINDING = Finding("unavailable", "note", "page.md", 3, MESSAGE)
RESULT = Result("page.md", "page.md", 1, "passed", findings=(FINDING,))
REPORT = Report((RESULT,))


def test_in_the_summary_the_json_the_comment_and_the_report_page():
    assert f"Not checked, in 1 example: {MESSAGE}" in terminal.summary_lines(
        REPORT, Settings(Path())
    )
    assert json_file.loads(json_file.dumps(REPORT), "report").unavailable == {MESSAGE: 1}
    assert MESSAGE in markdown.counts(REPORT)
    assert f"Not checked: {MESSAGE}" in html_page.render(REPORT, {})


def test_its_block_earns_no_tick():
    outcomes = (Outcome("page.md", 3, "value"),)
    evidence = html_marks.Evidence(RESULT, outcomes, (FINDING,), (), False)
    mark = html_marks.render([evidence], Environment(), None)
    assert 'data-docval="doubt"' in mark
    assert f"Verified by value · {MESSAGE}" in mark
