"""Torch's global settings, which outlive the example that changes them."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from docval.pytorch import private

_SMALLEST_FLOAT = 5e-324
_SPARSE: Any = torch.sparse.check_sparse_tensor_invariants


def _process_group() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _dynamo_stance() -> object:
    return private.compiler_stance() if "torch._dynamo.eval_frame" in sys.modules else "default"


_READERS: dict[str, Callable[[], object]] = {
    "grad mode": torch.is_grad_enabled,
    "inference mode": torch.is_inference_mode_enabled,
    "default dtype": torch.get_default_dtype,
    "anomaly detection": torch.is_anomaly_enabled,
    "deterministic algorithms": torch.are_deterministic_algorithms_enabled,
    "number of threads": torch.get_num_threads,
    "CPU autocast": lambda: torch.is_autocast_enabled("cpu"),
    "CUDA autocast": lambda: torch.is_autocast_enabled("cuda"),
    "CPU autocast dtype": lambda: torch.get_autocast_dtype("cpu"),
    "float32 matmul precision": torch.get_float32_matmul_precision,
    "warn always": torch.is_warn_always_enabled,
    # torch has no getter, but the processor's flag holds for Python's floats too.
    "flushing of denormals": lambda: _SMALLEST_FLOAT * 2 == 0,
    "cuDNN": lambda: torch.backends.cudnn.enabled,
    "cuDNN benchmark": lambda: torch.backends.cudnn.benchmark,
    "cuDNN determinism": lambda: torch.backends.cudnn.deterministic,
    "oneDNN": lambda: torch.backends.mkldnn.enabled,
    "flash attention": torch.backends.cuda.flash_sdp_enabled,
    "math attention": torch.backends.cuda.math_sdp_enabled,
    "attention fast path": torch.backends.mha.get_fastpath_enabled,
    "quantized engine": lambda: torch.backends.quantized.engine,
    "sparse invariant checks": _SPARSE.is_enabled,
    "overwriting of parameters": torch.__future__.get_overwrite_module_params_on_conversion,
    "swapping of parameters": torch.__future__.get_swap_module_params_on_conversion,
    "sharing strategy": torch.multiprocessing.get_sharing_strategy,
    "process group": _process_group,
    "compiler stance": _dynamo_stance,
    **private.SETTINGS,
}


_WRITERS: dict[str, Callable[[Any], object]] = {
    "grad mode": torch.set_grad_enabled,
    "default dtype": torch.set_default_dtype,
    "anomaly detection": torch.set_anomaly_enabled,
    "number of threads": torch.set_num_threads,
    "CPU autocast": lambda on: torch.set_autocast_enabled("cpu", on),
    "CUDA autocast": lambda on: torch.set_autocast_enabled("cuda", on),
    "CPU autocast dtype": lambda dtype: torch.set_autocast_dtype("cpu", dtype),
    "float32 matmul precision": torch.set_float32_matmul_precision,
    "warn always": torch.set_warn_always,
    "flushing of denormals": torch.set_flush_denormal,
    "cuDNN": partial(setattr, torch.backends.cudnn, "enabled"),
    "cuDNN benchmark": partial(setattr, torch.backends.cudnn, "benchmark"),
    "cuDNN determinism": partial(setattr, torch.backends.cudnn, "deterministic"),
    "oneDNN": partial(setattr, torch.backends.mkldnn, "enabled"),
    "flash attention": torch.backends.cuda.enable_flash_sdp,
    "math attention": torch.backends.cuda.enable_math_sdp,
    "attention fast path": torch.backends.mha.set_fastpath_enabled,
    "quantized engine": partial(setattr, torch.backends.quantized, "engine"),
    "sparse invariant checks": lambda on: (_SPARSE.enable if on else _SPARSE.disable)(),
    "overwriting of parameters": torch.__future__.set_overwrite_module_params_on_conversion,
    "swapping of parameters": torch.__future__.set_swap_module_params_on_conversion,
    "sharing strategy": torch.multiprocessing.set_sharing_strategy,
    "process group": lambda was: was or torch.distributed.destroy_process_group(),
    "compiler stance": lambda stance: torch.compiler.set_stance(stance),
    **private.SETTERS,
}


def snapshot() -> dict[str, object]:
    """Each setting by a readable name. One that this torch cannot tell is "unknown"."""
    state = {}
    for name, read in _READERS.items():
        try:
            state[name] = read()
        except Exception:  # A private name has moved, or the example replaced it.
            state[name] = "unknown"
    return state


def restore(earlier: Mapping[str, object]) -> None:
    """Put back each setting of a snapshot that torch lets one put back."""
    now = snapshot()
    for name, write in _WRITERS.items():
        if now[name] != earlier[name] != "unknown":
            with contextlib.suppress(Exception):  # The others are still worth restoring.
                write(earlier[name])
