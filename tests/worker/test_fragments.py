"""Plain code that is not meant to run as it stands is skipped, and a slip beside it is not."""

import pytest

SKETCHES = ["print(len(x))", "print(x[0])"]
HINT = "`x` has its value from line {}. If each block of this page stands alone, set `namespace"


def check(project, *blocks):
    project.write("page.md", "".join(f"```python\n{block}\n```\n\n" for block in blocks))
    return project.check("--scope", "all")


def test_a_name_that_the_page_leaves_open_does_not_keep_one_blocks_value(project):
    run = check(project, *SKETCHES, "x = [1]", "a, b = x", "print(len(x))  # 1")
    assert run.statuses == {"page.md": "partial"}
    assert run.report["claims"]["by_value"] == 1
    assert "a fragment: `x` stands for any value here" in run.output


def test_a_list_of_forms_is_not_held_to_the_values_of_another_block(project):
    run = check(project, "x, y = 1, 0", "z = x + y\nz = x / y\nz = x % y")
    assert run.statuses == {"page.md": "partial"}


@pytest.mark.parametrize(
    "blocks",
    [
        pytest.param([*SKETCHES, "x = [1]\na, b = x"], id="set in its own block"),
        pytest.param([SKETCHES[0], "x = [1]", "a, b = x"], id="left open only once"),
        pytest.param(["x = 0", "z = 1 + x\nz = 1 / x\nz = x\nprint(z)"], id="a result is used"),
        pytest.param(["x = 0\nz = 1 + x\nz = 1 / x\nz = x"], id="a list with its own values"),
        pytest.param([*SKETCHES, "import math as x", "x.sqrt(-1)"], id="a module"),
        pytest.param([*SKETCHES, "import math\nx = 1", "math.sqr(x)"], id="no such function"),
        pytest.param([*SKETCHES, "x = [1]", "print(len(x))  # 2"], id="a wrong output"),
    ],
)
def test_other_faults_on_such_a_page_still_fail(project, blocks):
    assert check(project, *blocks).statuses == {"page.md": "failed"}


def test_an_error_names_the_earlier_block_that_set_its_variable(project):
    run = check(project, "import math\nx = -1", "math.sqrt(x)", "y = -1\nmath.sqrt(y)")
    inherited, own = run.findings()
    assert inherited["hint"].startswith(HINT.format(3))
    assert not own.get("hint")


@pytest.mark.parametrize(
    "code",
    [
        "math.{op}(2)",
        "get_{name}(2)",
        "{kind}Loss()",
        "math.SomeFunction(2)",
        "math.MY_OP(undefined)",
    ],
)
def test_a_placeholder_may_be_a_field_or_name_any_member(project, code):
    run = check(project, f"import math\ny = {code}")
    assert run.statuses == {"page.md": "partial"}


@pytest.mark.parametrize("code", ["math.somer(2)", "[].my_append(1)", "math.hypot(\n1\n2)"])
def test_a_slip_is_no_placeholder(project, code):
    assert check(project, f"import math\ny = {code}").statuses == {"page.md": "failed"}


def test_a_signature_over_several_lines_is_no_call(project):
    run = check(project, "import math", "math.isclose(\n    a: float,\n    b: float = 0,\n)")
    assert run.statuses == {"page.md": "partial"}


@pytest.mark.parametrize("remark", ["This does not work: it is negative", "not allowed"])
def test_a_comment_may_say_that_a_line_does_not_work(project, remark):
    run = check(project, f"import math\n# {remark}\nmath.sqrt(-1)\n\nmath.sqrt(-2)")
    assert [finding["line"] for finding in run.findings()] == [6]


def test_a_forgotten_import_gets_its_line_and_no_advice_meant_for_prompts(project):
    run = check(project, "pytest.approx(1)", "psutil.cpu_count()", "weights = 1\nprint(wieghts)")
    assert [finding["hint"] for finding in run.findings()][:2] == [
        f"Add `import {name}` to the example, or to the `setup` setting."
        for name in ("pytest", "psutil")
    ]
    assert "Undefined names" in run.output and "allow-undefined-names" not in run.output
