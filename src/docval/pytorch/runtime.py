"""What running an example needs from torch: seeds, devices, threads and replayed values."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch

from docval.core.model import Plan, Printed
from docval.pytorch import private

_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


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
        states += (backend.get_rng_state(index) for backend, index in _devices_in_use())
        return [_bytes_of(state) for state in states]


def saved_generators() -> Callable[[], None]:
    """A function that puts the generators back as they are now."""
    state = torch.default_generator.get_state()
    others = [
        (backend, index, backend.get_rng_state(index)) for backend, index in _devices_in_use()
    ]

    def restore() -> None:
        torch.default_generator.set_state(state)
        for backend, index, saved in others:
            backend.set_rng_state(saved, index)

    return restore


def seed_in_use(value: int) -> None:
    """Seed the CPU and each device that has started, and start no other."""
    torch.default_generator.manual_seed(value)
    for backend in dict(_devices_in_use()):
        getattr(backend, "manual_seed_all", backend.manual_seed)(value)


def _devices_in_use() -> list[tuple[Any, int]]:
    # MPS needs no start, and cannot say whether it has had one.
    backends: list[Any] = [it for it in (torch.cuda, torch.xpu) if it.is_initialized()]
    backends += [torch.mps] if _accelerator() == "mps" else []
    return [(backend, index) for backend in backends for index in range(backend.device_count())]


def distrust_nvml() -> None:
    """Make `is_available()` false where NVML lists a GPU on which CUDA cannot start.

    Workers ask NVML, since asking CUDA makes it unusable after a fork. A child can ask it.
    """
    if _NVML not in os.environ or not torch.cuda.is_available():
        return
    if (child := os.fork()) == 0:
        try:
            del os.environ[_NVML]
            os._exit(not torch.cuda.is_available())
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        del os.environ[_NVML]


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


def lacks_device(name: str) -> bool:
    """For a name such as `mps`, or `cuda:1` where there is one GPU."""
    kind, _, index = name.partition(":")
    return not _available(kind) or int(index or 0) >= max(getattr(torch, kind).device_count(), 1)


def has_process_group() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def holds_resources() -> bool:
    """Whether this process has a device or a process group, which another example must not see."""
    return cuda_started() or has_process_group()


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def overwrite(tensor: torch.Tensor, printed: Printed) -> None:
    """Put printed values in a tensor, unseen by autograd's version counter."""
    if tuple(tensor.shape) == printed.shape and tensor.layout == torch.strided:
        values = torch.tensor(printed.values, dtype=tensor.dtype, device=tensor.device)
        tensor.data.copy_(values.reshape(printed.shape))


@contextlib.contextmanager
def _filled_with_nan() -> Iterator[None]:
    """Have torch fill uninitialised tensors with NaN, True or the largest integer."""
    # The public switch imports the compiler, which takes seconds.
    switch = getattr(torch._C, "_set_deterministic_algorithms", torch.use_deterministic_algorithms)
    reader = torch.are_deterministic_algorithms_enabled
    before, warn_only = reader(), torch.is_deterministic_algorithms_warn_only_enabled()
    switch(True, warn_only=True)
    # An example that shows the switch must not seem to vary.
    torch.are_deterministic_algorithms_enabled = lambda: before
    try:
        yield
    finally:
        torch.are_deterministic_algorithms_enabled = reader
        switch(before, warn_only=warn_only)


def _filled_with_poison() -> contextlib.AbstractContextManager[Any]:
    """Fill uninitialised tensors with `Plan.POISON`, or with False."""

    class Filling(private.dispatch_mode()):  # type: ignore[misc]
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = op(*args, **(kwargs or {}))
            if "empty" in op.name() and result.layout == torch.strided and not result.is_quantized:
                result.fill_(result.dtype != torch.bool and Plan.POISON)
            return result

    private.never_compile(Filling.__torch_dispatch__, callees=True)
    return Filling()


@contextlib.contextmanager
def _setting(
    read: Callable[[], Any], write: Callable[[Any], None], value: object
) -> Iterator[None]:
    before = read()
    write(value)
    try:
        yield
    finally:
        write(before)


#: torch's part of each perturbation.
PERTURBATIONS: dict[str, Callable[[], contextlib.AbstractContextManager[Any]]] = {
    "probe": _filled_with_nan,
    "poison": _filled_with_poison,
    # Each thread has a rounding mode of its own, and a new thread would keep ours.
    **dict.fromkeys(("rounding", "steps"), lambda: _setting(torch.get_num_threads, use_threads, 1)),
    "double": lambda: _setting(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
}
