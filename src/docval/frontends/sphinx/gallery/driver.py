"""Runs a script in a worker block by block, and records what its page shows."""

from __future__ import annotations

import ast
import contextlib
import pickle
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from docval.core.files import write_atomically
from docval.core.model import Observation, Statement
from docval.frontends.sphinx.gallery import adapter
from docval.frontends.sphinx.gallery.recording import Recording, dumps
from docval.gaps import wording
from docval.worker.inputs import watch

if TYPE_CHECKING:
    from docval.worker.execution import Execution

#: Python's default filters keep these out of a page made without docval.
_QUIET = ("DeprecationWarning", "PendingDeprecationWarning", "ImportWarning", "ResourceWarning")


@dataclass(frozen=True)
class Job:
    script: Path
    #: The folder of the page.
    target: Path
    statements: tuple[Statement, ...]
    #: `sphinx_gallery_conf`, pickled.
    conf: bytes
    key: str
    #: Rewritten after each block, so that a crash keeps the outputs before it.
    file: Path


@dataclass
class _Shown:
    """What one block gives the reader."""

    text: str = ""
    #: Holds the value of a final expression.
    value: list[object] = field(default_factory=list)
    error: str | None = None
    #: The reason why each of its statements did not run, by its first line of code.
    skipped: dict[str, str] = field(default_factory=dict)


def record(execution: Execution, job: Job) -> None:
    with contextlib.ExitStack() as stack:
        conf = pickle.loads(job.conf)
        with watch.paused():  # Fonts and the like are no inputs of the verdict.
            stage = adapter.Stage(job.script, job.target, conf, execution.namespace)
            stage.begin(stack)
        _record_blocks(execution, job, stage)


def _record_blocks(execution: Execution, job: Job, stage: adapter.Stage) -> None:
    recording = Recording(job.key)
    started = time.perf_counter()
    waiting = list(reversed(range(len(job.statements))))
    ends = [block.lineno for block in stage.blocks[1:]] + [float("inf")]
    for block, end in zip(stage.blocks, ends, strict=True):
        indices = []
        while waiting and job.statements[waiting[-1]].line < end:
            indices.append(waiting.pop())
        shown, rst = _Shown(), ""
        stage.measure(lambda: _run_block(execution, job, indices, shown))  # noqa: B023
        if block.type == "code":
            with watch.paused():
                rst, problem = stage.show(block, shown.text, shown.value)
            last = max(indices, default=-1)
            rst = _caveats(shown, job.statements[: last + 1] if rst.strip() else ()) + rst
            if shown.error and not problem:
                rst += adapter.traceback_rst(shown.error)
            elif problem and not shown.error and not recording.scraper_error:
                recording = replace(recording, scraper_error=(block.lineno, problem))
            recording = replace(recording, error=recording.error or shown.error or problem)
        recording = replace(
            recording,
            outputs=(*recording.outputs, rst),
            figures=stage.figures,
            seconds=time.perf_counter() - started,
            megabytes=stage.megabytes,
        )
        write_atomically(job.file, dumps(recording))
        if shown.error:  # As without docval, the script ends here.
            break
    write_atomically(job.file, dumps(replace(recording, names=stage.end())))


def _run_block(execution: Execution, job: Job, indices: list[int], shown: _Shown) -> None:
    code = [index for index in indices if job.statements[index].role == "code"]
    for index in indices:
        statement = job.statements[index]
        observation = execution.run(index)
        if index not in code:
            continue
        shown.text += _warnings(statement, observation) + observation.stderr + observation.printed
        if observation.skipped:
            shown.skipped[statement.source.partition("\n")[0]] = wording.reason(observation.skipped)
            continue
        if raised := observation.raised:
            if statement.is_documented:
                shown.text += f"{raised.type}: {raised.message}\n"
                continue
            shown.error = raised.traceback or f"{raised.type}: {raised.message}"
            return
        if index == code[-1] and _ends_in_expression(statement.source):
            shown.value.append(execution.last_value)


def _caveats(shown: _Shown, so_far: Sequence[Statement]) -> str:
    """Tells the reader where a block's output is not what its code would give."""
    lines = [f"Not run for this page: {code} ({reason})" for code, reason in shown.skipped.items()]
    if constants := dict.fromkeys(str(it) for each in so_far for it in each.constants):
        lines.append(f"This output is from a run with {', '.join(constants)}, not as written here.")
    # Escaped, so that nothing in the code is read as markup.
    escaped = (re.sub(r"[^A-Za-z0-9 ]", r"\\\g<0>", " ".join(line.split())) for line in lines)
    items = "".join(f"   {line}\n\n" for line in escaped)
    return f"\n.. note::\n   :class: docval-caveat\n\n{items}..\n\n" if items else ""


def _warnings(statement: Statement, observation: Observation) -> str:
    place = f"{statement.path}:{statement.line}"
    return "".join(
        f"{place}: {warned.category}: {warned.message}\n"
        for warned in dict.fromkeys(observation.warnings)
        if warned.category not in _QUIET
    )


def _ends_in_expression(source: str) -> bool:
    body = ast.parse(source).body
    return bool(body) and isinstance(body[-1], ast.Expr)
