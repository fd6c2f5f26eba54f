"""Notebooks through `docval check`: what passes, what is skipped, and what is caught."""

import pytest
from notebook_support import (
    code,
    display,
    error,
    line_of,
    markdown,
    notebook,
    picture,
    result,
    stream,
)
from support import Project

pytestmark = pytest.mark.process

WIDE = {f"key_{number}": number for number in range(12)}
WRONG_GRADIENT = """
    import torch

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return ctx.saved_tensors[0] * grad

    Square.apply(torch.ones(2, requires_grad=True)).sum().backward()
"""
PASSING = {
    "outputs": [
        code("print(1)\n5\nprint(2)\n3", stream("1\n2\n"), result("3")),
        code("_ + 1", result("4")),
        code("display(1, 'a')\n2", display("1"), display("'a'"), result("2")),
        code(f"{WIDE}", result(str(WIDE).replace(", ", ",\n "))),
        code("type(1), {3, 1, 2}", result("(int, {1, 2, 3})")),
        code("print(1)  # Out: 1", stream("1\n")),
        code("[1, 2]  # [1, 2]", result("[1, 2]")),
        code("import sys\nprint('new', file=sys.stderr)", stream("old\n", "stderr")),
        code("print('nothing is stored')"),
        code("print(2)  # docval: +IGNORE_OUTPUT", stream("1\n")),
        code("# NBVAL_IGNORE_OUTPUT\nprint(2)", stream("1\n")),
        code("2", result("1"), tags=["nbval-ignore-output"]),
    ],
    "errors": [
        code(
            "x = 1\nprint(x)\n[][0]\nx = 2",
            stream("1\n"),
            error("IndexError", "list index out of range"),
        ),
        code("x", result("1")),
        code("1 / 0  # raises ZeroDivisionError", error("ZeroDivisionError", "division by zero")),
        code(
            "import time\nprint(f'took {time.time() - time.time():.2f} s')", stream("took 3.21 s\n")
        ),
        code("y = 1\n1 / 0", tags=["raises-exception"]),
        code("# NBVAL_RAISES_EXCEPTION\n1 / 0"),
        code("#| error: true\n1 / 0"),
        code("#| error: true\ny", result("1")),
        code("1 / 0", display("╭── Traceback ──╮\n╰──╯\nZeroDivisionError: division by zero")),
    ],
    "magics": [
        code("%matplotlib inline\n%load_ext autoreload\n%autoreload 2"),
        code(
            "%%time\nx = [1]\nx", stream("CPU times: total: 0 ns\nWall time: 1 µs\n"), result("[1]")
        ),
        code(
            "%timeit -n 1000 -r 3 x.append(2)", stream("9 ns ± 1 ns per loop (mean ± std. dev.)\n")
        ),
        code("%%timeit\nx.append(3)"),
        code("%time y = len(x)\ny", result("3")),
        code("%%capture seen\nprint('a')"),
        code("seen.stdout", result("'a\\n'")),
        code("%%writefile made.py\nz = 7", stream("Overwriting made.py\n")),
        code("%run made.py\nz", result("7")),
        code("%precision 2\n1 / 3", result("0.33")),
    ],
    "session": [
        code("import asyncio\nawait asyncio.sleep(0, 4)", result("4")),
        code("import beside\nopen('beside.py').read()", result("'x = 1'")),
        code("type(get_ipython()).__name__", result("'ZMQInteractiveShell'")),
        code(
            """
            from IPython.display import HTML, clear_output
            for step in range(3):
                clear_output(wait=True)
                print(step)
            """,
            stream("2\n"),
        ),
        code("shown = display(1, display_id=True)\nshown.update(2)", display("2")),
        code("HTML('<b>')", result("<IPython.core.display.HTML object>", {"text/html": "<b>"})),
        code("get_ipython().ast_node_interactivity = 'all'"),
        code("1\n2", result("1"), result("2")),
    ],
    "table": [
        code(
            "import pandas as pd\npd.DataFrame({'a': [1.5]})",
            result("     a\n0  1.5", {"text/html": "<table>"}),
        ),
        code("pd.get_option('display.max_columns')", result("20")),
    ],
    "random": [
        code("import torch\nx = torch.rand(2)\nx", result("tensor([0.1000, 0.2000])")),
        code("x * 2", result("tensor([0.2000, 0.4000])")),
        code(
            "a, b = torch.rand(1), torch.rand(1)\nprint(a)\nprint(b)",
            stream("tensor([0.1000])\n"),
            picture(),
            stream("tensor([0.7000])\n"),
        ),
        code("b * 2", result("tensor([1.4000])")),
    ],
    "each_cell_has_the_limit": [code("import time\ntime.sleep(0.6)  # docval: +TIMEOUT(1)")] * 2,
}
#: The reason, and the cells. Each notebook ends with a claim that is still checked.
PARTIAL = {
    "shell": ("shell commands do not run", [code("!touch ran\nprint(1)", stream("x\n1\n"))]),
    "nested": ("shell commands do not run", [code("if True:\n    !touch ran")]),
    "assigned": ("shell commands do not run", [code("names = !touch ran"), code("names[0]")]),
    "bash": ("`%%bash` does not run", [code("%%bash\ntouch ran")]),
    "pip": ("`%pip` does not run", [code("%pip install no-such-lib"), code("import no_such_lib")]),
    "download": ("shell commands do not run", [code("!unzip a.zip"), code("open('a/b.csv')")]),
    "colab": (
        "needs the package google",
        [code("from google.colab import drive\ndrive.mount('/x')")],
    ),
    "tag": ("marked skip-execution", [code("open('ran', 'w')", tags=["skip-execution"])]),
    "after_skip": (
        "marked skip-execution",
        [
            code("x = []"),
            code("x.append(1)", tags=["skip-execution"]),
            code("print(x)\nprint('done')", stream("[1]\ndone\n")),
        ],
    ),
    "comment": ("marked nbval-skip", [code("# NBVAL_SKIP\nopen('ran', 'w')")]),
    "stopped": (
        "its stored run was interrupted",
        [code("while True: pass", error("KeyboardInterrupt", ""))],
    ),
    "version": (
        "shows the versions that are installed",
        [code("import nbformat\nnbformat.__version__", result("'0.1.2+a'"))],
    ),
    "device": ("needs an XPU device", [code("import torch\n'cpu'", result("'xpu'"))]),
}
#: The code of the one error, which is in the last cell.
FAILING = {
    "result": ("output", [code("1", result("2"))]),
    "stream_beside_result": ("output", [code("print(1)\n2", stream("3\n"), result("2"))]),
    "first_line": ("output", [code("print(1)\nprint(2)", stream("2\n"))]),
    "earlier_cell": ("output", [code("print(1)"), code("print(2)", stream("1\n2\n"))]),
    "second_display": ("output", [code("display(1, 2)", display("1"), display("3"))]),
    "semicolon": ("output", [code("1;  # hidden", result("1"))]),
    "assignment": ("output", [code("x = 1", result("1"))]),
    "dots": ("output", [code("print('a b c')", stream("a ... c\n"))]),
    "comment_beside_output": ("output", [code("print(1)  # Out: 2", stream("1\n"))]),
    "plain_comment": ("output", [code("print(1)  # prints 2", stream("1\n"))]),
    "shape": ("output", [code("import numpy\nx = numpy.ones((2, 3))  # (2, 4)\n1", result("1"))]),
    "result_after_shell": ("output", [code("!ls\n1", result("2"))]),
    "message": ("error", [code("[][0]", error("IndexError", "another text"))]),
    "not_raised": ("error", [code("1", error("ValueError", "x"))]),
    "tag_not_raised": ("error", [code("1", tags=["raises-exception"])]),
    "raised": ("error", [code("1 / 0\nprint(1)", stream("1\n2\n"))]),
    "captured": ("error", [code("%%capture seen\n1 / 0")]),
    "misspelt_module": ("error", [code("import nbfromat")]),
    "syntax": ("syntax", [code("x = = 1")]),
    "endless": ("timeout", [code("while True: pass  # docval: +TIMEOUT(0.2)")]),
    "gradient": ("gradient", [code(WRONG_GRADIENT)]),
    "order": ("output", [code("x = 1", count=2), code("x", result("2"), count=1)]),
}
PLACED = [markdown("# Title"), code("a = 1\n" * 30), code("b = 1\nb / 0"), code("c = 1")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("kernel") / "project")
    project.configure('scope = "all"')
    project.write("books/beside.py", "x = 1")
    books = {f"passing_{name}": cells for name, cells in PASSING.items()}
    for name, (_, cells) in PARTIAL.items():
        books[f"partial_{name}"] = [*cells, code("1", result("1"))]
    books |= {f"failing_{name}": cells for name, (_, cells) in FAILING.items()}
    for name, cells in books.items():
        project.write(f"books/{name}.ipynb", notebook(*cells))
    project.write("books/lines.ipynb", notebook(*PLACED))
    project.write("books/joined.ipynb", notebook(*PLACED, joined=True))
    project.write("books/minified.ipynb", notebook(*PLACED, indent=None))
    return project


@pytest.fixture(scope="module")
def checked(project):
    examples = project.check().examples
    return {name.removeprefix("books/").removesuffix(".ipynb"): e for name, e in examples.items()}


def errors(example):
    return [finding for finding in example["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize("name", PASSING)
def test_passes(checked, name):
    example = checked[f"passing_{name}"]
    assert (example["status"], example["findings"]) == ("passed", []), example["reason"]


def test_a_random_input_that_is_stored_pins_what_follows(checked):
    claims = checked["passing_random"]["claims"]
    assert (claims["by_value"], claims["by_structure"]) == (1, 3)


@pytest.mark.parametrize("name", PARTIAL)
def test_is_skipped_in_part(checked, project, name):
    example = checked[f"partial_{name}"]
    assert (example["status"], example["reason"]) == ("partial", PARTIAL[name][0]), errors(example)
    assert example["claims"]["by_value"] == 1
    assert not (project.root / "books/ran").exists()


@pytest.mark.parametrize("name", FAILING)
def test_fails(checked, name):
    kind, cells = FAILING[name]
    [finding] = errors(checked[f"failing_{name}"])
    assert (finding["code"], finding["cell"]) == (kind, len(cells))
    assert finding["message"].startswith(f"cell {len(cells)}: ")
    assert ("out of order" in (finding["hint"] or "")) == (name == "order")


@pytest.mark.parametrize("name", ["lines", "joined", "minified"])
def test_a_finding_has_its_line_in_the_file(checked, project, name):
    [finding] = errors(checked[name])
    text = (project.root / f"books/{name}.ipynb").read_text()
    assert (finding["line"], finding["cell"]) == (line_of(text, "b / 0"), 3)


def test_a_notebook_is_cached(checked, project):
    [example] = project.check("books/passing_outputs.ipynb").examples.values()
    assert example["cached"]
