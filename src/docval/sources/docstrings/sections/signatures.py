"""What a documented object takes, as far as its code tells."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import typing
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, WrapperDescriptorType
from typing import Any

from docval.core import signatures
from docval.core.source_code import source_of
from docval.sources.code.lexer import parse
from docval.sources.docstrings.objects import attribute, layers_of

STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_COMPILED = (BuiltinFunctionType, WrapperDescriptorType)
_OWN = re.compile(r"_|self$|cls$")
#: A class's docstring often describes the call of an instance too.
_CALLS = ("forward", "__call__")


@dataclass(frozen=True)
class Signatures:
    """Of all the objects that share a docstring."""

    #: Of the objects themselves, the one that the docstring was written for first.
    own: tuple[inspect.Signature, ...]
    #: Of their overloads and wrappers, and of the calls of their instances.
    related: tuple[inspect.Signature, ...]
    #: The functions behind `own`, and their wrappers.
    functions: tuple[Any, ...]
    #: What runs when an instance is called.
    calls: tuple[Any, ...]

    def named(self, name: str) -> list[inspect.Parameter]:
        """The parameters of this name, the object's own first."""
        return [it.parameters[name] for it in (*self.own, *self.related) if name in it.parameters]

    def may_take(self, name: str, documented: set[str]) -> bool:
        """Whether a name that no signature lists may still describe an argument."""
        for parameter in (p for signature in self.own for p in signature.parameters.values()):
            nameless = parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY)
            if parameter.kind == parameter.VAR_KEYWORD or (
                nameless and parameter.name not in documented | {"self", "cls"}
            ):
                return True
        # The docs of a class whose constructor takes something are about that constructor.
        wrappers = self.functions if self.names else (*self.functions, *self.calls)
        if any(_forwards(function, name) for function in wrappers):
            return True
        # A context manager that takes nothing can only describe the calls made inside it.
        is_wrapped = len(self.functions) > 1
        if is_wrapped and inspect.isgeneratorfunction(self.functions[-1]) and not self.names:
            return True
        # A decorator that takes a keyword of its own has to spell its name.
        decorated = (it for it in self.functions if attribute(it, "__wrapped__"))
        return any(name in _strings_of(wrapper) for wrapper in decorated)

    @property
    def names(self) -> list[str]:
        parameters = self.own[0].parameters.values()
        return [p.name for p in parameters if p.kind not in STARRED and not _OWN.match(p.name)]


def signatures_of(objects: Sequence[object]) -> Signatures | None:
    """None where any of them has no signature, as compiled functions and properties have not."""
    own, functions = [], []
    related: list[inspect.Signature] = []
    for value in objects:
        first, *others = _constructors(value) if inspect.isclass(value) else [_unbound(value)]
        if (signature := signature_of(first)) is None:
            return None
        own.append(signature)
        functions += layers_of(first)
        if inspect.isclass(value):
            others += (attribute(value, name) for name in _CALLS)
        for function in filter(callable, (first, *others)):
            # Most classes share a few compiled methods, whose signatures are slow to parse.
            read = _compiled_signature if type(function) in _COMPILED else _literal_signature
            related += filter(None, map(read, _variants(function)))
    calls = (called_function(value) for value in objects if inspect.isclass(value))
    return Signatures(tuple(own), tuple(related), tuple(functions), tuple(filter(None, calls)))


def called_function(value: object) -> Any:
    """What runs when a function is called; for a class, the method that its instances run."""
    if not inspect.isclass(value):
        return value.fget if isinstance(value, property) else _unbound(value)
    methods = (inspect.getattr_static(value, name, None) for name in _CALLS)
    return next(filter(inspect.isfunction, methods), None)


def own_source(function: Any) -> str:
    """Its own, and not that of a function which it wraps."""
    return source_of(getattr(function, "__code__", None))


def definition_of(function: Any) -> ast.FunctionDef | None:
    # A method cannot be dedented if one of its strings has a line at the margin.
    source = own_source(function)
    nodes = ast.walk(parse("if 1:\n" * source[:1].isspace() + source) or ast.Pass())
    return next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)


def signature_of(function: Any) -> inspect.Signature | None:
    """Only of Python code: a compiled function's signature often leaves out what it takes."""
    layers = layers_of(function)
    if not inspect.isfunction(layers[-1]):
        return None
    try:
        return signatures.signature(function)
    except (TypeError, ValueError):
        return None


def _literal_signature(function: Any) -> inspect.Signature | None:
    try:
        return signatures.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None


_compiled_signature = functools.cache(_literal_signature)


def _unbound(value: object) -> object:
    return value.__func__ if isinstance(value, staticmethod | classmethod) else value


def _constructors(cls: type) -> list[object]:
    """The nearest `__init__` or `__new__`, then the other, then the metaclass's `__call__`."""
    found: dict[str, object] = {}
    for base in cls.__mro__:
        for name in ("__init__", "__new__"):
            if name in vars(base):
                found.setdefault(name, _unbound(vars(base)[name]))
    # A `__new__` often takes anything, and leaves it to `__init__`.
    ordered = sorted(found.values(), key=lambda function: signature_of(function) is None)
    return [*ordered, attribute(type(cls), "__call__")]


def _forwards(function: Any, name: str) -> bool:
    """Whether it is a wrapper: it hands `*args` or `**kwargs` on, or returns what takes `name`."""
    if not (node := definition_of(function)):
        return False
    # What a decorator wraps is known, and has its own signature.
    starred = () if attribute(function, "__wrapped__") else (node.args.vararg, node.args.kwarg)
    is_torchs = attribute(function, "__module__") == "torch.nn.modules.module"
    rest = {argument.arg for argument in starred if argument and not is_torchs}
    inner = {it.name: it for it in node.body if isinstance(it, ast.FunctionDef)}
    for part in ast.walk(node):
        match part:
            case ast.Starred(ast.Name(given)) | ast.keyword(None, ast.Name(given)) if given in rest:
                return True
            case ast.Return(ast.Name(given)) if given in inner:
                return any(getattr(it, "arg", "") == name for it in ast.walk(inner[given].args))
    return False


def _variants(function: Any) -> Iterator[object]:
    yield from layers_of(function)
    with contextlib.suppress(AttributeError):
        yield from typing.get_overloads(function)


def _strings_of(function: object) -> set[str]:
    """The strings in a function's code and closure."""
    code = attribute(function, "__code__")
    pending = list(code.co_consts) if isinstance(code, CodeType) else []
    for cell in attribute(function, "__closure__") or ():
        with contextlib.suppress(ValueError):  # It is empty.
            pending.append(cell.cell_contents)
    groups = (it for it in pending if type(it) in (tuple, list, set, frozenset, dict))
    return {it for it in (*pending, *(i for group in groups for i in group)) if type(it) is str}
