"""Keeps exactly one comment of ours on a pull request."""

from __future__ import annotations

import time

from docval.preview.errors import log
from docval.preview.forges.base import Comment, Forge
from docval.preview.forges.http import ATTEMPTS, Refused, UnconfirmedPost

MARKER = "<!-- docval-preview -->"


class StickyComment:
    """Anyone can post the marker, so a comment is ours only where its author is, too."""

    def __init__(self, forge: Forge, number: int, bot: str | None = None) -> None:
        self._forge, self._number = forge, number
        login = bot or forge.login()
        self._logins = {name.lower() for name in ((login,) if login else forge.ci_logins)}

    def put(self, text: str, *, create: bool) -> str:
        """Returns what became of the comment: created, updated, unchanged or not needed."""
        body = f"{MARKER}\n{text}"
        ours = self._find()
        if not ours and not create:
            return "not needed"
        created = not ours
        first, *extra = ours or self._create(body)
        # Two publishers that both found none have both posted. Each keeps the older comment.
        self._delete(extra)
        if first.body.replace("\r\n", "\n").strip() == body.strip():
            return "created" if created and not extra else "unchanged"
        self._forge.edit(self._number, first, body)
        return "updated"

    def remove(self) -> None:
        self._delete(self._find())

    def _create(self, body: str) -> list[Comment]:
        for attempt in range(ATTEMPTS):
            try:
                comment = self._forge.create(self._number, body)
                break
            except UnconfirmedPost:
                time.sleep(2**attempt)
                if arrived := self._find():
                    return arrived
                if attempt == ATTEMPTS - 1:
                    raise
        if comment.author.lower() not in self._logins:
            self._logins.add(comment.author.lower())
            log.warning(
                'The token cannot ask who it is. Set bot = "%s" in [tool.docval.preview], '
                "so that the next run finds this comment at once.",
                comment.author,
            )
        return self._find() or [comment]

    def _find(self) -> list[Comment]:
        ours = (
            comment
            for comment in self._forge.comments(self._number)
            if comment.body.startswith(MARKER) and comment.author.lower() in self._logins
        )
        # A page that shifted while it was read can give one comment twice.
        return sorted({comment.id: comment for comment in ours}.values(), key=lambda c: c.id)

    def _delete(self, comments: list[Comment]) -> None:
        for comment in comments:
            try:
                self._forge.delete(self._number, comment)
            except Refused as refusal:
                if refusal.status != 404:
                    raise
