"""Reads a signature without evaluating its annotations."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """Python 3.14 evaluates them here, and one may name an import under `TYPE_CHECKING`."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=follow_wrapped)
