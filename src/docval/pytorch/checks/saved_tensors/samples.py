"""Compares what an unpack hook returns with a sample of what its pack hook was given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from docval.core.model import Severity
from docval.pytorch import private

#: A whole copy would double the memory that such hooks are there to save.
_SAMPLE = 2048
_SMALL_LOSS = 5e-2
#: What quantising to four bits may lose.
_QUANTISED_LOSS = 0.2
_SHORT_FLOATS = ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")


@dataclass(frozen=True)
class Sample:
    """Enough of a tensor to know it again, with no reference to it."""

    facts: dict[str, Any]
    values: Tensor | None = None
    #: The storage, weakly, and the view of it.
    memory: object = None
    version: int | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> Sample:
        facts = {"shape": list(tensor.shape), "dtype": tensor.dtype, "device": tensor.device}
        plain = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        if not plain or tensor.is_meta or tensor.is_quantized or private.is_recording():
            return cls(facts)
        values = tensor.detach()
        if values.numel() > _SAMPLE:
            values = values.take(_positions(values))
        wide = torch.complex128 if values.is_complex() else torch.float64
        values = values.cpu().to(wide, copy=True).reshape(-1)
        storage = StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
        memory = storage, tensor.storage_offset(), tensor.stride()
        return cls(facts, values, memory, private.version(tensor))

    def put_into(self, tensor: Tensor) -> tuple[Tensor, float]:
        """A copy of `tensor` with the sampled dtype and values, and the share that these are."""
        restored = tensor.detach().to(self.facts["dtype"], copy=True).contiguous()
        if self.values is None or list(tensor.shape) != self.facts["shape"]:
            raise ValueError("the sample does not fit")
        restored.view(-1)[_positions(restored)] = self.values.to(restored)
        return restored, len(self.values) / restored.numel()


@dataclass
class Difference:
    severity: Severity
    message: str
    detail: str = ""
    hint: str | None = None


def _positions(tensor: Tensor) -> Tensor:
    if tensor.numel() <= _SAMPLE:
        return torch.arange(tensor.numel(), device=tensor.device)
    # A fixed stride could meet the same column of every row.
    generator = torch.Generator().manual_seed(0)
    return torch.randint(tensor.numel(), (_SAMPLE,), generator=generator, device="cpu").to(
        tensor.device
    )


def difference(given: Sample, got: Sample) -> Difference | None:
    undo = "Make unpack undo all that pack does."
    for fact, before in given.facts.items():
        if (after := got.facts[fact]) != before:
            said = f"pack was given a tensor of {fact} {before}, but unpack returns {after}"
            return Difference("error", said, hint=undo)
    if given.values is None or got.values is None:
        return None
    old, new = given.values, got.values
    changed = (old != new) & ~(old.isnan() & new.isnan())
    if not changed.any():
        return None
    same_memory = given.memory == got.memory
    # Batch norm and RReLU write to what they have saved, uncounted, with hooks or without.
    if same_memory and (got.version or 0) <= (given.version or 0):
        return None

    gap = float((new - old)[changed].norm()) / (float(old[old.isfinite()].norm()) or 1)
    shown = changed.nonzero()[:4, 0]
    detail = "\n".join(
        f"{label} {' '.join(f'{value:12.6g}' for value in values[shown].tolist())}"
        for label, values in (("pack was given", old), ("unpack returns", new))
    )
    if same_memory:
        said = "a saved tensor was edited in place, and under hooks torch does not notice"
        return Difference("error", said, detail, "Edit a copy, or let pack return one.")
    if gap <= _SMALL_LOSS or _is_rounded(old, new) or _is_quantised(old, new, gap):
        return Difference(
            "note", "saved tensors lose a little precision between pack and unpack", detail
        )
    return Difference(
        "error", "unpack does not return the values that pack was given", detail, undo
    )


def _is_rounded(old: Tensor, new: Tensor) -> bool:
    if old.is_complex() or not torch.equal(old.isfinite(), new.isfinite()):
        return False
    kinds = (getattr(torch, name) for name in _SHORT_FLOATS if hasattr(torch, name))
    return any(torch.equal(old.float().to(kind).double(), new) for kind in kinds)


def _is_quantised(old: Tensor, new: Tensor, gap: float) -> bool:
    """Whether many values fell on a few levels, with errors that do not lean to one side."""
    if old.is_complex() or not gap <= _QUANTISED_LOSS:
        return False
    unbiased = abs(float(new @ old / (old @ old)) - 1) <= gap / 2
    return unbiased and len(set(new.tolist())) < len(set(old.tolist()))
