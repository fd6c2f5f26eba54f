"""What running an example needs from torch: seeds, devices, threads and replayed values."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from docval.core.model import Printed


def seed(value: int) -> None:
    # `torch.manual_seed` formats a stack trace for each accelerator that is not initialised.
    if _accelerator():
        torch.manual_seed(value)
    else:
        torch.default_generator.manual_seed(value)


@functools.cache
def _accelerator() -> str | None:
    return next((name for name in ("cuda", "mps", "xpu") if _available(name)), None)


def _available(device: str) -> bool:
    backend = torch.backends.mps if device == "mps" else getattr(torch, device, None)
    return backend is not None and bool(backend.is_available())


def generator_state() -> object:
    """Equal before and after a statement that drew nothing."""
    # The example may have left a mode active that would see, or fake, these calls.
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        states = [torch.default_generator.get_state()]
        if cuda_started():
            states += torch.cuda.get_rng_state_all()
        return [_bytes_of(state) for state in states]


def _bytes_of(state: torch.Tensor) -> bytes:
    import ctypes

    return ctypes.string_at(state.data_ptr(), state.numel())


def cuda_started() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def device_in_use() -> str | None:
    return f"cuda ({torch.cuda.get_device_name()})" if cuda_started() else None


def device_memory(device: str) -> int | None:
    """The memory of the current device of this kind; None where there is no such device."""
    if not _available(device):
        return None
    if device == "mps":
        return int(torch.mps.recommended_max_memory())
    backend = getattr(torch, device)
    return int(backend.get_device_properties(backend.current_device()).total_memory)


def holds_resources() -> bool:
    """Whether this process has a device or a process group, which another example must not see."""
    return cuda_started() or (
        torch.distributed.is_available() and torch.distributed.is_initialized()
    )


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def overwrite(tensor: torch.Tensor, printed: Printed) -> None:
    """Put printed values in a tensor, unseen by autograd's version counter."""
    if tuple(tensor.shape) == printed.shape and tensor.layout == torch.strided:
        values = torch.tensor(printed.values, dtype=tensor.dtype, device=tensor.device)
        tensor.data.copy_(values.reshape(printed.shape))


@contextlib.contextmanager
def poisoned() -> Iterator[None]:
    """Fill uninitialised tensors. torch fills booleans with True, which garbage often is too."""
    # The public switch imports the compiler, which takes seconds.
    switch = getattr(torch._C, "_set_deterministic_algorithms", torch.use_deterministic_algorithms)
    before = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    originals = {name: getattr(torch, name) for name in ("empty", "empty_like", "empty_strided")}
    reader = torch.are_deterministic_algorithms_enabled
    switch(True, warn_only=True)
    # An example that shows the switch must not seem to vary.
    torch.are_deterministic_algorithms_enabled = lambda: before
    for name, original in originals.items():
        setattr(torch, name, _alternating(original))
    try:
        yield
    finally:
        torch.are_deterministic_algorithms_enabled = reader
        for name, original in originals.items():
            setattr(torch, name, original)
        switch(before, warn_only=warn_only)


def _alternating(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(allocate)
    def filled(*arguments: Any, **options: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **options)
        if tensor.dtype == torch.bool and tensor.layout == torch.strided and tensor.is_contiguous():
            tensor.view(-1)[::2] = False
        return tensor

    return filled
