"""The errors and the logger that the commands for pull requests share."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from docval.core.model import UsageError

#: Progress and warnings. The command prints them on standard error.
log = logging.getLogger("docval.preview")


def require_report(file: Path) -> None:
    """Explain a missing report. In CI, the usual cause is a branch that is older than docval."""
    if not os.path.lexists(file):
        raise UsageError(
            f"{file}: cannot be read, since the build wrote no report. Either the build broke, or "
            "this branch was made before the project adopted docval: then rebase it on the main "
            "branch, or merge that branch into it"
        )


class ServiceError(Exception):
    """A host or a forge refused or failed. The command shows the message and exits 1."""
