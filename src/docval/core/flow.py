"""Which global names a statement reads and writes, and how values flow through an example.

This reads code without running it, so it also serves for statements that are skipped.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import dis
import functools
import inspect
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType

#: Stands for every `.grad`, which a `backward()` fills without naming it.
GRADIENTS = ".grad"
#: Stands for whatever a star import binds.
ANY_NAME = "*"
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | __future__.annotations.compiler_flag
_READS = frozenset({"LOAD_NAME", "LOAD_GLOBAL", "DELETE_NAME"})
#: What a line seems to bind, in code that does not compile.
_TARGETS = re.compile(r"^[ \t]*+(?:(?:def|class)\s+(\w+)|([\w \t,()]++)=(?!=))", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Names:
    #: Read as the statement runs, before it binds them itself.
    read: frozenset[str] = frozenset()
    #: Read by the functions that it defines, each with its lines in the statement.
    deferred: Mapping[str, list[int]] = field(default_factory=dict)
    bound: frozenset[str] = frozenset()
    imported: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    #: Changed in place: `x[0] = 1`, `x.add_(1)`, `out=x`.
    changed: frozenset[str] = frozenset()
    #: The owner of a method whose result is not kept, which may change it: `x.append(1)`.
    called: frozenset[str] = frozenset()
    #: The arguments of such a call: `shuffle(x)`.
    passed: frozenset[str] = frozenset()
    #: What any call calls or takes, which may keep its progress there: `fit(x, log=log)`.
    given: frozenset[str] = frozenset()
    #: Every global name, attribute and imported module. Every word, where it does not compile.
    mentioned: frozenset[str] = frozenset()
    compiles: bool = True

    @property
    def used(self) -> frozenset[str]:
        return self.read.union(self.deferred)


@functools.lru_cache(maxsize=4096)
def names_of(source: str) -> Names:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            code = compile(tree, "<names>", "exec", _FLAGS, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        targets = " ".join(map("".join, _TARGETS.findall(source)))
        bound, words = (frozenset(re.findall(r"\w+", text)) for text in (targets, source))
        return Names(bound=bound, mentioned=words, compiles=False)
    found: dict[str, set[str]] = defaultdict(set)
    deferred: dict[str, list[int]] = {}
    for role, name, line in _accesses(code):
        if role == "deferred":
            deferred.setdefault(name, []).append(line)
        elif role != "read" or name not in found["bound"]:
            found[role].add(name)
    for role, name in _side_effects(tree):
        if name:
            found[role].add(name)
    if "grad" in found["mentioned"]:
        found["read"].add(GRADIENTS)
    if "backward" in found["mentioned"]:
        found["changed"].add(GRADIENTS)
    found["bound"] |= found["imported"] & {ANY_NAME}
    return Names(deferred=deferred, compiles=True, **{r: frozenset(n) for r, n in found.items()})


def _accesses(code: CodeType, waits: bool = False) -> Iterator[tuple[str, str, int]]:
    """Each use of a global name in order, with its role and line. The compiler knows the scopes."""
    yield from (("mentioned", name, 0) for name in code.co_names)
    class_attributes = set()
    for step in dis.get_instructions(code):
        name, line = step.argval, (step.positions and step.positions.lineno) or code.co_firstlineno
        if isinstance(name, CodeType):
            # Class bodies and comprehensions run at once; functions wait for a call.
            named = name.co_name == "<lambda>" or not name.co_name.startswith("<")
            is_function = named and bool(name.co_flags & inspect.CO_OPTIMIZED)
            yield from _accesses(name, waits or is_function)
        elif step.opname == "STORE_NAME" and code.co_name != "<module>":
            class_attributes.add(name)
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            yield "bound", name, line
        elif step.opname in _READS and name not in class_attributes:
            yield "deferred" if waits else "read", name, line


def _side_effects(tree: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.alias(name, alias):
                yield "imported", alias or name.partition(".")[0]
            case ast.Name(name, ast.Del()):
                yield "deleted", name
            case ast.Expr(ast.Call(function, arguments)):
                if isinstance(function, ast.Attribute):
                    yield "called", _root(function)
                if not hasattr(builtins, _root(function)):
                    yield from (("passed", _root(argument)) for argument in arguments)
            case ast.Call(function, arguments, keywords) if not hasattr(builtins, _root(function)):
                yield "given", _root(function)
                values = [*arguments, *(keyword.value for keyword in keywords)]
                yield from (("given", each.id) for each in values if isinstance(each, ast.Name))
            # torch ends the name of each operation that works in place with an underscore.
            case ast.Attribute(owner, name) if name.endswith("_") and not name.endswith("__"):
                yield "changed", _root(owner)
            case ast.Attribute(ctx=context) | ast.Subscript(ctx=context):
                if not isinstance(context, ast.Load):
                    yield "changed", _root(node)
            case ast.keyword("out", target):
                yield "changed", _root(target)


def _root(node: ast.AST) -> str:
    """The `x` of `x.weight[0]`; empty where there is none."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def free_names(sources: Iterable[str], known: Collection[str] = ()) -> list[frozenset[str]]:
    """For each statement, the names that it reads and that nothing before it binds."""
    bound = {*known, *vars(builtins), GRADIENTS}
    free = []
    for names in map(names_of, sources):
        unbound = frozenset(name for name in names.read - bound if not name.startswith("__"))
        free.append(frozenset() if ANY_NAME in bound | names.bound else unbound)
        bound |= names.bound
    return free


def downstream(sources: Sequence[str], writes: Mapping[int, Collection[str]]) -> dict[int, int]:
    """Each statement that reads a marked value, at any remove, with the statement that marked it.

    The statements in `writes` mark the names given there, besides those that they bind or change.
    """
    reached: dict[int, int] = {}
    marked: dict[str, int] = {}
    # Modules stay out of it, or one `torch.set_...` would reach every later statement.
    modules: set[str] = set()
    variables = {GRADIENTS}
    for index, names in enumerate(map(names_of, sources if writes else ())):
        modules = (modules - names.bound) | names.imported
        variables = (variables | names.bound) - modules
        if origins := [marked[name] for name in names.used if name in marked]:
            reached[index] = min(origins)
        for name in names.bound:
            marked.pop(name, None)
        if (origin := index if index in writes else reached.get(index)) is not None:
            written = names.bound.union(names.changed, writes.get(index, ()))
            marked |= dict.fromkeys(written & variables, origin)
    return reached
