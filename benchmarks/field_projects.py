"""The projects of `field.py`: fetches one, copies it to a scratch folder, and runs docval there."""

import compileall
import contextlib
import hashlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from corpora import FETCHED, checkout
from measuring import measure
from packaging.requirements import Requirement

PARTS = ("pages", "docstrings")
#: An exit status of `docval check`.
NO_EXAMPLE = 5


@dataclass(frozen=True)
class Project:
    name: str
    #: On GitHub. Without one, the project is the package of its name among `packages`.
    repository: str = ""
    commit: str = ""
    #: What it needs beyond our extras `test` and `bench`. Their dependencies are not installed.
    packages: str = ""
    #: The folder that holds its package. Empty where the installed one is used.
    source: str = "."
    #: What is checked and labelled.
    parts: tuple[str, ...] = PARTS
    #: Globs of the pages to check, in place of those that `init` finds.
    paths: tuple[str, ...] = ()
    #: Of a large repository, only these files and folders are copied.
    copied: tuple[str, ...] = ()
    #: The text of `[tool.docval]`, in place of what `init` proposes.
    settings: str = ""
    #: Only errors with these codes are labelled. Empty for all.
    codes: tuple[str, ...] = ()
    #: Projects are run and summed by group.
    group: str = "checkouts"


def read_table():
    tables = tomllib.loads(Path(__file__).with_name("field.toml").read_text())
    return {name: Project(name, **table) for name, table in tables.items()}


def installed(project):
    """The folder of the project's `packages`."""
    pins = sorted(project.packages.split())
    folder = FETCHED / "field" / hashlib.sha256(repr(pins).encode()).hexdigest()[:12]
    if pins and not folder.exists():
        draft = folder.with_suffix(".part")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", draft, *pins], check=True)
        draft.rename(folder)
    return folder


def fetch(project):
    """Do all that needs the network, and compile the code, as any earlier run would have."""
    installed(project)
    if project.repository and project.source:
        compileall.compile_dir(checkout(project.repository, project.commit), quiet=2)
    elif project.repository:
        checkout(project.repository, project.commit)


@dataclass(frozen=True)
class Copy:
    """A project in a scratch folder."""

    project: Project
    root: Path

    def python(self, *arguments, statuses=(0, 1)):
        return measure(arguments, self.root, statuses=statuses)

    def init(self):
        return self.python("-m", "docval", "init", statuses=(0,)).output

    def check(self, paths, *flags):
        """The JSON report of `docval check`, if it found an example, and its terminal output."""
        file = self.root.with_name("report.json")
        file.unlink(missing_ok=True)
        flags = ["--offline", "--no-cache", "--json", file, *flags]
        run = self.python("-m", "docval", "check", *paths, *flags, statuses=(0, 1, NO_EXAMPLE))
        return json.loads(file.read_text()) if file.exists() else None, run.output

    def settings(self):
        return tomllib.loads((self.root / "pyproject.toml").read_text())["tool"]["docval"]

    def paths(self, part):
        """What to give `docval check` for the pages, or for the docstrings."""
        if part == "pages" and self.project.paths:
            files = (file for glob in self.project.paths for file in self.root.glob(glob))
            return sorted(str(file.relative_to(self.root)) for file in files)
        table = self.settings()
        paths = [path for path in table.get("paths", ()) if self._part_of(path) == part]
        modules = table.get("modules", ()) if part == "docstrings" else ()
        return [*paths, *(f"--module={module}" for module in modules)]

    def _part_of(self, path):
        is_package = (self.root / path / "__init__.py").is_file() and not path.startswith("doc")
        is_code = is_package or path.startswith("src/") or path.endswith(".py")
        return "docstrings" if is_code else "pages"


@contextlib.contextmanager
def copied(project, docval_commit=None):
    """Copy a project unedited. Until the end, commands see its packages and a scratch HOME."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        root, home = scratch / project.name, scratch / "home"
        (home / ".cache").mkdir(parents=True)
        root.mkdir()
        if project.repository:
            origin = checkout(project.repository, project.commit)
            names = project.copied or {*os.listdir(origin)} - {".git"}
            subprocess.run(["cp", "-a", "-t", root, "--", *names], cwd=origin, check=True)
            (root / ".git").mkdir()  # It marks the root.
        elif project.packages:
            _copy_release(project, root)
        if project.settings:
            (root / "pyproject.toml").write_text(f"[tool.docval]\n{project.settings}")
        path = [_source_at(docval_commit, scratch)] if docval_commit else []
        path += [root / project.source] if project.source else []
        path.append(installed(project))
        variables = {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
        with mock.patch.dict(os.environ, variables, PYTHONPATH=os.pathsep.join(map(str, path))):
            yield Copy(project, root)


def _copy_release(project, root):
    """A released package, beside a pyproject.toml with the dependencies of its metadata."""
    folder = installed(project)
    [release] = importlib.metadata.distributions(name=project.name, path=[str(folder)])
    shutil.copytree(folder / project.name, root / project.name)
    extras = release.metadata.get_all("Provides-Extra", [])
    groups = defaultdict(list)
    for requirement in map(Requirement, release.requires):
        marker = requirement.marker
        extra = next((it for it in extras if marker and f'"{it}"' in str(marker)), "")
        groups[extra].append(requirement.name)
    lines = ["[project]", f'name = "{project.name}"']
    lines += [f"dependencies = {json.dumps(groups.pop(''))}", "[project.optional-dependencies]"]
    lines += [f'"{extra}" = {json.dumps(names)}' for extra, names in groups.items()]
    (root / "pyproject.toml").write_text("\n".join(lines) + "\n")


def _source_at(commit, folder):
    """docval's own source at an earlier commit."""
    ours = Path(__file__).parents[1]
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ours)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src"
