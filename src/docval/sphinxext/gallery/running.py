"""Gets a verdict and a recording for each script, from the cache or from one run."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from docval.engine import Session
from docval.model import Finding, Result
from docval.run.messages import Driver
from docval.sphinxext.gallery import driver
from docval.sphinxext.gallery.adapter import Conf
from docval.sphinxext.gallery.recording import Recording, dumps, loads
from docval.sphinxext.gallery.scripts import Script, pickle_conf
from docval.sphinxext.messages import progress

_EXPECTED = "the gallery's expected_failing_examples lists it"


def run(
    scripts: Sequence[Script], conf: Conf, session: Session
) -> tuple[list[Result], dict[Path, Recording]]:
    results: dict[str, Result] = {}
    recordings: dict[Path, Recording] = {}
    for script in scripts:
        if not conf["run_stale_examples"] and (stored := _stored(script, session)):
            results[script.example.id], recordings[script.file] = stored
    stale = [script for script in scripts if script.example.id not in results]

    with tempfile.TemporaryDirectory(prefix="docval-") as folder:
        files = {script.file: Path(folder, str(number)) for number, script in enumerate(stale)}
        drivers = _drivers([script for script in stale if _runs(script)], conf, files)
        batches = [[script.example] for script in stale if script.runs_alone]
        batches.append([script.example for script in stale if not script.runs_alone])
        with progress("running gallery scripts... ", len(stale)) as advance:
            for batch in filter(None, batches):
                report = session.check(batch, on_result=advance, drivers=drivers)
                results.update({result.id: result for result in report.examples})
        for script in filter(_runs, stale):
            recording = _read(script, files[script.file], results[script.example.id])
            recordings[script.file] = recording
            if recording.error is None and session.cached(script.example):
                session.cache.attach(script.example, dumps(recording))

    verdicts = [
        _amend(results[script.example.id], script, recordings.get(script.file))
        for script in scripts
        if not script.excluded
    ]
    return verdicts, recordings


def _runs(script: Script) -> bool:
    return script.docname is not None and script.example.skip is None


def _stored(script: Script, session: Session) -> tuple[Result, Recording] | None:
    if _runs(script) and (result := session.cached(script.example)):
        recording = loads(session.cache.attachment(script.example) or b"")
        if recording and recording.key == script.key:
            return result, recording
    return None


def _drivers(scripts: Sequence[Script], conf: Conf, files: dict[Path, Path]) -> dict[str, Driver]:
    pickled = pickle_conf(conf) if scripts else b""
    preload = [driver.__name__]
    if "matplotlib" in (*conf["image_scrapers"], *conf["reset_modules"]):
        preload += ["matplotlib.pyplot"] if importlib.util.find_spec("matplotlib") else []
    drivers = {}
    for script in scripts:
        (script.target / "images").mkdir(parents=True, exist_ok=True)
        for image in script.images():
            image.unlink()
        job = driver.Job(
            script.file,
            script.target,
            script.example.statements,
            pickled,
            script.key,
            files[script.file],
        )
        drivers[script.example.id] = Driver(f"{driver.__name__}:record", job, tuple(preload))
    return drivers


def _read(script: Script, file: Path, result: Result) -> Recording:
    recording = (loads(file.read_bytes()) if file.exists() else None) or Recording(script.key)
    if recording.names is None and recording.error is None and result.errors:
        recording = replace(recording, error=result.errors[0].message)  # The worker died.
    return replace(recording, images={file.name: file.read_bytes() for file in script.images()})


def _amend(result: Result, script: Script, recording: Recording | None) -> Result:
    """Add what only the gallery knows: its scrapers' errors and its expected failures."""
    if recording is None:
        return result
    if script.expected_to_fail:
        return _as_expected(result, recording)
    if recording.scraper_error:
        line, traceback = recording.scraper_error
        message = f"the figures of this block cannot be saved: {traceback.splitlines()[-1]}"
        return _failed(result, Finding("error", "error", result.path, line, message, traceback))
    return result


def _as_expected(result: Result, recording: Recording) -> Result:
    if recording.error is None:
        if result.status != "passed":
            return result
        message = f"it raised no error, but {_EXPECTED}"
        return _failed(result, Finding("error", "error", result.path, result.line, message))
    raised = next((each for each in result.errors if each.code in ("error", "syntax")), None)
    if raised is None:
        return result
    findings = [replace(f, severity="note") if f is raised else f for f in result.findings]
    outcomes = [
        replace(outcome, state="skipped", reason=_EXPECTED)
        if outcome.line >= raised.line
        else outcome
        for outcome in result.outcomes
    ]
    result = replace(result, findings=tuple(findings), outcomes=tuple(outcomes))
    return result if result.errors else replace(result, status="partial", reason=_EXPECTED)


def _failed(result: Result, finding: Finding) -> Result:
    finding = replace(finding, fingerprint=finding.message)
    return replace(result, status="failed", known=False, findings=(*result.findings, finding))
