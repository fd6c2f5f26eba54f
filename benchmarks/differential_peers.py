"""Runs one peer in this process, and writes its verdict on each example as JSON.

python differential_peers.py PEER OUTPUT STYLE SETUP TARGET...
"""

from __future__ import annotations

import doctest
import importlib
import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

#: An example's name, its file, a line at or above its first statement, and the verdict.
Row = tuple[str, str, int, str]

_UNPARSED = re.compile(r"Cannot scrape callname=(\S+) in modpath=(.+) line=(\d+)")


def _verdict(failed: object, ran: object) -> str:
    return "failed" if failed else "passed" if ran else "skipped"


def run_doctest(targets: list[str], style: str, setup: str) -> Iterator[Row]:
    for name in targets:
        module = importlib.import_module(name)
        for test in doctest.DocTestFinder().find(module):
            if test.examples:
                result = doctest.DocTestRunner(verbose=False).run(test, out=io.StringIO().write)
                line = 0 if test.lineno is None else test.lineno + 1
                yield test.name, test.filename or "", line, _verdict(*result)


def run_xdoctest(targets: list[str], style: str, setup: str) -> Iterator[Row]:
    from xdoctest import core

    for name in targets:
        with warnings.catch_warnings(record=True, action="always") as caught:
            tests = list(core.parse_doctestables(name, style=style))
        for warning in caught:
            if unparsed := _UNPARSED.match(str(warning.message)):
                yield unparsed[1], unparsed[2], int(unparsed[3]), "dropped"
        for test in tests:
            test.mode = "native"
            test.config["global_exec"] = setup or None
            if test.is_disabled():
                verdict = "skipped"
            else:
                try:
                    summary = test.run(verbose=0, on_error="return")
                    verdict = _verdict(summary["failed"], summary["passed"])
                except Exception:  # It lets a syntax error through.
                    verdict = "failed"
            own = "" if test.callname == "__doc__" else f".{test.callname}"
            section = f":{test.num}" if test.num else ""
            yield f"{test.modname}{own}{section}", str(test.modpath), test.lineno, verdict


def run_doctestplus(targets: list[str], style: str, setup: str) -> list[Row]:
    import pytest

    rows: list[Row] = []

    class Recorder:
        def pytest_runtest_setup(self) -> None:
            exec(setup, {})

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(self, item, call):
            report = yield
            if call.when == "call" or not report.passed:
                line = (item.dtest.lineno or 0) + 1
                rows.append((item.name, str(item.path), line, report.outcome))
            return report

    options = ["--doctest-plus", "--doctest-glob=*.rst", "-o", "python_files=", "--tb=no", "-q"]
    flags = ["-o", "doctest_optionflags=ELLIPSIS NORMALIZE_WHITESPACE"]
    pytest.main([*options, *flags, "-p", "no:cacheprovider", "--pyargs", *targets], [Recorder()])
    return rows


def run_sphinx(targets: list[str], style: str, setup: str) -> Iterator[Row]:
    from sphinx.cmd.build import main

    options = ["-C", "-D", "extensions=sphinx.ext.doctest", "-D", "root_doc=page_0"]
    main(["-Q", "-b", "doctest", *options, ".", "_build"])
    _, *parts = re.split(r"\nDocument: (\S+)\n", Path("_build/output.txt").read_text())
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        ran = re.search(r"^[1-9]\d* tests? in ", text, re.MULTILINE)
        file = f"{name}.rst"
        yield file, str(Path(file).resolve()), 1, _verdict("***Test Failed***" in text, ran)


PEERS = {
    "doctest": run_doctest,
    "xdoctest": run_xdoctest,
    "doctestplus": run_doctestplus,
    "sphinx": run_sphinx,
}

if __name__ == "__main__":
    peer, output, style, setup, *targets = sys.argv[1:]
    sys.path[0] = str(Path.cwd())
    del sys.argv[1:]  # xdoctest looks there for `REQUIRES(--flag)`
    Path(output).write_text(json.dumps(list(PEERS[peer](targets, style, setup))))
