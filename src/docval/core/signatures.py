"""Reads signatures and annotations without evaluating the annotations.

Python 3.14 does that when they are first read, and one may name an import under `TYPE_CHECKING`.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

#: `annotationlib.Format.FORWARDREF`, which leaves a name that is not defined as it is written.
_FORWARD_REFERENCES = 3
_IS_LAZY = sys.version_info >= (3, 14)


def signature(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    options: dict[str, Any] = {"annotation_format": _FORWARD_REFERENCES} if _IS_LAZY else {}
    return inspect.signature(function, follow_wrapped=follow_wrapped, **options)


def annotations_of(owner: Any) -> dict[str, Any]:
    options: dict[str, Any] = {"format": _FORWARD_REFERENCES} if _IS_LAZY else {}
    return inspect.get_annotations(owner, **options)
