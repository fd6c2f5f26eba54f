"""Runs git against a remote, in a repository of its own, with the token out of sight."""

from __future__ import annotations

import base64
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from docval.core.model import UsageError
from docval.preview import commits
from docval.preview.errors import ServiceError
from docval.preview.forges.base import Repository
from docval.preview.forges.http import origin

#: A hook sets these, and they would turn every command on the user's own clone.
_CLONE_VARIABLES = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|.*OBJECT_DIRECTOR.*)"
)
_SETTINGS = {
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.hooksPath": os.devnull,
    "core.ignoreCase": "false",
    "commit.gpgSign": "false",
    "push.gpgSign": "false",
    "protocol.ext.allow": "never",
    "http.lowSpeedLimit": "100",
    "http.lowSpeedTime": "120",
}
COMMITTER = "docval <docval@users.noreply.invalid>"


class GitError(ServiceError):
    pass


class Remote:
    def __init__(self, address: str, repository: Repository | None) -> None:
        """`address` is a URL, a path, or the name of a remote of the current clone."""
        if not shutil.which("git"):
            raise UsageError("a git+ target needs the program git, which is not on PATH")
        remotes = (commits.ask_git("remote") or "").split()
        named = commits.ask_git("remote", "get-url", "--", address) if address in remotes else None
        self.url, login = _split_login(named or address)
        #: The remote's name in the current clone, if it was given by that.
        self.remote_name = address if named else None
        if Path(self.url).exists():
            self.url = str(Path(self.url).resolve())
        on_forge = repository is not None and origin(self.url) == origin(repository.web)
        # A login in the clone's own URL is the CI's, which can only read.
        if repository and repository.token and on_forge and (named or not login):
            login = f"{repository.git_user}:{repository.token}"
        settings = dict(_SETTINGS)
        self._secrets: list[str] = []
        if login:
            basic = base64.b64encode(login.encode()).decode()
            user, _, password = login.partition(":")
            self._secrets = [basic, password or user]
            settings[f"http.{self.url}.extraHeader"] = f"Authorization: Basic {basic}"
            # After a redirect, git would send the header to the new host as well.
            settings["http.followRedirects"] = "false"
        self._folder = tempfile.TemporaryDirectory(prefix="docval-git-")
        self._environment = _environment(settings, self._folder.name)
        self.run("init", "--quiet", "--bare", "--template=")

    def run(self, *arguments: str, feed: Iterable[bytes] = ()) -> bytes:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                ["git", *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                env=self._environment,
            ) as process:
                assert process.stdin
                with (
                    suppress(BrokenPipeError),
                    open(process.stdin.fileno(), "wb", closefd=False) as pipe,
                ):
                    pipe.writelines(feed)
            output.seek(0)
            errors.seek(0)
            if process.returncode == 0:
                return output.read()
            message = errors.read().decode(errors="replace").strip()
        for secret in self._secrets:
            message = message.replace(secret, "***")
        raise GitError(f"git {arguments[0]} failed: {message}")

    def close(self) -> None:
        self._folder.cleanup()


def _split_login(url: str) -> tuple[str, str | None]:
    """Take `user:password` out of a URL, which process lists and messages would show."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("the URL of the git+ target is malformed") from None
    if parts.scheme not in ("http", "https") or "@" not in parts.netloc:
        return url, None
    login, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host).geturl(), unquote(login if ":" in login else f"{login}:")


def _environment(settings: dict[str, str], folder: str) -> dict[str, str]:
    environment = {
        name: text for name, text in os.environ.items() if not _CLONE_VARIABLES.fullmatch(name)
    }
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(settings.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    name, email = COMMITTER.rstrip(">").split(" <")
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}
    return environment | {
        "GIT_CONFIG_COUNT": str(first + len(settings)),
        "GIT_DIR": folder,
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_TRACE_REDACT": "1",
        "LC_ALL": "C",
    }
