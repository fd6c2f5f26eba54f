"""The verdict on one example."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from docval.compare.difference import cause_of, diff
from docval.compare.fingerprints import fingerprint, without_measures
from docval.core.config import Settings
from docval.core.gaps import Gap, Need
from docval.core.local_paths import without_folders
from docval.core.model import (
    Claims,
    Example,
    Finding,
    Outcome,
    Result,
    Runner,
    Statement,
    Status,
    Trace,
)
from docval.core.overrides import settings_of
from docval.core.secrets import masked
from docval.core.transient import portable, without_transients
from docval.experiments.choices import rejections
from docval.experiments.confirm import Conclusion, conclude
from docval.experiments.fix_hints import FIX_HINT, without_vain_hints
from docval.experiments.runs import Experiments, Run
from docval.judge.cells import in_its_cell
from docval.judge.comments import (
    as_notes,
    blamed_comment,
    how_it_was_read,
    is_counted,
    unread_comments,
)
from docval.judge.deprecations import deprecated_calls
from docval.judge.findings import levelled, line_at_fault, with_fingerprint
from docval.judge.hints import with_hint
from docval.judge.sections import judge_sections
from docval.judge.skips import explained_by_gaps
from docval.judge.statements import Verdict, spelled, unchecked

_SOURCE_KEPT = 160
_FIRST_ONLY = frozenset({"FAIL_FAST", "REPORT_ONLY_FIRST_FAILURE"})


def verify(example: Example, settings: Settings, run: Runner) -> Result:
    """Run an example as often as its verdict needs: once where it passes."""
    settings = settings_of(example, settings)
    experiments = Experiments(example, settings, run, unskip=False)
    reasons = [example.skip or statement.skip for statement in example.statements]
    if all(reasons):
        verdicts = tuple(unchecked(Gap(Need.DIRECTIVE, reason or "")) for reason in reasons)
        conclusion = Conclusion(Run(Trace(), verdicts, ()))
    else:
        conclusion = conclude(experiments)
    final = conclusion.run
    observations = final.trace.observations
    final = final.revised(explained_by_gaps(example.statements, observations, final.verdicts))
    final = final.revised(as_notes(example.statements, final.verdicts, experiments.rules))

    usage = final.trace.usage
    if not experiments.dialect.is_peer:
        usage = replace(usage, rejections=rejections(usage, settings, run))
    false, sections = judge_sections(example, replace(final.trace, usage=usage), settings)
    findings = [*false, *_findings(experiments, final)]
    findings += deprecated_calls(example, final.trace, settings)
    failed = any(finding.severity == "error" for finding in findings)
    if settings.audit_skips and any(reasons):
        findings += _needless_skips(Experiments(example, settings, run, unskip=True), final)
    skips = [verdict.reason for verdict in final.verdicts if verdict.state == "skipped"]
    reason = example.skip or next(iter(skips), None)
    pairs = list(zip(example.statements, final.verdicts, strict=True))
    unread = unread_comments(pairs)
    status: Status
    if failed:
        certain = any(finding.severity == "error" for finding in example.findings)
        status, reason = (
            ("flaky", conclusion.flaky) if conclusion.flaky and not certain else ("failed", None)
        )
    elif not pairs and all(section.unchecked for section in sections):
        why = next((section.unchecked for section in sections), "it holds no code")
        status, reason = "skipped", reason or why
    elif not skips:
        status = "passed"
    else:
        ran = any(s.role == "code" and verdict.state != "skipped" for s, verdict in pairs)
        status = "partial" if ran else "skipped"
    result = Result(
        id=example.id,
        path=example.path,
        line=example.line,
        status=status,
        kind=example.kind,
        names=example.names,
        reason=reason,
        claims=replace(_claims(pairs), unread=len(unread)),
        findings=tuple(_without_folders(in_its_cell(f, example), settings.root) for f in findings),
        outcomes=tuple(_outcome(experiments, i, v, status) for i, v in enumerate(final.verdicts)),
        gradients=final.trace.gradients,
        graphs=final.trace.graphs,
        seconds=experiments.seconds,
        sections=sections,
        basis="code" if example.reference and not pairs else "example",
        called=bool(usage.entered),
        unread_comments=unread,
    )
    # Every front end, report and cache gets its results from here.
    return masked(without_vain_hints(result, example, settings.root))


def _without_folders(finding: Finding, root: Path) -> Finding:
    """A difference between two outputs stays as it is, since it may lie in a path."""
    if finding.code in ("output", "error", "warning") and 'File "' not in finding.detail:
        return finding
    texts = finding.message, finding.detail, finding.subject
    message, detail, subject = (without_folders(text, root) for text in texts)
    return replace(finding, message=message, detail=detail, subject=subject)


def _replacement(experiments: Experiments, verdict: Verdict) -> str | None:
    # An empty `# Out:` takes a random output too.
    text = verdict.mended if verdict.varies and verdict.want else verdict.styled or verdict.got
    if not verdict.mismatched or text is None or verdict.kept is None:
        return None
    return verdict.kept + portable(text.removesuffix("\n"), str(experiments.settings.root))


def _outcome(experiments: Experiments, index: int, verdict: Verdict, status: Status) -> Outcome:
    statement = experiments.example.statements[index]
    replacement = _replacement(experiments, verdict) if status == "failed" else None
    return Outcome(
        statement.path,
        statement.line,
        verdict.state,
        verdict.reason,
        replacement,
        statement.block,
        verdict.gap,
        source=" ".join(statement.source.split())[:_SOURCE_KEPT],
        shift=statement.line - statement.line_in_file,
        computed=experiments.computed.get(index),
    )


def _claims(pairs: Sequence[tuple[Statement, Verdict]]) -> Claims:
    verdicts = [verdict for statement, verdict in pairs if is_counted(statement.claim, verdict)]
    reasons = Counter(v.reason for v in verdicts if v.reason and v.state != "structure")
    by_structure = sum(
        v.state == "structure" or (v.state == "failed" and v.varies) for v in verdicts
    )
    by_value = len(verdicts) - by_structure - reasons.total()
    return Claims(len(verdicts), by_value, by_structure, dict(reasons))


def _failure(experiments: Experiments, run: Run, index: int) -> Finding:
    statement, verdict = experiments.example.statements[index], run.verdicts[index]
    stop, subject = run.trace.interruption, ""
    message, detail, happened, line = verdict.message, "", verdict.message, statement.line
    if stop and stop.index == index:
        detail, facts = stop.detail, []
    elif verdict.shown:
        want, happened = verdict.want or "", verdict.got
        message = message or experiments.rules[index].describe(want, happened)
        detail = diff(want, happened, statement.flags)
        facts = [want] if verdict.varies else [want, happened]
    elif raised := run.trace.observations[index].raised:
        detail, happened, subject = raised.traceback, spelled(raised), raised.type
        line = line_at_fault(statement, raised.traceback)
        lasting = without_transients(happened)
        facts = [verdict.want or "", without_measures(lasting) if run.drew(index) else lasting]
    else:  # What the docs show did not happen.
        facts = [subject := verdict.want or ""]
    finding = Finding(
        verdict.code,
        "error",
        statement.path,
        line,
        message,
        detail,
        statement.source or statement.about,
        cause=cause_of(message) if verdict.code == "output" else None,
        fingerprint=fingerprint(verdict.code, statement.source or statement.about, *facts),
        subject=subject,
    )
    finding = with_hint(finding, happened, experiments.example, experiments.settings)
    hint = finding.hint
    if not hint and statement.claim and _replacement(experiments, verdict) is not None:
        hint = FIX_HINT
    if comment := blamed_comment(statement, verdict):
        hint = f"{how_it_was_read(comment)} {hint or ''}".rstrip()
    return replace(finding, hint=hint)


def _findings(experiments: Experiments, run: Run) -> Iterator[Finding]:
    example, stop = experiments.example, run.trace.interruption
    given = [*levelled(example.findings, example, experiments.settings), *run.findings]
    if stop and (stop.index is None or stop.index >= len(example.statements)):
        given.append(
            Finding(stop.code, "error", example.path, example.line, stop.message, stop.detail)
        )
    for finding in given:
        if finding.severity == "error":
            finding = with_hint(finding, finding.message, example, experiments.settings)
        yield with_fingerprint(finding, example)
    failed = False
    for index, (statement, verdict) in enumerate(
        zip(example.statements, run.verdicts, strict=True)
    ):
        if verdict.state == "failed" and not (failed and statement.flags & _FIRST_ONLY):
            failed = True
            yield _failure(experiments, run, index)
        for code, message in verdict.notes:
            yield _note(code, statement, message)


def _note(code: str, statement: Statement, message: str) -> Finding:
    source = statement.source or statement.about
    mark = fingerprint(code, source)
    return Finding(
        code, "note", statement.path, statement.line, message, "", source, fingerprint=mark
    )


def _needless_skips(experiments: Experiments, usual: Run) -> Iterator[Finding]:
    """Each stretch of switched-off statements that runs and holds, and breaks nothing after it."""
    audited = conclude(experiments).run
    example = experiments.example
    if audited.faulted:
        return
    switched_off = [bool(example.skip or statement.skip) for statement in example.statements]
    if any(not switched_off[index] for index in set(audited.failures) - set(usual.failures)):
        return
    for off, stretch in itertools.groupby(range(len(switched_off)), switched_off.__getitem__):
        indices = list(stretch)
        if off and all(map(audited.held, indices)):
            message = "this skip is no longer needed here: what it switches off runs and holds"
            yield _note("needless-skip", example.statements[indices[0]], message)
