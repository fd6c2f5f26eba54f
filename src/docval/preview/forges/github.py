"""GitHub, and Gitea and Forgejo, whose API follows it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from docval.preview.errors import ServiceError, log
from docval.preview.forges.base import Comment, Forge, PullRequest
from docval.preview.forges.http import Refused


class GitHub(Forge):
    ci_logins: tuple[str, ...] = ("github-actions[bot]",)
    _read = "the permission `pull-requests: read`"
    _write = "the permission `pull-requests: write`"
    _page_size = "per_page=100"

    @property
    def _root(self) -> str:
        return f"/repos/{self.repository.name}"

    def pull(self, number: int) -> PullRequest:
        return self._pull(self.client.call("GET", f"{self._root}/pulls/{number}", self._read))

    def open_pulls(self, head: str | None = None) -> list[PullRequest]:
        only = f"&head={quote(head, safe=':')}" if head else ""
        path = f"{self._root}/pulls?state=open&{self._page_size}{only}"
        return [self._pull(pull) for pull in self.client.pages(path, self._read)]

    def merge_base(self, pull: PullRequest) -> str | None:
        if pull.merge_base:
            return pull.merge_base
        path = f"{self._root}/compare/{quote(pull.base_branch)}...{pull.head}?per_page=1"
        try:
            answer = self.client.call("GET", path, "the permission `contents: read`")
        except Refused as refusal:
            if refusal.status == 404:  # The histories are unrelated.
                return None
            raise
        with self.expected_shape():
            return str(answer["merge_base_commit"]["sha"])

    def comments(self, number: int) -> list[Comment]:
        path = f"{self._root}/issues/{number}/comments?{self._page_size}"
        return [self._comment(comment) for comment in self.client.pages(path, self._write)]

    def create(self, number: int, body: str) -> Comment:
        path = f"{self._root}/issues/{number}/comments"
        return self._comment(self.client.call("POST", path, self._write, {"body": body}))

    def edit(self, number: int, comment: Comment, body: str) -> None:
        path = f"{self._root}/issues/comments/{comment.id}"
        self.client.call("PATCH", path, self._write, {"body": body})

    def delete(self, number: int, comment: Comment) -> None:
        self.client.call("DELETE", f"{self._root}/issues/comments/{comment.id}", self._write)

    def pages_url(self, branch: str) -> str | None:
        with suppress(Refused), self.expected_shape():
            pages = self.client.call("GET", f"{self._root}/pages", "the permission `pages: read`")
            if (pages.get("source") or {}).get("branch") == branch:
                return str(pages["html_url"])
        if not self.repository.web.startswith("https://github.com/"):
            return None
        owner, name = self.repository.name.split("/")
        host = f"{owner.lower()}.github.io"
        return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"

    def request_pages_build(self) -> None:
        try:
            self.client.call("POST", f"{self._root}/pages/builds", "the permission `pages: write`")
        except ServiceError as error:  # Pages can be switched on only after the first push.
            log.warning("GitHub Pages may not show this yet: %s", error)

    def _pull(self, data: Any) -> PullRequest:
        with self.expected_shape():
            source = (data["head"]["repo"] or {}).get("full_name")
            return PullRequest(
                number=int(data["number"]),
                is_open=data["state"] == "open",
                head=data["head"]["sha"],
                head_repository=source,
                head_branch=data["head"]["ref"],
                base_branch=data["base"]["ref"],
                from_fork=source != data["base"]["repo"]["full_name"],
                labels=tuple(label["name"] for label in data.get("labels") or ()),
                merge_base=data.get("merge_base") or None,
            )

    def _comment(self, data: Any) -> Comment:
        with self.expected_shape():
            author = (data["user"] or {}).get("login", "")
            return Comment(int(data["id"]), author, data.get("body") or "")


class Gitea(GitHub):
    ci_logins = ("gitea-actions", "forgejo-actions")
    _read = "the scope `read:repository`"
    _write = "the scope `write:issue`"
    _page_size = "limit=50"

    def merge_base(self, pull: PullRequest) -> str | None:
        return pull.merge_base
