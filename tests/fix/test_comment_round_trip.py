"""What `fix` writes into a comment then holds, and fails again if any one part is falsified."""

import random
import re

import pytest

#: A statement, and its comment with a hole for each part. Then the true parts.
FORMS = [
    lambda a, b, c: ("y = x.mT", "({}, {}, {})", [a, c, b]),
    lambda a, b, c: ("y = x.mT", "(A, {}, {})", ["C", "B"]),
    lambda a, b, c: ("y = x[0]", "shape: [{}, {}], dtype: {}", [b, c, "float64"]),
    lambda a, b, c: ("y = x.sum(0)", "({}, {}, {}) -> ({}, {})", [a, b, c, b, c]),
    lambda a, b, c: ("y = x[None]", "{}x{}x{}x{}", [1, a, b, c]),
    lambda a, b, c: ("y, z = x[0], x.T", "y: ({}, {}), z: ({}, {}, {})", [b, c, c, b, a]),
    lambda a, b, c: ("print('step 1:', x.sum())", "{}", [a * b * c]),
    lambda a, b, c: ("print(x.size * 1000)", "{},000", [a * b * c]),
    lambda a, b, c: ("print(x.sum((1, 2))[:2] + 0.5)", "=> [{}, {}]", [b * c + 0.5] * 2),
    lambda a, b, c: ("n = x.sum()", "n = {}", [a * b * c]),
    lambda a, b, c: ("print(x.ndim > A)", "{}", [a < 3]),
    lambda a, b, c: ("print(f'Mean: {x.mean():.2f} of {A}')", "Mean: {} of {}", ["1.00", a]),
]
WRONG = {"C": "B", "B": "C", "float64": "int32", "1.00": "1.75"}


def falsified(part, chance):
    if isinstance(part, bool):
        return not part
    return WRONG[part] if isinstance(part, str) else part + chance.randint(11, 19)


@pytest.mark.parametrize("seed", [22])
def test_round_trip(project, seed):
    chance = random.Random(seed)
    stale, mended, broken = [], [], []
    for form in FORMS * 3:
        sizes = chance.sample(range(2, 10), 3)
        code, comment, parts = form(*sizes)
        # Swapped names can be mended only together.
        chosen = chance.sample(
            range(len(parts)), 2 if "C" in parts else chance.randint(1, len(parts))
        )

        def lines(wrong, code=code, comment=comment, parts=parts, sizes=sizes):
            shown = [falsified(p, chance) if i in wrong else p for i, p in enumerate(parts)]
            return [
                f"A, B, C = {sizes}; x = np.ones((A, B, C))",
                f"{code}  # {comment.format(*shown)}",
            ]

        stale += lines(chosen)
        mended += lines([])
        broken += [line for index in range(len(parts)) for line in lines([index])]

    def page(lines):
        return "\n".join(["```python", "import numpy as np", *lines, "```", ""])

    project.configure('scope = "all"')
    project.write("page.md", page(stale))
    run = project.docval("fix", ".")
    assert (project.root / "page.md").read_text() == page(mended), run.output

    project.write("broken.md", page(broken))
    run = project.check(".")
    right = run.examples["page.md"]
    assert (right["status"], right["claims"]["unread"]) == ("passed", 0)
    commented = [n for n, line in enumerate(page(broken).split("\n"), 1) if re.search("  # ", line)]
    assert sorted(finding["line"] for finding in run.findings("error")) == commented
