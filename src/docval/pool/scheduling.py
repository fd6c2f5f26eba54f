"""In what order examples start, and what is imported ahead of them."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set

from docval.core.config import Settings
from docval.core.model import Example, ModuleSource, Result
from docval.core.python_text import IMPORT, imported_modules
from docval.pool.shards import estimate
from docval.protocol import ranks
from docval.protocol.messages import Preload

#: Quicker examples keep their order, so that neighbours share a worker's imports.
_WORTH_SORTING_SECONDS = 0.2
_TAKEN = re.compile(
    r"[Aa]ddress already in use|EADDRINUSE|(?:CUDA|MPS|XPU).* (?:out of memory|busy)"
)
_ATTRIBUTE = re.compile(r"[.'\"](\w+)")
_NAMES_TORCH = re.compile(rb"\btorch\b")


#: Slow imports that libraries put off until first use, and the code that sets each off.
_LAZY_IMPORTS = {
    "torch._dynamo": re.compile(r"\boptim\.[A-Z]|\btorch\.(?:compile|export|library)\b"),
    "matplotlib.pyplot": re.compile(r"\bpyplot\b|\.plot\("),
}
_PROMPTED_LINE = re.compile(rb">>> .*")


def longest_first(examples: Sequence[Example], durations: Mapping[str, float]) -> list[Example]:
    """Among equals, those that may sleep go first: at the end, nothing could use their cores."""

    def cost(example: Example) -> tuple[float, bool]:
        seconds = durations.get(example.id) or estimate(example)
        may_sleep = ranks.is_distributed(example) or any(
            "sleep(" in statement.source for statement in example.statements
        )
        return seconds if seconds > _WORTH_SORTING_SECONDS else 0, may_sleep

    return sorted(examples, key=cost, reverse=True)


def may_have_collided(result: Result) -> bool:
    """Whether it failed for want of a port or a GPU, which another example may have held.

    A library may choose the GPU by itself, so the example's code need not name it.
    """
    return any(_TAKEN.search(error.message + error.detail) for error in result.errors)


def may_use_unimported(example: Example, settings: Settings, submodules: Set[str]) -> bool:
    """Whether an example may reach one of these through its package, without importing it.

    That would work only after another example has imported it, so it needs a fresh worker.
    """
    if not submodules:
        return False
    source = "\n".join([settings.setup, *(statement.source for statement in example.statements)])
    imported = " ".join([*imported_modules(source), example.module.name if example.module else ""])
    attributes = set(_ATTRIBUTE.findall(IMPORT.sub("", "\n" + source.replace(";", "\n"))))
    return any(
        not re.search(rf"(?<![\w.]){re.escape(name)}\b", imported)
        and (example.module or name.partition(".")[0] in source)
        for name in submodules
        if name.rpartition(".")[2] in attributes
    )


def preloads_for_modules(modules: Sequence[ModuleSource]) -> list[Preload]:
    """torch, where a module names it, and the modules' packages."""
    packages = {m.name.partition(".")[0]: m for m in modules if m.top_level != m.file}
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
    return found + _lazy_imports("\n".join(s.source for s in e.statements) for e in examples)


def lazy_imports_of_modules(modules: Sequence[ModuleSource]) -> list[Preload]:
    prompted = (b"\n".join(_PROMPTED_LINE.findall(_read(module.file))) for module in modules)
    return _lazy_imports(text.decode("latin1") for text in prompted)


def _lazy_imports(sources: Iterable[str]) -> list[Preload]:
    """Those that several sources need. For just one, its worker may as well import them."""
    uses = Counter(
        name for text in sources for name, use in _LAZY_IMPORTS.items() if use.search(text)
    )
    installed = (name for name in uses if importlib.util.find_spec(name.partition(".")[0]))
    return [Preload(name) for name in installed if uses[name] > 2]


def _torch() -> list[Preload]:
    return [Preload("torch")] if importlib.util.find_spec("torch") else []


def _names_torch(file: str) -> bool:
    return bool(_NAMES_TORCH.search(_read(file)))


def _read(file: str) -> bytes:
    with contextlib.suppress(OSError), open(file, "rb") as stream:
        return stream.read(1_000_000) if file.endswith(".py") else b""
    return b""
