"""The one audit hook of a process. Python calls each hook for every event, even for `id()`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

_handlers: dict[str, list[Callable[..., None]]] = {}


def subscribe(handlers: Mapping[str, Callable[..., None]]) -> None:
    """Call each with its event's arguments, for good. One that raises keeps later ones from it."""
    if not _handlers:
        sys.addaudithook(_hook)
    for event, handler in handlers.items():
        _handlers.setdefault(event, []).append(handler)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _handlers:
        for handler in _handlers[event]:
            handler(*arguments)
