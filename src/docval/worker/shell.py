"""The IPython shell that `get_ipython()` gives to cells. It formats outputs and runs magics."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

#: Magics that stay within Python. Any other is skipped, unless the notebook defines it.
_RUN = frozenset(
    {"time", "timeit", "capture", "run", "writefile", "file", "cd", "pwd", "env", "set_env"}
    | {"precision", "config", "who", "whos", "who_ls", "xdel", "pylab"}
    | {"html", "HTML", "markdown", "latex", "javascript", "js", "svg", "SVG"}
)
#: Magics that only set up a live session.
_HARMLESS = frozenset({"matplotlib", "autoreload", "aimport", "xmode", "pdb", "colors", "gui"})
_TIMEIT_OPTIONS = re.compile(r"(?:\s*-(?:[nrp]\s*\d+|[tcqo]+|v\s+\w+)(?=\s|$))*")


class NotRun(Exception):
    """Raised in place of the value of a command that does not run."""


class _Publisher(DisplayPublisher):
    def publish(self, data: Any, metadata: Any = None, *_: Any, **options: Any) -> None:
        name = (options.get("transient") or {}).get("display_id")
        self.shell.on_display(data, name, bool(options.get("update")))

    def clear_output(self, wait: bool = False) -> None:
        self.shell.on_clear(wait)

    shell: Any


class ZMQInteractiveShell(InteractiveShell):
    """It has the name of Jupyter's shell, by which libraries choose their notebook output."""

    on_display: Callable[[dict[str, Any], str | None, bool], None]
    on_clear: Callable[[bool], None]
    #: Told the magic, or nothing for a shell command, and the command's text.
    on_skip: Callable[[str, str], None]
    _shown_error: BaseException | None = None

    def plain_form(self, value: object) -> dict[str, Any]:
        """A value's bundle of MIME types, for which no picture is drawn."""
        formatter: Any = self.display_formatter
        return dict(formatter.format(value, include={"text/plain"})[0])

    def begin_cell(self, count: int, code: str) -> None:
        """Keep the history as `run_cell` would, for `In` and `Out`."""
        history: Any = self.history_manager
        history.store_inputs(count, code)
        self.execution_count = count
        # In newer versions of IPython, the count is already that of the next cell.
        self.execution_count += count - self.displayhook.prompt_count

    def keep_result(self, value: object) -> None:
        """Put it in `Out`, and in `_` unless the notebook has taken that name."""
        self.displayhook.update_user_ns(value)  # type: ignore[no-untyped-call]

    def init_virtualenv(self) -> None:
        """The worker has chosen its search path."""

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no window."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def ask_exit(self) -> None:
        raise SystemExit

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """IPython prints the errors of `%run` and `%%capture`, which would then pass unseen."""
        self._shown_error = sys.exception()

    showsyntaxerror = showtraceback

    def system(self, cmd: str) -> None:
        self.on_skip("", cmd)

    def getoutput(self, cmd: str, *_: Any, **__: Any) -> Any:
        self.system(cmd)
        raise NotRun

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        is_setup = magic_name in ("load_ext", "reload_ext") and line.strip() == "autoreload"
        if magic_name in _HARMLESS or is_setup:
            return None
        with self._running(magic_name, "line", line):
            return super().run_line_magic(magic_name, _once(magic_name, line), _stack_depth + 1)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        with self._running(magic_name, "cell", f"{line}\n{cell}"):
            return super().run_cell_magic(magic_name, _once(magic_name, line), cell)  # type: ignore[no-untyped-call]

    @contextlib.contextmanager
    def _running(self, name: str, kind: str, text: str) -> Iterator[None]:
        function = self.magics_manager.magics[kind].get(name)
        if name not in _RUN and getattr(function, "__module__", None) != "__main__":
            self.on_skip(("%%" if kind == "cell" else "%") + name, f"{name} {text}")
            raise NotRun
        self._shown_error = None
        yield
        if error := self._shown_error:
            raise error


def _once(name: str, line: str) -> str:
    """The arguments of a magic, so that `%timeit` runs its code once, and prints nothing."""
    options = _TIMEIT_OPTIONS.match(line)
    if name != "timeit" or not options:
        return line
    kept = " ".join(re.findall(r"-v\s+\w+", options[0]))
    returns = "-o" * bool(re.search(r"-[tcq]*o", options[0]))
    return f"-n1 -r1 -q {returns} {kept} {line[options.end() :].lstrip()}"


@contextlib.contextmanager
def started(folder: Path) -> Iterator[ZMQInteractiveShell]:
    """A shell whose namespace is that of `__main__`. It reads and writes no file of the user's."""
    config = Config({"HistoryManager": {"enabled": False}})
    before = set(vars(builtins))
    shell = ZMQInteractiveShell.instance(
        config=config,
        ipython_dir=str(folder / "ipython"),
        user_module=sys.modules["__main__"],
        display_pub_class=_Publisher,
    )
    atexit.unregister(shell.atexit_operations)
    try:
        with shell.builtin_trap:
            yield shell
    finally:
        ZMQInteractiveShell.clear_instance()
        for name in {"display", "__IPYTHON__"} - before:
            vars(builtins).pop(name, None)
