"""The JUnit XML report."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree

from docval.core.files import write_output
from docval.core.model import Report, Result
from docval.report.terminal import describe

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write(report: Report, path: Path, strict: bool) -> None:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="docval", time=f"{report.seconds:.3f}")
    suite.extend(_case(result, strict) for result in report.examples)
    suite.set("tests", str(len(report.examples)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("errors", "0")
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    ElementTree.indent(root)
    text = _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], ElementTree.tostring(root, "unicode"))
    write_output(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')


def _case(result: Result, strict: bool) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=result.path, name=result.id, file=result.path)
    case.set("line", str(result.line))
    case.set("time", f"{0 if result.cached else result.seconds:.3f}")
    findings = "\n\n".join(f"{f.path}:{f.line}: {describe(f)}" for f in result.findings)
    first = next(iter(result.errors or result.findings), None)
    message = first.message if first else result.status
    if result.fails_run(strict):
        kind = first.code if first else result.status
        ElementTree.SubElement(case, "failure", message=message, type=kind).text = findings
    elif result.status in ("failed", "flaky"):
        label = "known failure" if result.known else "flaky"
        ElementTree.SubElement(case, "skipped", message=f"{label}: {message}").text = findings
    elif result.status == "skipped":
        ElementTree.SubElement(case, "skipped", message=result.reason or "skipped")
    elif findings or result.reason:
        skipped = f"partly skipped: {result.reason}\n" if result.reason else ""
        ElementTree.SubElement(case, "system-out").text = skipped + findings
    return case
