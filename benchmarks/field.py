"""Runs `docval init` and `docval check` on real projects, unedited, and scores every error.

    python benchmarks/field.py [OPTIONS] [PROJECT | GROUP ...]

`field.toml` pins the projects. They are fetched into `.corpora`, and each runs in a scratch folder,
with a scratch HOME and no network, which needs Linux. `field.tsv` says of each error whether the
docs are really at fault; those labels are model-labelled.

It lists the errors that have no label, the false ones, and the real ones that are no longer found.
To see what a change does, run it before and after with two `--reports` folders, and give the first
as `--before`. It exits 1 if under 90% of the errors of pages or of docstrings are real.
"""

import argparse
import csv
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from field_projects import PARTS, copied, fetch, read_table

LEAST_REAL = 0.9


class Error(NamedTuple):
    """Docstrings that share a text repeat its errors. Each counts once."""

    path: str
    line: int
    code: str
    message: str

    def __str__(self):
        return f"{self.path}:{self.line} [{self.code}] {self.message[:160]}"


def read_labels():
    labels = defaultdict(list)
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""):
            labels[row["project"], row["part"]].append(row | {"line": int(row["line"])})
    return labels


def errors_of(report, project):
    findings = (finding for result in report["examples"] for finding in result["findings"])
    errors = {Error(*map(it.get, Error._fields)) for it in findings if it["severity"] == "error"}
    return sorted(it for it in errors if not project.codes or it.code in project.codes)


def label_of(error, labels):
    """Messages change, so a label quotes one only to tell two errors on one line apart."""
    fitting = [
        row
        for row in labels
        if (row["path"], row["line"], row["code"]) == error[:3] and row["message"] in error.message
    ]
    return max(fitting, key=lambda row: len(row["message"]), default=None)


def score(errors, labels):
    counts, found = Counter(errors=len(errors)), []
    for error in errors:
        found.append(row := label_of(error, labels))
        counts[row["label"] if row else "unlabelled"] += 1
        if not row:
            print(f"  unlabelled {error}")
        elif row["label"] == "false":
            print(f"  false {error} ({row['why']})")
    for row in labels:
        if row["label"] == "real" and row not in found:
            counts["lost"] += 1
            print(f"  lost {row['path']}:{row['line']} [{row['code']}] ({row['why']})")
    return counts


def coverage(report):
    claims, blocks = report["claims"], report["blocks"]
    sections = [section for result in report["examples"] for section in result["sections"]]
    shapes = [section for section in sections if section["kind"] == "Shape"]
    return Counter(
        claims=claims["documented"],
        claims_checked=claims["by_value"] + claims["by_structure"],
        blocks=blocks["found"],
        blocks_run=blocks["run"],
        shapes=len(shapes),
        shapes_checked=sum(not section["unchecked"] for section in shapes),
        seconds=report["seconds"],
    )


def show_changes(before, after):
    for sign, ours, theirs in (("-", before, after), ("+", after, before)):
        places = {error[:3] for error in theirs}
        for error in ours:
            if error[:3] not in places:
                print(f"  {sign} {error}")


def summary(counts):
    share = f" ({counts['real'] / counts['errors']:.0%})" if counts["errors"] else ""
    parts = [
        f"{counts['real']} of {counts['errors']} errors real{share}, {counts['false']} false, "
        f"{counts['unlabelled']} unlabelled, {counts['lost']} real ones lost",
        f"{counts['claims_checked']} of {counts['claims']} claims checked",
        f"{counts['blocks_run']} of {counts['blocks']} blocks run",
    ]
    if counts["shapes"]:
        parts.append(f"{counts['shapes_checked']} of {counts['shapes']} Shape sections checked")
    return "; ".join([*parts, f"{counts['seconds']:.0f} s"])


def run(project, parts, options):
    """Keep the output of `init`, and the report and output of `check` for each part."""
    with copied(project, options.commit) as copy:
        proposal = copy.python("-m", "docval", "init", statuses=(0,)).output
        (options.reports / f"{project.name}.init.txt").write_text(proposal)
        for part in parts:
            stem = options.reports / f"{project.name}.{part}"
            Path(f"{stem}.json").unlink(missing_ok=True)
            if paths := options.path or copy.paths(part):
                report, output = copy.check(paths, *options.flag)
                Path(f"{stem}.json").write_text(json.dumps(report, indent=1))
                Path(f"{stem}.txt").write_text(output)


def read_options(table):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    names = [*dict.fromkeys(project.group for project in table.values()), *table]
    add = parser.add_argument
    add("names", nargs="*", metavar="PROJECT | GROUP", help=", ".join(names))
    add("--only", choices=PARTS)
    add("--path", action="append", help="check only this file or folder of the project")
    add("--flag", action="append", default=[], help="for `docval check`, as in --flag=--verbose")
    add("--reports", type=Path, default=Path(__file__).parent / "results" / "field")
    add("--before", type=Path, metavar="REPORTS", help="list the errors added and removed since")
    add("--reuse", action="store_true", help="run nothing, and score the reports that are kept")
    add("--commit", help="run docval as it was at this commit")
    add("--fetch", action="store_true", help="only fetch and install, which needs the network")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no project or group {min(unknown)!r}")
    return options


def main():
    table, labels = read_table(), read_labels()
    options = read_options(table)
    options.reports.mkdir(parents=True, exist_ok=True)
    totals = defaultdict(Counter)
    for project in table.values():
        parts = [part for part in project.parts if options.only in (None, part)]
        if not parts or (options.names and not {project.name, project.group} & {*options.names}):
            continue
        if options.fetch:
            fetch(project)
            continue
        if not options.reuse:
            run(project, parts, options)
        for part in parts:
            file = options.reports / f"{project.name}.{part}.json"
            if not file.exists():
                continue
            print(f"{project.name}, {part}")
            report = json.loads(file.read_text())
            errors = errors_of(report, project)
            rows = labels[project.name, part]
            rows = [row for row in rows if row["path"].startswith(tuple(options.path or [""]))]
            counts = score(errors, rows) + coverage(report)
            if options.before and (earlier := options.before / file.name).exists():
                show_changes(errors_of(json.loads(earlier.read_text()), project), errors)
            print(f"  {summary(counts)}", flush=True)
            totals[project.group, part] += counts
    for (group, part), counts in totals.items():
        print(f"All of {group}, {part}: {summary(counts)}")
    return int(any(it["real"] < LEAST_REAL * it["errors"] for it in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
