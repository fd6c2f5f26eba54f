"""Tells what a statement's values rest on besides its code, without a second run.

It reads names, and errs towards chance. That only keeps a value out of the group `changed`, and
bears on no verdict.
"""

from __future__ import annotations

import contextlib
import gc
import random
import re
from collections.abc import Callable, Iterator, Mapping, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

from docval.core.values import Basis
from docval.worker.inputs import attributes_of

_WORDS = {
    "anywhere": """time time_ns perf_counter perf_counter_ns monotonic monotonic_ns process_time
        default_timer now utcnow today timeit autorange blocked_autorange elapsed_time key_averages
        urandom uuid1 uuid4 getpid gethostname getuser memory_info virtual_memory getrusage""",
    # A library keeps these to itself.
    "in the example": """id hash data_ptr get_ident getrefcount get_objects
        get_traced_memory ctime strftime localtime gmtime profiler cProfile benchmark
        run_line_magic run_cell_magic environ getenv getcwd cwd home expanduser abspath resolve
        __file__ tempfile mkdtemp mkstemp TemporaryDirectory NamedTemporaryFile listdir scandir
        iterdir glob walk stat getsockname cpu_count get_num_threads get_num_interop_threads
        get_cpu_capability __config__ platform __version__ subprocess as_completed""",
}
_CLOCKS_AND_IDS = frozenset(_WORDS["anywhere"].split())
_OF_THE_EXAMPLE = _CLOCKS_AND_IDS.union(_WORDS["in the example"].split())
_UNSEEDED = re.compile(r"\b(?:seed|Random)\((?:None)?\)")
#: Calls that give uninitialised memory, such as `torch.Tensor(2, 3)`, and those that fill it.
_EMPTY = re.compile(
    r"(?:\b(?:new_|to_)?empty\w*|skip_init|resize(?:_as)?_)\((?<!cache\()"
    r"|(?:\btorch\.\w*Tensor|\bTensor|Storage|\.new|\.ndarray)\(\s*[\w*]"
)
_FILLS = re.compile(r"(?:random|uniform|normal|bernoulli|exponential|\.fill|\.zero)_\(")
#: These reach a module's parameters without naming the module.
UPDATES = frozenset({"backward", "step", "zero_grad"})
_LOOP = re.compile(r"\b(?:for|while)\b")
#: Whether the code of a library's function or class names a clock, by module and name.
_known: dict[tuple[object, str], bool] = {}


def basis_of(
    source: str, words: Set[str], used: Set[str], namespace: Mapping[str, Any]
) -> set[Basis]:
    """`words` are the names and attributes in `source`. `used` holds those that its calls reach."""
    basis: set[Basis] = set()
    by_call = _UNSEEDED.search(source) or (_EMPTY.search(source) and not _FILLS.search(source))
    if words & _OF_THE_EXAMPLE or by_call or any(map(_reads_a_clock, _named(words, namespace))):
        basis.add("chance")
    if "fit" in words or (used & UPDATES and _LOOP.search(source)):
        basis.add("training")
    return basis


def _named(words: Set[str], namespace: Mapping[str, Any]) -> Iterator[object]:
    """What the words name in the namespace, and in the modules that they name."""
    tables, seen = [namespace], set()
    for table in tables:
        for value in (table[word] for word in words if word in table):
            if not issubclass(type(value), ModuleType):
                yield value
            elif id(value) not in seen:
                seen.add(id(value))
                tables.append(attributes_of(value))


def _reads_a_clock(value: Any) -> bool:
    if type(value) is FunctionType:
        return _names_a_clock(value)
    kind = value if issubclass(type(value), type) else type(value)
    return any(map(_has_a_clock, kind.__mro__))


def _has_a_clock(kind: type) -> bool:
    key = vars(kind).get("__module__"), kind.__qualname__
    if key not in _known:
        methods = (each for each in vars(kind).values() if type(each) is FunctionType)
        _known[key] = key[0] != "__main__" and any(map(_names_a_clock, methods))
    return _known[key]


def _names_a_clock(function: FunctionType) -> bool:
    # The cache takes a look at `__code__` for a use of the function.
    codes = (each for each in gc.get_referents(function) if type(each) is CodeType)
    return any(not _CLOCKS_AND_IDS.isdisjoint(code.co_names) for code in codes)


@contextlib.contextmanager
def entropy_noticed(notice: Callable[[], None]) -> Iterator[None]:
    """Call back when `secrets` or an unseeded generator of NumPy asks the system for entropy."""
    module: Any = random
    original = module._urandom

    def urandom(size: int) -> Any:
        notice()
        return original(size)

    module._urandom = urandom
    try:
        yield
    finally:
        module._urandom = original
