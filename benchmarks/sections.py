"""How many of the `section` findings in torch are real, and how many `Shape` sections are checked.

    python benchmarks/sections.py [--reports FOLDER]

Parameters, defaults and errors are compared as a docstring is read, so all of torch is only
collected. Of its examples, those that have a `Shape` section are run.
`sections.tsv` says of each finding whether the docs are really at fault; those verdicts are
model-labelled, for the torch of `constraints.txt`. It needs Linux, to run without a network.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from measuring import measure

import docval

LABELS = Path(__file__).with_suffix(".tsv")
SETUP = "import torch; from torch import nn; import torch.nn.functional as F"


def collect(file):
    """Write what is false in each docstring's sections, and whether its shapes can be checked."""
    entries = [
        {
            "id": example.id,
            "faults": [fault.message for fault in example.reference.faults],
            "shows_shapes": bool(example.statements)
            and any(section.kind == "Shape" for section in example.reference.sections),
        }
        for example in docval.collect(modules=["torch"], scope="all")
        if example.reference
    ]
    Path(file).write_text(json.dumps(entries))


def read(report, arguments):
    """The report that `python ARGUMENTS REPORT` writes, unless it is there already."""
    if not report.exists():
        with tempfile.TemporaryDirectory() as scratch:
            measure([*arguments, report.resolve()], Path(scratch))
    return json.loads(report.read_text())


def summarise(entries, results):
    found = {(entry["id"], message) for entry in entries for message in entry["faults"]}
    for result in results:
        found |= {
            (result["id"], f["message"]) for f in result["findings"] if f["code"] == "section"
        }
    with LABELS.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        labels = {(row["example"], row["finding"]): row["verdict"] for row in rows}
    for finding in sorted(found - labels.keys()):
        print("No label:", *finding, sep="\t")
    verdicts = [labels.get(finding) for finding in found]
    print(
        f"{len(entries)} docstrings with sections, {len(found)} findings: "
        f"{verdicts.count('real')} real, {verdicts.count('false')} false, "
        f"{verdicts.count(None)} without a label"
    )
    lost = [finding for finding in labels.keys() - found if labels[finding] == "real"]
    print(f"Real faults that are no longer found: {len(lost)}")
    in_nn = (result for result in results if result["id"].startswith("torch.nn."))
    shapes = [it for result in in_nn for it in result["sections"] if it["kind"] == "Shape"]
    checked = sum(not section["unchecked"] for section in shapes)
    print(f"Shape sections of torch.nn that have an example: {checked} of {len(shapes)} checked")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--reports", type=Path, help="keep the reports here, and reuse them")
    parser.add_argument("--collect", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.collect:
        return collect(options.collect)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.reports or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        entries = read(folder / "sections.json", [Path(__file__).resolve(), "--collect"])
        only = [f"--only={it['id']}" for it in entries if it["shows_shapes"]]
        check = ["-m", "docval", "check", "-m", "torch", "--scope", "all", "--setup", SETUP]
        report = read(folder / "shapes.json", [*check, *only, "--offline", "--no-cache", "--json"])
        return summarise(entries, report["examples"])


if __name__ == "__main__":
    main()
