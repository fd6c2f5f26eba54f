"""For `field.py --falsify`: are the outputs that pages state checked, and false ones caught?

It runs inside the scratch copy of a project, and changes the pages there.

What counts as a stated output is not left to the reader under test. Every comment that looks at all
like one counts as missed, unless `field.tsv` labels it as prose.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from field import read_labels

import docval

LOOKS_STATED = re.compile(
    r"#>|#.*(?:[(\[][\w. ]*[,)\]]|\dx\d| x |True|False|Error|[Ss]hape|[Pp]rints|[Oo]utput:|[=-]>)"
    r"|# *-?\d"
)
DATUM = re.compile(r"(?<![\w.])\d(?=[\d.]*(?![\w.])|[\dx]*x\d)|True|False")
#: Two neighbouring sizes of a shape that differ.
AXES = re.compile(r"(?<![\w.])(\d+)(, ?| ?x ?)(?!\1\b)(\d+)(?![\w.])")
OPTIONS = {"offline": True, "cache": False}


def read_lines(path):
    return Path(path).read_text().split("\n")


def statements_of(paths, report):
    """Each statement of the pages, with its outcome. Notebooks have a benchmark of their own."""
    outcomes = {result.id: result.outcomes for result in report.examples}
    for example in docval.collect(paths, **OPTIONS):
        if example.kind != "notebook" and outcomes.get(example.id):
            yield from zip(example.statements, outcomes[example.id], strict=True)


def lines_around(statement):
    """A statement's lines and the comments above and below it, but for a gallery's text."""
    lines = read_lines(statement.path)
    start = statement.line
    while start > 1 and lines[start - 2].lstrip().startswith("#"):
        start -= 1
    if re.match("##|# %%", lines[start - 1]):
        start = statement.line
    end = statement.line + statement.source.count("\n")
    while end < len(lines) and re.match(r"\s*(?:#(?!#| %%).*)?$", lines[end]):
        end += 1
    return enumerate(lines[start - 1 : end], start)


def missed_comments(pairs):
    """The comments beside code that ran which look like a stated output, and are no claim."""
    read = {
        (statement.path, line)
        for statement, outcome in pairs
        if statement.claim and (outcome.state != "ran" or outcome.reason)
        for line in range(statement.claim.line, statement.claim.end_line + 1)
    }
    for statement, outcome in pairs:
        if statement.source and outcome.state != "skipped" and not outcome.reason:
            for number, line in lines_around(statement):
                if LOOKS_STATED.search(line) and (statement.path, number) not in read:
                    yield statement.path, number, line.strip()


def changes_of(text, chance):
    """Each way to falsify a text: a span of it, and what to put there."""
    for datum in DATUM.finditer(text):
        other = {"True": "False", "False": "True"}.get(datum[0])
        yield datum.span(), other or chance.choice("123456789".replace(datum[0], ""))
    for axes in AXES.finditer(text):
        yield axes.span(), axes[3] + axes[2] + axes[1]


def falsify(statement, chance):
    """Change a digit or truth of its claim, or swap two axes. Gives the line, and if it swapped."""
    lines = read_lines(statement.path)
    choices = [
        (number - 1, at + start, at + end, other)
        for number, text in enumerate(statement.claim.text.split("\n"), statement.claim.line)
        if (at := lines[number - 1].removesuffix(statement.claim.tail).rfind(text)) >= 0
        for (start, end), other in changes_of(text, chance)
    ]
    if not choices:
        return None
    index, start, end, other = chance.choice(choices)
    lines[index] = lines[index][:start] + other + lines[index][end:]
    Path(statement.path).write_text("\n".join(lines))
    return lines[index].strip(), bool(AXES.fullmatch(other))


def measure(name, paths):
    """Prints what was missed, and gives the counts."""
    labels = read_labels()[name, "pages"]
    prose = {(row["path"], row["line"]) for row in labels if row["label"] == "prose"}
    report = docval.check(paths, **OPTIONS)
    pairs = list(statements_of(paths, report))
    checked = sum(result.claims.checked for result in report.examples if result.kind != "notebook")
    counts = Counter(stated=checked, stated_checked=checked)
    for statement, outcome in pairs:
        if statement.claim and outcome.state == "ran" and outcome.reason:
            counts["stated"] += 1
            print(f"  unchecked {statement.path}:{statement.line}: {outcome.reason}")
    for path, line, text in sorted(set(missed_comments(pairs))):
        if (path, line) not in prose:
            counts["stated"] += 1
            print(f"  missed {path}:{line}: {text}")

    chance = random.Random(name)
    held = [it for it, outcome in pairs if it.claim and outcome.state == "value"]
    falsified = [(it, line) for it in held if not it.claim.error and (line := falsify(it, chance))]
    if falsified:
        # A statement may stand in a file that its page includes.
        changed = {statement.path for statement, _ in falsified}
        pages = {it.path for it in report.examples if changed & {o.path for o in it.outcomes}}
        again = docval.check(sorted(pages), **OPTIONS)
        errors = (error for result in again.examples for error in result.errors)
        found = {(error.path, error.line) for error in errors if error.code == "output"}
        for statement, (line, is_swap) in falsified:
            caught = (statement.path, statement.line) in found
            counts.update(falsified=1, falsified_caught=int(caught))
            counts.update(swapped=is_swap, swapped_caught=is_swap and caught)
            if not caught:
                print(f"  survived {statement.path}:{statement.line}: {line}")
    return counts


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2:])))
