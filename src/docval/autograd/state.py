"""Torch's global settings, which outlive the example that changes them."""

from __future__ import annotations

import sys
from collections.abc import Callable

import torch

from docval.autograd import private

_SMALLEST_FLOAT = 5e-324


def _process_group() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _dynamo_stance() -> object:
    return private.compiler_stance() if "torch._dynamo.eval_frame" in sys.modules else "default"


READERS: dict[str, Callable[[], object]] = {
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
    "sparse invariant checks": torch.sparse.check_sparse_tensor_invariants.is_enabled,
    "overwriting of parameters": torch.__future__.get_overwrite_module_params_on_conversion,
    "swapping of parameters": torch.__future__.get_swap_module_params_on_conversion,
    "sharing strategy": torch.multiprocessing.get_sharing_strategy,
    "process group": _process_group,
    "compiler stance": _dynamo_stance,
    **private.SETTINGS,
}


def snapshot() -> dict[str, object]:
    """Each setting by a readable name. One that this torch cannot tell is "unknown"."""
    state = {}
    for name, read in READERS.items():
        try:
            state[name] = read()
        except Exception:  # A private name has moved, or the example replaced it.
            state[name] = "unknown"
    return state
