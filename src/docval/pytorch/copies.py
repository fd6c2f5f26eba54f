"""Copies of tensors that can leave the process."""

from __future__ import annotations

from typing import Any

import torch

from docval.pytorch import private


def plain_copy(value: Any, most_elements: int) -> object:
    """A dtype, device or size, or a small dense tensor off its graph. Else raises TypeError."""
    if type(value) in (torch.dtype, torch.device, torch.Size):
        return value
    if type(value) in (torch.Tensor, torch.nn.Parameter) and not private.is_recording():
        with private.hidden():
            is_dense = value.layout == torch.strided and not value.is_nested
            if is_dense and value.is_cpu and value.numel() <= most_elements:
                return value.detach().clone().requires_grad_(value.requires_grad)
    raise TypeError(type(value))
