"""What docval needs of a forge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from docval.preview.errors import ServiceError
from docval.preview.forges.http import Client, Refused

Kind = Literal["github", "gitea", "gitlab"]


@dataclass(frozen=True, slots=True)
class Repository:
    kind: Kind
    api: str
    #: The address of its pages on the forge.
    web: str
    #: `owner/name`; on GitLab, the project's id or path.
    name: str
    token: str | None = field(default=None, repr=False)

    @property
    def git_user(self) -> str:
        return "x-access-token" if self.kind == "github" else "oauth2"

    @property
    def push_permission(self) -> str:
        return {
            "github": "a token with the permission `contents: write`",
            "gitea": "a token with the scope `write:repository`",
            "gitlab": "a token with the scope `write_repository`",
        }[self.kind]

    def pull_url(self, number: int) -> str:
        folder = {"github": "pull", "gitea": "pulls", "gitlab": "-/merge_requests"}[self.kind]
        return f"{self.web}/{folder}/{number}"

    def line_url(self, commit: str, path: str, line: int) -> str:
        folder = {"github": "blob", "gitea": "src/commit", "gitlab": "-/blob"}[self.kind]
        # A rendered page has no line numbers.
        raw = "?display=source" if self.kind == "gitea" else "?plain=1"
        query = "" if path.endswith(".py") else raw
        return f"{self.web}/{folder}/{commit}/{quote(path)}{query}#L{line}"


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    is_open: bool
    head: str
    #: The name or id of the repository that the commits come from; None where it was deleted.
    head_repository: str | None
    head_branch: str
    base_branch: str
    from_fork: bool
    labels: tuple[str, ...] = ()
    #: Where the forge gives it unasked.
    merge_base: str | None = None


@dataclass(frozen=True, slots=True)
class Comment:
    id: int
    author: str
    body: str


class Forge(ABC):
    #: The accounts that the forge's own CI token acts as. Such a token cannot ask who it is.
    ci_logins: tuple[str, ...] = ()

    def __init__(self, repository: Repository, client: Client) -> None:
        self.repository, self.client = repository, client

    @abstractmethod
    def pull(self, number: int) -> PullRequest: ...

    @abstractmethod
    def open_pulls(self, head: str | None = None) -> list[PullRequest]:
        """`head`, as `owner:branch`, only shortens the list: a forge may ignore it."""

    @abstractmethod
    def merge_base(self, pull: PullRequest) -> str | None: ...

    @abstractmethod
    def comments(self, number: int) -> list[Comment]: ...

    @abstractmethod
    def create(self, number: int, body: str) -> Comment: ...

    @abstractmethod
    def edit(self, number: int, comment: Comment, body: str) -> None: ...

    @abstractmethod
    def delete(self, number: int, comment: Comment) -> None: ...

    def login(self) -> str | None:
        """The account that the token acts as; None where the token may not ask."""
        try:
            user = self.client.call("GET", "/user", "permission to read its user")
        except Refused as refusal:
            if refusal.status == 401:
                raise
            return None
        with self.expected_shape():
            return str(user.get("login") or user["username"])

    def pages_url(self, branch: str) -> str | None:
        """The address at which the forge serves a branch of the repository, if it does."""
        return None

    def request_pages_build(self) -> None:  # noqa: B027 (only GitHub has one)
        pass

    @contextmanager
    def expected_shape(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ServiceError(
                f"{self.repository.api} does not answer as {self.repository.kind} does: {error!r}"
            ) from None
