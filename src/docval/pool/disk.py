"""Tells a full temporary disk, which is docval's failure, from a failure of an example."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from docval.core.model import UsageError
from docval.protocol.journal import NO_SPACE

_PROBE = bytes(64 * 2**10)
_LONGEST_SCRATCH = 50


def new_scratch() -> Path:
    """A new folder in the temporary one, by a path that leaves room for a socket's name below it.

    A socket's path may have 104 bytes, of which a worker's folder and torch take up to 52.
    """
    folder = Path(tempfile.mkdtemp(prefix="docval-")).resolve()
    if len(bytes(folder)) > _LONGEST_SCRATCH:
        with contextlib.suppress(OSError):
            (link := Path("/tmp", folder.name)).symlink_to(folder)
            return link
    return folder


def no_space(cause: str) -> UsageError:
    return UsageError(
        f"cannot write to the temporary folder {tempfile.gettempdir()}: {cause}. "
        "Free some space there, or set TMPDIR to another folder."
    )


@contextlib.contextmanager
def needing_space() -> Iterator[None]:
    """Raise UsageError if the block finds the disk full."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_SPACE:
            raise no_space(str(error.strerror)) from None
        raise


def require_space(folder: Path) -> None:
    """Raise UsageError if a small file does not fit in the folder."""
    with contextlib.suppress(OSError), needing_space(), tempfile.TemporaryFile(dir=folder) as file:
        file.write(_PROBE)
