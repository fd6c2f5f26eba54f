from dataclasses import replace

import pytest
from judging import SETTINGS, Script, echoed, example, found, judge, printed, raised, statement

from docval.core.gaps import Gap, Need
from docval.core.model import Claims, Finding, Interruption, Observation, Raised, Warned
from docval.experiments.verify import verify

TRACEBACK = "Traceback (most recent call last):\n    ...\n"


def one(want, seen, *flags, settings=SETTINGS):
    return judge([statement("f()", want, *flags)], [seen], settings)


@pytest.mark.parametrize(
    "want",
    [
        TRACEBACK + "pkg.ShapeError: need 2 rows, got 3 Hint: transpose it",
        TRACEBACK + "ShapeError: need 2 rows,\n  got 3",
        TRACEBACK + "ShapeError: need ...",
        TRACEBACK + "ShapeError",
        'Traceback (most recent call last):\nFile "<stdin>", line 1\nShapeError: need 2 ...',
        "Traceback (most recent call last):\n    ...",
        "ShapeError: need 2 rows, got 3",
    ],
)
def test_forms_of_a_documented_error(want):
    result = one(want, raised("pkg.ShapeError", "need 2 rows, got 3 Hint: transpose it"))
    assert (result.status, result.claims.by_value) == ("passed", 1)


@pytest.mark.parametrize("shown", ["", ". Did you mean: 'print'?"])
@pytest.mark.parametrize("given", ["", ". Did you mean: 'print'? Or did you forget to import 'a'?"])
def test_pythons_own_suggestion_is_no_part_of_the_message(shown, given):
    message = "name 'pritn' is not defined"
    for kind, status in (("NameError", "passed"), ("ValueError", "failed")):
        result = one(f"{TRACEBACK}{kind}: {message}{shown}", raised(kind, message + given))
        assert result.status == (status if shown or given else "passed")


def test_a_stale_message_fails_and_can_be_mended():
    result = one(TRACEBACK + "ValueError: need 2 rows", raised("ValueError", "need 3 rows"))
    assert found(result) == ["error"]
    assert result.outcomes[0].replacement == TRACEBACK + "ValueError: need 3 rows"


@pytest.mark.parametrize(
    ("want", "seen", "message"),
    [
        (TRACEBACK + "KeyError: 1", raised("IndexError", "1"), "documented KeyError, got Index"),
        (TRACEBACK + "KeyError: 1", echoed("1"), "documented KeyError, but nothing was raised"),
        ("KeyError: 1", Observation(), "documented KeyError, but nothing was raised"),
        ("1", raised("KeyError", "1"), "KeyError: 1"),
        (None, raised("KeyError", "1"), "KeyError: 1"),
    ],
)
def test_other_faults_of_errors_are_never_mended(want, seen, message):
    result = one(want, seen)
    assert found(result) == ["error"]
    assert message in result.errors[0].message
    assert result.outcomes[0].replacement is None


@pytest.mark.parametrize("flag", ["IGNORE_WANT", "IGNORE_OUTPUT"])
def test_ignoring_output_does_not_excuse_a_missing_error(flag):
    assert one(TRACEBACK + "KeyError: 1", Observation(), flag).status == "failed"
    ignored = one("1", echoed("2"), flag)
    assert (ignored.status, ignored.claims.checked) == ("passed", 0)


def test_a_printed_error_is_an_output():
    assert one("KeyError: 1", printed("KeyError: 1")).status == "passed"
    assert one("KeyError: 1", printed("KeyError: 2")).outcomes[0].replacement == "KeyError: 2"


def test_output_above_a_traceback_is_a_claim():
    seen = replace(printed("step 1"), raised=Raised("KeyError", "1"))
    assert one("step 1\n" + TRACEBACK + "KeyError: 1", seen).status == "passed"
    assert one("step 2\n" + TRACEBACK + "KeyError: 1", seen).status == "failed"


def test_a_syntax_error_passes_only_where_it_is_documented():
    seen = Observation(raised=Raised("SyntaxError", "invalid syntax", syntax=True))
    assert one(TRACEBACK + "SyntaxError: invalid syntax", seen).status == "passed"
    assert found(one(TRACEBACK, seen)) == ["syntax"]


WARNED = (Warned("UserWarning", "slow path (Triggered internally at /a/b.cpp:9.)"),)


@pytest.mark.parametrize(
    ("want", "codes"),
    [
        ("1", []),
        ("UserWarning: slow path\n1", []),
        ("1\nUserWarning: slow\npath", []),
        ("lib.py:3: UserWarning: slow path\n  warn(text)\n1", []),
        ("UserWarning: slow path\n2", ["output"]),
        ("UserWarning: fast path\n1", ["warning"]),
        ("FutureWarning: slow path\n1", ["warning"]),
    ],
)
def test_a_warning_shown_is_a_claim(want, codes):
    assert found(one(want, echoed("1", warnings=WARNED))) == codes


def test_a_warning_that_is_not_given_fails():
    assert "no warning" in one("UserWarning: slow path\n1", echoed("1")).errors[0].message
    assert found(one("1\nUserWarning: slow path", echoed("1"), "SHOW_WARNINGS")) == ["warning"]


def test_show_warnings_claims_all_of_them():
    seen = echoed("1", warnings=WARNED)
    assert one("1\nUserWarning: slow path", seen, "SHOW_WARNINGS").status == "passed"
    assert one("1", seen, "SHOW_WARNINGS").status == "failed"


def test_undocumented_deprecations_fail_on_request():
    seen = echoed("1", warnings=(Warned("FutureWarning", "going", deprecation=True),))
    strict = replace(SETTINGS, deprecations="error")
    assert found(one("1", seen)) == []
    assert found(one("1", seen, settings=strict)) == ["deprecation"]
    assert found(one("FutureWarning: going\n1", seen, settings=strict)) == []
    assert found(one("1", seen, "IGNORE_WARNINGS", settings=strict)) == []


def test_output_under_an_assignment_is_its_value():
    result = one("3", Observation(assigned="3"))
    assert (result.status, found(result, "note")) == ("passed", ["assignment"])
    assert one("3", Observation(assigned="4")).status == "failed"


def test_a_claim_may_gather_the_output_since_the_last_one():
    seen = [printed("a"), printed("b")]
    assert judge([statement(), statement(want="a\nb")], seen).status == "passed"
    assert judge([statement(want="a"), statement(want="a\nb")], seen).status == "failed"


def test_may_vary_frees_the_values_only():
    assert one("[1.5, 2.5]  # may vary", echoed("[0.1, 0.2]")).claims.by_structure == 1
    assert one("[1.5, 2.5]  # may vary", echoed("[0.1]")).status == "failed"


def test_every_claim_is_counted_once_with_its_reason():
    statements = [statement(want=want) for want in (None, "1", "2", "...", "4", "5", "6")]
    seen = [
        echoed("0"),
        echoed("1"),
        echoed("9"),
        echoed("3"),
        Observation(skipped=Gap(Need.DEVICE, "cuda")),
    ]
    result = judge(statements, [*seen, raised("KeyError")])
    reasons = [
        "the docs cut the whole output",
        "needs a CUDA device",
        "the statement raised an error",
    ]
    assert result.claims == Claims(6, 2, 0, dict.fromkeys([*reasons, "not reached"], 1))


def test_a_skip_is_never_a_pass():
    skipped, ran = Observation(skipped=Gap(Need.DEVICE, "cuda")), Observation()
    partial = judge([statement(), statement()], [ran, skipped])
    assert (partial.status, partial.reason) == ("partial", "needs a CUDA device")
    assert judge([statement(role="setup"), statement()], [ran, skipped]).status == "skipped"


def test_what_is_switched_off_is_not_run():
    runner = Script(lambda plan: [])
    result = verify(example(statement(want="1", skip="slow")), SETTINGS, runner)
    assert (result.status, result.claims.unchecked, runner.plans) == ("skipped", {"slow": 1}, [])


@pytest.mark.parametrize(("shown", "notes"), [("1", ["needless-skip"]), ("2", [])])
def test_an_audit_notes_a_skip_whose_code_holds(shown, notes):
    runner = Script(
        lambda plan: [
            echoed(shown) if plan.unskip else Observation(skipped=Gap(Need.DIRECTIVE, "slow"))
        ]
    )
    settings = replace(SETTINGS, audit_skips=True)
    result = verify(example(statement(want="1", skip="slow")), settings, runner)
    assert (result.status, found(result, "note")) == ("skipped", notes)


@pytest.mark.parametrize(
    ("code", "given", "options", "levels", "severities"),
    [
        ("gradient", "error", {}, (), ["error"]),
        ("gradient", "error", {"checks": {"gradient": "note"}}, (), ["note"]),
        ("gradient", "error", {}, (("gradient", "off"),), []),
        ("gradient", "note", {"checks": {"gradient": "error"}}, (), ["note"]),
        ("ctx-tensor", "note", {"checks": {"ctx-tensor": "error"}}, (), ["error"]),
        ("gradient", "error", {"dialect": "doctest"}, (), ["note"]),
        ("import", "error", {"dialect": "doctest"}, (), ["error"]),
    ],
)
def test_levels(code, given, options, levels, severities):
    findings = (Finding(code, given, "page.rst", 2, "wrong"),)
    settings = replace(SETTINGS, **options)
    result = judge([statement(levels=levels)], [Observation()], settings, findings=findings)
    assert [finding.severity for finding in result.findings] == severities
    assert (result.status == "failed") == ("error" in severities)


@pytest.mark.parametrize(
    ("seen", "hint"),
    [
        (raised("NameError", "name 'np' is not defined"), "import numpy as np"),
        (raised("NameError", "name 'math' is not defined"), "import math"),
        (raised("ModuleNotFoundError", "No module named 'scipy.io'"), "REQUIRES(module:scipy)"),
        (raised("RuntimeError", "Trying to backward through the graph a second time"), "retain"),
        (raised("RuntimeError", "needed for gradient computation has been modified"), "clone"),
        (raised("RuntimeError", "DefaultCPUAllocator: can't allocate memory"), "`memory` setting"),
        (raised("EOFError", "EOF when reading a line"), "input()"),
    ],
)
def test_common_causes_get_a_remedy(seen, hint):
    [finding] = one(None, seen).errors
    assert hint in finding.hint
    assert finding.cause


@pytest.mark.parametrize(
    ("code", "source", "hint"),
    [("timeout", "f()", "TIMEOUT"), ("crash", "y.grad_fn._raw_saved_self", "graph was freed")],
)
def test_interruptions_get_a_remedy(code, source, hint):
    result = judge([statement(source)], [], interruption=Interruption(code, 0, "it ended"))
    assert found(result) == [code]
    assert hint in result.errors[0].hint


def test_a_missing_file_is_looked_for_under_the_root(tmp_path):
    seen = raised("FileNotFoundError", "[Errno 2] No such file or directory: 'my data.csv'")
    settings = replace(SETTINGS, root=tmp_path)
    assert one(None, seen, settings=settings).errors[0].hint is None
    (tmp_path / "my data.csv").touch()
    assert 'cwd = "root"' in one(None, seen, settings=settings).errors[0].hint


def test_a_projects_hint_comes_first():
    settings = replace(SETTINGS, hints=(("name 'np'", r"See C:\docs."),))
    result = one(None, raised("NameError", "name 'np' is not defined"), settings=settings)
    assert result.errors[0].hint == r"See C:\docs."


def test_a_fingerprint_follows_the_failure_and_not_its_place():
    def mark(message, line=1):
        return judge([statement(line=line)], [raised("OSError", message)]).errors[0].fingerprint

    assert mark("<F at 0x7f01> in /tmp/a1/x") == mark("<F at 0x7f02> in /tmp/b2/x", line=9)
    assert mark("need 2 rows") != mark("need 3 rows")
    assert len({one("1", echoed(got)).errors[0].fingerprint for got in "23"}) == 2


@pytest.mark.parametrize(
    ("want", "got", "status"),
    [
        ("0.25 #random", "0.75", "passed"),
        ("[0.25] #uninitialized", "[0.75, 1.0]", "failed"),
        ("{'cpu': 'SSE41'}  # may vary", "{'cpu': 'AVX2'}", "passed"),
        ("{'gpu': 'SSE41'}  # may vary", "{'cpu': 'AVX2'}", "failed"),
        ("colour #ff0000", "colour", "failed"),
        ("array([0, ..., 1999])", "array([0, ..., 1999], shape=(2000,))", "passed"),
        ("array([0, ..., 9], shape=(10,))", "array([0, ..., 9], shape=(2000,))", "failed"),
        ("array([], dtype=float64)", "array([], shape=(0, 3), dtype=float64)", "failed"),
        ("array([1], dtype=np.int32)", "array([1], dtype=int32)", "passed"),
        ("array([1], dtype=np.int16)", "array([1], dtype=int32)", "failed"),
    ],
)
def test_the_habits_of_numpys_docs(want, got, status):
    assert one(want, echoed(got)).status == status


def test_a_string_may_lack_its_quotes_unless_it_reads_as_another_type():
    result = one("some data", echoed("'some data'"))
    assert (result.status, found(result, "note")) == ("passed", ["spelling"])
    for text in ("5", "None", "[1]", "tensor(1)"):
        assert one(text, echoed(repr(text))).status == "failed"


def test_a_remark_under_a_statement_is_no_claim_unless_it_is_printed():
    assert one("# now use it", Observation(assigned="1")).claims.checked == 0
    assert one("# now use it", Observation(assigned="1")).status == "passed"
    assert one("# [1, 2]", echoed("[1, 2]")).claims.by_value == 1
    assert one("# Title", printed("# Other")).status == "failed"
    assert one("# Title", Observation()).claims.checked == 0


def test_an_error_in_a_testcode_block_is_at_its_own_statement():
    block = statement("x = 1\ny = (\n    x / 0)\nprint(y)", "1", line=16)
    block = replace(block, claim=replace(block.claim, form="testoutput"))
    error = Raised("ZeroDivisionError", "", '  File "page.rst", line 18, in <module>')
    assert judge([block], [Observation(raised=error)]).errors[0].line == 17


def test_a_difference_in_spelling_is_quoted_as_it_stands():
    claim = statement(want="torch.Size([3, j4])", dialect="xdoctest")
    result = judge([claim], [echoed("torch.Size([3, j1])")], replace(SETTINGS, dialect="xdoctest"))
    assert result.errors[0].message == (
        "spelled differently: documented torch.Size([3, j4]), got torch.Size([3, j1])"
    )


@pytest.mark.parametrize(("want", "errors"), [("(2, j5, 3)", []), ("(2, j5, 4)", ["output"])])
def test_the_number_of_a_jagged_size_in_a_tuple_is_spelling(want, errors):
    assert found(judge([statement(want=want)], [echoed("(2, j1, 3)")])) == errors
