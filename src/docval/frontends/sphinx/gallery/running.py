"""Gets a verdict and a recording for each script, from the cache or from one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from docval.core.local_paths import without_folders
from docval.core.model import Result
from docval.core.secrets import masked
from docval.frontends.sphinx import amendments
from docval.frontends.sphinx.gallery import driver
from docval.frontends.sphinx.gallery.adapter import Conf
from docval.frontends.sphinx.gallery.recording import Recording, dumps, loads
from docval.frontends.sphinx.gallery.scripts import Script, pickle_conf, slow_imports
from docval.frontends.sphinx.messages import progress
from docval.gaps import wording
from docval.protocol.messages import Driver
from docval.session import Session


def run(
    scripts: Sequence[Script], conf: Conf, session: Session
) -> tuple[list[Result], dict[Path, Recording]]:
    results: dict[str, Result] = {}
    recordings: dict[Path, Recording] = {}
    for script in scripts:
        if not conf["run_stale_examples"] and (stored := _stored(script, session)):
            results[script.example.id], recordings[script.file] = stored
    stale = [script for script in scripts if script.example.id not in results]

    drivers = _drivers([script for script in stale if _runs(script)], conf)
    batches = [[script.example] for script in stale if script.runs_alone]
    batches.append([script.example for script in stale if not script.runs_alone])
    try:
        with progress("running gallery scripts... ", len(stale), session.running) as advance:
            for batch in filter(None, batches):
                report = session.check(batch, on_result=advance, drivers=drivers)
                results.update({result.id: result for result in report.examples})
        for script in filter(_runs, stale):
            recordings[script.file] = recording = _published(
                _read(script, results[script.example.id]), session.settings.root
            )
            if recording.error is None and session.cached(script.example):
                session.cache.attach(script.example, dumps(recording))
    finally:
        for script in stale:
            _draft(script).unlink(missing_ok=True)

    verdicts = [
        _amend(results[script.example.id], script, recordings.get(script.file))
        for script in scripts
        if not script.excluded
    ]
    return verdicts, recordings


def _runs(script: Script) -> bool:
    return script.docname is not None and script.example.skip is None


def _draft(script: Script) -> Path:
    """Where the worker leaves its recording."""
    return script.target / f"{script.file.name}.docval-run"


def _stored(script: Script, session: Session) -> tuple[Result, Recording] | None:
    if _runs(script) and (result := session.cached(script.example)):
        recording = loads(session.cache.attachment(script.example) or b"")
        if recording and recording.key == script.key:
            return result, recording
    return None


def _drivers(scripts: Sequence[Script], conf: Conf) -> dict[str, Driver]:
    pickled = pickle_conf(conf) if scripts else b""
    drivers = {}
    for script in scripts:
        (script.target / "images").mkdir(parents=True, exist_ok=True)
        for file in (*script.images(), _draft(script)):
            file.unlink(missing_ok=True)
        job = driver.Job(
            script.file,
            script.target,
            script.example.statements,
            pickled,
            script.key,
            _draft(script),
        )
        source = "\n".join(statement.source for statement in script.example.statements)
        preload = (*slow_imports(source), driver.__name__)
        drivers[script.example.id] = Driver(f"{driver.__name__}:record", job, preload)
    return drivers


def _read(script: Script, result: Result) -> Recording:
    file = _draft(script)
    recording = (loads(file.read_bytes()) if file.exists() else None) or Recording(script.key)
    if recording.names is None and recording.error is None and result.errors:
        recording = replace(recording, error=result.errors[0].message)  # The worker died.
    images = {file.name: file.read_bytes() for file in script.images()}
    graph = next((graph.dot for graph in result.graphs if graph.dot), None)
    return replace(recording, graph=graph, images=images)


def _published(recording: Recording, root: Path) -> Recording:
    """Without secrets, and with no folder of this machine in a traceback."""
    outputs = (without_folders(it, root) if 'File "' in it else it for it in recording.outputs)
    error, problem = recording.error, recording.scraper_error
    return masked(
        replace(
            recording,
            outputs=tuple(outputs),
            error=error and without_folders(error, root),
            scraper_error=problem and (problem[0], without_folders(problem[1], root)),
        )
    )


def _amend(result: Result, script: Script, recording: Recording | None) -> Result:
    if recording is None:
        return result
    if script.expected_to_fail:
        if recording.error is None and result.status == "passed":
            return amendments.failed(
                result, result.line, f"it raised no error, but {wording.EXPECTED_TO_FAIL}"
            )
        raised = [each for each in result.errors if each.code in ("error", "syntax")]
        if recording.error is not None and raised:  # The script ended at the last one.
            return amendments.excused(result, raised[-1:], wording.EXPECTED_TO_FAIL)
    elif recording.scraper_error:
        line, traceback = recording.scraper_error
        message = f"the figures of this block cannot be saved: {traceback.splitlines()[-1]}"
        return amendments.failed(result, line, message, traceback)
    return result
