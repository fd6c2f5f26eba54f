"""Plays the interactive console: echoes values, and hears output and warnings."""

from __future__ import annotations

import ast
import builtins
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from docval.core.model import Observation, Statement, Warned
from docval.worker.capture import Capture

_DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_MOST_WARNINGS = 100


class Console:
    def __init__(
        self,
        capture: Capture,
        unobserved: Callable[[], contextlib.AbstractContextManager[object]],
        filename: str,
    ) -> None:
        """`filename` is that of the example's compiled code."""
        self._filename = filename
        self._capture = capture
        self._unobserved = unobserved
        self._value: object = None
        self._warnings: list[Warned] = []

    def __enter__(self) -> Console:
        self._saved = sys.displayhook, warnings.showwarning, vars(builtins).pop("_", None)
        if callable(self._saved[2]):  # gettext's, not a console's
            vars(builtins)["_"] = self._saved[2]
        sys.displayhook = self._echo
        warnings.showwarning = self._warn
        return self

    def __exit__(self, *_: object) -> None:
        sys.displayhook, warnings.showwarning, underscore = self._saved
        vars(builtins).pop("_", None)
        if underscore is not None:
            vars(builtins)["_"] = underscore

    def begin(self, statement: Statement, silence_is_claim: bool) -> None:
        self._interactive = statement.mode == "single"
        self._compared = statement.mode != "exec" and (bool(statement.claim) or silence_is_claim)
        self._as_ipython = "IPYTHON" in statement.flags
        self._output: list[str] = []
        self._printed: list[str] = []
        self._stderr: list[str] = []
        self._last_echo: str | None = None
        self._warnings = []

    def end(self) -> Observation:
        self._listen()
        return Observation(
            output="".join(self._output),
            printed="".join(self._printed),
            stderr="".join(self._stderr),
            echo=self._last_echo,
            warnings=tuple(self._warnings),
        )

    def position(self) -> int:
        """A mark for `printed_since`."""
        self._listen()
        return len(self._printed)

    def printed_since(self, position: int) -> str:
        self._listen()
        return "".join(self._printed[position:])

    def take_value(self) -> object:
        """The value last echoed. Keeping it would change when it is freed."""
        value, self._value = self._value, None
        return value

    @contextlib.contextmanager
    def warnings_of(self, statement: Statement) -> Iterator[None]:
        if "SHOW_WARNINGS" in statement.flags:
            with warnings.catch_warnings(action="always"):
                yield
        elif "IGNORE_WARNINGS" in statement.flags:
            with warnings.catch_warnings(action="ignore"):
                yield
        else:
            yield

    def _listen(self) -> None:
        stdout, stderr = self._capture.take()
        self._output.append(stdout)
        self._printed.append(stdout)
        self._stderr.append(stderr)

    def _echo(self, value: object) -> None:
        if value is None:
            return
        self._value = value
        if not self._interactive and not self._compared:
            return
        with self._unobserved():
            text = _as_ipython_shows(value) if self._as_ipython else repr(value)
        if self._interactive:
            vars(builtins)["_"] = value
        if sys.stdout is not self._capture.stdout:
            print(text)
        elif self._compared:
            self._listen()
            self._capture.charge(len(text))
            self._output.append(text + "\n")
            self._last_echo = text

    def _warn(
        self, message: Warning | str, category: type[Warning], filename: str, *_: Any, **__: Any
    ) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            deprecation = issubclass(category, _DEPRECATIONS)
            direct = filename == self._filename or self._is_warning_of_callee(filename)
            self._warnings.append(Warned(category.__name__, str(message), deprecation, direct))

    def _is_warning_of_callee(self, filename: str) -> bool:
        """Whether a function that the example called has warned, without a `stacklevel`."""
        frame: FrameType | None = sys._getframe(2)
        while frame and frame.f_globals.get("__name__") in ("warnings", "_py_warnings"):
            frame = frame.f_back
        if not frame or not frame.f_back or "warn" not in frame.f_code.co_names:
            return False
        files = frame.f_code.co_filename, frame.f_back.f_code.co_filename
        return files == (filename, self._filename)


def _as_ipython_shows(value: object) -> str:
    from IPython.lib.pretty import pretty

    return str(pretty(value))  # type: ignore[no-untyped-call]


def shown_expressions(node: ast.stmt) -> list[ast.expr]:
    """What a statement assigns to, prints or echoes."""
    match node:
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target):
            return [target]
        case ast.AnnAssign(target=target, value=ast.expr()):
            return [target]
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=arguments)):
            return arguments
        case ast.Expr(value=value):
            return [value]
    return []


def assigned_value(node: ast.stmt, namespace: Mapping[str, Any]) -> object:
    """Raises LookupError where the statement assigns to no plain name or attribute."""
    if isinstance(node, ast.Expr):
        raise LookupError
    return _look_up(shown_expressions(node)[0], namespace)


def printed_value(node: ast.stmt, namespace: Mapping[str, Any]) -> list[object]:
    """The arguments of a `print`, as far as they can be had without running anything again."""
    values = []
    with contextlib.suppress(Exception):
        for argument in shown_expressions(node):
            values.append(_look_up(argument, namespace))
    return values


def _look_up(node: ast.expr, namespace: Mapping[str, Any]) -> object:
    match node:
        case ast.Name(id=name):
            return namespace[name]
        case ast.Attribute(value=owner, attr=name):
            return getattr(_look_up(owner, namespace), name)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(_look_up(item, namespace) for item in items)
        case ast.Constant(value=value):
            return value
    raise LookupError
