"""Checks real READMEs, manuals and tutorials, unedited, with `scope = "all"`.

    python benchmarks/narrative.py [--no-mutants] [PROJECT ...]

For each project it counts the stated outputs that were checked, the errors that are real faults,
and the falsified shapes and values that were caught. Exits 1 below a target.

What counts as a stated output is not left to the reader under test: every comment that looks at
all like one counts as missed, unless `narrative.tsv` labels it as prose. That file also says which
errors are real faults. Its labels are model-labelled.
"""

import argparse
import csv
import json
import pickle
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from corpora import FETCHED, checkout
from measuring import measure

from docval.core.config import Settings
from docval.sources import formats


@dataclass(frozen=True)
class Project:
    repository: str
    commit: str
    #: Globs of the files to check. The Python files among them are gallery scripts.
    files: tuple[str, ...] = ("README.md",)
    #: The folder that holds its package; None where the installed one is used.
    source: str | None = "."
    #: Other folders, from which the files include code.
    includes: tuple[str, ...] = ()
    #: The rules were fixed before its docs were read.
    held_out: bool = False


PROJECTS = {
    "vector-quantize": Project(
        "lucidrains/vector-quantize-pytorch", "0d7d1aa83334b6f2f8a40306bece75cdaa13d065"
    ),
    "einops": Project("arogozhnikov/einops", "ccb89f27599f26d7140a1bd2703305309fe3a3bd"),
    "tensordict": Project(
        "pytorch/tensordict", "a1a061e3dd4b4c892925525a726a72c9eef9a0cc", source=None
    ),
    "torchjd": Project(
        "TorchJD/torchjd",
        "46962c2be7788503c151007fa013f761a6238ef2",
        ("README.md", "docs/source/examples/*.rst"),
        "src",
    ),
    "opt_einsum": Project(
        "dgasmith/opt_einsum", "2ebc7b809cf0e1f584fe70bc90d2c0e6b5b7c521", ("docs/**/*.md",), None
    ),
    "tutorials": Project(
        "PyTorchKorea/tutorials-kr",
        "84b7db6e020c098cf38a0dfaf036007c24057bb1",
        (
            "beginner_source/basics/autogradqs_tutorial.py",
            "beginner_source/blitz/autograd_tutorial.py",
            "beginner_source/examples_autograd/*.py",
            "beginner_source/introyt/autogradyt_tutorial.py",
            "beginner_source/understanding_leaf_vs_nonleaf_tutorial.py",
            "intermediate_source/autograd_saved_tensors_hooks_tutorial.py",
            "intermediate_source/custom_function_double_backward_tutorial.rst",
            "intermediate_source/forward_ad_usage.py",
        ),
        None,
    ),
    "roma": Project(
        "naver/roma",
        "8ce9ed98f6bd3a137be144a4588dbc0e350cff52",
        ("README.md", "docsource/**/*.rst"),
        includes=("examples",),
    ),
    "linear_operator": Project(
        "cornellius-gp/linear_operator", "386cff780e1fc17317d3c1ce19604b5637736ca5"
    ),
    "tensorly": Project(
        "tensorly/tensorly",
        "acc439e9f9662c2b10ccdb53e5e88a0a40090525",
        ("README.rst", "doc/user_guide/*.rst"),
        held_out=True,
    ),
    "torchcde": Project(
        "patrick-kidger/torchcde", "9ff6aba4738989dc5fe3aee86d45812c318f6231", held_out=True
    ),
    "rotary-embedding": Project(
        "lucidrains/rotary-embedding-torch",
        "8bb4643d1c29f944c47d2e807452ac437689af18",
        held_out=True,
    ),
}
#: What the projects need, without the dependencies that would replace torch.
PACKAGES = """einx==0.4.3 frozendict==2.5.1 tensordict==0.14.0 orjson==3.13.0 pyvers==0.2.3
quadprog==0.1.14 qpsolvers==4.13.0 scipy==1.17.1 opt_einsum==3.4.0 jaxtyping==0.3.11
wadler_lindig==0.1.8 torchdiffeq==0.2.5 torchsde==0.2.6 trampoline==0.1.2"""
#: Unlike the JSON report, this holds the outcome of each statement.
CHECK = "import docval, pickle, sys; pickle.dump(docval.check(sys.argv[1:]), open('report', 'wb'))"
TARGETS = {"checked": 0.9, "real": 0.9, "caught": 0.98}
LOOKS_STATED = re.compile(
    r"#>|#.*(?:[(\[][\w. ]*[,)\]]|\dx\d| x |True|False|Error|[Ss]hape|[Pp]rints|[Oo]utput:|[=-]>)"
    r"|# *-?\d"
)
DATUM = re.compile(r"(?<![\w.])\d(?=[\d.]*(?![\w.])|[\dx]*x\d)|True|False")


def installed():
    folder = FETCHED / "narrative-packages"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.part")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", draft, *PACKAGES.split()], check=True)
        draft.rename(folder)
    return folder


def read_labels(name):
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {(r["path"], int(r["line"])): r["label"] for r in rows if r["project"] == name}


def check(project, folder, files):
    """The results of `docval check`, by example."""
    origin = checkout(project.repository, project.commit)
    sources = [origin / project.source] if project.source else []
    settings = {
        "scope": "all",
        "gallery": [name for name in files if name.endswith(".py")],
        "python-path": [str(path) for path in (*sources, installed())],
        "offline": True,
        # PyPI's torchvision does not load beside a CPU build of torch.
        "optional-packages": ["torchvision"],
        "timeout": 600,
        "cache": False,
    }
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (folder / "pyproject.toml").write_text(f"[tool.docval]\n{table}")
    measure(["-c", CHECK, *files], folder, statuses=(0,))
    return {each.id: each for each in pickle.loads((folder / "report").read_bytes()).examples}


def statements_of(folder, files, results):
    """Each statement that was read, with its outcome."""
    settings = Settings(folder, scope="all", gallery=tuple(f for f in files if f.endswith(".py")))
    for example in (each for name in files for each in formats.read(folder / name, settings)):
        if example.id in results:
            yield from zip(example.statements, results[example.id].outcomes, strict=True)


def heading_of(statement, lines):
    """The first of the comment lines right above a statement, unless they are a gallery's text."""
    start = statement.line
    while start > 1 and lines[start - 2].lstrip().startswith("#"):
        start -= 1
    return statement.line if re.match("##|# %%", lines[start - 1]) else start


def missed_comments(folder, pairs):
    """The comments beside code that ran which look like a stated output, and were not checked."""
    checked = {
        (statement.path, line)
        for statement, outcome in pairs
        if statement.claim and (outcome.state != "ran" or outcome.reason)
        for line in range(statement.claim.line, statement.claim.end_line + 1)
    }
    for statement, outcome in pairs:
        if statement.source and outcome.state != "skipped" and not outcome.reason:
            lines = (folder / statement.path).read_text().split("\n")
            end = statement.line + statement.source.count("\n")
            while end < len(lines) and re.match(r"\s*(?:#(?!#| %%).*)?$", lines[end]):
                end += 1
            for number in range(heading_of(statement, lines), end + 1):
                if (
                    LOOKS_STATED.search(lines[number - 1])
                    and (statement.path, number) not in checked
                ):
                    yield statement.path, number, lines[number - 1].strip()


def falsify(folder, pairs, chance):
    """Change one digit or truth in each claim that held by value. Gives the claims' statements."""
    for statement, outcome in pairs:
        claim = statement.claim
        if not claim or outcome.state != "value" or claim.error:
            continue
        texts = enumerate(claim.text.split("\n"), claim.line)
        places = [(number, text, datum) for number, text in texts for datum in DATUM.finditer(text)]
        if places:
            number, text, datum = chance.choice(places)
            other = {"True": "False", "False": "True"}.get(datum[0])
            other = other or chance.choice("123456789".replace(datum[0], ""))
            file = folder / statement.path
            lines = file.read_text().split("\n")
            at = lines[number - 1].removesuffix(claim.tail).rindex(text) + datum.start()
            line = lines[number - 1]
            lines[number - 1] = line[:at] + other + line[at + len(datum[0]) :]
            file.write_text("\n".join(lines))
            yield statement


def errors_of(results):
    findings = (finding for result in results.values() for finding in result.findings)
    return [finding for finding in findings if finding.severity == "error"]


def run(name, folder, mutants):
    project, labels, counts = PROJECTS[name], read_labels(name), Counter()
    origin = checkout(project.repository, project.commit)
    files = sorted(str(f.relative_to(origin)) for glob in project.files for f in origin.glob(glob))
    for top in {Path(file).parts[0] for file in (*files, *project.includes)}:
        (shutil.copytree if (origin / top).is_dir() else shutil.copy)(origin / top, folder / top)
    results = check(project, folder, files)
    pairs = list(statements_of(folder, files, results))

    for result in results.values():
        counts["checked"] += result.claims.checked
    for statement, outcome in pairs:
        if statement.claim and outcome.state == "ran" and outcome.reason:
            counts["of checked"] += 1
            print(f"  unchecked {statement.path}:{statement.line}: {outcome.reason}")
    for path, line, text in sorted(set(missed_comments(folder, pairs))):
        if labels.get((path, line)) != "prose":
            counts["of checked"] += 1
            print(f"  missed {path}:{line}: {text}")
    counts["of checked"] += counts["checked"]
    for error in errors_of(results):
        label = labels.get((error.path, error.line), "unlabelled")
        counts.update({"real": label == "fault", "of real": 1})
        print(f"  {label} {error.path}:{error.line}: {error.message}")

    falsified = list(falsify(folder, pairs, random.Random(name))) if mutants else []
    if falsified:
        again = check(project, folder, sorted({statement.path for statement in falsified}))
        found = {(e.path, e.line) for e in errors_of(again) if e.code == "output"}
        for statement in falsified:
            caught = (statement.path, statement.line) in found
            counts.update({"caught": caught, "of caught": 1})
            if not caught:
                print(f"  survived {statement.path}:{statement.line}")
    return counts


def summary(counts):
    return ", ".join(f"{key} {counts[key]} of {counts[f'of {key}']}" for key in TARGETS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--no-mutants", action="store_true")
    arguments = parser.parse_args()
    totals = {False: Counter(), True: Counter()}
    for name in arguments.projects or PROJECTS:
        if name not in PROJECTS:
            parser.error(f"there is no project {name!r}")
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            counts = run(name, Path(folder).resolve(), not arguments.no_mutants)
        print(f"  {summary(counts)}", flush=True)
        totals[PROJECTS[name].held_out] += counts
    print(f"tuned on: {summary(totals[False])}\nheld out: {summary(totals[True])}")
    tuned = totals[False]
    return int(any(tuned[key] < share * tuned[f"of {key}"] for key, share in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
