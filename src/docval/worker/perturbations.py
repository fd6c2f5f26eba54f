"""Changes one thing about a run, so that the outputs which depend on it change too.

Functions are replaced as objects, wherever the example's code holds them, so aliases are covered.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import datetime
import functools
import gc
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from docval.core.model import Effects, Plan
from docval.worker.importing import when_imported
from docval.worker.requirements import needs_device

#: Their own calls get true answers, or their timeouts and device checks would go wrong.
_LIBRARIES = sys.stdlib_module_names | {"docval", "numpy", "torch"}
#: Every field of the date changes. It goes back, so that no file looks old enough to delete.
_SHIFT = -datetime.timedelta(days=397, hours=1, minutes=1, seconds=1)
#: Seconds that pass with each reading of a clock.
_TICK = 61.37
#: `fesetround`'s codes for down and up: on x86, then on ARM.
_ROUNDING_MODES = ((0x400, 0x800000), (0x800, 0x400000))
_MOST_IDENTIFIERS = 100

#: By the method of `Perturbation` that handles their calls, then by module.
_WATCHED = {
    "clock": {
        "time": "time time_ns perf_counter perf_counter_ns monotonic monotonic_ns process_time "
        "process_time_ns thread_time",
        "timeit": "default_timer timeit Timer.timeit",
        "datetime": "datetime.now datetime.utcnow date.today",
    },
    "calendar": {"time": "ctime asctime localtime gmtime strftime"},
    "machine": {
        "os": "cpu_count process_cpu_count",
        "multiprocessing": "cpu_count",
        "torch": "get_num_threads get_num_interop_threads set_num_threads set_num_interop_threads "
        "initial_seed random.initial_seed",
        "__main__": "hash",
    },
    "identifier": {
        "__main__": "id",
        "torch": "Tensor.data_ptr UntypedStorage.data_ptr TypedStorage.data_ptr",
        "os": "getpid",
        "socket": "gethostname",
        "platform": "node",
        "getpass": "getuser",
    },
    "entropy": {
        "os": "urandom",
        "random": "_urandom Random.seed seed",
        "tempfile": "mkdtemp mkstemp mktemp NamedTemporaryFile",
        "torch": "seed random.seed Generator.seed autograd.profiler.profile._start_trace",
        "torch.utils.benchmark": "Timer._timeit",
    },
    "generator": {
        "random": "setstate",
        "numpy.random": "set_state",
        "torch": "set_rng_state random.set_rng_state",
    },
    "device": {
        "torch": "backends.mps.is_available "
        + " ".join(
            f"{device}.{query}"
            for device in ("cuda", "mps", "xpu", "accelerator")
            for query in ("is_available", "device_count", "memory_allocated", "memory_reserved")
        )
        + " cuda.max_memory_allocated cuda.max_memory_reserved"
    },
    "poison": {"numpy": "empty empty_like"},
    "signs": {
        "torch": "svd qr Tensor.svd Tensor.qr linalg.svd linalg.qr linalg.eig linalg.eigh",
        "numpy.linalg": "svd qr eig eigh",
        "scipy.linalg": "svd qr eig eigh",
    },
}
_HANDLERS = {
    "probe": ("clock", "calendar", "machine", "identifier", "entropy", "generator", "device"),
    "device": ("device",),
    "signs": ("signs",),
}
#: The results whose columns, and those whose rows, change their sign together.
_FACTORS = {
    "svd": ((0,), (2,)),
    "torch.svd": ((0, 2), ()),
    "qr": ((0,), (1,)),
    "eig": ((1,), ()),
    "eigh": ((1,), ()),
}


class Perturbation:
    """Applies that of a plan, and notes the calls that it meets."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._consulted: set[str] = set()
        self._identifiers: list[str] = []
        self._device_reason: str | None = None
        self._vectors = 0
        self._elapsed = 0.0
        self._chosen: set[str] = set()
        #: By the `id` of the original, which this keeps alive.
        self._stand_ins: dict[int, tuple[object, object]] = {}

    def take_effects(self, generators: int) -> Effects:
        """What the statement that just ran did. `generators` is as in `Effects`."""
        torch = sys.modules.get("torch")
        dtype = str(torch.get_default_dtype()).removeprefix("torch.") if torch else "float32"
        consulted, self._consulted = frozenset(self._consulted), set()
        identifiers, self._identifiers = tuple(self._identifiers[-_MOST_IDENTIFIERS:]), []
        device, self._device_reason = self._device_reason, None
        drew = bool(generators) or "generator" in consulted
        return Effects(drew, generators, dtype, consulted, identifiers, device, self._vectors)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        kind = self._plan.perturbation
        with contextlib.ExitStack() as stack:
            for handler in _HANDLERS.get(kind or "", ()) + ("poison",) * (kind in _POISONS):
                for module, paths in _WATCHED[handler].items():
                    watch = functools.partial(self._watch, stack, handler, module, paths.split())
                    stack.enter_context(when_imported(module, watch))
            _replace_aliases(dict(self._stand_ins.items()))
            stack.callback(
                lambda: _replace_aliases({id(b): (b, a) for a, b in self._stand_ins.values()})
            )
            if kind:
                stack.enter_context(when_imported("torch", lambda: self._change_torch(stack)))
            if kind == "rounding":
                set_mode = ctypes.CDLL(None).fesetround
                stack.callback(set_mode, 0)
                any(set_mode(mode) == 0 for mode in _ROUNDING_MODES[self._plan.variant])
            yield

    def _change_torch(self, stack: contextlib.ExitStack) -> None:
        from docval.pytorch import runtime

        if change := runtime.PERTURBATIONS.get(self._plan.perturbation or ""):
            stack.enter_context(change())

    def _watch(
        self, stack: contextlib.ExitStack, handler: str, module: str, paths: list[str]
    ) -> None:
        for path in paths:
            *owners, name = path.split(".")
            with contextlib.suppress(AttributeError):  # Not every version has every function.
                owner = functools.reduce(getattr, owners, sys.modules[module])
                if module == "__main__" and hasattr(owner, name):
                    continue
                original = getattr(builtins if module == "__main__" else owner, name)
                handle = functools.partial(getattr(self, f"_{handler}"), f"{module}.{path}")
                stand_in = _stand_in(original, handle, handler in _FOR_EVERY_CALLER)
                # Only a method takes the object that it is called on.
                if not isinstance(owner, type) or hasattr(original, "__self__"):
                    stand_in = staticmethod(stand_in)
                self._stand_ins[id(original)] = original, stand_in
                stack.callback(_set, owner, name, vars(owner).get(name))
                _set(owner, name, stand_in)

    # Each handler gets the function's full name, the function and its arguments.

    def _clock(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        self._consulted.add("clock")
        self._elapsed += _TICK
        reading = function(*arguments, **options)
        if isinstance(reading, datetime.date):
            return reading + _SHIFT + datetime.timedelta(seconds=self._elapsed)
        seconds = self._elapsed + _SHIFT.total_seconds() * name.startswith("time.time")
        return reading + (int(seconds * 1e9) if name.endswith("_ns") else seconds)

    def _calendar(self, name: str, function: Any, *arguments: Any) -> Any:
        if len(arguments) > (name == "time.strftime"):
            return function(*arguments)
        now = self._clock("time.time", time.time)
        takes_fields = name in ("time.strftime", "time.asctime")
        return function(*arguments, time.localtime(now) if takes_fields else now)

    def _machine(self, name: str, function: Any, *arguments: Any) -> Any:
        answer = function(*arguments)
        # What the example has set is no fact of the machine. Python salts only the hash of text.
        self._chosen.add(name.replace(".set_", ".get_") if ".set_" in name else "")
        chosen = name in self._chosen or (name.endswith("seed") and answer != self._plan.seed)
        if answer is None or chosen or not all(map(_holds_text, arguments)):
            return answer
        self._consulted.add("machine")
        return answer + 1

    def _identifier(self, name: str, function: Any, *arguments: Any) -> Any:
        # A false address or host could do harm, so the parent changes these in the output instead.
        if answer := function(*arguments):
            self._consulted.add("machine")
            self._identifiers += [str(answer), *([hex(answer)] if isinstance(answer, int) else [])]
        return answer

    def _entropy(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        seeded = name.endswith("seed") and isinstance([None, *arguments][-1], int | str)
        if not seeded and not _importing():
            self._consulted.add("entropy")
        return function(*arguments, **options)

    def _generator(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        self._consulted.add("generator")
        return function(*arguments, **options)

    def _device(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        from docval.pytorch import runtime

        device = name.split(".")[-2].replace("accelerator", "cuda")
        absent = runtime.device_memory(device) is None
        self._device_reason = needs_device(device) if absent else "depends on which device there is"
        answer = function(*arguments, **options)
        if self._plan.perturbation != "device":
            return answer
        return not answer if isinstance(answer, bool) else answer + 1

    def _poison(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        numpy, array = sys.modules["numpy"], function(*arguments, **options)
        if type(array) is numpy.ndarray and (kind := array.dtype.kind) in "fciub":
            if self._plan.perturbation == "poison":
                array.fill(kind != "b" and Plan.POISON)
            else:
                array.fill(numpy.iinfo(array.dtype).max if kind in "iu" else numpy.nan)
        return array

    def _signs(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        """Number the vectors, and turn those whose number has the bit `variant` set."""
        results = function(*arguments, **options)
        places = _FACTORS.get(name.replace("Tensor.", "")) or _FACTORS[name.rpartition(".")[2]]
        with contextlib.suppress(Exception):  # It was asked for no vectors, or ran under `vmap`.
            if not isinstance(results, tuple):
                return results
            columns, rows = ([_writable(results[i]) for i in side] for side in places)
            columns = [matrix for matrix in columns if matrix.ndim > 1]
            shapes = [matrix.shape[-1] for matrix in columns] + [m.shape[-2] for m in rows]
            turn = 1j if "complex" in str([*columns, *rows][0].dtype) else -1
            batch = [*columns, *rows][0].shape[:-2]
            for *place, k in itertools.product(*map(range, batch), range(max(shapes))):
                self._vectors += 1
                if self._vectors >> self._plan.variant & 1:
                    for matrix in columns:
                        matrix[*place, :, k : k + 1] *= turn
                    for matrix in rows:
                        matrix[*place, k : k + 1] *= turn.conjugate()
        return results


_POISONS = ("probe", "poison")
_FOR_EVERY_CALLER = ("entropy", "generator", "poison", "signs")


def _stand_in(original: Any, handle: Callable[..., Any], for_every_caller: bool) -> Any:
    @functools.wraps(original)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        caller = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        if caller == "docval" or (caller in _LIBRARIES and not for_every_caller):
            return original(*arguments, **options)
        return handle(original, *arguments, **options)

    return stand_in


def _set(owner: Any, name: str, value: object) -> None:
    """Set an attribute, or remove it for None. `setattr` would refuse a class written in C."""
    is_class = isinstance(owner, type)
    attributes = gc.get_referents(vars(owner))[0] if is_class else vars(owner)
    attributes[name] = value
    if value is None:
        del attributes[name]
    if is_class:
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _replace_aliases(pairs: dict[int, tuple[object, object]]) -> None:
    """In each module but the libraries', put the second of a pair where the first is."""
    for name, module in list(sys.modules.items()) if pairs else ():
        if name.partition(".")[0] not in _LIBRARIES and isinstance(module, type(sys)):
            names = object.__getattribute__(module, "__dict__")
            names.update({k: pairs[id(v)][1] for k, v in list(names.items()) if id(v) in pairs})


def _importing() -> bool:
    frame = sys._getframe()
    while frame.f_back and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame.f_back is not None


def _holds_text(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return any(map(_holds_text, value))
    return isinstance(value, str | bytes) and bool(value)


def _writable(array: Any) -> Any:
    """A tensor's data, so that autograd does not count a change."""
    return array.data if hasattr(array, "grad_fn") else array
