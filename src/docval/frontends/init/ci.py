"""Writes the CI files, fitted to the project."""

from __future__ import annotations

import difflib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from docval.core.files import write_output
from docval.core.model import UsageError
from docval.frontends.init.pytest_ini import table_at
from docval.frontends.init.survey import Survey
from docval.preview import workflows
from docval.preview.commits import ask_git

Forge = Literal["github", "gitlab"]


def write(forge: Forge, root: Path, found: Survey, pyproject: dict[str, Any]) -> dict[str, bool]:
    """Each file, and whether it was written; one that exists is not."""
    docs = found.sphinx or "docs"
    texts = workflows.files(
        forge,
        docs=docs,
        install=_install_command(root, docs, pyproject),
        branch=_main_branch(root),
        python=_python_version(pyproject),
        doctest="pytest --docval" if found.needs_pytest else None,
        hosted_at=read_the_docs(root, pyproject),
    )
    written = {name: not os.path.lexists(root / name) for name in texts}
    for name in filter(written.get, texts):
        write_output(root / name, texts[name])
    return written


def read_the_docs(root: Path, pyproject: dict[str, Any]) -> str | None:
    """The address of the previews there, if the project has its configuration file."""
    if not any(root.glob("*readthedocs.y*ml")):
        return None
    files = [root / "pyproject.toml", *sorted(root.glob("README*"))]
    texts = (file.read_text(errors="replace") for file in files if file.is_file())
    linked = re.findall(r"//([a-z0-9-]+)\.readthedocs\.io", " ".join(texts))
    name = (table_at(pyproject, "project") or {}).get("name") or root.name
    own = re.sub(r"[^a-z0-9]+", "-", str(name).lower())
    # A README also links to the docs of other projects.
    slug = next(iter(difflib.get_close_matches(own, linked)), own)
    return f"https://{slug}--{{pr}}.org.readthedocs.build/en/{{pr}}/"


def _install_command(root: Path, docs: str, pyproject: dict[str, Any]) -> str:
    def docs_key(*keys: str) -> str | None:
        table = table_at(pyproject, *keys) or {}
        return next((name for name in ("docs", "doc", "documentation") if name in table), None)

    words = []
    if {"project", "build-system"} & pyproject.keys() or (root / "setup.py").exists():
        extra = docs_key("project", "optional-dependencies")
        words += ["-e", f".[{extra}]" if extra else "."]
    if group := docs_key("dependency-groups"):
        words += ["--group", group]
    for file in dict.fromkeys([Path(docs, "requirements.txt"), Path("docs/requirements.txt")]):
        if (root / file).is_file():
            words += ["-r", file.as_posix()]
    command = shlex.join(["pip", "install", *(words or ["sphinx"])])
    # --group needs pip 25.1, and Python's images bring an older one.
    return f"pip install --upgrade pip && {command}" if group else command


def _python_version(pyproject: dict[str, Any]) -> str:
    """The Python that the outputs were checked with here, if the project allows it.

    Otherwise the oldest that both the project and docval allow.
    """
    required = (table_at(pyproject, "project") or {}).get("requires-python", "")
    try:
        allowed = SpecifierSet(str(required))
    except InvalidSpecifier:
        raise UsageError(f"pyproject.toml: requires-python cannot be {required!r}") from None
    minors = [f"3.{minor}" for minor in (sys.version_info.minor, *range(11, 30))]
    # CI takes the newest patch of a minor version, so a patch is named only where it must be.
    whole = (minor for minor in minors if f"{minor}.99" in allowed)
    patches = (f"{minor}.{patch}" for minor in minors for patch in reversed(range(30)))
    return next(whole, None) or next(filter(allowed.contains, patches), minors[0])


def _main_branch(root: Path) -> str:
    """The remote's default branch; else `main` or `master`; else the branch checked out."""
    remote = _git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    local = _git(root, "branch", "--list", "--format=%(refname:short)", "main", "master")
    current = _git(root, "symbolic-ref", "--short", "HEAD")
    return remote.removeprefix("origin/") or local.partition("\n")[0] or current or "main"


def _git(root: Path, *arguments: str) -> str:
    return ask_git("-C", str(root), *arguments) or ""
