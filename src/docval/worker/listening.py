"""Lets listeners hear the calls of a Python function.

The function is compiled again, with one hook at its start and one at each `return`, and is given
that code. Unlike a wrapper, this reaches every alias, and adds no frame that a warning or a
traceback would show. Unlike a profile hook, it does not slow other functions down.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
import functools
import inspect
import itertools
import sys
import threading
import tokenize
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, Protocol

from docval.worker.inputs import watch

_ENTER, _LEAVE, _KEY = "__docval_enter__", "__docval_leave__", "<docval key>"
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_NO_LINE = -1
_Definition = ast.FunctionDef | ast.AsyncFunctionDef

#: Takes the result of a call, if that returns.
OnReturn = Callable[[object], None]


class Listener(Protocol):
    @property
    def listens(self) -> bool:
        """False once it has heard enough, which makes further calls cheap."""

    def hear(self, function: FunctionType, args: Any, kwargs: Any) -> OnReturn | None: ...


#: By key: the function, its own code, and who listens.
_heard: dict[int, tuple[FunctionType, CodeType, list[Listener]]] = {}
#: By key and the `id` of the frame: who waits for the result.
_waiting: dict[tuple[int, int], list[OnReturn]] = {}
_thread = threading.local()
_is_compiling: Callable[[], bool] = bool


def listen(function: FunctionType, listener: Listener) -> bool:
    """False where the function has no source, or another than the one it was made from."""
    notice_torch()
    key = id(function)
    if key not in _heard:
        own = function.__code__  # The cache sees this, and counts the function as called.
        with watch.paused(".py"):
            if function is _is_compiling or not (code := _with_hooks(own, own.co_filename)):
                return False
            constants = (key if type(it) is str and it == _KEY else it for it in code.co_consts)
            code = code.replace(co_consts=tuple(constants))
        _heard[key] = function, own, []
        function.__code__ = code
    _heard[key][2].append(listener)
    return True


def forget(listener: Listener) -> None:
    for key, (function, own, listeners) in list(_heard.items()):
        listeners[:] = (other for other in listeners if other is not listener)
        if not listeners:
            function.__code__ = own
            del _heard[key]
    if not _heard:
        _waiting.clear()


def notice_torch() -> None:
    """Once torch is imported, have `torch.compile` see nothing in the hooks."""
    global _is_compiling
    if _is_compiling is bool and hasattr(sys.modules.get("torch"), "compiler"):
        from docval.pytorch import private

        _is_compiling = sys.modules["torch"].compiler.is_dynamo_compiling
        for hook in (_enter, _leave):
            private.never_compile(hook, callees=True)


def _enter(key: int, /, *args: object, **kwargs: object) -> None:
    if _is_compiling() or key not in _heard:
        return
    function, _, listeners = _heard[key]
    frame = sys._getframe(1)
    _waiting.pop((key, id(frame)), None)  # Left by a call that raised.
    for listener in listeners:
        if listener.listens and not _is_recursive(frame):
            _guarded(_tell, listener, function, args, kwargs, (key, id(frame)))


def _tell(
    listener: Listener, function: FunctionType, args: Any, kwargs: Any, call: tuple[int, int]
) -> None:
    if on_return := listener.hear(function, args, kwargs):
        _waiting.setdefault(call, []).append(on_return)


def _leave(key: int, result: object) -> object:
    if not _is_compiling() and _waiting:
        for on_return in _waiting.pop((key, id(sys._getframe(1))), ()):
            _guarded(on_return, result)
    return result


vars(builtins).update({_ENTER: _enter, _LEAVE: _leave})


def _guarded(action: Callable[..., object], *args: object) -> None:
    """The function must not suffer from a listener's fault, nor a listener hear itself."""
    if not getattr(_thread, "busy", False):
        _thread.busy = True
        try:
            with contextlib.suppress(Exception):
                action(*args)
        finally:
            _thread.busy = False


def _is_recursive(frame: FrameType) -> bool:
    outer = frame.f_back
    while outer and outer.f_code is not frame.f_code:
        outer = outer.f_back
    return outer is not None


@functools.cache
def _with_hooks(code: CodeType, file: str) -> CodeType | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            imports, definitions = _outline(file)
            node, outermost = definitions[code.co_firstlineno]
            # Python compiles `name.method()` differently if `name` is imported.
            module = ast.Module([*imports, outermost], [])
            if _compiled(module, code) != code:
                return None
            _add_hooks(node, suspends=bool(code.co_flags & _SUSPENDS))
            return _compiled(module, code)
    except (OSError, SyntaxError, ValueError, KeyError, RecursionError):
        return None


@functools.cache
def _outline(file: str) -> tuple[list[ast.stmt], dict[int, tuple[_Definition, ast.stmt]]]:
    """A module's imports, and by first line each function, with the least code that defines it."""
    imports: list[ast.stmt] = []
    definitions = {}

    def visit(parent: ast.AST, classes: tuple[ast.ClassDef, ...], outer: ast.stmt | None) -> None:
        for node in _statements(parent):
            if isinstance(node, _Definition):
                line = min(it.lineno for it in (node, *node.decorator_list))
                member: ast.stmt = node
                definitions[line] = node, outer or functools.reduce(_only_member, classes, member)
                visit(node, (), definitions[line][1])
            elif isinstance(node, ast.ClassDef):
                visit(node, (node, *classes), outer)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                imports.extend([] if outer or classes else [node])
            else:
                visit(node, classes, outer)

    with tokenize.open(file) as stream:
        visit(ast.parse(stream.read()), (), None)
    return imports, definitions


def _only_member(member: ast.stmt, owner: ast.ClassDef) -> ast.stmt:
    owner = copy.copy(owner)
    owner.body = [member]
    return owner


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    parts = ("body", "orelse", "finalbody", "handlers", "cases")
    return itertools.chain.from_iterable(getattr(node, part, ()) for part in parts)


def _compiled(module: ast.Module, like: CodeType) -> CodeType | None:
    pending = [compile(module, like.co_filename, "exec", dont_inherit=True)]
    for code in pending:
        if (code.co_qualname, code.co_firstlineno) == (like.co_qualname, like.co_firstlineno):
            return code
        pending += (it for it in code.co_consts if isinstance(it, CodeType))
    return None


def _add_hooks(function: _Definition, suspends: bool) -> None:
    """What a generator or a coroutine returns is not what its call does, so it is not heard."""
    pending = [] if suspends else list(_statements(function))
    for node in pending:
        if isinstance(node, ast.Return):
            call: Any = _hook(node.lineno, _LEAVE, "None").value
            call.args[1] = node.value or call.args[1]
            node.value = call
        elif not isinstance(node, _Definition | ast.ClassDef):
            pending += _statements(node)
    taken = function.args
    arguments = [it.arg for it in (*taken.posonlyargs, *taken.args)]
    arguments += [f"*{taken.vararg.arg}"] if taken.vararg else []
    arguments += [f"{it.arg}={it.arg}" for it in taken.kwonlyargs]
    arguments += [f"**{taken.kwarg.arg}"] if taken.kwarg else []
    start = ast.get_docstring(function, clean=False) is not None
    line = (function.body[start:] or [function])[0].lineno
    function.body[start:start] = [
        _hook(line, _ENTER, *arguments),
        *[_hook(line, _LEAVE, "NotImplemented")] * suspends,
    ]
    function.body.append(_hook(_NO_LINE, _LEAVE, "None"))


def _hook(line: int, name: str, *arguments: str) -> ast.Expr:
    """It stands on a line that runs anyway, or on none, so coverage is as without it."""
    statement: Any = ast.parse(f"{name}({', '.join([repr(_KEY), *arguments])})").body[0]
    for node in ast.walk(statement):
        vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    return statement  # type: ignore[no-any-return]
