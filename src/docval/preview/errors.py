"""The error for a service that fails, and the logger of previews."""

from __future__ import annotations

import logging

#: Progress and warnings. The command prints them on standard error.
log = logging.getLogger("docval.preview")


class ServiceError(Exception):
    """A host or a forge refused or failed. The command shows the message and exits 1."""
