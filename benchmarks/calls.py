"""What `pytest --docval --docval-calls` checks in five libraries, and what it costs.

    python benchmarks/calls.py --fetch          # needs the network, once
    python benchmarks/calls.py [NAME ...] [--parts tests examples falsified] [--reports FOLDER]

`tests` runs each suite without the flag and with it. `examples` checks the docstrings' examples,
at the commit BEFORE and now. `falsified` makes one claim false in each `Returns` section that a
pattern of its own recognises, and asks coverage.py which of those functions the tests call.
`calls.tsv` says of each new finding whether the docs are really at fault; that is model-labelled.
Tests that compile C++, need a GPU or take very long are left out. It needs Linux.
"""

import argparse
import ast
import csv
import json
import re
import resource
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from field_projects import Project, copied, fetch

BEFORE = "f7c0368"
LABELS = Path(__file__).with_suffix(".tsv")


def library(name, repository, commit, *tests, packages=""):
    settings = f'paths = ["{name}"]\nscope = "all"\nlibrary-functions = ["{name}.*"]\n'
    return name, (Project(name, repository, commit, packages, settings=settings), tests)


LIBRARIES = dict(
    [
        library(
            *("norse", "norse/norse", "065a3b45cf13bc8156d18987380f6d26c09f08a2"),
            *(
                "norse/torch",
                "-k",
                "not compile and not onnx and not backward_model and not docval",
            ),
            "--deselect=norse/torch/module/test/test_spikes_to_times_decoder.py::test_jit",
            # It reads uninitialised memory, and an earlier test has made any NaN an error.
            "--deselect=norse/torch/module/test/test_receptive_field.py"
            "::test_spatial_receptive_field_update_flag",
            "--ignore=norse/torch/models",
            "--continue-on-collection-errors",  # Three files need onnx or tensorboard.
            packages="nir==1.0.8 nirtorch==2.6 h5py==3.16.0",
        ),
        library(
            *("pfhedge", "pfnet-research/pfhedge", "1fc08c73756bc6350f6a66977a5be97497d3bca0"),
            *("tests", "-k", "not gpu and not monte_carlo"),
            packages="tqdm==4.70.2",
        ),
        library(
            *("roma", "naver/roma", "8ce9ed98f6bd3a137be144a4588dbc0e350cff52"),
            *("test", "-k", "not compile and not convergence"),
        ),
        # These two were first run after the rules were fixed.
        library("zuko", "probabilists/zuko", "1063ae415bcd53bfad1da3a27b5519491365afdd", "tests"),
        library(
            *(
                "flow_matching",
                "facebookresearch/flow_matching",
                "11568d37f8d5a080e12aa7b5305d9c35ae07d136",
                "tests",
            ),
            packages="torchdiffeq==0.2.5 tqdm==4.70.2",
        ),
    ]
)

_RETURNS = re.compile(r"^( *)Returns?:\n((?:\1 +\S.*\n)+)", re.MULTILINE)
_TYPE = r"(?:[a-z]+\.)*(?:[A-Z]\w+|int|float|bool|str|list|dict)(?:\[.*?\])?"
#: A pattern in the section's text, and what takes its place. The first that matches is used.
FALSIFICATIONS = (
    (
        "length",
        r"\A(\s*(?:[Tt]uple\[|\(|(?:An? |The )?[Tt]uple (?:of )?`*\())(?=[^)\]]*,)",
        r"\1int, ",
    ),
    ("shape", r"((?:shape[:=]? *(?::math:)?`*|:math:`)\((?:[^()]*,[^()]*?|\*)),?\)", r"\1, 97)"),
    ("shape", r"(\b\w+x\w+|\.\.\.x\w+) tensor", r"\1x97 tensor"),
    ("type", rf"\A(\s*){_TYPE}(?=:|\s*\Z)", r"\1bytes"),
)


def falsify(root, package):
    """The kind, path and lines of each falsified section, and the lines of its function's body."""
    falsified = []
    for file in sorted((root / package).rglob("*.py")):
        lines = file.read_text().splitlines(keepends=True)
        top = ast.parse("".join(lines)).body
        for node in (
            *top,
            *(it for cls in top if isinstance(cls, ast.ClassDef) for it in cls.body),
        ):
            if not isinstance(node, ast.FunctionDef) or not ast.get_docstring(node):
                continue
            start, end = node.body[0].lineno - 1, node.body[0].end_lineno
            text = "".join(lines[start:end])
            if not (section := _RETURNS.search(text)) or not is_public(file, node):
                continue
            for kind, pattern, replacement in FALSIFICATIONS:
                if (false := re.sub(pattern, replacement, section[2], count=1)) != section[2]:
                    text = text[: section.start(2)] + false + text[section.end(2) :]
                    lines[start:end] = text.splitlines(keepends=True)
                    first = start + text.count("\n", 0, section.start(2)) + 1
                    claimed = range(first, first + false.count("\n"))
                    body = range(end + 1, node.end_lineno + 1)
                    falsified.append((kind, str(file.relative_to(root)), claimed, body))
                    break
        file.write_text("".join(lines))
    return falsified


def is_public(file, node):
    return not any(
        part.startswith("_") and not part.startswith("__") for part in (*file.parts[-3:], node.name)
    )


def run_tests(copy, tests, *flags):
    """Each test's outcome, the seconds and CPU seconds, and docval's report."""
    junit, report = copy.root.with_name("junit.xml"), copy.root.with_name("calls.json")
    if flags:
        flags = ("--docval", "--docval-calls", f"--docval-set=json={report}", *flags)
    before = cpu_seconds()
    # Without this, a checkout that is a package of its own hides the library.
    (copy.root / "__init__.py").unlink(missing_ok=True)
    run = copy.python("-m", "pytest", "-q", *tests, f"--junitxml={junit}", *flags)
    cases = list(ElementTree.parse(junit).iter("testcase"))
    return {
        "outcomes": {
            f"{it.get('classname')}::{it.get('name')}": [c.tag for c in it] for it in cases
        },
        "seconds": run.seconds,
        "cpu": cpu_seconds() - before,
        "report": json.loads(report.read_text()) if flags else None,
    }


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(part, project, tests):
    if part == "examples":
        reports = []
        for commit in (BEFORE, None):
            with copied(project, commit) as copy:
                (copy.root / "__init__.py").unlink(missing_ok=True)
                reports.append(copy.check([], "-j", "1")[0])
        return reports
    with copied(project) as copy:
        if part == "tests":
            return [run_tests(copy, tests), run_tests(copy, tests, "-q")]
        falsified = falsify(copy.root, project.name)
        report = run_tests(copy, tests, f"--cov={project.name}", "--cov-report=json")["report"]
        covered = json.loads((copy.root / "coverage.json").read_text())["files"]
        found = {(it["path"], it["line"]) for _, it in errors(report)}
        return [
            (kind, f"{path}:{claimed[0]}", any((path, line) in found for line in claimed))
            for kind, path, claimed, body in falsified
            if set(body).intersection(covered.get(path, {}).get("executed_lines", ()))
        ]


def errors(report):
    findings = ((result, it) for result in report["examples"] for it in result["findings"])
    return [
        (result["id"], it)
        for result, it in findings
        if it["severity"] == "error" and it["code"] in ("section", "gradient")
    ]


def with_checked_claim(objects, *reports):
    results = [
        result
        for report in reports
        for result in report["examples"]
        if result["claims"]["by_value"] + result["claims"]["by_structure"]
        or any(not section["unchecked"] for section in result["sections"])
    ]
    return sum(
        any(r["path"] == it["path"] and it["line"] <= r["line"] <= it["end_line"] for r in results)
        for it in objects
    )


def summarise(name, measured, labels):
    if "tests" in measured:
        plain, flagged = measured["tests"]
        objects = flagged["report"]["objects"]
        print(
            f"{name}: {len(plain['outcomes'])} tests, "
            f"{'the same' if plain['outcomes'] == flagged['outcomes'] else 'OTHER'} outcomes; "
            f"{plain['seconds']:.1f} s -> {flagged['seconds']:.1f} s, "
            f"CPU {plain['cpu']:.1f} s -> {flagged['cpu']:.1f} s; "
            f"tests call {sum(it['called'] for it in objects)} of {len(objects)} objects"
        )
        if "examples" in measured:
            before, now = measured["examples"]
            after = with_checked_claim(objects, now, flagged["report"])
            print(f"  with a checked claim: {with_checked_claim(objects, before)} -> {after}")
            old = {(it["path"], it["line"]) for _, it in errors(before)}
            found = {
                (it["path"], it["line"]): it for _, it in errors(flagged["report"]) + errors(now)
            }
            verdicts = Counter()
            for (path, line), finding in sorted(found.items()):
                if (path, line) not in old:
                    verdicts[label := labels.get((name, path, str(line)), "unlabelled")] += 1
                    print(f"  {label}: {path}:{line} {finding['message']}")
            print(f"  new findings: {dict(verdicts)}")
    if "falsified" in measured:
        for kind in ("type", "length", "shape"):
            own = [(place, caught) for it, place, caught in measured["falsified"] if it == kind]
            missed = [place for place, caught in own if not caught]
            print(f"  falsified {kind}: {len(own) - len(missed)} of {len(own)} caught", *missed)


def main():
    parts = ("tests", "examples", "falsified")
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(LIBRARIES))
    parser.add_argument("--fetch", action="store_true", help="download, and measure nothing")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--reports", type=Path, help="keep the measurements here, and reuse them")
    options = parser.parse_args()
    with LABELS.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        labels = {(row["library"], row["path"], row["line"]): row["verdict"] for row in rows}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.reports or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.names or LIBRARIES:
            project, tests = LIBRARIES[name]
            fetch(project)
            measured = {}
            for part in () if options.fetch else options.parts:
                if not (file := folder / f"{name}.{part}.json").exists():
                    file.write_text(json.dumps(measure(part, project, tests)))
                measured[part] = json.loads(file.read_text())
            summarise(name, measured, labels)


if __name__ == "__main__":
    main()
