"""A call, copied so that it can be repeated after the example."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from docval.pytorch import private
from docval.pytorch.recording.scope import Scope, modules_behind

#: A replay holds some twenty float64 tensors of the input's size.
MAX_ELEMENTS = 2**23


class CannotCopy(Exception):
    """Says why, in words that follow "was not checked: "."""


@dataclass(frozen=True, eq=False)
class Input:
    """A tensor among the arguments, or a parameter or buffer of a module among them."""

    name: str
    #: On the CPU, so that the example's figures of device memory stay as they are.
    value: Tensor
    device: torch.device
    requires_grad: bool
    #: It can get a gradient: it is dense, real or complex, and no buffer or item of a container.
    differentiable: bool
    has_tangent: bool = False
    is_parameter: bool = False
    #: Whether it is a part of a permutation, as `randperm(n)[:k]` is.
    is_unique: bool = False

    def at(self, dtype: torch.dtype | None) -> Tensor:
        """A new tensor, with `dtype`'s precision if it is real or complex."""
        if dtype and self.value.is_complex():
            dtype = torch.promote_types(dtype, torch.complex64)
        elif not (dtype and self.value.is_floating_point()):
            dtype = self.value.dtype
        return self.value.to(self.device, dtype, copy=True)


Values = Mapping[Input, Tensor]


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    #: One for each of `args`.
    names: Sequence[str] = ()
    inputs: list[Input] = field(default_factory=list)
    #: Where the modules hold their inputs: a table of parameters or buffers, and the key.
    slots: list[tuple[dict[str, Any], str, Input]] = field(default_factory=list)
    #: Each module, and whether it was in training mode.
    modules: list[tuple[torch.nn.Module, bool]] = field(default_factory=list)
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
        through_lists: bool = False,
    ) -> Call:
        """The last of `parameters` may be `*name`.

        `through_lists` says that autograd also sees the tensors in a list, as it does for an op.
        """
        call = cls(function, kind=signature((args, tuple(kwargs.values()))))
        call.names = _names(parameters, args)
        named = list(zip(call.names, args, strict=True))
        owned: dict[int, Input] = {}
        for name, value in (*named, *kwargs.items()):
            for module in modules_behind(value):
                call._keep_module(module, name, owned)

        depth = int(through_lists)
        call.args = tuple(call._keep(value, name, depth, owned) for name, value in named)
        call.kwargs = {name: call._keep(v, name, depth, owned) for name, v in kwargs.items()}
        return call

    def _keep(self, value: Any, name: str, depth: int, owned: dict[int, Input]) -> Any:
        if type(value) in (list, tuple):
            items = enumerate(value)
            return type(value)(self._keep(v, f"{name}[{i}]", depth - 1, owned) for i, v in items)
        if type(value) is dict:
            return {key: self._keep(v, f"{name}[{key!r}]", -1, owned) for key, v in value.items()}
        if isinstance(value, Tensor):
            return owned.get(id(value)) or self._keep_tensor(value, name, depth >= 0)
        return _cloned(value) if isinstance(value, torch.Generator) else value

    def _keep_module(self, root: torch.nn.Module, name: str, owned: dict[int, Input]) -> None:
        for path, module in root.named_modules(prefix=name):
            self.modules.append((module, module.training))
            for table in private.tensor_tables(module):
                for key, tensor in table.items():
                    if tensor is None:
                        continue
                    if id(tensor) not in owned:
                        kept = self._keep_tensor(tensor, f"{path}.{key}", tensor.requires_grad)
                        owned[id(tensor)] = kept
                    self.slots.append((table, key, owned[id(tensor)]))

    def _keep_tensor(self, value: Tensor, name: str, seen_by_autograd: bool) -> Input:
        plain, order = private.unwrap(value)
        if type(plain) not in (Tensor, torch.nn.Parameter):
            raise CannotCopy(f"{name} is a {type(plain).__name__}, not a plain tensor")
        if plain.is_meta or plain.is_nested:
            raise CannotCopy(f"{name} is a {'meta' if plain.is_meta else 'nested'} tensor")
        if plain.numel() + sum(kept.value.numel() for kept in self.inputs) > MAX_ELEMENTS:
            raise CannotCopy(f"its inputs have more than {MAX_ELEMENTS:,} elements")
        inexact = plain.is_floating_point() or plain.is_complex()
        self.order = max(self.order, order)
        self.inputs.append(
            Input(
                name,
                plain.detach().to("cpu", copy=True),
                plain.device,
                requires_grad=plain.requires_grad or order > 0,
                differentiable=inexact and seen_by_autograd and plain.layout == torch.strided,
                has_tangent=private.has_tangent(value),
                is_parameter=isinstance(plain, torch.nn.Parameter),
                is_unique=_is_permutation(private.base_of(plain)),
            )
        )
        return self.inputs[-1]

    @property
    def of_modules(self) -> set[Input]:
        return {given for _, _, given in self.slots}

    def repeats(self, other: Call) -> bool:
        """Whether it has the very arguments of another call."""
        if (self.function, self.kind) != (other.function, other.kind):
            return False
        return len(self.inputs) == len(other.inputs) and all(
            mine.differentiable and theirs.differentiable and torch.equal(mine.value, theirs.value)
            for mine, theirs in zip(self.inputs, other.inputs, strict=True)
        )

    def mapped(self, change: Callable[[Any], Any]) -> Call:
        """The call with `change` applied to each argument, and to each item of a container."""
        args, kwargs, inputs = mapped((self.args, self.kwargs, self.inputs), change)
        slots = [(table, key, change(given)) for table, key, given in self.slots]
        return replace(self, args=args, kwargs=kwargs, inputs=inputs, slots=slots)

    def with_values(self, values: Values) -> Call:
        new = {given: replace(given, value=value) for given, value in values.items()}
        return self.mapped(lambda item: new.get(item, item) if isinstance(item, Input) else item)

    def values(self, leaves: Collection[Input] = ()) -> dict[Input, Tensor]:
        """Copies of the inputs, of which `leaves` require grad."""
        return {given: given.at(None).requires_grad_(given in leaves) for given in self.inputs}

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        """Give its globals and modules the state that they had, for as long as it is run."""
        with contextlib.ExitStack() as stack:
            if self.scope:
                stack.enter_context(self.scope.restored())
            for table, key, _ in self.slots:
                stack.callback(table.__setitem__, key, table.get(key))
            for module, training in self.modules:
                stack.callback(setattr, module, "training", module.training)
                module.training = training
            yield

    def run(self, values: Values) -> list[Tensor]:
        """Call it with copies of `values`, which it may edit. Gives each tensor that it returns."""
        return self.run_on(self.copies(values))

    def copies(self, values: Values) -> dict[Input, Tensor]:
        # A module's parameter stays a leaf, since a backward may fill or read its `grad`.
        owned = self.of_modules
        return {
            given: value if given in owned and value.requires_grad else value.clone()
            for given, value in values.items()
        }

    def run_on(self, tensors: Values) -> list[Tensor]:
        # An argument that names the dtype of the inputs follows them to another precision.
        dtypes = {given.value.dtype: tensor.dtype for given, tensor in tensors.items()}

        def actual(value: Any) -> Any:
            if isinstance(value, Input):
                return tensors[value]
            if isinstance(value, torch.dtype) and value == torch.float32:
                return dtypes.get(value, value)
            return _cloned(value) if isinstance(value, torch.Generator) else value

        for table, key, given in self.slots:
            table[key] = tensors[given]
        args, kwargs = mapped((self.args, self.kwargs), actual)
        return list(tensors_in(self.function(*args, **kwargs)))


def _names(parameters: Sequence[str], args: Sequence[Any]) -> list[str]:
    plain = [name for name in parameters if not name.startswith("*")]
    starred = parameters[-1][1:] if len(plain) < len(parameters) else "args"
    names = plain[: len(args)]
    for position, value in enumerate(args[len(plain) :]):
        shaped = isinstance(value, Tensor) and not value.is_nested
        names.append(f"{starred}[{position}]" + (f" (shape {list(value.shape)})" if shaped else ""))
    return names


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(mapped(item, change) for item in value)
    if type(value) is dict:
        return {key: mapped(item, change) for key, item in value.items()}
    return change(value)


def _is_permutation(tensor: Tensor) -> bool:
    if tensor.dtype != torch.int64 or tensor.layout != torch.strided or not tensor.dim():
        return False
    return bool(
        (tensor.sort().values == torch.arange(tensor.shape[-1], device=tensor.device)).all()
    )


def _cloned(generator: torch.Generator) -> torch.Generator:
    return torch.Generator(generator.device).set_state(generator.get_state())


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def signature(value: object) -> object:
    """Equal for arguments that differ only in the values of their tensors."""
    if isinstance(value, Tensor):
        return () if value.is_nested else (tuple(value.shape), value.dtype, value.requires_grad)
    if isinstance(value, list | tuple):
        return tuple(map(signature, value[:16]))
    return value if type(value) in (bool, int, float, str) else id(value)
