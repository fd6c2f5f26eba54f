"""What a preview adds to a site: the banner, `noindex`, and the list of changed pages."""

from __future__ import annotations

import json
from collections.abc import Container, Sequence
from html import escape
from importlib import resources
from urllib.parse import quote

from docval.preview import layout
from docval.preview.pages import markup
from docval.preview.pages.changes import Change

_NOINDEX = '<meta name="robots" content="noindex, nofollow">'
# At the bottom, since themes fix their own bars at the top.
_STYLE = (
    "position:fixed;z-index:2147483647;inset:auto 0 0 0;padding:.4em 1em;text-align:center;"
    "font:14px/1.5 system-ui,sans-serif;background:#1f2937;color:#fff"
)
_CHANGES_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Changed pages</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
</head><body style="font:16px/1.6 system-ui,sans-serif;max-width:50em;margin:auto;padding:1em">
<h1>Changed pages</h1><p>Against the merge base. <a href="index.html">Open the preview.</a></p>
{}
</body></html>
"""


def add(source: str, page: str, number: int, commit: str | None) -> str:
    """The page with its banner. `commit` is the one at which the page's file last changed.

    The script replaces that with the preview's own commit. Were that written into every page,
    each push would upload them all.
    """
    root = "../" * page.count("/")
    built = f", page built at commit <span title='{commit}'>{commit[:12]}</span>" if commit else ""
    banner = (
        f'<div id="docval-preview" role="note" data-root="{root}" data-page="{escape(page)}" '
        f'style="{_STYLE}">Preview of pull request #{number}{built}</div>'
        f'<script defer src="{root}{layout.SCRIPT}"></script>'
    )
    head, body = _insertion_points(source)
    return source[:head] + _NOINDEX + source[head:body] + banner + source[body:]


def script(
    number: int,
    url: str | None,
    commit: str | None,
    changes: Sequence[Change] | None,
    marked: list[str],
) -> bytes:
    facts = {
        "number": number,
        "url": url,
        "commit": commit,
        "list": None if changes is None else layout.CHANGES,
        "count": len(changes or ()),
        "marked": [[page, layout.changes_page(page)] for page in marked],
    }
    template = (resources.files(__package__) / "preview.js").read_text("utf-8")
    return template.replace("FACTS", json.dumps(facts)).encode()


def changes_page(changes: Sequence[Change], marked: Container[str]) -> str:
    def item(change: Change) -> str:
        # A removed page is still on the main site, one folder up.
        address = ("../" if change.kind == "removed" else "./") + quote(change.page)
        text = f'<a href="{address}">{escape(change.title or change.page)}</a>'
        text += f" <small>{escape(change.page)}</small>"
        if change.page in marked:
            text += f' <a href="./{quote(layout.changes_page(change.page))}">Show changes</a>'
        return f"<li>{text}</li>"

    groups = [
        f"<h2>{kind.title()}</h2><ul>{items}</ul>"
        for kind in ("changed", "added", "removed")
        if (items := "\n".join(item(change) for change in changes if change.kind == kind))
    ]
    return _CHANGES_PAGE.format("\n".join(groups) or "<p>No page changed.</p>")


def _insertion_points(source: str) -> tuple[int, int]:
    """Where the head's content ends and the body's starts. A page may have neither tag."""
    opening, head = int(source.startswith("\ufeff")), None
    for match in markup.tags(source):
        tag = (match["tag"] or "").lower()
        if tag == "body" and not match["closing"]:
            return opening if head is None else head, match.end()
        if tag == "head" and match["closing"]:
            head = match.start()  # Not its start, where the charset must stay.
        elif match[0].lower().startswith("<!doctype") or (
            tag in ("html", "head") and not match["closing"]
        ):
            opening = match.end()
    return opening if head is None else head, len(source)
