"""For `field.py --break`: breaks functions that a project's pages call, one at a time.

A break is caught if the page then has an error that it did not have before. A rule that excuses too
much would turn the broken call into a skipped one.
"""

import ast
import json
import os
import random
import re
import shutil
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

#: The statement that is put first in the function.
STATEMENTS = {
    "raise": "raise ValueError('the arguments do not fit')",
    "missing module": "import layout_helpers",
    "missing import": "layout_helpers.prepare()",
}
WRONG_SHAPE = "wrong shape"
#: Around what the function returns. The tensor, or the first of a tuple, gains an axis.
WIDEN = "(lambda it: (it[0][None], *it[1:]) if type(it) is tuple else it[None])"
#: No checker can see a wrong shape that the page does not state.
STATES_SHAPE = re.compile(r"#.*[(\[]\w+,|Size\(\[|tensor\(")


class Call(NamedTuple):
    #: Of the function.
    file: str
    line: int
    page: str
    page_line: int
    gives_tensor: bool


def places_of(report):
    findings = (finding for result in report["examples"] for finding in result["findings"])
    return {(it["path"], it["line"], it["code"]) for it in findings if it["severity"] == "error"}


def trace(copy, paths, flags):
    """The calls from the pages that return, and the places of the errors that are there already."""
    shutil.copy(Path(__file__).with_name("field_calls.py"), copy.root)
    log = Path(os.environ["XDG_CACHE_HOME"], "calls")
    log.touch()
    setup = copy.settings().get("setup", [])
    setup = [setup] if isinstance(setup, str) else setup
    start = f"__import__('field_calls').start({str(copy.root)!r}, {str(log)!r})"
    report, _ = copy.check(paths, *flags, "--setup", "\n".join([*setup, start]))
    if report is None:
        return [], set()
    errors = places_of(report)
    failed = {place[:2] for place in errors}
    pages = {result["path"] for result in report["examples"]}
    calls = {Call(*json.loads(line)) for line in log.read_text().splitlines()}
    calls = {it for it in calls if it.page in pages and (it.page, it.page_line) not in failed}
    return sorted(calls), errors


def shows_shape(copy, call):
    lines = (copy.root / call.page).read_text().split("\n")
    near = lines[call.page_line - 1 : call.page_line + 2]
    return call.gives_tensor and any(map(STATES_SHAPE.search, near))


def broken(source, line, kind):
    """The name of the function that starts at a line, and the module with that function broken."""
    tree = ast.parse(source)
    function = next(
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and min(it.lineno for it in (node, *node.decorator_list)) == line
    )
    if kind == WRONG_SHAPE:
        pending = list(function.body)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Return) and node.value:
                node.value = ast.Call(ast.parse(WIDEN, mode="eval").body, [node.value], [])
            elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
                pending += ast.iter_child_nodes(node)
    else:
        after_docstring = int(ast.get_docstring(function) is not None)
        function.body.insert(after_docstring, ast.parse(STATEMENTS[kind]).body[0])
    return function.name, ast.unparse(tree)


def measure(copy, paths, number, flags):
    """Prints each break, and gives the counts."""
    calls, errors = trace(copy, paths, flags)
    chance = random.Random(copy.project.name)
    chance.shuffle(calls)
    others = cycle(chance.sample(list(STATEMENTS), len(STATEMENTS)))
    counts = Counter()
    while calls and counts["broken"] < number:
        stated = [call for call in calls if shows_shape(copy, call)]
        is_for_shape = stated and counts["broken"] % 3 == 0
        call, kind = (stated[0], WRONG_SHAPE) if is_for_shape else (calls[0], next(others))
        calls = [other for other in calls if other[:2] != call[:2]]
        file = Path(call.file)
        source = file.read_bytes()
        name, text = broken(source, call.line, kind)
        file.write_text(text)
        report, _ = copy.check([call.page], *flags)
        file.write_bytes(source)
        caught = bool(places_of(report) - errors)
        counts.update(broken=1, broken_caught=int(caught))
        print(
            f"  {'caught' if caught else 'survived'}: {kind} in {name} "
            f"({file.relative_to(copy.root)}:{call.line}), called at {call.page}:{call.page_line}",
            flush=True,
        )
        if not caught:
            print(*(f"    {it['status']}: {it['reason']}" for it in report["examples"]), sep="\n")
    return counts
