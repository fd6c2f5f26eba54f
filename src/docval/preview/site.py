"""Lists a built site, refusing what must not be published. The site may come from a fork."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from docval.core.model import UsageError
from docval.preview import layout
from docval.preview.options import Options

#: The files of a site, by their path in it.
Site = dict[str, Path]

#: Names that a build leaves beside the HTML. Pickles hold the whole source, and paths.
_LEFT_OUT = (
    ".doctrees",
    "*.doctree",
    "environment.pickle",
    ".buildinfo",
    ".buildinfo.bak",
    ".*_cache",
    ".cache",
    "__pycache__",
    ".ipynb_checkpoints",
)
#: A web server obeys these, so a pull request may not bring them.
_SERVER_SETTINGS = (".htaccess", ".user.ini", "web.config")


class UnfinishedBuild(UsageError):
    """The build crashed, was killed or never ran. A build whose examples failed is finished."""


def scan(folder: Path, options: Options, *, main: bool) -> Site:
    if folder.is_symlink():
        raise UsageError(f"{folder}: is a symbolic link. Name the site's own folder")
    if not folder.is_dir():
        raise UnfinishedBuild(f"{folder}: there is no such folder. Build the site first")
    site: Site = {}
    size = 0
    for file, file_size in _walk(folder, _LEFT_OUT if main else _LEFT_OUT + _SERVER_SETTINGS):
        name = file.relative_to(folder).as_posix()
        _check_name(name, folder, main)
        site[name] = file
        size += file_size
        if len(site) > options.max_files:
            raise _too_large(folder, f"{options.max_files} files", "max-files")
        if size > options.max_size:
            raise _too_large(folder, f"{options.max_size} bytes", "max-size")
    if layout.UNFINISHED in site:
        raise UnfinishedBuild(
            f"{folder}: its build did not finish, so nothing was published. "
            "Mend the error in the build's log, and build again"
        )
    if not any(map(is_page, site)):
        raise UnfinishedBuild(f"{folder}: holds no file that is a page. Build the site first")
    return dict(sorted(site.items()))


def is_page(name: str) -> bool:
    return name.lower().endswith((".html", ".htm"))


def _walk(top: Path, left_out: tuple[str, ...]) -> Iterator[tuple[Path, int]]:
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            entries = [(Path(e.path), e.stat(follow_symlinks=False)) for e in os.scandir(folder)]
        except OSError as error:
            raise UsageError(f"{str(folder)!r}: cannot be read: {error.strerror}") from None
        for path, status in entries:
            if any(fnmatchcase(path.name, pattern) for pattern in left_out):
                continue
            if stat.S_ISLNK(status.st_mode):
                raise UsageError(f"{str(path)!r}: a site may hold no symbolic link")
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            elif not stat.S_ISREG(status.st_mode):
                raise UsageError(f"{str(path)!r}: a site may hold only files and folders")
            elif not os.access(path, os.R_OK):
                raise UsageError(f"{str(path)!r}: cannot be read: Permission denied")
            else:
                yield path, status.st_size


def _check_name(name: str, folder: Path, main: bool) -> None:
    shown = repr(str(folder / name))
    if not layout.is_safe(name):
        raise UsageError(
            f"{shown}: a path in a site may hold no .git, backslash, control character "
            "or byte that is not UTF-8"
        )
    top = name.partition("/")[0]
    reserved = f"{top}/" == layout.STATE or layout.CHANGES in name
    if reserved or (main and layout.preview_number(top)):
        raise UsageError(f"{shown}: previews use this name, so a site cannot")


def _too_large(folder: Path, limit: str, setting: str) -> UsageError:
    return UsageError(
        f"{folder}: the site has more than {limit}, the limit that `{setting}` sets "
        "in [tool.docval.preview]"
    )
