"""What the report page says beyond its examples. The browser tests show the rest."""

from sphinx_site import plain

from docval.core.model import Blocks, Claims, Report, Result, UnrunBlock
from docval.report import html_page

RESULT = Result("a.md", "a.md", 1, "passed", "page")


def test_blocks_that_did_not_run_are_counted_and_listed_as_text():
    unrun = (
        UnrunBlock("a.md", 9, "set `scope` to run <plain> code"),
        UnrunBlock("<b>.md", 3, "set `scope` to run <plain> code"),
    )
    report = Report((RESULT,), blocks=Blocks.of(1, unrun), unrun_blocks=unrun)
    text = plain(html_page.render(report, {}))
    assert "1 of 3 Python blocks ran." in text
    assert "2 blocks: set scope to run <plain> codea.md:9<b>.md:3" in text


def test_a_report_that_counts_no_blocks_says_nothing_of_them():
    assert "lock" not in plain(html_page.render(Report((RESULT,)), {}))


def test_unread_comments_are_counted():
    result = Result("a.md", "a.md", 1, "passed", "page", claims=Claims(unread=2))
    assert "Unread: 2 comments" in plain(html_page.render(Report((result,)), {}))
