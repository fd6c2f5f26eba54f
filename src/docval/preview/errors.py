"""What goes wrong with a service, as opposed to the user's input."""

from __future__ import annotations

import logging

#: Progress and warnings. The command prints them on standard error.
log = logging.getLogger("docval.preview")


class ServiceError(Exception):
    """A host or a forge refused or failed. The command shows the message and exits 1."""
