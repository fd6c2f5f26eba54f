"""What docval does for accelerators, with stand-ins for them."""

import os

import pytest
import torch

from docval.core.model import Finding, Result
from docval.pool.scheduling import may_have_collided
from docval.pytorch import runtime
from docval.pytorch.sandbox import reseed, sandbox

NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


@pytest.mark.parametrize("starts", [True, False])
def test_a_listed_gpu_counts_only_if_cuda_starts(monkeypatch, starts):
    monkeypatch.setenv(NVML, "1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: NVML in os.environ or starts)
    runtime.distrust_nvml()
    assert torch.cuda.is_available() == starts


def test_a_draw_on_another_device_is_noticed_and_undone(monkeypatch):
    generator = torch.Generator()
    stand_ins = {
        "is_initialized": lambda: True,
        "device_count": lambda: 1,
        "get_rng_state": lambda index: generator.get_state(),
        "set_rng_state": lambda state, index: generator.set_state(state),
        "manual_seed_all": generator.manual_seed,
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(torch.xpu, name, function)
    before = runtime.generator_state()
    with sandbox():
        torch.rand(1, generator=generator)
        assert runtime.generator_state() != before
        reseed(5)
        assert generator.initial_seed() == 5
    assert runtime.generator_state() == before


def test_a_replay_keeps_backward_on_its_own_thread():
    with sandbox():
        assert not torch._C._is_multithreading_enabled()
    assert torch._C._is_multithreading_enabled()


def test_an_example_that_found_the_gpu_full_runs_again_alone():
    def failed(message):
        return Result("a", "a", 1, "failed", findings=(Finding("error", "error", "a", 1, message),))

    assert may_have_collided(failed("OutOfMemoryError: CUDA out of memory. Tried to allocate"))
    assert not may_have_collided(failed("RuntimeError: CUDA error: device-side assert"))
