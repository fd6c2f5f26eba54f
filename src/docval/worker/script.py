"""Makes an example look like a script, so that its classes can be inspected and pickled."""

from __future__ import annotations

import ast
import bisect
import contextlib
import functools
import json
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import docval
from docval.core.model import Example, Raised
from docval.sources.code.lexer import parse

DEFINITIONS_VARIABLE = "DOCVAL_DEFINITIONS"
_OURS = os.path.dirname(docval.__file__) + os.sep
#: Beyond this, moving a tree's nodes is quicker than parsing blank lines above its source.
_MANY_LINES = 1000
_DEFINES = re.compile(r"^\s*(?:async\s+def|def|class)\s", re.MULTILINE)


class Script:
    """An example's statements as one source text, on the lines that they have in the docs."""

    def __init__(self, example: Example, file: Path | None) -> None:
        """`file` is the script itself, for an example that is one."""
        self._example = example
        self._is_file = file is not None
        self.filename = str(file) if file else f"<{example.path}>"
        self._starts: list[int] = []
        free = 1
        for statement in example.statements:
            self._starts.append(statement.line if file else max(statement.line, free))
            free = self._starts[-1] + statement.source.rstrip("\n").count("\n") + 1

    def parse(self, index: int) -> ast.Module:
        source, shift = self._example.statements[index].source, self._starts[index] - 1
        if shift <= _MANY_LINES:
            with contextlib.suppress(SyntaxError):  # Raised again below.
                return ast.parse("\n" * shift + source, self.filename)
        try:
            # Alone, so that "on line 1" in a message counts as at a prompt. Given a file's name,
            # an error would quote that file.
            tree = ast.parse(source)
        except SyntaxError as error:
            error.filename = self.filename
            error.lineno = (error.lineno or 1) + shift
            error.end_lineno = error.end_lineno and error.end_lineno + shift
            raise
        return ast.increment_lineno(tree, shift)

    @functools.cached_property
    def tree(self) -> ast.Module | None:
        """Of all the statements that are valid Python."""
        return parse("".join(self._lines(must_parse=True)))

    def locate(self, filename: str, line: int) -> tuple[str, int] | None:
        """The place in the docs of a line of compiled code; None for code from elsewhere."""
        if filename != self.filename or not self._starts:
            return None
        if self._is_file:
            return self._example.path, line
        index = max(bisect.bisect_right(self._starts, line) - 1, 0)
        statement = self._example.statements[index]
        return statement.path, statement.line + line - self._starts[index]

    def describe(self, error: BaseException, syntax: bool = False) -> Raised:
        kind = type(error)
        prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
        summary = traceback.TracebackException.from_exception(error, limit=-30)
        pending = [summary]
        while pending:
            link = pending.pop()
            link.stack[:] = [frame for frame in link.stack if not is_machinery(frame.filename)]
            pending += filter(None, (link.__cause__, link.__context__))
        message = str(error.msg) if isinstance(error, SyntaxError) else str(summary)
        notes = getattr(error, "__notes__", None)
        message = "\n".join([message, *map(str, notes if isinstance(notes, list) else ())])
        text = re.sub(r'File "(.*?)", line (\d+)', self._relocate, "".join(summary.format()))
        return Raised(prefix + kind.__qualname__, message, text.rstrip("\n"), syntax)

    def _relocate(self, match: re.Match[str]) -> str:
        place = self.locate(match[1], int(match[2]))
        return f'File "{place[0]}", line {place[1]}' if place else match[0]

    @contextlib.contextmanager
    def as_main(self, folder: Path) -> Iterator[dict[str, Any]]:
        """Stand in for `__main__`, and give its namespace."""
        filename = self.filename
        # The namespace keeps these names as its module has them. The spec is what
        # `multiprocessing` runs in a new process, in place of the script.
        own = {"__file__": filename, "__spec__": ModuleSpec("docval.worker.definitions", None)}

        class Main(ModuleType):
            def __getattribute__(self, name: str) -> Any:  # Python 3.14 may bypass a property.
                return own[name] if name in own else super().__getattribute__(name)

        main, original = Main("__main__"), sys.modules["__main__"]
        sources = [statement.source for statement in self._example.statements]
        defines = any(map(_DEFINES.search, sources))
        if not self._is_file:
            linecache.cache[filename] = (0, None, self._lines(defines), filename)
        if defines:
            module = self._example.module
            file = folder / "definitions.json"
            file.write_text(json.dumps({"module": module and module.name, "sources": sources}))
            os.environ[DEFINITIONS_VARIABLE] = str(file)
        sys.modules["__main__"] = main
        try:
            yield vars(main)
        finally:
            sys.modules["__main__"] = original
            os.environ.pop(DEFINITIONS_VARIABLE, None)

    def _lines(self, must_parse: bool) -> list[str]:
        lines: list[str] = []
        for start, statement in zip(self._starts, self._example.statements, strict=True):
            # `inspect` parses the whole text to find a class.
            mark = "# " if must_parse and not parse(statement.source) else ""
            lines += ["\n"] * (start - 1 - len(lines))
            lines += [f"{mark}{line}\n" for line in statement.source.rstrip("\n").split("\n")]
        return lines


def is_machinery(filename: str) -> bool:
    return filename.startswith((_OURS, "<frozen importlib")) or filename == ast.__file__


@contextlib.contextmanager
def lent_to(module: ModuleType, namespace: dict[str, Any]) -> Iterator[None]:
    """Let pickle find, in a module, the classes that an example defines under its name."""
    attributes = vars(module)
    earlier = attributes.get("__getattr__")

    def find(name: str) -> Any:
        if getattr(namespace.get(name), "__module__", None) == module.__name__ and name[:2] != "__":
            return namespace[name]
        if earlier:
            return earlier(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    attributes["__getattr__"] = find
    try:
        yield
    finally:
        attributes.pop("__getattr__", None)
        if earlier:
            attributes["__getattr__"] = earlier
