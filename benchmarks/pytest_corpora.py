"""Compares `pytest --docval` with the doctest step that it replaces, item by item.

    python benchmarks/pytest_corpora.py [CORPUS...]

Each package is copied, unedited, beside a conftest.py that supplies what its wheel leaves out.
docval runs with the peer's option still on, and in its own dialect. The exit status is 1 if an item
passes under the peer and not under docval. It needs Linux, to run them without a network.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from corpora import CONFTESTS, check_out
from measuring import NO_NETWORK

RECORDER = """
import json
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call" or not report.passed:
        with (item.config.rootpath / "outcomes.jsonl").open("a") as file:
            print(json.dumps([item.dtest.name, report.outcome, report.longreprtext]), file=file)
    return report
"""
PEERS = {
    "einops": "--doctest-modules",
    "torchmetrics": "--doctest-plus",
    "kornia": "--doctest-modules",
}


@dataclass(frozen=True)
class Item:
    #: As doctest names the docstring.
    name: str
    outcome: str
    report: str


def run(folder: Path, label: str, *arguments: str) -> list[Item]:
    log = folder / "outcomes.jsonl"
    log.write_text("")
    pytest = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    started = time.monotonic()
    done = subprocess.run(
        [*NO_NETWORK, *pytest, *arguments], cwd=folder, capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    items = [Item(*json.loads(line)) for line in log.read_text().splitlines()]
    counts = ", ".join(f"{n} {word}" for word, n in Counter(i.outcome for i in items).most_common())
    print(f"  {label:20}{counts} in {time.monotonic() - started:.0f} s")
    for line in done.stdout.splitlines():
        if line.startswith("Claims:"):
            print(f"  {'':20}{line}")
    return items


def compare(name: str) -> int:
    """The number of items that docval loses."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        check_out(name, folder)
        print(name, importlib.metadata.version(name))
        (folder / "pyproject.toml").write_text("[tool.docval]\noffline = true\n")
        (folder / "conftest.py").write_text(RECORDER + CONFTESTS[name])
        arguments = PEERS[name], name, f"--ignore={name}/tests"
        theirs = run(folder, PEERS[name], *arguments)
        ours = run(folder, "--docval", "--docval", *arguments)
    by_name = {item.name: item for item in ours}
    pairs = [(item, by_name.get(item.name)) for item in theirs]
    changes = Counter((item.outcome, own.outcome if own else "absent") for item, own in pairs)
    for (before, after), number in sorted(changes.items()):
        print(f"  {number:5} {before} -> {after}")
    new = [item for item in ours if item not in {own for _, own in pairs}]
    for outcome, number in Counter(item.outcome for item in new).items():
        print(f"  {number:5} not collected by the peer -> {outcome}")
    lost = [(i, own) for i, own in pairs if i.outcome == "passed" != (own and own.outcome)]
    for item, own in lost:
        print(
            f"\nLOST {item.name}: {own.outcome if own else 'absent'}\n{own.report if own else ''}"
        )
    for item in (item for item in ours if item.outcome == "failed"):
        if item not in {own for _, own in lost}:
            print(f"  fails: {item.report.splitlines()[0][:160]}")
    return len(lost)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(PEERS))
    names = parser.parse_args().corpora or list(PEERS)
    if unknown := set(names) - set(PEERS):
        parser.error(f"no such corpus: {', '.join(sorted(unknown))}")
    return int(sum(compare(name) for name in names) > 0)


if __name__ == "__main__":
    sys.exit(main())
