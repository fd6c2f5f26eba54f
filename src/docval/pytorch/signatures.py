"""The keywords of torch's compiled functions, which `inspect` cannot read."""

from __future__ import annotations

import inspect
import re

#: What the Python bindings take beyond an operator's schema: NumPy's names, and tensor options.
_OF_BINDINGS = "input a x x1 x2 axis keepdims out requires_grad dtype layout device pin_memory"


def keywords_of(function: object) -> set[str] | None:
    """Every word that may be a keyword of it. None where it is no operator."""
    from torch.fx.operator_schemas import get_signature_for_torch_op

    signatures = inspect.isbuiltin(function) and get_signature_for_torch_op(function)
    if not signatures:
        return None
    documented = re.findall(r"(\w+)(?:=| \()", function.__doc__ or "")
    return {
        *_OF_BINDINGS.split(),
        *documented,
        *(name for s in signatures for name in s.parameters),
    }
