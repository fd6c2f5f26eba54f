"""GitLab, where a pull request is a merge request and a comment is a note."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from docval.preview.forges.base import Comment, Forge, PullRequest

_NEEDS = "the scope `api` (CI_JOB_TOKEN cannot write notes)"


class GitLab(Forge):
    @property
    def _root(self) -> str:
        return f"/projects/{quote(self.repository.name, safe='')}/merge_requests"

    def pull(self, number: int) -> PullRequest:
        return self._pull(self.client.call("GET", f"{self._root}/{number}", _NEEDS))

    def open_pulls(self, head: str | None = None) -> list[PullRequest]:
        path = f"{self._root}?state=opened&per_page=100"
        return [self._pull(pull) for pull in self.client.pages(path, _NEEDS)]

    def merge_base(self, pull: PullRequest) -> str | None:
        return pull.merge_base

    def comments(self, number: int) -> list[Comment]:
        path = f"{self._root}/{number}/notes?per_page=100&order_by=created_at&sort=asc"
        return [self._comment(note) for note in self.client.pages(path, _NEEDS)]

    def create(self, number: int, body: str) -> Comment:
        path = f"{self._root}/{number}/notes"
        return self._comment(self.client.call("POST", path, _NEEDS, {"body": body}))

    def edit(self, number: int, comment: Comment, body: str) -> None:
        self.client.call("PUT", f"{self._root}/{number}/notes/{comment.id}", _NEEDS, {"body": body})

    def delete(self, number: int, comment: Comment) -> None:
        self.client.call("DELETE", f"{self._root}/{number}/notes/{comment.id}", _NEEDS)

    def _pull(self, data: Any) -> PullRequest:
        with self.expected_shape():
            return PullRequest(
                number=int(data["iid"]),
                is_open=data["state"] in ("opened", "locked"),  # It is locked while being merged.
                head=data["sha"] or "",
                head_repository=str(data["source_project_id"]),
                head_branch=data["source_branch"],
                base_branch=data["target_branch"],
                from_fork=data["source_project_id"] != data["target_project_id"],
                labels=tuple(data.get("labels") or ()),
                merge_base=(data.get("diff_refs") or {}).get("base_sha"),
            )

    def _comment(self, data: Any) -> Comment:
        with self.expected_shape():
            return Comment(int(data["id"]), data["author"]["username"], data.get("body") or "")
