"""In what order examples start, what they wait for, and what is imported ahead of them."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from docval.config import Settings
from docval.model import Example, ModuleSource
from docval.run import machine, requirements
from docval.run.cache.keys import top_level
from docval.run.messages import Preload
from docval.run.shards import estimate

#: Quicker examples keep their order, so that neighbours share a worker's imports.
_WORTH_SORTING_SECONDS = 0.2
_NAMES_DEVICE = re.compile(r"\b(?:cuda|mps|xpu|accelerator)\b")
_NAMES_TORCH = re.compile(rb"\btorch\b")


def longest_first(examples: Sequence[Example], durations: Mapping[str, float]) -> list[Example]:
    def cost(example: Example) -> float:
        seconds = durations.get(example.id) or estimate(example)
        return seconds if seconds > _WORTH_SORTING_SECONDS else 0

    return sorted(examples, key=cost, reverse=True)


@dataclass(frozen=True)
class Demand:
    """What an example may take for itself."""

    device: bool = False
    memory: int = 0


@functools.cache
def _has_accelerator() -> bool:
    return bool(machine.accelerators())


def demand_of(example: Example) -> Demand:
    conditions = {statement.requires for statement in example.statements}
    memory = max(
        (requirements.memory_of(c) for c in conditions if not requirements.device_of(c)), default=0
    )
    device = any(map(requirements.device_of, conditions)) or (
        _has_accelerator() and any(_NAMES_DEVICE.search(s.source) for s in example.statements)
    )
    return Demand(device, memory if memory <= machine.total_memory() else 0)


class Gate:
    """Lets one example at a time use the accelerator, and keeps declared memory within bounds."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._holders: list[Demand] = []
        self._change = threading.Condition()

    @contextlib.contextmanager
    def holding(self, demand: Demand) -> Iterator[None]:
        with self._change:
            self._change.wait_for(lambda: self._admits(demand))
            self._holders.append(demand)
        try:
            yield
        finally:
            with self._change:
                self._holders.remove(demand)
                self._change.notify_all()

    def _admits(self, demand: Demand) -> bool:
        if demand.device and any(holder.device for holder in self._holders):
            return False
        taken = sum(holder.memory for holder in self._holders)
        return not taken or not demand.memory or taken + demand.memory <= self._memory


def preloads_for_modules(modules: Sequence[ModuleSource]) -> list[Preload]:
    """torch, where a module names it, and the modules' packages."""
    packages = {m.name.partition(".")[0]: m for m in modules if top_level(m) != m.file}
    tops = Counter(module.name.partition(".")[0] for module in modules)
    found = [Preload(name, m.import_root, len(tops) == 1) for name, m in packages.items()]
    # A checkout of torch itself must not be hidden by the installed one.
    found.sort(key=lambda module: module.name != "torch")
    if "torch" not in packages and any(map(_names_torch, {module.file for module in modules})):
        found[:0] = _torch()
    return found


def preloads_for_examples(examples: Sequence[Example], settings: Settings) -> list[Preload]:
    found = preloads_for_modules(list(dict.fromkeys(e.module for e in examples if e.module)))
    sources = (statement.source for example in examples for statement in example.statements)
    if "torch" in settings.setup or any("torch" in source for source in sources):
        found = found if any(module.name == "torch" for module in found) else _torch() + found
    return found


def _torch() -> list[Preload]:
    return [Preload("torch")] if importlib.util.find_spec("torch") else []


@functools.cache
def _names_torch(file: str) -> bool:
    with contextlib.suppress(OSError), open(file, "rb") as stream:
        return bool(_NAMES_TORCH.search(stream.read(1_000_000)))
    return False
