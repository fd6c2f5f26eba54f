"""What a maintainer sees after `docval init` and `docval check`, with no edit by hand.

    python benchmarks/first_day.py [--reports FOLDER] [--commit COMMIT] [LIBRARY...]

Each library is installed under `.corpora`, without its extras. Its package is copied unedited,
beside a pyproject.toml that lists the dependencies and extras of its metadata. `first_day.tsv` says
of each error whether the docs are really at fault; those verdicts are model-labelled. A failed
entry is real only if all of its errors are. It needs Linux, to run the examples without a network.
"""

import argparse
import csv
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

from corpora import FETCHED
from measuring import measure

_GPYTORCH = (
    "gpytorch==1.15.2 linear_operator==0.6.1 scikit-learn==1.9.1 scipy==1.17.1 "
    "narwhals==2.31.0 threadpoolctl==3.8.0"
)
#: Each library, and what it needs beyond our extras `test` and `bench`.
PINS = {
    "botorch": "botorch==0.18.1 multipledispatch==1.0.0 ninja==1.13.2 pyre-extensions==0.0.32 "
    f"typing-inspect==0.9.0 {_GPYTORCH}",
    "pypose": "pypose==0.9.5",
    "tensordict": "tensordict==0.16.1 pyvers==0.2.3",
    "monai": "monai==1.6.2",
    # The rules were fixed before the docs of these were read.
    "zuko": "zuko==1.6.0",
    "captum": "captum==0.9.0 tqdm==4.67.1",
}
LABELS = Path(__file__).with_suffix(".tsv")


def installed(library):
    """The folder that holds a library and its dependencies."""
    folder = FETCHED / "first-day" / library
    if not folder.exists():
        draft = folder.with_name(f"{library}.part")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", draft, *PINS[library].split()], check=True)
        draft.rename(folder)
    return folder


def lay_out(library, folder):
    shutil.copytree(installed(library) / library, folder / library)
    [metadata] = importlib.metadata.distributions(name=library, path=[str(installed(library))])
    groups = defaultdict(list)
    for requirement in metadata.requires:
        extra = re.search(r"extra == ['\"](.+?)['\"]", requirement)
        groups[extra[1] if extra else ""].append(requirement.partition(";")[0])
    lines = ["[project]", f'name = "{library}"', f"dependencies = {json.dumps(groups.pop(''))}"]
    lines += ["[project.optional-dependencies]"]
    lines += [f'"{extra}" = {json.dumps(names)}' for extra, names in groups.items()]
    (folder / "pyproject.toml").write_text("\n".join(lines) + "\n")


def source_at(commit, folder):
    """docval's own source at an earlier commit."""
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=LABELS.parents[1])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src"


def check(library, report, commit):
    with tempfile.TemporaryDirectory() as name:
        (project := Path(name, "project")).mkdir()
        lay_out(library, project)
        path = [source_at(commit, Path(name))] if commit else []
        path.append(installed(library))
        with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(map(str, path))):
            measure(["-m", "docval", "init"], project, statuses=(0,))
            shutil.copy(project / "pyproject.toml", report.with_suffix(".toml"))
            flags = ["--offline", "--no-cache", "--json", report.resolve()]
            run = measure(["-m", "docval", "check", *flags], project)
        report.with_suffix(".txt").write_text(run.output)


def errors_of(entry):
    """The key of each error in the labels. A message may hold random numbers, so it is no part."""
    errors = (finding for finding in entry["findings"] if finding["severity"] == "error")
    return {(entry["id"], str(error["line"]), error["code"]) for error in errors}


def summarise(library, report, is_labelled):
    failed = [entry for entry in report["examples"] if entry["status"] == "failed"]
    claims = report["claims"]
    print(
        f"{library}: {len(report['examples'])} entries, {len(failed)} failed; claims checked: "
        f"{claims['by_value']} by value, {claims['by_structure']} by structure"
    )
    if not is_labelled:
        return
    with LABELS.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        labels = {(row["example"], row["line"], row["code"]): row["verdict"] for row in rows}
    tally = Counter()
    for entry in failed:
        verdicts = set(map(labels.get, errors_of(entry)))
        tally["false" if "false" in verdicts else "real" if verdicts == {"real"} else None] += 1
    print(f"  {tally['real']} real, {tally['false']} false, {tally[None]} without a label")
    found = set().union(*map(errors_of, failed))
    real = {key for key in labels if labels[key] == "real" and key[0].split(".")[0] == library}
    for key in sorted(found - labels.keys()):
        print("  No label:", *key)
    for key in sorted(real - found):
        print("  No longer found:", *key)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", default=list(PINS))
    parser.add_argument("--reports", type=Path, help="keep the reports here, and reuse them")
    parser.add_argument("--commit", help="run docval as it was at this commit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.reports or Path(scratch)) / (options.commit or "")
        folder.mkdir(parents=True, exist_ok=True)
        for library in options.libraries:
            if not (report := folder / f"{library}.json").exists():
                check(library, report, options.commit)
            summarise(library, json.loads(report.read_text()), is_labelled=not options.commit)


if __name__ == "__main__":
    main()
