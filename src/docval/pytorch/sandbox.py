"""Runs an example's code again, out of the example's sight."""

from __future__ import annotations

import contextlib
import io
import random
import sys
import warnings
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def sandbox() -> Iterator[None]:
    """Switch gradients on and output off, and put the random generators back afterwards."""
    with contextlib.ExitStack() as stack:
        devices = range(torch.cuda.device_count()) if _cuda_started() else ()
        if devices:
            stack.enter_context(torch.random.fork_rng(devices))
        stack.callback(torch.default_generator.set_state, torch.default_generator.get_state())
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy.random"):
            stack.callback(numpy.set_state, numpy.get_state())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(True))
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        yield


def _cuda_started() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def reseed(seed: int = 0) -> None:
    """Called before each replay, so that dropout draws the same mask."""
    torch.default_generator.manual_seed(seed)
    if _cuda_started():
        torch.cuda.manual_seed_all(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(seed)
