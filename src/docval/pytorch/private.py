"""Every private name of torch that the checks use. `has` tells whether this torch has it."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils._python_dispatch

#: Feature and the names under `torch` that it needs.
FEATURES = {
    "transforms": (
        "autograd.function.custom_function_call",
        "_C._functorch.get_unwrapped",
        "_C._functorch.is_batchedtensor",
        "_C._functorch.is_gradtrackingtensor",
        "_C._functorch.is_functorch_wrapped_tensor",
        "_C._functorch.maybe_get_bdim",
    ),
    "passes": ("_C._current_graph_task_id",),
    "dual": ("_make_dual",),
    "hiding": ("_C.DisableTorchFunction", "_C._DisableTorchDispatch", "_C._DisableFuncTorch"),
    "profiler": ("_C._autograd._profiler_enabled",),
    "raw": ("_C._autograd.SavedTensor.register_hooks", "_C._FunctionBase._raw_saved_tensors"),
    "older frames": ("_C._dynamo.eval_frame.skip_code",),
    "frames": (
        "_C._dynamo.eval_frame.set_code_exec_strategy",
        "_C._dynamo.eval_frame._FrameExecStrategy",
        "_C._dynamo.eval_frame._FrameAction",
    ),
}

RAW_PREFIX = "_raw_saved_"
RAW_OF_FUNCTION = "_raw_saved_tensors"
RAW_PROPERTIES = ("data", "unpack_hook")
#: The methods of a Function's node that the engine calls.
BACKWARD_ENTRIES = ("apply", "apply_boxed")
#: What torch itself keeps on a `ctx`.
CTX_ATTRIBUTES = ("_pt_metadata",)

_torch: Any = torch


@functools.cache
def has(feature: str) -> bool:
    try:
        operator.attrgetter(*FEATURES[feature])(torch)
    except AttributeError:
        return False
    return True


def checkpoint_opener() -> tuple[object, str]:
    """The owner and the name of the function that `torch.save` opens its file with."""
    return torch.serialization, "_open_zipfile_writer"


def _module_hooks() -> list[Any]:
    tables = vars(torch.nn.modules.module)
    kinds = ["forward", "forward_pre", "backward", "backward_pre"]
    kinds += ["buffer_registration", "module_registration", "parameter_registration"]
    return [tables[f"_global_{kind}_hooks"] for kind in kinds]


def _optimizer_hooks() -> list[Any]:
    module = sys.modules["torch.optim.optimizer"]
    return [module._global_optimizer_pre_hooks, module._global_optimizer_post_hooks]


def _default_device() -> str:
    # The public getter imports a module, and may create a tensor on the device.
    context = getattr(_torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return "cpu" if context is None else str(context.device)


def _has_default_hooks() -> bool:
    autograd = _torch._C._autograd
    if hasattr(autograd, "_top_saved_tensors_default_hooks"):
        return autograd._top_saved_tensors_default_hooks(True) is not None
    # Older versions tell only by refusing to ban hooks while some are set.
    ban = autograd._saved_tensors_hooks_get_disabled_error_message()
    try:
        autograd._saved_tensors_hooks_disable("")
    except RuntimeError:
        return True
    finally:
        _put_ban(ban)
    return False


SETTINGS: dict[str, Callable[[], object]] = {
    "default device": _default_device,
    "print options": lambda: dict(vars(_torch._tensor_str.PRINT_OPTS)),
    "default saved-tensor hooks": _has_default_hooks,
    "ban on saved-tensor hooks": (
        lambda: _torch._C._autograd._saved_tensors_hooks_get_disabled_error_message()
    ),
    "global module hooks": lambda: sum(map(len, _module_hooks())),
    "global optimizer hooks": lambda: sum(map(len, _optimizer_hooks())),
    "torch function modes": lambda: _torch._C._len_torch_function_stack(),
    "torch dispatch modes": lambda: _torch._C._len_torch_dispatch_stack(),
    "forward AD level": lambda: _torch.autograd.forward_ad._current_level,
    "multithreaded backward": lambda: _torch._C._is_multithreading_enabled(),
    "profiler": lambda: _torch._C._autograd._profiler_enabled(),
    "validation of distributions": lambda: _torch.distributions.Distribution._validate_args,
}


def _put_default_hooks(present: object) -> None:
    while not present and _has_default_hooks():
        _torch._C._autograd._pop_saved_tensors_default_hooks()


def _put_ban(message: object) -> None:
    if message is None:
        _torch._C._autograd._saved_tensors_hooks_enable()
    else:
        _torch._C._autograd._saved_tensors_hooks_disable(message)


def _trim_hooks(tables: Callable[[], list[Any]]) -> Callable[[Any], None]:
    def trim(count: int) -> None:
        # Handles are numbered in order, so the newest hooks have the highest keys.
        hooks = [(key, table) for table in tables() for key in table]
        for key, table in sorted(hooks, key=operator.itemgetter(0))[count:]:
            del table[key]

    return trim


def _put_function_modes(depth: int) -> None:
    while _torch._C._len_torch_function_stack() > depth:
        _torch._C._pop_torch_function_stack()
    if not depth:
        _torch._GLOBAL_DEVICE_CONTEXT.device_context = None


def _put_dispatch_modes(depth: int) -> None:
    for mode in reversed(_torch.utils._python_dispatch._get_current_dispatch_mode_stack()[depth:]):
        mode.__exit__(None, None, None)


def _put_dual_level(level: int) -> None:
    while _torch.autograd.forward_ad._current_level > level:
        _torch.autograd.forward_ad.exit_dual_level()


#: How to put each of `SETTINGS` back, where that can be done.
SETTERS: dict[str, Callable[[Any], object]] = {
    "default device": lambda name: _torch.set_default_device(None if name == "cpu" else name),
    "print options": lambda options: vars(_torch._tensor_str.PRINT_OPTS).update(options),
    "default saved-tensor hooks": _put_default_hooks,
    "ban on saved-tensor hooks": _put_ban,
    "global module hooks": _trim_hooks(_module_hooks),
    "global optimizer hooks": _trim_hooks(_optimizer_hooks),
    "torch function modes": _put_function_modes,
    "torch dispatch modes": _put_dispatch_modes,
    "forward AD level": _put_dual_level,
    "multithreaded backward": lambda on: _torch._C._set_multithreading_enabled(on),
    "validation of distributions": torch.distributions.Distribution.set_default_validate_args,
    # The public setter imports the compiler.
    "deterministic algorithms": lambda on: _torch._C._set_deterministic_algorithms(on),
}


def compiler_stance() -> object:
    frames = sys.modules["torch._dynamo.eval_frame"]
    return frames._stance.stance if hasattr(torch.compiler, "set_stance") else "default"


# Functions


def function_base() -> Any:
    return _torch.autograd.function._SingleLevelFunction


def apply_owner() -> Any:
    """The class on which `apply` is to be replaced. From torch 2.14 that of `Function` is in C."""
    is_python = isinstance(vars(torch.autograd.Function)["apply"], classmethod)
    return function_base() if is_python else torch.autograd.Function


def native_apply(function: Any) -> Any:
    return vars(_torch._C._FunctionBase)["apply"].__get__(None, function)


def node_class(function: Any) -> Any:
    return function._backward_cls


def transform_entry() -> tuple[Any, str]:
    """The module and name of what `Function.apply` calls under a `torch.func` transform."""
    return _torch.autograd.function, "custom_function_call"


def unwrap(tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
    """One sample of a tensor inside `torch.func` transforms, and how many differentiate it."""
    if not has("transforms"):
        return tensor, 0
    functorch, batch_dims, order = _torch._C._functorch, [], 0
    while functorch.is_functorch_wrapped_tensor(tensor):
        if functorch.is_batchedtensor(tensor):
            batch_dims.append(functorch.maybe_get_bdim(tensor))
        elif functorch.is_gradtrackingtensor(tensor):
            order += tensor.requires_grad
        tensor = functorch.get_unwrapped(tensor)
    for dim in reversed(batch_dims):
        tensor = tensor.select(dim, 0)
    return tensor, order


def backward_pass() -> int:
    """The serial number of the backward pass that is running; -1 outside one."""
    return int(_torch._C._current_graph_task_id()) if has("passes") else -1


def make_dual(primal: torch.Tensor, tangent: torch.Tensor, level: int) -> Any:
    # The public function first compiles TorchScript decompositions, which takes seconds.
    if has("dual"):
        return _torch._make_dual(primal, tangent, level=level)
    return _torch.autograd.forward_ad.make_dual(primal, tangent, level=level)


def has_tangent(tensor: torch.Tensor) -> bool:
    def look() -> bool:
        return _torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None

    if not has("transforms") or not _torch._C._functorch.is_gradtrackingtensor(tensor):
        return look()
    # The tangent of `torch.func.jvp` is out of sight inside `hidden`.
    keys, exclude = _torch._C.DispatchKey, _torch._C._SetExcludeDispatchKeyGuard
    with (
        exclude(keys.FuncTorchDynamicLayerFrontMode, False),
        exclude(keys.FuncTorchDynamicLayerBackMode, False),
    ):
        return look()


def base_of(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor that this one is a view of, or else itself."""
    return tensor if tensor._base is None else tensor._base


def tensor_tables(module: torch.nn.Module) -> list[dict[str, Any]]:
    return [table for table in (module._parameters, module._buffers) if isinstance(table, dict)]


def traced_apply() -> tuple[Any, str]:
    """The class and name of the method by which the compiler traces `Function.apply`."""
    from torch._dynamo.variables.misc import AutogradFunctionVariable

    return AutogradFunctionVariable, "call_apply"


def being_traced(variable: Any, tracer: Any) -> tuple[Any, types.CodeType, Any, Any]:
    """The Function, and the code, globals and locals of the call that is being compiled."""
    root = tracer.output.root_tx
    return variable.fn_cls, root.f_code, root.f_globals, root.f_locals


def version(tensor: torch.Tensor) -> int | None:
    """How often the tensor was edited in place."""
    return None if tensor.is_inference() else getattr(tensor, "_version", None)


# Custom ops


def _closure(function: Any) -> dict[str, Any]:
    code, cells = getattr(function, "__code__", None), getattr(function, "__closure__", None)
    if code is None or cells is None:
        return {}
    return {name: cell.cell_contents for name, cell in zip(code.co_freevars, cells, strict=True)}


class CustomOp:
    """The op behind a Function that `torch.library` generated."""

    def __init__(self, op: Any, registration: Any) -> None:
        self.op = op
        self._registration = registration

    @classmethod
    def behind(cls, function: Any) -> CustomOp | None:
        if not function.__name__.startswith("GeneratedBackwardFor_"):
            return None
        names = _closure(function.forward)
        names = _closure(names.get("orig_forward")) or names
        return cls(names["op"], names["info"]) if {"op", "info"} <= set(names) else None

    @property
    def name(self) -> str:
        return str(self.op.name())

    @property
    def backward(self) -> Any:
        return getattr(self._registration, "_backward_fn", None)

    @property
    def methods(self) -> list[Any]:
        found = (getattr(self._registration, n, None) for n in ("_init_fn", "_setup_context_fn"))
        return [self.backward, *filter(None, found)]

    @property
    def parameters(self) -> list[str]:
        return [argument.name for argument in self.op._schema.arguments]

    @property
    def mutated(self) -> list[str]:
        """The parameters that its schema says it edits."""
        arguments = self.op._schema.arguments
        return [each.name for each in arguments if each.alias_info and each.alias_info.is_write]

    def arguments(self, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The op's arguments, from those of the generated Function."""
        if hasattr(args[-1], "input_spec"):  # Lists of tensors arrive flattened.
            args = _torch.utils._pytree.tree_unflatten(list(args[:-1]), args[-1].input_spec)
        return tuple(args[:-1]), dict(args[-1].keyword_only_args)


# Saved tensors


def raw_class() -> Any:
    return _torch._C._autograd.SavedTensor


def raw_tensors_of_function(node: Any) -> tuple[Any, ...]:
    return tuple(_torch._C._FunctionBase._raw_saved_tensors.__get__(node))


def was_freed(node: Any, name: str) -> bool:
    """Tells a released tensor from a saved None. Only for one that has no hooks to run."""
    try:
        getattr(node, f"_saved_{name}", None)
    except RuntimeError:
        return True
    return False


def is_saved_by_its_own_node(tensor: torch.Tensor) -> bool:
    """In a pack hook: whether the tensor is an output of the op that saves it."""
    if tensor._base is not None or tensor.grad_fn is None:
        return False
    node: Any = tensor.grad_fn
    return bool(node._sequence_nr() == _torch._C._autograd._get_sequence_nr() - 1)


def is_python_node(node: Any) -> bool:
    return isinstance(node, _torch._C._FunctionBase)


def engine_entry() -> tuple[Any, str]:
    """The module and name of the function through which every backward pass starts."""
    return torch.autograd, "_engine_run_backward"


def incoming_gradients(node: Any) -> list[torch.Tensor]:
    """Empty tensors like those that a node is given."""
    return [
        torch.empty(each.shape, dtype=getattr(each, "dtype", None)) for each in node._input_metadata
    ]


def checkpoint_generator(module: Any) -> str:
    """The name of what `checkpoint` calls without `use_reentrant`: `fn`, `args` and `kwargs`."""
    name = "_checkpoint_without_reentrant_generator"
    return f"{name}_impl" if hasattr(module, f"{name}_impl") else name  # Since torch 2.14.


def fake_mode() -> Any:
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return _torch._subclasses.FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)


def gradient_shape(node: Any, position: int) -> list[int] | None:
    try:
        return list(node._input_metadata[position].shape)
    except (AttributeError, IndexError, RuntimeError, TypeError):
        return None


# Staying out of sight


def dispatch_mode() -> Any:
    """A base for dispatch modes that leave `torch.compile` and `torch.cond` as they are."""

    class Mode(_torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
        supports_higher_order_operators = True

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # Or the first op imports the compiler. `never_compile` does the job.

    return Mode


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """Ops inside are not seen by the example's modes, subclasses and transforms."""
    if not has("hiding"):
        yield
        return
    c = _torch._C
    with c.DisableTorchFunction(), c._DisableTorchDispatch(), c._DisableFuncTorch():
        yield


def is_recording() -> bool:
    """Whether a profiler, tracer or CUDA graph would show an op of ours to the example."""
    if (has("profiler") and _torch._C._autograd._profiler_enabled()) or _torch.jit.is_tracing():
        return True
    cuda = _torch.cuda
    return bool(
        cuda.is_initialized() and (cuda.is_current_stream_capturing() or cuda.get_sync_debug_mode())
    )


def never_compile(function: Any, callees: bool) -> None:
    """Keep `torch.compile` from tracing a function, and perhaps what it calls."""
    if has("frames") and isinstance(function, types.FunctionType):
        frames = _torch._C._dynamo.eval_frame
        action = frames._FrameAction
        strategy = frames._FrameExecStrategy(
            action.SKIP, action.SKIP if callees else action.DEFAULT
        )
        frames.set_code_exec_strategy(function.__code__, strategy)
    elif has("older frames") and isinstance(function, types.FunctionType):
        _torch._C._dynamo.eval_frame.skip_code(function.__code__)
