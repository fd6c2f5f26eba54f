"""A call of a Function, copied so that it can be repeated after the example."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd import forward_ad

from docval.pytorch import private
from docval.pytorch.checks.gradient.scope import Scope

#: A replay holds some twenty float64 tensors of the input's size.
MAX_ELEMENTS = 2**23


class CannotCopy(Exception):
    """Says why, in words that follow "was not checked: "."""


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    #: On the CPU, so that the example's figures of device memory stay as they are.
    value: torch.Tensor
    device: torch.device
    requires_grad: bool
    #: Autograd sees it: it is a dense, real or complex argument, and not inside a container.
    differentiable: bool
    has_tangent: bool = False

    def at(self, dtype: torch.dtype | None) -> torch.Tensor:
        """A new tensor, with `dtype`'s precision if it is real or complex."""
        if dtype and self.value.is_complex():
            dtype = torch.promote_types(dtype, torch.complex64)
        elif not (dtype and self.value.is_floating_point()):
            dtype = self.value.dtype
        return self.value.to(self.device, dtype, copy=True)


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    #: One for each of `args`.
    names: Sequence[str] = ()
    inputs: list[Input] = field(default_factory=list)
    #: How many `torch.func` transforms differentiated it.
    order: int = 0
    #: The `signature` of its arguments.
    kind: object = None
    scope: Scope | None = None

    @classmethod
    def copy(
        cls,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        parameters: Sequence[str],
        through_lists: bool,
    ) -> Call:
        """`through_lists` says that autograd also sees the tensors in a list, as for an op."""
        call = cls(function, kind=signature((args, tuple(kwargs.values()))))
        names = [*parameters, *(f"argument {i + 1}" for i in range(len(parameters), len(args)))]
        call.names, depth = names[: len(args)], int(through_lists)
        call.args = tuple(call._keep(a, n, depth) for a, n in zip(args, call.names, strict=True))
        call.kwargs = {name: call._keep(value, name, depth) for name, value in kwargs.items()}
        return call

    def _keep(self, value: Any, name: str, depth: int) -> Any:
        if type(value) in (list, tuple):
            return type(value)(
                self._keep(v, f"{name}[{i}]", depth - 1) for i, v in enumerate(value)
            )
        if type(value) is dict:
            return {key: self._keep(v, f"{name}[{key!r}]", -1) for key, v in value.items()}
        if isinstance(value, torch.Generator):
            return _cloned(value)
        if not isinstance(value, torch.Tensor):
            return value
        plain, order = private.unwrap(value)
        if type(plain) not in (torch.Tensor, torch.nn.Parameter):
            raise CannotCopy(f"{name} is a {type(plain).__name__}, not a plain tensor")
        if plain.is_meta or plain.is_nested:
            raise CannotCopy(f"{name} is a {'meta' if plain.is_meta else 'nested'} tensor")
        if plain.numel() + sum(kept.value.numel() for kept in self.inputs) > MAX_ELEMENTS:
            raise CannotCopy(f"its inputs have more than {MAX_ELEMENTS:,} elements")
        inexact = plain.is_floating_point() or plain.is_complex()
        tangent = forward_ad.unpack_dual(value).tangent  # type: ignore[no-untyped-call]
        self.order = max(self.order, order)
        self.inputs.append(
            Input(
                name,
                plain.detach().to("cpu", copy=True),
                plain.device,
                requires_grad=plain.requires_grad or order > 0,
                differentiable=inexact and depth >= 0 and plain.layout == torch.strided,
                has_tangent=tangent is not None,
            )
        )
        return self.inputs[-1]

    def repeats(self, other: Call) -> bool:
        """Whether it has the very arguments of another call."""
        if (self.function, self.kind) != (other.function, other.kind):
            return False
        return len(self.inputs) == len(other.inputs) and all(
            mine.differentiable and theirs.differentiable and torch.equal(mine.value, theirs.value)
            for mine, theirs in zip(self.inputs, other.inputs, strict=True)
        )

    def run(self, values: Mapping[Input, torch.Tensor]) -> list[torch.Tensor]:
        """Apply it to copies of `values`, which it may edit. Gives each tensor that it returns."""

        def rebuild(value: Any) -> Any:
            if isinstance(value, Input):
                return values[value].clone()
            if type(value) in (list, tuple):
                return type(value)(map(rebuild, value))
            if type(value) is dict:
                return {key: rebuild(item) for key, item in value.items()}
            return _cloned(value) if isinstance(value, torch.Generator) else value

        return list(tensors_in(self.function(*rebuild(self.args), **rebuild(self.kwargs))))


def _cloned(generator: torch.Generator) -> torch.Generator:
    return torch.Generator(generator.device).set_state(generator.get_state())


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def signature(value: object) -> object:
    """Equal for arguments that differ only in the values of their tensors."""
    if isinstance(value, torch.Tensor):
        return () if value.is_nested else (tuple(value.shape), value.dtype, value.requires_grad)
    if isinstance(value, list | tuple):
        return tuple(map(signature, value[:16]))
    return value if type(value) in (bool, int, float, str) else id(value)
