"""Runs `docval init` and `docval check` on real projects, unedited, and scores every error.

    python benchmarks/field.py [OPTIONS] [PROJECT | GROUP ...]

`field.toml` pins the projects. They are fetched into `.corpora`, and each runs in a scratch folder,
with a scratch HOME and no network, which needs Linux. `field.tsv` says of each error whether the
docs are really at fault; those labels are model-labelled.

It lists the errors that have no label, the false ones, and the real ones that are no longer found.
To see what a change does, run it before and after with two `--reports` folders, and give the first
as `--before`.

`--falsify` and `--break` plant faults in the pages and in the library, in place of that scoring.
It exits 1 if a share in the totals is below its target.
"""

import argparse
import csv
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import field_breaks
from field_projects import PARTS, copied, fetch, read_table

#: The counts that are shares of another: that other, the words for it, and the least share.
SHARES = {
    "real": ("errors", "errors real", 0.9),
    "claims_checked": ("claims", "claims checked", 0),
    "blocks_run": ("blocks", "blocks run", 0),
    "shapes_checked": ("shapes", "Shape sections checked", 0),
    "stated_checked": ("stated", "stated outputs checked", 0.9),
    "falsified_caught": ("falsified", "falsified outputs caught", 0.98),
    "swapped_caught": ("swapped", "of them with swapped axes", 0.98),
    "broken_caught": ("broken", "broken functions caught", 0.95),
}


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
    errors = {
        Error(it["path"].rpartition("site-packages/")[2], it["line"], it["code"], it["message"])
        for it in findings
        if it["severity"] == "error"
    }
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
    shares = [
        f"{counts[key]} of {counts[whole]} {words} ({counts[key] / counts[whole]:.0%})"
        for key, (whole, words, _) in SHARES.items()
        if counts[whole]
    ]
    others = ("false", "unlabelled", "lost", "seconds")
    return ", ".join([*shares, *(f"{counts[key]:.0f} {key}" for key in others if counts[key])])


def falls_short(counts):
    return any(counts[key] < least * counts[whole] for key, (whole, _, least) in SHARES.items())


def run(project, parts, options):
    """Keep the output of `init`, and the report and output of `check` for each part."""
    with copied(project, options.commit) as copy:
        (options.reports / f"{project.name}.init.txt").write_text(copy.init())
        for part in parts:
            stem = options.reports / f"{project.name}.{part}"
            Path(f"{stem}.json").unlink(missing_ok=True)
            if paths := options.path or copy.paths(part):
                report, output = copy.check(paths, *options.flag)
                Path(f"{stem}.txt").write_text(output)
                if report:
                    Path(f"{stem}.json").write_text(json.dumps(report, indent=1))


def score_report(project, part, options):
    file = options.reports / f"{project.name}.{part}.json"
    if not file.exists():
        return Counter()
    report = json.loads(file.read_text())
    errors = errors_of(report, project)
    if options.before and (earlier := options.before / file.name).exists():
        show_changes(errors_of(json.loads(earlier.read_text()), project), errors)
    chosen = tuple(options.path or [""])
    labels = [row for row in read_labels()[project.name, part] if row["path"].startswith(chosen)]
    return score(errors, labels) + coverage(report)


def plant(project, options):
    with copied(project, options.commit) as copy:
        copy.init()
        paths = options.path or copy.paths("pages")
        if options.breaks:
            return field_breaks.measure(copy, paths, options.breaks, options.flag)
        script = Path(__file__).resolve().with_name("field_comments.py")
        *lines, counts = copy.python(
            script, project.name, *paths, statuses=(0,)
        ).output.splitlines()
        for line in lines:
            print(line)
        return Counter(json.loads(counts))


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
    add("--falsify", action="store_true", help="falsify the outputs that the pages state")
    add("--break", dest="breaks", type=int, metavar="N", help="break N functions of each project")
    add("--fetch", action="store_true", help="only fetch and install, which needs the network")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no project or group {min(unknown)!r}")
    return options


def main():
    table = read_table()
    options = read_options(table)
    options.reports.mkdir(parents=True, exist_ok=True)
    is_planting = options.falsify or options.breaks
    only = "pages" if is_planting else options.only
    totals = defaultdict(Counter)
    for project in table.values():
        parts = [part for part in project.parts if only in (None, part)]
        if not parts or (options.names and not {project.name, project.group} & {*options.names}):
            continue
        if options.fetch:
            fetch(project)
            continue
        if not (options.reuse or is_planting):
            run(project, parts, options)
        for part in parts:
            print(f"{project.name}, {part}", flush=True)
            counts = (
                plant(project, options) if is_planting else score_report(project, part, options)
            )
            print(f"  {summary(counts) or 'nothing to count'}", flush=True)
            totals[project.group, part] += counts
    for (group, part), counts in totals.items():
        print(f"All of {group}, {part}: {summary(counts)}")
    return int(any(map(falls_short, totals.values())))


if __name__ == "__main__":
    sys.exit(main())
