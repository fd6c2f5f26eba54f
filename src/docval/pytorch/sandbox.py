"""Runs an example's code again, out of the example's sight."""

from __future__ import annotations

import contextlib
import io
import random
import sys
import warnings
from collections.abc import Iterator

import torch

from docval.pytorch import runtime


@contextlib.contextmanager
def sandbox() -> Iterator[None]:
    """Switch gradients on and output off, and put the random generators back afterwards."""
    with contextlib.ExitStack() as stack:
        stack.callback(runtime.saved_generators())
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
        # A device would run backward on a thread of its own, which `sys.settrace` does not see.
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        yield


def reseed(seed: int = 0) -> None:
    """Called before each replay, so that dropout draws the same mask."""
    runtime.seed_in_use(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(seed)
