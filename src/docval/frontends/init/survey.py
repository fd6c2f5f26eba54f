"""Proposes settings for a project, from its docs, packages and present doctest settings."""

from __future__ import annotations

import ast
import os
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from docval.core.config import PARSERS, Settings, override
from docval.core.dialects import FLAGS
from docval.frontends.init import fixtures, pytest_ini
from docval.frontends.init.inference import infer
from docval.frontends.init.pytest_ini import PytestIni
from docval.frontends.init.table import Value
from docval.sources import conf_py
from docval.sources.code.lexer import parse

_NOT_THE_PRODUCT = {"test", "tests", "testing", "benchmarks", "build", "scripts", "tools"}
#: Importing the scripts in these would run them.
_DEMOS = {"demos", "examples", "notebooks", "tutorials"}
_DOCTEST_DIRECTIVE = re.compile(rb"(?:\.\. |\{)(?:doctest|testcode)(?:::|\})")
_PYTHON_BLOCK = re.compile(rb">>> |(?:```|::) *py")
_UNDERLINE = re.compile(r"^([=~*#^-])\1{2,} *$", re.MULTILINE)
_NOT_MODULES = {"setup.py", "conf.py", "conftest.py", "noxfile.py", "__main__.py"}
#: The options of pytest that switch a peer on. The first peer that is on replaces the others.
_PEER_OPTIONS = {
    "xdoctest": ("--xdoctest", "--xdoctest-modules", "--xdoc", "--xdoctest-glob", "--xdoc-glob"),
    "doctestplus": ("--doctest-plus", "--doctest-only"),
    "doctest": ("--doctest-modules", "--doctest-glob"),
}
_FOR_READING = ("paths", "gallery", "exclude", "python-path", "setup")
_CARRIED_OVER = "From the present doctest settings."
_REASONS = {
    "paths": "The docs and packages that were found.",
    "scope": "Also run plain code blocks and notebooks, and check the sections of every public "
    'docstring. With "prompts", only examples with >>> run.',
    "gallery": "From sphinx_gallery_conf.",
    "exclude": "Generated, or left out by the present doctest settings.",
    "dialect": "The doctest runner that the project uses now.",
    "seed": "From an autouse fixture in conftest.py.",
    **dict.fromkeys(("python-path", "flags", "setup", "cleanup"), _CARRIED_OVER),
}


@dataclass(frozen=True)
class Survey:
    #: The proposed `[tool.docval]`.
    settings: dict[str, Value] = field(default_factory=dict)
    #: Why, for each setting.
    reasons: dict[str, str] = field(default_factory=dict)
    #: The folder of `conf.py`.
    sphinx: str | None = None
    #: `conf.py` lists docval already.
    extension: bool = False
    #: A conftest gives examples names or fixtures, which only pytest can supply.
    needs_pytest: bool = False
    has_tests: bool = False
    #: What was found and could not be carried over.
    notes: tuple[str, ...] = ()


def survey(root: Path) -> Survey:
    notes: list[str] = []
    conf_file = conf_py.find(root)
    conf = conf_py.ConfPy(conf_file or root / "conf.py", {}, frozenset())
    try:
        conf = conf_py.read(conf_file) if conf_file else conf
    except (OSError, SyntaxError, ValueError) as error:
        notes.append(f"{_relative(conf.file, root)} cannot be read: {error}")

    def from_conf(name: str) -> list[str]:
        if (values := conf.strings(name)) is None:
            notes.append(f"{name} in conf.py is computed, so it is not carried over.")
        return values or []

    def folders(name: str) -> list[str]:
        return [_relative(conf.file.parent / folder, root) for folder in from_conf(name)]

    ini = pytest_ini.read(root)
    xdoctest_options = pytest_ini.xdoctest_options(root, ini)
    dialect = _dialect(ini, conf, bool(xdoctest_options))
    gallery = [folder for folder in folders("examples_dirs") if (root / folder).is_dir()]
    docs = [*_docs(root, conf_file), *gallery]
    # `--doctest-modules` has never run the pages, and docval's own dialect reads both.
    if dialect == "doctest" and not ini.option("--doctest-glob") and _show_python(root, docs):
        dialect = None
    preamble = ini.option("--xdoctest-global-exec", "--xdoc-global-exec")
    setup = [*from_conf("doctest_global_setup"), *(code.replace("\\n", "\n") for code in preamble)]
    paths = _outermost([*docs, *_code(root, docs)])
    conftests = fixtures.conftests(root, paths)
    given = fixtures.read([*conftests, *fixtures.plugins(root)])
    proposed: dict[str, Value] = {
        "paths": paths,
        "scope": "all",
        "gallery": gallery,
        "exclude": [*ini.words("doctest_norecursedirs"), *folders("gallery_dirs")],
        "python-path": [folder for folder in folders("doctest_path") if (root / folder).is_dir()],
        "dialect": dialect or "",
        "flags": _flags(dialect, ini, conf, xdoctest_options, notes),
        "setup": _code_lines([*setup, *given.imports], "setup", notes),
        "cleanup": _code_lines(from_conf("doctest_global_cleanup"), "cleanup", notes),
    }
    proposed = {key: value for key, value in proposed.items() if value}
    if given.seed is not None and dialect in _PEER_OPTIONS:
        proposed["seed"] = given.seed
    if left_out := list(_left_out(root, paths)):
        notes.append(
            f"Left out, since such code may train for hours: {', '.join(left_out)}. "
            "To check a folder, add it to `paths`, and a folder of scripts to `gallery` too."
        )
    reasons = dict(_REASONS)
    reading = {key: proposed[key] for key in _FOR_READING if key in proposed}
    settings = override(Settings(root), reading)
    for key, value, reason in infer(settings, _is_run(dialect, conf), notes):
        proposed[key], reasons[key] = value, reason
        if key in ("setup", "allow-undefined-names"):  # Sphinx could not have passed the examples.
            proposed.pop("dialect", None)
    return Survey(
        proposed,
        reasons,
        _relative(conf_file.parent, root) if conf_file else None,
        "docval" in conf.extensions,
        _needs_pytest(conftests, dialect),
        any(any((root / top).rglob("test_*.py")) for top in ("tests", "test", *paths)),
        tuple(notes),
    )


def _is_run(dialect: str | None, conf: conf_py.ConfPy) -> bool:
    """Whether a peer surely runs the examples, so that they lack no names."""
    return dialect in _PEER_OPTIONS or (dialect == "sphinx" and _configures_doctest(conf))


def _configures_doctest(conf: conf_py.ConfPy) -> bool:
    return any(name.startswith("doctest_") for name in conf.expressions)


def _uses_sphinx_doctest(conf: conf_py.ConfPy) -> bool:
    """Many a `conf.py` lists the extension only because `sphinx-quickstart` offered it."""
    pages = (file for file in conf.file.parent.rglob("*") if file.suffix in (".rst", ".md"))
    return "sphinx.ext.doctest" in conf.extensions and (
        _configures_doctest(conf) or any(_DOCTEST_DIRECTIVE.search(_content(it)) for it in pages)
    )


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def _docs(root: Path, conf_file: Path | None) -> Iterator[str]:
    for file in sorted(root.iterdir()):
        if file.stem.lower() == "readme" and file.suffix in (".md", ".rst") and file.is_file():
            yield file.name
    if conf_file and conf_file.parent != root:
        yield _relative(conf_file.parent, root)
    else:
        yield from (name for name in ("docs", "doc") if (root / name).is_dir())
        if conf_file:
            yield from sorted(file.name for file in root.glob("*.rst"))
    for name in ("examples", "tutorials"):
        if any(map(_has_title, (root / name).glob("**/plot_*.py"))):
            yield name


def _show_python(root: Path, docs: list[str]) -> bool:
    files = (file for name in docs for file in (root / name, *(root / name).rglob("*")))
    return any(_PYTHON_BLOCK.search(_content(it)) for it in files if it.suffix in (".rst", ".md"))


def _has_title(script: Path) -> bool:
    """A gallery's script opens with a titled docstring. Any script may be named `plot_*.py`."""
    tree = parse(_content(script).decode("utf-8-sig", "replace"))
    return bool(tree and _UNDERLINE.search(ast.get_docstring(tree) or ""))


def _code(root: Path, docs: list[str]) -> Iterator[str]:
    """The packages, and the lone modules that hold examples."""
    for folder in (root / "src", root / "python", root / "lib", root):
        for path in sorted(folder.iterdir()) if folder.is_dir() else ():
            name = _relative(path, root)
            if name in {*docs, *_NOT_THE_PRODUCT, *_DEMOS} or not path.stem.isidentifier():
                continue
            is_namespace = folder.name == "src" and folder != root and any(path.glob("**/*.py"))
            is_module = path.suffix == ".py" and path.name not in _NOT_MODULES
            if (
                (path / "__init__.py").is_file()
                or is_namespace
                or (is_module and (folder != root or b">>>" in _content(path)))
            ):
                yield name


def _left_out(root: Path, paths: list[str]) -> Iterator[str]:
    """The notebooks and example scripts that `paths` lacks, by their folder in the root."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, folders, files in os.walk(root):
        folder = Path(name).relative_to(root)
        folders[:] = sorted(
            it
            for it in folders
            if not it.startswith(".")
            and it not in {*_NOT_THE_PRODUCT, "node_modules", "site-packages"}
            and (folder / it).as_posix() not in paths
        )
        for file in sorted(files):
            top = f"{folder.parts[0]}/" if folder.parts else file
            if file.endswith(".ipynb"):
                counts[top]["notebook"] += 1
            elif file.endswith(".py") and file != "__init__.py" and top[:-1] in _DEMOS:
                counts[top]["script"] += 1
    for top, kinds in counts.items():
        held = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items())
        yield f"{top} ({held})" if top.endswith("/") else top


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""


def _outermost(paths: list[str]) -> list[str]:
    paths = list(dict.fromkeys(paths))
    return [path for path in paths if not any(path.startswith(f"{other}/") for other in paths)]


def _dialect(ini: PytestIni, conf: conf_py.ConfPy, has_xdoctest_options: bool) -> str | None:
    """The peer in use. With two, docval's own dialect is the one that reads both."""
    switched = {"xdoctest": has_xdoctest_options, "doctestplus": ini.values.get("doctest_plus")}
    peers = [p for p, names in _PEER_OPTIONS.items() if switched.get(p) or ini.option(*names)][:1]
    if _uses_sphinx_doctest(conf):
        peers.append("sphinx")
    return peers[0] if len(peers) == 1 else None


def _flags(
    dialect: str | None, ini: PytestIni, conf: conf_py.ConfPy, options: list[str], notes: list[str]
) -> list[str]:
    flags = [*ini.words("doctest_optionflags"), *conf.flags()]
    listed = {
        "sphinx": "doctest_default_flags" in conf.expressions,
        "doctestplus": "doctest_optionflags" in ini.values,
    }
    if dialect and listed.get(dialect):
        flags = pytest_ini.instead_of_defaults(dialect, flags)
    elif dialect == "doctest" and "doctest_optionflags" not in ini.values:
        flags.append("ELLIPSIS")  # pytest's default, but not doctest's
    flags += pytest_ini.flag_words([*options, *ini.option("--xdoctest-options")])
    unknown = [flag for flag in flags if flag.lstrip("-") not in FLAGS]
    notes += [f"docval has no flag {flag}, so it is not carried over." for flag in unknown]
    return [flag for flag in dict.fromkeys(flags) if flag not in unknown]


def _code_lines(pieces: list[str], name: str, notes: list[str]) -> str | list[str]:
    code = "\n".join(textwrap.dedent(piece).strip("\n") for piece in pieces).rstrip()
    try:
        PARSERS[name](code)
    except ValueError as error:
        notes.append(f"The present {name} code is not carried over: {error}.")
        return ""
    return code.split("\n") if "\n" in code else code


def _needs_pytest(conftests: list[Path], dialect: str | None) -> bool:
    under_pytest = dialect in _PEER_OPTIONS
    pattern = rb"doctest_namespace" + (rb"|autouse\s*=\s*True" if under_pytest else b"")
    return any(re.search(pattern, _content(file)) for file in conftests)
