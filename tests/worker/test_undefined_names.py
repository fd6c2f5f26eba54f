import textwrap

import pytest

from docval.core.gaps import Gap, Need
from docval.core.model import Example, Observation, Raised, Statement
from docval.worker.names import undefined_names


def missing(*sources):
    """Name and line of each finding. Statements are 10 lines apart; one marked SKIP is skipped."""
    statements, observations, namespace = [], [], {}
    for index, text in enumerate(sources):
        source = textwrap.dedent(text).strip("\n")
        statements.append(Statement(source, "page.rst", 10 * index + 1))
        try:
            if "SKIP" not in source:
                exec(source, namespace)
            observations.append(
                Observation(skipped=Gap(Need.DIRECTIVE) if "SKIP" in source else None)
            )
        except NameError as error:
            observations.append(Observation(raised=Raised("NameError", str(error))))
    example = Example("page.rst", "page", "page.rst", 1, tuple(statements))
    findings = undefined_names(example, namespace, observations)
    return [(finding.message.split("'")[1], finding.line) for finding in findings]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["def pack(saved):\n    saved = 1\n    return large"], [("large", 3)]),
        (["hook = lambda grad: grad * scale"], [("scale", 1)]),
        (["class F:\n    size = 1\n    def f(self):\n        return size"], [("size", 4)]),
        (["def pack(tensor): pass", "def unpack(p):\n    return tensor"], [("tensor", 12)]),
        (["def f(xs):\n    return [\n        g(x) for x in xs\n    ] + [g]"], [("g", 3)]),
        (["def f(x):\n    if x:\n        return np.sin(x)", "f(0)"], [("np", 3)]),
        (["async def f():\n    await later()"], [("later", 2)]),
    ],
)
def test_a_name_that_exists_nowhere(sources, expected):
    assert missing(*sources) == expected


@pytest.mark.parametrize(
    "sources",
    [
        ["def f(): return later", "later = 1"],
        ["def f(): return later", "later = load()  # SKIP"],
        ["def f(): return later", "later = ...(  # SKIP"],
        ["def f(): return gone", "gone = 1", "del gone"],
        ["def f(): return cupy", "if False:\n    import cupy"],
        ["def f(): return anything", "from absent import *  # SKIP"],
        ["def f(): return sqrt", "from math import *"],
        ["def start():\n    global total\n    total = 0", "def f(): return total"],
        ["def f():\n    x: Tensor = 1\n    def g(y: Tensor): pass"],
        ["def f():\n    try:\n        return get_ipython()\n    except NameError:\n        pass"],
        ["def f(): return made", "def make(): globals()['made'] = 1"],
        ["def f(): return unknown  # SKIP"],
        ["def f(): return unknown", "f()"],
        ["def f(x):\n    def g(): return x, len, __file__"],
        ["class A:\n    x = 1\n    y = [x, x]\n    def f(self): return A, super()"],
    ],
)
def test_right_code_is_not_blamed(sources):
    assert missing(*sources) == []
