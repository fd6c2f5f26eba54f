"""Finds the pages, gallery scripts and modules under paths and in installed packages."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings, is_project
from docval.core.globs import matches
from docval.core.model import Example, ModuleSource, UsageError
from docval.core.overrides import is_named
from docval.sources.code import directives
from docval.sources.code.prompts import may_hold_example
from docval.sources.formats import NEVER_IMPORTED, format_in_folder, format_of
from docval.sources.headings import is_read_without_prompts, may_hold_plain_block
from docval.sources.ignored import ignored_paths
from docval.sources.site import of_project
from docval.sources.source import PYTHON_SUFFIXES, Unreadable, read_bytes, read_source
from docval.sources.templates import borrowers

_FOREIGN_FOLDERS = ("__pycache__", "_build", "node_modules", "site-packages")
#: Files that mark their folder as an environment, or as the output of Sphinx.
_FOREIGN_MARKS = ("pyvenv.cfg", "conda-meta", ".buildinfo")


@dataclass(frozen=True)
class Sources:
    #: Those that a format reads: pages, scripts and notebooks.
    files: tuple[Path, ...] = ()
    modules: tuple[ModuleSource, ...] = ()
    #: A failed example for each file or folder that cannot be read.
    refused: tuple[Example, ...] = ()
    #: Modules that are not to be imported, and may have plain code to count.
    unimported: tuple[Path, ...] = ()
    #: The modules of packages, whether or not they hold anything to check.
    packaged: tuple[Path, ...] = ()


def discover(paths: Sequence[Path], settings: Settings) -> Sources:
    directives.defaults(settings)
    files: list[Path] = []
    imported: list[Path] = []
    others: list[Path] = []
    refused: list[Example] = []
    packaged = []
    seen: set[str] = set()
    for file in (file for path in paths for file in _files(path, settings, refused)):
        if (real := os.path.realpath(file)) in seen:
            continue
        seen.add(real)
        if format_of(file, settings):
            files.append(file)
        elif file.name not in NEVER_IMPORTED:
            packaged += [file] * (file.parent / "__init__.py").is_file()
            try:
                wanted = holds_prompt(file) or is_read_without_prompts(file, settings)
                (imported if wanted else others).append(file)
            except Unreadable as error:
                refused.append(error.example(settings.relative(file), "docstring"))
    imported += (borrowing := borrowers(imported, others, settings.root))
    plain = [file for file in others if file not in borrowing and may_hold_plain_block(file)]
    modules, unimported = _modules(imported, settings), _modules(plain, settings)
    return Sources(
        tuple(files),
        modules,
        tuple(refused),
        tuple(Path(m.file) for m in unimported),
        packaged=tuple(packaged),
    )


def _modules(files: list[Path], settings: Settings) -> tuple[ModuleSource, ...]:
    modules = (module_source(file, settings) for file in files)
    return tuple(module for module in modules if not is_excluded_module(module.name, settings))


def holds_prompt(file: Path) -> bool:
    """Whether a module may hold an example. Raises Unreadable where Python cannot read it."""
    data = read_bytes(file)
    # UTF-16 pads each character with a NUL.
    if not may_hold_example(data.replace(b"\0", b"").decode("latin-1")):
        return False
    if file.suffix not in PYTHON_SUFFIXES:
        raise Unreadable(f"Python does not import `{file.suffix}` files; rename it to `.py`")
    encoding = read_source(file).encoding
    if encoding.startswith(("utf-16", "utf-32")):
        raise Unreadable(f"Python cannot import a file in {encoding}; save it as UTF-8")
    return True


def _files(path: Path, settings: Settings, refused: list[Example]) -> Iterator[Path]:
    top = Path(os.path.abspath(path))
    if not os.path.lexists(top):
        raise UsageError(f"{path}: no such file or folder")
    if not top.is_dir():
        if not is_excluded(top, settings):
            yield top
        return

    def refuse(error: OSError) -> None:
        name = settings.relative(error.filename)
        refused.append(Unreadable(error.strerror or str(error)).example(name, "page"))

    ignored = ignored_paths(top)
    pasted = of_project(settings.root).autoapi_folder
    for name, folders, files in os.walk(top, onerror=refuse):
        folder = Path(name)
        generated = folder == pasted or _is_generated_gallery(folder, files)
        if folder != top and (generated or any(mark in files + folders for mark in _FOREIGN_MARKS)):
            folders.clear()
            continue
        folders[:] = sorted(
            child
            for child in folders
            if not _is_foreign(folder / child) and folder / child not in ignored
        )
        for child in sorted(files):
            file = folder / child
            wanted = file.suffix.lower() in PYTHON_SUFFIXES or _is_page(file, settings)
            if (
                wanted
                and child[0] != "."
                and file not in ignored
                and not is_excluded(file, settings)
            ):
                yield file


def _is_generated_gallery(folder: Path, files: list[str]) -> bool:
    """sphinx-gallery puts a signed page beside its copy of each script."""
    pages = {f"{name[:-3]}.rst" for name in files if name.endswith(".py")}.intersection(files)
    for page in pages:
        with contextlib.suppress(OSError), (folder / page).open("rb") as stream:
            if b"AUTOMATICALLY GENERATED BY SPHINX-GALLERY" in stream.read(200):
                return True
    return False


def _is_foreign(folder: Path) -> bool:
    copied_by_setuptools = folder.parent.name == "build" and folder.name.startswith(
        ("lib", "bdist")
    )
    return folder.name[0] == "." or folder.name in _FOREIGN_FOLDERS or copied_by_setuptools


def _is_page(file: Path, settings: Settings) -> bool:
    """Whether a file found in a folder is read, though it is no Python file."""
    if file.suffix == ".qmd" and file.name[0] == "_":  # Quarto renders it where it is included.
        return False
    if settings.dialect_rules.skips_generated_pages:
        folders = f"/{settings.relative(file.parent)}/".partition("/docs/")[2].split("/")
        if file.name[0] == "_" or any(name == "api" or name[:1] == "_" for name in folders):
            return False
    return bool(format_in_folder(file, settings)) or any(map(file.match, settings.peer.globs))


def is_excluded(file: Path, settings: Settings) -> bool:
    """Whether `exclude` names a file or a folder above it, by path or by bare name."""
    return bool(settings.exclude) and matches(file, settings.exclude, settings, anywhere=True)


def is_excluded_module(name: str, settings: Settings) -> bool:
    return is_named(name, settings.exclude)


def module_source(file: Path, settings: Settings) -> ModuleSource:
    """Name a file as `import` would."""
    file = Path(os.path.abspath(settings.root / file))
    root = file.parent
    while (root / "__init__.py").is_file() and root.parent != root and "." not in root.name:
        name, root = root.name, root.parent
        # A checkout may have an `__init__.py` of its own, to serve as a git submodule.
        if root.name == name and is_project(root):
            break
    # Folders without `__init__.py` are namespace packages below a known import root or a package.
    known = [Path(os.path.abspath(settings.root / entry)) for entry in settings.python_path]
    if root != file.parent:
        known.append(settings.root / "src")
    for folder in (root, *root.parents):
        if folder in known or folder.name == "site-packages":
            root = folder
            break
        if folder == settings.root or not folder.name.isidentifier():
            break
        if (folder.parent / "__init__.py").is_file() and folder.parent != settings.root:
            outer = module_source(folder.parent / "__init__.py", settings)
            root = Path(outer.import_root or folder)
            break
    parts = [*file.parent.relative_to(root).parts, file.stem.replace(".", "_")]
    name = ".".join(parts[:-1] if file.stem == "__init__" and len(parts) > 1 else parts)
    return ModuleSource(name, str(file), str(root))


def walk(name: str, settings: Settings) -> list[ModuleSource]:
    """A module and, for a package, all modules below it. Nothing is imported."""
    directives.defaults(settings)
    local = [str(settings.root / entry) for entry in (*settings.python_path, ".", "src")]
    top, *rest = name.split(".")
    if not all(part.isidentifier() for part in (top, *rest)):
        raise UsageError(f"-m {name}: this is no module name; give a file or folder without -m")
    spec, import_root = _find_top(top, local)
    for part in rest:
        folders = list(spec.submodule_search_locations or []) if spec else []
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
    if spec is None:
        raise UsageError(f"-m {name}: there is no such module in this environment")
    file = spec.origin or ""
    if file == "frozen":
        file = getattr(spec.loader_state, "filename", None) or file
    found = [(name, file)] if file else []
    for folder in spec.submodule_search_locations or ():
        found += _submodules(name, folder)
    return [
        ModuleSource(module, file, import_root, walked=True)
        for module, file in dict(reversed(found)).items()
        if not is_excluded_module(module, settings) and not is_excluded(Path(file), settings)
    ][::-1]


def _find_top(
    name: str, local: list[str]
) -> tuple[importlib.machinery.ModuleSpec | None, str | None]:
    """The project's own package, else the installed one, else a local namespace package."""
    namespace: tuple[importlib.machinery.ModuleSpec | None, str | None] = None, None
    for folder in local:
        spec = importlib.machinery.PathFinder.find_spec(name, [folder])
        if spec and spec.origin:
            return spec, folder
        if spec and not namespace[0]:
            spec.submodule_search_locations = [os.path.join(folder, name)]
            namespace = spec, folder
    for finder in sys.meta_path:
        # pytest's hook would mark the module for rewriting.
        is_pytest = type(finder).__module__.startswith("_pytest")
        if not is_pytest and (spec := finder.find_spec(name, None)):
            return spec, None
    return namespace


def _submodules(package: str, folder: str) -> Iterator[tuple[str, str]]:
    suffixes = (".py", *importlib.machinery.EXTENSION_SUFFIXES)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        stem, dot, suffix = entry.name.partition(".")
        if not stem.isidentifier() or stem in ("__init__", "__pycache__", "conftest"):
            continue
        if not dot and entry.is_dir(follow_symlinks=False):
            if os.path.isfile(init := os.path.join(entry.path, "__init__.py")):
                yield f"{package}.{stem}", init
            yield from _submodules(f"{package}.{stem}", entry.path)
        elif dot + suffix in suffixes and entry.name not in NEVER_IMPORTED:
            yield f"{package}.{stem}", entry.path
