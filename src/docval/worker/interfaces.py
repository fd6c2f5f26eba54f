"""Checks code without running it: missing attributes, and calls that do not fit a signature."""

from __future__ import annotations

import ast
import enum
import functools
import importlib.util
import inspect
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from docval.core import signatures
from docval.core.source_code import source_of
from docval.gaps.guesses import is_slip, names_any_member
from docval.sources.code.lexer import parse
from docval.worker.free_names import library
from docval.worker.project import is_conditional
from docval.worker.sites import UNKNOWN, is_code

#: `f(a, ..., b=1)` parses, but `f(a=1, ...)` and `def f(a, ...)` do not.
_ELIDED_ARGUMENTS = re.compile(r"(?<=[(,])(\s*)\.{2,3}(?=\s*[,)])")
_PROVIDES_FOR_OTHERS = re.compile(
    r"(?i)hasattr|version|platform|os\.name|TYPE_CHECKING|raises|suppress|script"
)
_CATCHES_MISUSE = re.compile(r"\b(?:(?:Attribute|Type|Import|ModuleNotFound)Error|\w*Exception)\b")
#: A class whose code mentions one of these may give its instances any attribute.
_OPENS_INSTANCES = {"setattr", "__setattr__", "__dict__", "vars", "add_module", "register_module"}
#: These only show or restore the attributes that other methods have set.
_COPIES_STATE = {"__getstate__", "__setstate__", "__deepcopy__", "__repr__", "__eq__"}


@dataclass(frozen=True)
class Instance:
    """An object of which only the class is known."""

    cls: type
    #: Whether a method that the class lacks is a fault. It is not where the variable comes from
    #: another block, since a page's `model` often stands for any model.
    is_certain: bool = True


def misuses(
    source: str, known: Mapping[str, object], stored: Collection[str] = ()
) -> Iterator[tuple[int, str]]:
    """The line in `source` and the message of each error that running it would raise.

    `stored` are the attributes that the example sets itself.
    """
    source = textwrap.dedent(source)
    if not (tree := parse(source) or parse(_ELIDED_ARGUMENTS.sub(r"\1*_", source))):
        return
    own = Counter(_bound_by(node) for node in ast.walk(tree))
    visible: dict[Any, object] = {name: it for name, it in known.items() if name not in own}
    for node in _unguarded(tree):
        # An import at the top level has been tried by the run.
        if isinstance(node, ast.Import | ast.ImportFrom) and node.col_offset:
            for name, value, problem in _imports(node):
                visible[name] = value if own[name] == 1 else UNKNOWN
                yield from [(node.lineno, problem)] if problem else ()
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(bases=bases):
                base = _resolve(bases[0], visible) if len(bases) == 1 else None
                parent = Instance(base, False) if isinstance(base, type) else UNKNOWN
                calls = (it for it in ast.walk(node) if isinstance(it, ast.Call) and not it.args)
                visible.update((it, parent) for it in calls if ast.unparse(it.func) == "super")
            case ast.Assign([ast.Name(name)], value) if own[name] == 1:
                visible[name] = instance_from(value, visible) or UNKNOWN
    called = {it.func for it in ast.walk(tree) if isinstance(it, ast.Call)}
    may_be_absent = {*stored, *_probed(tree)}
    for node in _unguarded(tree):
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Load)
            and node.attr not in may_be_absent
        ):
            owner = _resolve(node.value, visible)
            if _is_closed(owner) and _lacks(owner, node.attr):
                kind = "module" if isinstance(owner, ModuleType) else "type object"
                name = getattr(owner, "__name__", "")
                yield node.lineno, f"AttributeError: {kind} {name!r} has no attribute {node.attr!r}"
            elif isinstance(owner, Instance) and _is_misspelt(owner, node.attr, node in called):
                lack = f"{owner.cls.__name__!r} object has no attribute {node.attr!r}"
                yield node.lineno, f"AttributeError: {lack}"
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) not in stored:
            is_whole = "#" not in (ast.get_source_segment(source, node) or "")
            yield from _misfits(node, visible, is_whole)


def _probed(tree: ast.AST) -> Iterator[str]:
    """The attributes that the code asks for in a way that allows for their absence."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("hasattr"), [_, ast.Constant(str(name))]):
                yield name
            case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), _]):
                yield name


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, object, str]]:
    """Each name that an import binds, with its value, and the error if there is none."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            yield alias.asname or name, library(name) or UNKNOWN, ""
        elif not node.level and (module := library(node.module or "")):
            problem = f"ImportError: cannot import name {alias.name!r} from {node.module!r}"
            value = vars(module).get(alias.name, UNKNOWN)
            is_wrong = _is_closed(module) and _lacks(module, alias.name)
            yield alias.asname or alias.name, value, problem if is_wrong else ""


def instance_from(value: ast.expr, known: Mapping[str, object]) -> Instance | None:
    """What an expression gives, where it calls a class."""
    cls: Any = _resolve(value.func, known) if isinstance(value, ast.Call) else None
    return Instance(cls) if _is_plain_class(cls) else None


def _is_plain_class(cls: Any) -> bool:
    """Whether calling it only runs `__init__` on a new instance."""
    is_class = isinstance(cls, type) and type(cls).__call__ is type.__call__
    return is_class and cls.__new__ == vars(object)["__new__"]


def repeats_signature(source: str, namespace: Mapping[str, object]) -> bool:
    """`kiln.Rack(kiln, spacing=2)`, where a page lists a signature as if it were a call."""
    match (parse(source) or ast.Module([], [])).body:
        case [ast.Expr(ast.Call(function, arguments, keywords))]:
            signature = _signature(_resolve(function, namespace))
            parameters = signature.parameters if signature else {}
            names = [getattr(argument, "id", "") for argument in arguments]
            defaults = {name: repr(it.default) for name, it in parameters.items()}
            # `train(model, loader)` is a real call where the page has both.
            has_no_value = not all(_is_value(namespace.get(name, UNKNOWN)) for name in names)
            shown = [defaults.get(it.arg or "") == ast.unparse(it.value) for it in keywords]
            is_in_order = names == list(parameters)[: len(names)]
            return is_in_order and (has_no_value or (bool(shown) and all(shown)))
    return False


def _is_value(value: object) -> bool:
    return value is not UNKNOWN and (issubclass(type(value), type) or not is_code(value))


def _misfits(
    call: ast.Call, known: Mapping[str, object], is_whole: bool
) -> Iterator[tuple[int, str]]:
    """`is_whole` is false where a comment among the arguments may stand for more of them."""
    callee, name, takes_self = _resolve(call.func, known), ast.unparse(call.func), False
    if isinstance(call.func, ast.Attribute):
        owner, method = _resolve(call.func.value, known), call.func.attr
        if isinstance(owner, Instance):
            callee = getattr(owner.cls, method, UNKNOWN)
            takes_self = _is_method(owner.cls, method)
        elif isinstance(owner, type) and _is_method(owner, method):
            is_whole = False  # `Trainer.fit(model)` names a method as prose does.
    signature, keywords = _signature(callee), {it.arg: it for it in call.keywords if it.arg}
    accepted = _keywords(callee, signature) if keywords else None
    unexpected = [word for word in keywords if accepted is not None and word not in accepted]
    for word in unexpected:
        problem = f"got an unexpected keyword argument {word!r}"
        yield keywords[word].lineno, f"TypeError: {name}() {problem}"
    has_more = len(keywords) < len(call.keywords) or any(
        isinstance(it, ast.Starred) or getattr(it, "value", None) is ... for it in call.args
    )
    if signature and is_whole and not (unexpected or has_more):
        try:
            signature.bind(*[None] * (len(call.args) + takes_self), **keywords)
        except TypeError as error:
            yield call.lineno, f"TypeError: {name}(): {error}"


def _is_method(cls: type, name: str) -> bool:
    return type(inspect.getattr_static(cls, name, None)) is FunctionType


def _bound_by(node: ast.AST) -> str | None:
    """The name that a node binds, in any scope."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
            return name
        case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
            return name
        case ast.alias(module, alias):
            return alias or module.partition(".")[0]
    return None


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """Every node, but for code that expects errors, other versions of a library or a compiler."""
    heads = [
        getattr(node, "test", None),
        *getattr(node, "items", ()),
        *getattr(node, "decorator_list", ()),
    ]
    is_guarded = any(_PROVIDES_FOR_OTHERS.search(ast.unparse(head)) for head in heads if head)
    caught = [it.type for it in getattr(node, "handlers", ())]
    if not is_guarded and all(it and not _CATCHES_MISUSE.search(ast.unparse(it)) for it in caught):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _unguarded(child)


def _resolve(node: ast.expr, known: Mapping[Any, object]) -> object:
    """`known` has names as keys, and the node of each `super()`."""
    if node in known:
        return known[node]
    if isinstance(node, ast.Name):
        return known.get(node.id, UNKNOWN)
    if isinstance(node, ast.Attribute) and _is_closed(owner := _resolve(node.value, known)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return getattr(owner, node.attr)
        except Exception:  # A lazy import may lack a package.
            return UNKNOWN
    return instance_from(node, known) or UNKNOWN


def _is_closed(owner: object) -> bool:
    """Whether no example adds attributes to it. `torch.ops`, a subclass of modules, grows."""
    if isinstance(owner, type):
        return owner.__module__ != "__main__"
    return type(owner) is ModuleType


def _lacks(owner: object, name: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            getattr(owner, name)
    except AttributeError:
        if isinstance(owner, type):
            if issubclass(owner, enum.Enum):
                return name not in vars(enum.Enum) and not names_any_member(name)
            # Prose writes `Trainer.model` for an instance's.
            return name not in (_attributes(owner) or {name})
        assert isinstance(owner, ModuleType)
        # It may be a submodule that was not imported, or be defined only with some package.
        is_submodule = hasattr(owner, "__path__") and importlib.util.find_spec(
            f"{owner.__name__}.{name}"
        )
        return not (is_submodule or names_any_member(name) or is_conditional(owner, name))
    except Exception:
        return False
    return False


def _is_misspelt(owner: Instance, name: str, is_called: bool) -> bool:
    """Other code often stores data on an object, so there only a near miss counts."""
    if not (known := owner.is_certain and _attributes(owner.cls)) or name in known:
        return False
    if is_called:
        return True
    return _is_plain_class(owner.cls) and any(is_slip(name, str(it)) for it in known)


def _attributes(cls: type) -> set[object] | None:
    """All that the code of a class can have given its instances. None where that is anything."""
    mentioned: set[object] = set()
    for base in cls.__mro__:
        mentioned |= {*vars(base), *signatures.annotations_of(base)}
        # A torch module finds there only what its own code has named.
        if (base.__module__, base.__name__) == ("torch.nn.modules.module", "Module"):
            continue
        members = (it for name, it in vars(base).items() if name not in _COPIES_STATE)
        functions = (inspect.unwrap(it) for it in members if type(it) is FunctionType)
        codes = [it.__code__ for it in functions if type(it) is FunctionType]
        names = {it for code in codes for it in (*code.co_names, *code.co_consts)}
        if "__getattr__" in vars(base) or names & _OPENS_INSTANCES:
            return None
        mentioned |= names
    return mentioned


def _signature(callee: Any) -> inspect.Signature | None:
    """Only of Python code, since that of compiled code often leaves out what it takes."""
    function = callee.__init__ if _is_plain_class(callee) else callee
    if isinstance(callee, type) and issubclass(callee, tuple):  # A named tuple.
        function = callee.__new__
    function = function.__func__ if inspect.ismethod(function) else function
    while type(function) is FunctionType and hasattr(function, "__wrapped__"):
        if not _only_forwards(function.__code__):
            return None
        function = function.__wrapped__
    if type(function) is not FunctionType or hasattr(callee, "__signature__"):
        return None
    try:
        return signatures.signature(callee)
    except (TypeError, ValueError):
        return None


@functools.lru_cache(256)
def _only_forwards(code: Any) -> bool:
    """Whether a decorator's wrapper passes its arguments on as they are. Others rename or add."""
    match (parse(textwrap.dedent(source_of(code))) or ast.Module([], [])).body:
        case [
            ast.FunctionDef(
                args=ast.arguments([], given, ast.arg(rest), [], _, ast.arg(named))
            ) as wrapper
        ]:
            whole = ", ".join([*(it.arg for it in given), f"*{rest}", f"**{named}"])
            body = ast.unparse(ast.Module(wrapper.body, [])).replace(f"({whole})", "")
            return not re.search(rf"\b(?:{rest}|{named})\b", body)
    return False


def _keywords(callee: object, signature: inspect.Signature | None) -> Collection[str] | None:
    """The keywords that a function or class takes. None for any, or where that is unknown."""
    if signature:
        takes_any = any(it.kind is it.VAR_KEYWORD for it in signature.parameters.values())
        return None if takes_any else signature.parameters.keys()
    if not (inspect.isbuiltin(callee) and str(callee.__module__).startswith("torch")):
        return None
    from docval.pytorch.signatures import keywords_of

    return keywords_of(callee)
