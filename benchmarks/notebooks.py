"""Checks real notebooks with docval and with nbval: false alarms, planted faults, and time.

Each notebook is first executed by nbclient, so that its stored outputs are right on this machine,
and any cell that a tool then flags is a false alarm. Faults are planted in the outputs that a
second execution repeats. Shell and `%pip` lines are removed for both tools.

Needs the extras `test` and `bench`, and Graphviz's `dot`.
"""

import argparse
import json
import re
import shutil
import statistics
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import nbformat
from corpora import FETCHED, checkout
from measuring import measure

#: docval's rules were written with these at hand.
TUNED = {
    ("arogozhnikov/einops", "ccb89f27599f26d7140a1bd2703305309fe3a3bd"): [
        "docs/1-einops-basics",
        "docs/2-einops-for-deep-learning",
        "docs/3-einmix-layer",
        "docs/4-pack-and-unpack",
    ],
    ("metaopt/torchopt", "960fb0aa53f27bad1af0bdf018b5ad4be077949a"): [
        "tutorials/2_Visualization",
        "tutorials/3_Meta_Optimizer",
        "tutorials/4_Stop_Gradient",
        "tutorials/5_Implicit_Differentiation",
        "tutorials/6_Zero_Order_Differentiation",
    ],
}
HELD_OUT = {
    ("rasbt/LLMs-from-scratch", "28c65cdfbc3338e2e040016eea4b7fdf556e4d57"): [
        "appendix-A/01_main-chapter-code/code-part1",
        "ch02/03_bonus_embedding-vs-matmul/embeddings-and-linear-layers",
        "ch03/01_main-chapter-code/ch03",
    ],
    ("Atcold/NYU-DLSP20", "3049c83260ba05700e2ab9b7ed13cdbe5ddba0fd"): [
        "01-tensor_tutorial",
        "03-autograd_tutorial",
    ],
}
GROUPS = {"tuned": TUNED, "held-out": HELD_OUT}
EXECUTED = FETCHED / "notebooks"
SHELL = re.compile(r"^([ \t]*)(?:!|%pip\b).*", re.MULTILINE)
#: The first digit of a number, or else the first letter of a word.
TARGETS = (re.compile(r"(?<![\w.\x1b\[])\d|(?<=[^\x1b]\[)\d"), re.compile(r"\b[A-Za-z]"))


def execute(source, target):
    arguments = ["-m", "nbconvert", "--to=notebook", "--execute", "--allow-errors"]
    arguments += ["--ExecutePreprocessor.kernel_name=python3", f"--output={target.name}"]
    measure([*arguments, source.name], source.parent, statuses=(0,))
    book = nbformat.read(target, 4)
    for cell in book.cells:  # nbval accepts a stored error only with this tag.
        if any(output.output_type == "error" for output in cell.get("outputs", ())):
            cell.metadata.tags = ["raises-exception"]
    nbformat.write(book, target)


def prepare(group):
    """Gives each notebook as published. Its two executions are made once, and lie beside it."""
    for (repository, commit), names in GROUPS[group].items():
        for name in names:
            original = checkout(repository, commit) / f"{name}.ipynb"
            file = EXECUTED / group / original.stem / "published.ipynb"
            if not file.with_stem("again").exists():
                ignored = shutil.ignore_patterns("*.ipynb", ".git")
                shutil.copytree(original.parent, file.parent, ignore=ignored, dirs_exist_ok=True)
                book = nbformat.read(original, 4)
                for cell in book.cells:
                    if cell.cell_type == "code":
                        cell.source = SHELL.sub(r"\1pass", cell.source)
                        cell.outputs = [] if cell.source.endswith("pass") else cell.outputs
                nbformat.write(book, file)
                execute(file, file.with_stem("executed"))
                execute(file, file.with_stem("again"))
            yield file


def texts(cell):
    """The tables and keys of a cell's printed text and plain results."""
    for output in cell.get("outputs", ()):
        if output.get("name") == "stdout":
            yield output, "text"
        elif list(output.get("data", ())) == ["text/plain"]:
            yield output.data, "text/plain"


def plant(file):
    """Write a copy with a fault in each cell whose text repeats, and give those cells' numbers."""
    book, again = (nbformat.read(file.with_stem(stem), 4) for stem in ("executed", "again"))
    planted = set()
    for number, (cell, other) in enumerate(zip(book.cells, again.cells, strict=True), 1):
        ours, theirs = ("".join(t[key] for t, key in texts(each)) for each in (cell, other))
        # A stored version records the author's machine, and docval leaves it unchecked.
        if not ours.strip() or ours != theirs or "version" in cell.source:
            continue
        table, key = list(texts(cell))[-1]
        if matches := next(filter(None, (list(t.finditer(table[key])) for t in TARGETS)), None):
            match = matches[number % len(matches)]
            other = str((int(match[0]) + 2) % 9 + 1) if match[0].isdigit() else match[0] + "x"
            table[key] = table[key][: match.start()] + other + table[key][match.end() :]
            planted.add((file.parent.name, number))
    nbformat.write(book, file.with_stem("planted"))
    return planted


def with_docval(files, scratch, *options):
    report = scratch / "docval.json"
    command = ["-m", "docval", "check", "--no-cache", "--json", report, *options, *files]
    seconds = measure(command, EXECUTED).seconds
    findings = (f for e in json.loads(report.read_text())["examples"] for f in e["findings"])
    errors = (finding for finding in findings if finding["severity"] == "error")
    return seconds, {(Path(error["path"]).parent.name, error["cell"]) for error in errors}


def with_nbval(files, scratch):
    report = scratch / "nbval.xml"
    command = ["-m", "pytest", "-q", "--nbval", "--nbval-current-env", f"--junitxml={report}"]
    seconds = measure([*command, "-p", "no:cacheprovider", *files], EXECUTED).seconds
    flagged = set()
    cases = iter(ElementTree.parse(report).iter("testcase"))
    for file in files:  # nbval makes one test of each code cell, in order.
        for number, cell in enumerate(nbformat.read(file, 4).cells, 1):
            if cell.cell_type == "code" and next(cases).find("failure") is not None:
                flagged.add((file.parent.name, number))
    return seconds, flagged


TOOLS = {"docval": with_docval, "nbval": with_nbval}


def judge(group, published, scratch, stages):
    planted = set().union(*map(plant, published))
    print(f"{group}: {len(published)} notebooks, {len(planted)} planted faults")
    for stage in stages:
        files = [file.with_stem(stage) for file in published]
        for name, tool in TOOLS.items():
            seconds, flagged = tool(files, scratch)
            listed = planted - flagged if stage == "planted" else flagged
            count = len(flagged & planted if stage == "planted" else flagged)
            label = {"published": "cells flagged", "executed": "false alarms"}.get(stage, "caught")
            print(f"  {stage:9} {name:6} {count:3} {label} in {seconds:.1f} s")
            if name == "docval" and listed:
                print(f"    {'missed' if stage == 'planted' else 'at'} {sorted(listed)}")


def time_both(published, scratch, repeats):
    files = [file.with_stem("executed") for file in published]
    runs = [{name: tool(files, scratch) for name, tool in TOOLS.items()} for _ in range(repeats)]
    medians = {name: statistics.median(run[name][0] for run in runs) for name in TOOLS}
    for name, seconds in medians.items():
        print(f"{name}: {seconds:.1f} s, {len(runs[-1][name][1])} false alarms")
    print(f"{len(files)} notebooks: docval takes {medians['docval'] / medians['nbval']:.2f} of it")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only time the two tools")
    parser.add_argument("--repeats", type=int, default=1, help="of the timing")
    parser.add_argument("--group", choices=GROUPS, action="append")
    parser.add_argument("--stage", choices=("published", "executed", "planted"), action="append")
    options = parser.parse_args()
    groups = {group: list(prepare(group)) for group in options.group or GROUPS}
    (EXECUTED / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    with tempfile.TemporaryDirectory() as scratch:
        if options.quick:
            time_both(
                [f for files in groups.values() for f in files], Path(scratch), options.repeats
            )
            return
        for group, files in groups.items():
            judge(
                group, files, Path(scratch), options.stage or ("published", "executed", "planted")
            )


if __name__ == "__main__":
    main()
