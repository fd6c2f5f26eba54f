"""The working folder, search path and warning filters that an example runs in."""

from __future__ import annotations

import contextlib
import dis
import shutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example
from docval.core.paths import search_path
from docval.core.rights import start_folder
from docval.worker.confinement.guard import guard


@contextlib.contextmanager
def entered(example: Example, settings: Settings, folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        path, argv = sys.path[:], sys.argv
        first, last = search_path(settings)
        if start := start_folder(example, settings):
            cwd = guard.view_of(start)
        else:
            cwd = folder / "cwd"
            if not cwd.is_dir():
                cwd.mkdir()
            stack.callback(_clear, cwd, cwd.stat().st_mode)
        if example.policy.in_own_folder:
            first.insert(0, str(cwd))
        if example.policy.as_script:
            sys.argv = [str(settings.root / example.path)]
        stack.enter_context(contextlib.chdir(cwd))
        sys.path[:] = dict.fromkeys([*first, *path, *last])
        try:
            yield
        finally:
            sys.path[:] = path
            sys.argv = argv
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close("all")


def _clear(folder: Path, mode: int) -> None:
    """An unused folder stays for the next example, since a confined worker's writes are slow."""
    with contextlib.suppress(OSError):
        if folder.stat().st_mode != mode or any(folder.iterdir()):
            folder.chmod(mode)
            shutil.rmtree(folder, ignore_errors=True)


def hear_all_warnings() -> None:
    """Drop Python's own filters, which hide deprecations and repeats. Libraries' filters stay."""
    hidden = (DeprecationWarning, PendingDeprecationWarning)
    filters = [f for f in warnings.filters if not (f[2] in hidden and f[1] is f[3] is None)]
    warnings.filters[:] = filters  # type: ignore[index]
    warnings.simplefilter("always", append=True)


def raised_on_purpose(error: KeyboardInterrupt) -> bool:
    """Whether a `raise` statement, not Ctrl-C, is where the error came from."""
    link = error.__traceback__
    while link and link.tb_next:
        link = link.tb_next
    return bool(link and link.tb_frame.f_code.co_code[link.tb_lasti] == dis.opmap["RAISE_VARARGS"])
