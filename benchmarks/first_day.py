"""What a maintainer sees after `docval init` and `docval check`, with no edit by hand.

    python benchmarks/first_day.py [--reports FOLDER] [LIBRARY...]

Each library must be installed in the version of `VERSIONS`, without its extras. Its package is
copied unedited, beside a pyproject.toml that lists the dependencies and extras of its metadata.
`first_day.tsv` says of each failed example whether the docs are really at fault; those verdicts are
model-labelled. It needs Linux, to run the examples without a network.
"""

import argparse
import csv
import importlib.metadata
import importlib.util
import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measuring import measure

#: The rules were tuned on the first four.
VERSIONS = {
    "botorch": "0.18.1",
    "pypose": "0.9.5",
    "tensordict": "0.16.1",
    "monai": "1.6.2",
    "gpytorch": "1.15.2",
    "zuko": "1.6.0",
}
LABELS = Path(__file__).with_suffix(".tsv")


def lay_out(library, folder):
    if (version := importlib.metadata.version(library)) != VERSIONS[library]:
        sys.exit(f"{library} is {version}; the labels are for {VERSIONS[library]}")
    shutil.copytree(Path(importlib.util.find_spec(library).origin).parent, folder / library)
    groups = defaultdict(list)
    for requirement in importlib.metadata.requires(library):
        extra = re.search(r"extra == ['\"](.+?)['\"]", requirement)
        groups[extra[1] if extra else ""].append(requirement.partition(";")[0])
    lines = ["[project]", f'name = "{library}"', f"dependencies = {json.dumps(groups.pop(''))}"]
    lines += ["[project.optional-dependencies]"]
    lines += [f'"{extra}" = {json.dumps(names)}' for extra, names in groups.items()]
    (folder / "pyproject.toml").write_text("\n".join(lines) + "\n")


def check(library, report):
    with tempfile.TemporaryDirectory() as name:
        lay_out(library, Path(name))
        measure(["-m", "docval", "init"], Path(name))
        flags = ["--offline", "--timeout", "10", "--no-cache", "--json", report.resolve()]
        measure(["-m", "docval", "check", *flags], Path(name))


def summarise(library, report):
    with LABELS.open(newline="") as file:
        labels = {row["example"]: row["verdict"] for row in csv.DictReader(file, delimiter="\t")}
    failed = [example["id"] for example in report["examples"] if example["status"] == "failed"]
    verdicts = [labels.get(name) for name in failed]
    checked = report["claims"]["by_value"] + report["claims"]["by_structure"]
    print(
        f"{library}: {len(report['examples'])} entries, {checked} claims checked, "
        f"{len(failed)} failed: {verdicts.count('real')} real, {verdicts.count('false')} false, "
        f"{verdicts.count(None)} without a label"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", default=list(VERSIONS))
    parser.add_argument("--reports", type=Path, help="keep the reports here, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.reports or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for library in options.libraries:
            if not (report := folder / f"{library}.json").exists():
                check(library, report)
            summarise(library, json.loads(report.read_text()))


if __name__ == "__main__":
    main()
