"""Plants faults in random functions, and compares the cached verdicts with the uncached ones.

    python benchmarks/planted_faults.py [--faults N] [--together N] [PACKAGE]...

A fault is a `raise` at the start of a function. Each round plants several, to save time, and starts
from the cache of the unedited package. A fault in a function that runs at import would rerun every
example and hide the others, so it is only counted.
"""

import argparse
import ast
import json
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from corpora import check_out
from measuring import measure

FLAGS = {
    "torchmetrics": ["--seed", "42"],
    "kornia": ["--setup", "import numpy as np, torch, kornia"],
}
FAULT = 'raise RuntimeError("planted")'


def _definitions(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif (
            isinstance(child, ast.FunctionDef) and child.body[0].col_offset == child.col_offset + 4
        ):
            yield prefix + child.name, child


def functions_in(file):
    """The name and docstring of each function and method."""
    functions = dict(_definitions(ast.parse(file.read_text())))
    return [(name, ast.get_docstring(node) or "") for name, node in functions.items()]


def with_first_line(source, name, statement):
    """The source with a statement at the start of a function, below any docstring."""
    function = dict(_definitions(ast.parse(source)))[name]
    first, lines = function.body[0], source.split("\n")
    start = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())]) - 1
    index = start if ast.get_docstring(function) is None else first.end_lineno
    lines.insert(index, " " * first.col_offset + statement)
    return "\n".join(lines)


class Corpus:
    def __init__(self, package, folder):
        self.package, self.folder = package, folder
        check_out(package, folder)
        self.sources = {
            file: file.read_text() for file in sorted(folder.glob(f"{package}/**/*.py"))
        }

    def plant(self, faults):
        edited = dict(self.sources)
        for file, name in faults:
            edited[file] = with_first_line(edited[file], name, FAULT)
        for file, text in edited.items():
            if file.read_text() != text:
                file.write_text(text)

    def check(self, *flags):
        command = [
            "-P",
            "-m",
            "docval",
            "check",
            self.package,
            "--offline",
            "--json",
            "report.json",
        ]
        measure([*command, *FLAGS[self.package], *flags], self.folder)
        return {
            e["id"]: e for e in json.loads((self.folder / "report.json").read_text())["examples"]
        }

    def breaks_import(self, faults):
        """Those among the faults that do, found by halving."""
        self.plant(faults)
        if "planted" not in measure(["-c", f"import {self.package}"], self.folder).output:
            return []
        if (half := len(faults) // 2) == 0:
            return faults
        return self.breaks_import(faults[:half]) + self.breaks_import(faults[half:])


def failures(examples):
    return {name for name, example in examples.items() if example["status"] in ("failed", "flaky")}


def run(package, folder, count, together):
    """Print a row for each round, and give the number of verdicts that differ."""
    corpus = Corpus(package, folder)
    functions = [(file, name) for file in corpus.sources for name, _ in functions_in(file)]
    faults = random.Random(0).sample(functions, count)
    at_import = corpus.breaks_import(faults)
    faults = [fault for fault in faults if fault not in at_import]
    corpus.plant([])
    earlier, cache, differing, shares = failures(corpus.check()), folder / ".docval_cache", 0, []
    shutil.copytree(cache, folder / ".unedited")
    for start in range(0, len(faults), together):
        shutil.copytree(folder / ".unedited", cache, dirs_exist_ok=True)
        corpus.plant(planted := faults[start : start + together])
        cached, uncached = corpus.check(), corpus.check("--no-cache")
        wrong = failures(cached) ^ failures(uncached)
        hits = sum(example["cached"] for example in cached.values())
        new = len(failures(uncached) - earlier)
        print(f"| {package} | {len(planted)} | {hits} of {len(cached)} | {new} | {len(wrong)} |")
        print(*sorted(wrong), sep="\n", end="\n" * bool(wrong), file=sys.stderr)
        differing += len(wrong)
        shares.append(hits / len(cached))
    summary = (
        f"{len(at_import)} of {count} run at import; {statistics.mean(shares):.0%} were cached"
    )
    print(f"  {package}: {summary}", file=sys.stderr)
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(FLAGS))
    parser.add_argument("--faults", type=int, default=50, help="for each package")
    parser.add_argument("--together", type=int, default=10, help="in one round")
    options = parser.parse_args()
    if unknown := set(options.packages) - FLAGS.keys():
        parser.error(f"no such package: {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    print(
        "| Package | Faults | Cached | New failures | Verdicts that differ |\n|---|---|---|---|---|"
    )
    differing = 0
    for package in options.packages or FLAGS:
        with tempfile.TemporaryDirectory() as folder:
            differing += run(package, Path(folder), options.faults, options.together)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
