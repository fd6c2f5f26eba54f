"""Reads tensors and modules for a summary. Call all of it inside `private.hidden()`."""

from __future__ import annotations

import contextlib
import functools
import platform
import zlib
from typing import Any

import torch

from docval.core.values import STRIDE
from docval.pytorch import private

_MOST_MODULES = 2000


def is_readable(tensor: torch.Tensor) -> bool:
    """False where even asking for the shape may run the code of a subclass."""
    kind = type(tensor)
    lazy = issubclass(kind, torch.nn.UninitializedParameter | torch.nn.UninitializedBuffer)
    return kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and not lazy


def _get(tensor: torch.Tensor, name: str) -> Any:
    """The attribute as torch defines it, since a subclass may have a property of that name."""
    return getattr(torch.Tensor, name).__get__(tensor)


def structure(tensor: torch.Tensor) -> tuple[tuple[int, ...] | None, str, str]:
    """The shape, the dtype and the name of the `grad_fn`."""
    shape = None if _get(tensor, "is_nested") else tuple(_get(tensor, "shape"))
    node = None
    with contextlib.suppress(RuntimeError):  # A view that was edited in a forbidden way.
        node = _get(tensor, "grad_fn")
    dtype = str(_get(tensor, "dtype")).removeprefix("torch.")
    return shape, dtype, "" if node is None else type(node).__name__


def gradient(tensor: torch.Tensor) -> Any:
    # Asking any other tensor gives a warning.
    keeps_one = _get(tensor, "is_leaf") or _get(tensor, "retains_grad")
    return _get(tensor, "grad") if keeps_one else None


def stamp(tensor: torch.Tensor) -> object:
    """Changes when the tensor or its gradient is edited in place."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return None
    grad = gradient(tensor)
    return private.version(tensor), grad is not None and (id(grad), private.version(grad))


def sample(tensor: torch.Tensor, most: int) -> list[Any]:
    """Some of its elements. None from a device, where reading would wait and take memory."""
    if not is_readable(tensor) or not _get(tensor, "is_cpu") or private.is_recording():
        return []
    try:
        data = torch.Tensor.detach(tensor)
        if data.is_sparse:
            data = data._values()
        # This raises where the storage was freed, and reading would crash.
        data = data.as_strided(data.shape, data.stride())
        if data.numel() > most:
            data = data.take(torch.arange(most, device="cpu") * STRIDE % data.numel())
        # `numpy()` would be quicker, but forbids a later `resize_` of the tensor.
        return data.reshape(-1).resolve_conj().resolve_neg().tolist()
    except RuntimeError:  # Another layout, or a dtype that has no numbers in Python.
        return []


def tensors_of(module: torch.nn.Module) -> tuple[list[Any], list[Any]]:
    """The parameters and the buffers. The module's own methods for them may be overridden."""
    parameters: dict[int, Any] = {}
    buffers: dict[int, Any] = {}
    modules = [module]
    for each in modules:
        state = object.__getattribute__(each, "__dict__")
        for name, found in (("_parameters", parameters), ("_buffers", buffers)):
            if isinstance(table := state.get(name), dict):
                found |= {id(t): t for t in dict.values(table) if t is not None and is_readable(t)}
        if isinstance(table := state.get("_modules"), dict) and len(modules) < _MOST_MODULES:
            modules += [child for child in dict.values(table) if child is not None]
    return [*parameters.values()], [*buffers.values()]


def size(tensor: torch.Tensor) -> int:
    return torch.Tensor.numel(tensor)


def machine() -> int:
    """As `Computed.machine`."""
    return zlib.crc32(f"{processor()} {torch.get_num_threads()}".encode())


@functools.cache
def processor() -> str:
    model = platform.machine()
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        model = next((line for line in lines if line.startswith("model name")), model)
    return f"{model} {torch.backends.cpu.get_cpu_capability()} {torch.__version__}"
