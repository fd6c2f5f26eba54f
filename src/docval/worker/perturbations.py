"""Changes one thing about a run, so that the outputs which depend on it change too."""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import functools
import itertools
import sys
import time
from collections.abc import Collection, Iterator
from types import FrameType
from typing import Any

from docval.core.gaps import Gap, Need
from docval.core.model import Effects, Plan
from docval.worker.importing import when_imported
from docval.worker.stand_ins import StandIns, is_library

#: Every field of the date changes. It goes back, so that no file looks old enough to delete.
_SHIFT = -datetime.timedelta(days=397, hours=1, minutes=1, seconds=1)
#: Seconds that pass with each reading of a clock.
_TICK = 61.37
#: `fesetround`'s codes for down, up and to the nearest: on x86, then on ARM.
_ROUNDING_MODES = ((0x400, 0x800000), (0x800, 0x400000), (0,))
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
    "seeds": {
        "random": "seed",
        "numpy.random": "seed",
        "torch": "manual_seed random.manual_seed Generator.manual_seed",
    },
    "poison": {"numpy": "empty empty_like"},
    "signs": {
        "torch": "svd qr Tensor.svd Tensor.qr linalg.svd linalg.qr linalg.eig linalg.eigh",
        "numpy.linalg": "svd qr eig eigh",
        "scipy.linalg": "svd qr eig eigh",
    },
}
_HANDLERS: dict[str | None, Collection[str]] = {
    "probe": [handler for handler in _WATCHED if handler not in ("signs", "seeds")],
    **{kind: [kind] for kind in ("poison", "device", "signs", "seeds")},
}
#: The others leave alone the calls that torch, NumPy and the standard library make.
_FOR_EVERY_CALLER = ("entropy", "generator", "poison", "signs")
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
        self._device_gap: Gap | None = None
        self._vectors = 0
        self._calls = 0
        self._elapsed = 0.0
        self._chosen: set[str] = set()

    def take_effects(self, generators: int) -> Effects:
        """What the statement that just ran did. `generators` is as in `Effects`."""
        torch = sys.modules.get("torch")
        dtype = str(torch.get_default_dtype()).removeprefix("torch.") if torch else "float32"
        consulted, self._consulted = frozenset(self._consulted), set()
        identifiers, self._identifiers = tuple(self._identifiers[-_MOST_IDENTIFIERS:]), []
        device, self._device_gap = self._device_gap, None
        drew = bool(generators) or "generator" in consulted
        return Effects(
            drew, generators, dtype, consulted, identifiers, device, self._vectors, self._calls
        )

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        kind = self._plan.perturbation
        with StandIns() as stack:
            for handler in _HANDLERS.get(kind, ()):
                for module in _WATCHED[handler]:
                    watch = functools.partial(self._watch, stack, handler, module)
                    stack.enter_context(when_imported(module, watch))
            stack.cover_aliases()
            if kind:
                stack.enter_context(when_imported("torch", lambda: _change_torch(stack, kind)))
            if kind == "steps":
                stack.callback(sys.setprofile, sys.getprofile())
                sys.setprofile(self._count)
            if kind in ("rounding", "steps"):
                set_mode = ctypes.CDLL(None).fesetround
                stack.callback(set_mode, 0)
                any(set_mode(mode) == 0 for mode in _ROUNDING_MODES[self._plan.variant])
            yield

    def _count(self, frame: FrameType, event: str, argument: object) -> None:
        self._calls += event.endswith("call") and not is_library(frame)

    def _watch(self, stand_ins: StandIns, handler: str, module: str) -> None:
        for path in _WATCHED[handler][module].split():
            handle = functools.partial(getattr(self, f"_{handler}"), f"{module}.{path}")
            stand_ins.add(module, path, handle, handler in _FOR_EVERY_CALLER)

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

    def _machine(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        answer = function(*arguments, **options)
        # What the example has set is no fact of the machine. Python salts only the hash of text.
        if ".set_" in name:
            self._chosen.add(name.replace(".set_", ".get_"))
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

    def _seeds(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        def moved(value: object) -> object:
            return value ^ self._plan.variant if isinstance(value, int) else value

        return function(*map(moved, arguments), **{key: moved(it) for key, it in options.items()})

    def _generator(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        self._consulted.add("generator")
        return function(*arguments, **options)

    def _device(self, name: str, function: Any, *arguments: Any, **options: Any) -> Any:
        from docval.pytorch import runtime

        device = name.split(".")[-2].replace("accelerator", "cuda")
        absent = runtime.device_memory(device) is None
        self._device_gap = Gap(Need.DEVICE, device if absent else "choice")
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


def _change_torch(stack: contextlib.ExitStack, kind: str) -> None:
    from docval.pytorch import runtime

    if change := runtime.PERTURBATIONS.get(kind):
        stack.enter_context(change())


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
