import itertools
import random
from dataclasses import replace

import pytest
from judging import SETTINGS, Script, echoed, example, found, raised, statement

from docval.core.model import Effects, Interruption, Observation, Trace
from docval.experiments.runs import SEED
from docval.experiments.verify import verify

DREW = Effects(drew=True)
MODES = pytest.mark.parametrize("isolate", [False, True])


def outcome(want, show, *, drew=False, calls=(), kind="page", source="f()", trace=None, **options):
    """`show` gives the statement's output, or its observation, for a plan."""

    def observe(plan):
        seen = show(plan)
        effects = Effects(drew, consulted=frozenset(calls if plan.perturbation == "probe" else ()))
        return [replace(seen if isinstance(seen, Observation) else echoed(seen), effects=effects)]

    runner = Script(observe, **(trace or {}))
    subject = example(statement(source, want), kind=kind)
    return verify(subject, replace(SETTINGS, **options), runner), runner.plans


def drawn(want, show, **options):
    return outcome(want, lambda plan: show(random.Random(plan.seed)), drew=True, **options)


def test_a_passing_example_runs_once():
    result, plans = outcome("1", lambda plan: "1", drew=True)
    assert (result.status, [plan.fresh for plan in plans]) == ("passed", [False])


def test_a_failure_of_a_shared_worker_alone_is_not_reported():
    result, _ = outcome("1", lambda plan: "1" if plan.fresh else "2")
    assert (result.status, result.findings) == ("passed", ())


@MODES
def test_a_stale_output_gets_its_replacement(isolate):
    result, _ = outcome("1", lambda plan: "2", isolate=isolate)
    assert (result.status, result.outcomes[0].replacement) == ("failed", "2")


@MODES
@pytest.mark.parametrize("failure", ["2", raised("OSError", "busy")])
def test_both_verdicts_in_fresh_workers_are_flaky(failure, isolate):
    turns = itertools.cycle([failure, "1"])
    result, _ = outcome("1", lambda plan: next(turns), isolate=isolate)
    assert (result.status, result.outcomes[0].replacement) == ("flaky", None)
    assert result.errors


def test_a_timeout_in_a_fresh_worker_is_not_repeated():
    runner = Script(lambda plan: [], interruption=Interruption("timeout", 0, "too slow"))
    assert found(verify(example(statement()), SETTINGS, runner)) == ["timeout"]
    assert [plan.fresh for plan in runner.plans] == [False, True]


def test_a_gallery_script_gets_other_seeds_only_if_it_drew():
    result, plans = outcome("1", lambda plan: "2", kind="gallery")
    assert result.status == "failed" and {plan.seed for plan in plans} == {plans[0].seed}
    assert [plan.perturbation for plan in plans[:2]] == [None, "probe"]
    result, plans = drawn("0.5", lambda chance: str(chance.random()), kind="gallery")
    assert (result.status, result.claims.by_structure) == ("passed", 1)
    assert all(plan.fresh for plan in plans)


def test_a_draw_needs_no_fresh_worker():
    result, plans = drawn("0.5", lambda chance: str(chance.random()))
    assert (result.status, result.claims.by_structure) == ("passed", 1)
    assert not any(plan.fresh for plan in plans)


def test_a_long_wrong_output_gets_few_seeds():
    result, plans = drawn("[0.5]", lambda chance: str([chance.random()] * 1500))
    assert (result.status, len({plan.seed for plan in plans})) == ("failed", 5)


@pytest.mark.parametrize(
    ("want", "form"),
    [("'/var/tmp/run-1'", "'/tmp/job-{}'"), ("'Mon Jan 6 10:00:01'", "'Fri Dec 25 08:37:{}'")],
)
def test_the_words_of_a_varying_path_or_date_are_no_claim(want, form):
    assert drawn(want, lambda chance: form.format(chance.randrange(60)))[0].status == "passed"


def test_the_users_seed_makes_draws_claims():
    result, plans = drawn("0.5", lambda chance: str(chance.random()), seed=7)
    assert (result.status, {plan.seed for plan in plans}) == ("failed", {7})


def test_a_counter_in_a_shared_worker_does_not_pass_for_chance():
    counter = itertools.count(1)
    result, _ = outcome("0", lambda plan: "1" if plan.fresh else str(next(counter)), drew=True)
    assert result.status == "failed"


def test_without_fresh_workers_a_counter_does_not_either():
    counter = itertools.count(1)
    result = verify(
        example(statement(want="0")), SETTINGS, lambda plan: Trace((echoed(str(next(counter))),))
    )
    assert result.errors[0].message == "documented 0, got 1"


@MODES
def test_a_clock_is_judged_by_structure(isolate):
    clock = itertools.count(1)
    for want, replacement in (("took 0.25 s", None), ("took 0.25 ms", "took 0.25 s")):
        result, _ = outcome(want, lambda plan: f"took {next(clock)}.5 s", isolate=isolate)
        assert (result.status, result.outcomes[0].replacement) == (
            "failed" if replacement else "passed",
            replacement,
        )


def test_poison_frees_only_what_it_reaches():
    def show(plan):
        return "tensor([1., nan])" if plan.perturbation == "probe" else "tensor([1., 0.])"

    assert outcome("tensor([1., 7.])", show)[0].claims.by_structure == 1
    assert outcome("tensor([2., 7.])", show)[0].status == "failed"


def numbers(chance, count):
    return ", ".join(f"{chance.random():.4f}" for _ in range(count))


def bits(chance):
    return ", ".join(str(int(chance.random() < share)) for share in (0.01, 0.1, 0.5, 0.9))


def selection(chance):
    return f"tensor([{numbers(chance, chance.randint(0, 5))}])"


def words(chance):
    return f"picked {' '.join(chance.sample('abcde', chance.randint(1, 4)))} of 5"


@MODES
@pytest.mark.parametrize(
    ("show", "right", "wrong"),
    [
        (lambda c: f"tensor([{numbers(c, 2)}])", "tensor([0.1, 0.2])", "tensor([0.1])"),
        (lambda c: f"tensor([{numbers(c, 2)}])", "tensor([0.1, ...])", "tensor([1, 2])"),
        (lambda c: f"tensor([{numbers(c, 2)}])", "tensor([0.1, 0.2]))", "tensor([0.1]))"),
        (lambda c: f"({numbers(c, 1)}, 3)", "(0.5, 3)", "(0.5, 4)"),
        (
            lambda c: f"tensor([{numbers(c, 2)}, 0.])",
            "tensor([0.9, 0.9, 0.])",
            "tensor([0.9, 0.9, 1.])",
        ),
        (lambda c: f"tensor([{bits(c)}])", "tensor([1, 1, 0, 0])", "tensor([1., 1., 0., 0.])"),
        (lambda c: str(int(c.random() < 0.2)), "1", "1.0"),
        (lambda c: f"tensor({c.random() / 1e6:.4e})", "tensor(2.0e-05)", "tensor(0.5000)"),
        (lambda c: str(1 + c.random() / 1e7), "1.0", "0.0"),
        (selection, f"tensor([{'0.5, ' * 9}0.5])", "tensor([[0.5]])"),
        (lambda c: str([0] * c.randint(2, 9)), str([0] * 9), "[0, 1, 0]"),
        (words, "picked e d c of 5", "picked a of 6"),
        (lambda c: repr(c.choice(["cat", "dog"])), "'dog'", "7"),
    ],
)
def test_only_what_varies_is_loosened(show, right, wrong, isolate):
    assert drawn(right, show, isolate=isolate)[0].status == "passed"
    assert drawn(wrong, show, isolate=isolate)[0].status == "failed"


@pytest.mark.parametrize("want", ["True", "False"])
def test_a_truth_that_depends_on_the_seed_gets_a_note(want):
    result, _ = drawn(want, lambda chance: str(chance.random() < 0.5))
    assert (result.status, found(result, "note")) == ("passed", ["seed-dependent"])


@pytest.mark.parametrize(("dialect", "status"), [("docval", "failed"), ("doctest", "flaky")])
def test_an_error_on_some_seeds_only_is_a_failure_with_the_seed(dialect, status):
    def show(plan):
        return raised("LinAlgError", "singular") if plan.seed == SEED else "1"

    result, _ = outcome("1", show, drew=True, dialect=dialect)
    assert result.status == status
    assert (f"such as {SEED}" in result.errors[0].message) == (dialect == "docval")


@pytest.mark.parametrize(("source", "want"), [("assert f()", None), ("f()", "0.1234")])
def test_an_error_that_the_first_seed_avoids_is_found_too(source, want):
    def show(plan):
        value = str(random.Random(plan.seed).random()) if want else Observation()
        return raised("AssertionError", "") if plan.seed == SEED + 1 else value

    result, _ = outcome(want, show, drew=True, source=source)
    assert result.status == "failed" and f"such as {SEED + 1}" in result.errors[0].message


def test_an_error_of_every_later_run_is_not_blamed_on_its_seed():
    turns = itertools.chain([Observation()], itertools.repeat(raised("FileExistsError", "")))
    assert outcome(None, lambda plan: next(turns), drew=True, source="assert f()")[0].errors == ()


def test_an_error_on_some_unseeded_draws_is_a_failure():
    turns = itertools.cycle([raised("AssertionError", "")] * 4 + ["1"])
    result, _ = outcome("1", lambda plan: next(turns), calls=["entropy"], source="default_rng()")
    assert result.status == "failed" and "no seed controls" in result.errors[0].message


def test_a_slow_example_gets_few_seeds():
    result, plans = outcome("1", lambda plan: "2", drew=True, trace={"seconds": 30})
    assert result.status == "failed"
    assert len({plan.seed for plan in plans}) <= 4


def test_a_peers_dialect_fails_a_draw_and_leaves_it_unmended():
    result, _ = drawn("0.5", lambda chance: str(chance.random()), dialect="doctest")
    assert (result.status, result.outcomes[0].replacement) == ("failed", None)


def test_the_last_digits_of_a_clock_are_no_rounding_noise():
    clock = itertools.count()
    result, _ = outcome("1.5", lambda plan: str(1_798_179_614.123456 + next(clock) / 70))
    assert (result.status, result.claims.by_structure) == ("passed", 1)


@pytest.mark.parametrize(("calls", "status"), [({"entropy"}, "passed"), ((), "failed")])
def test_without_fresh_workers_only_an_observed_source_of_chance_is_believed(calls, status):
    counter = itertools.count(1)

    def run(plan):
        effects = Effects(consulted=frozenset(calls if plan.perturbation else ()))
        return Trace((echoed(f"0.{next(counter)}1", effects=effects),))

    assert verify(example(statement("f()", "0.1234")), SETTINGS, run).status == status


def test_uninitialised_memory_that_repeats_in_a_replay_is_not_blamed():
    def observe(plan):
        drawn = f"tensor([{numbers(random.Random(plan.seed), 1)}])"
        garbage = (
            "nan"
            if plan.perturbation == "probe"
            else "7."
            if plan.bindings
            else f"{plan.seed % 1000}."
        )
        return [echoed(drawn, effects=DREW), echoed(f"tensor([{garbage}])")]

    subject = example(statement("x", "tensor([0.5000])"), statement("empty(1)", "tensor([1.])"))
    result = verify(subject, SETTINGS, Script(observe))
    assert (result.status, result.claims.by_structure) == ("passed", 2)


def test_a_draw_before_a_crash_is_not_blamed():
    runner = Script(
        lambda plan: [echoed("0.7", effects=DREW)], interruption=Interruption("crash", 1, "x")
    )
    result = verify(example(statement(want="0.5"), statement()), SETTINGS, runner)
    assert (found(result), result.claims.checked) == (["crash"], 0)


def test_an_unclaimed_draw_does_not_loosen_the_claims_after_it():
    def observe(plan):
        return [echoed(str(random.Random(plan.seed).random()), effects=DREW), echoed("2")]

    result = verify(example(statement(), statement(want="1")), SETTINGS, Script(observe))
    assert (result.claims.by_value, result.outcomes[1].replacement) == (1, "2")


@pytest.mark.parametrize(
    ("source", "seconds", "seeds"), [("x.any()", 2, 32), ("y.any()", 2, 8), ("y.any()", 0.01, 32)]
)
def test_a_long_page_spends_every_seed_only_on_what_follows_from_a_draw(source, seconds, seeds):
    runner = Script(lambda plan: [Observation(effects=DREW), echoed("2")], seconds=seconds)
    result = verify(example(statement("x = draw()"), statement(source, "1")), SETTINGS, runner)
    assert result.status == "failed"
    assert len({plan.seed for plan in runner.plans}) == 1 + seeds


@pytest.mark.parametrize("seconds", [0.01, 2.5])
def test_a_loaded_machine_tries_as_many_seeds_before_it_blames(seconds):
    result, plans = outcome("1", lambda plan: "2", drew=True, trace={"seconds": seconds})
    assert (result.status, len({plan.seed for plan in plans})) == ("failed", 33)


@MODES
@pytest.mark.parametrize("drew", [False, True])
@pytest.mark.parametrize(
    ("want", "garbage", "poison"),
    [
        ("[4.0012e-41, 7.0100e+22]", garbage, "[nan, nan]")
        for garbage in ("[nan, nan]", "[nan, 4.5e-41]", "[0., 0.]", "[3., -inf]", "[1.4e-45, 0.]")
    ]
    + [
        (
            "[1, 2], dtype=torch.uint8",
            "[255, 0], dtype=torch.uint8",
            "[255, 255], dtype=torch.uint8",
        )
    ],
)
def test_uninitialised_memory_is_not_blamed(want, garbage, poison, drew, isolate):
    filled = {"probe": poison, "poison": poison.replace("nan", "77.").replace("255", "77")}
    result, _ = outcome(
        f"tensor({want})",
        lambda plan: f"tensor({filled.get(plan.perturbation, garbage)})",
        drew=drew,
        isolate=isolate,
    )
    assert (result.status, result.claims.by_structure) == ("passed", 1)


def test_a_computed_nan_is_a_claim():
    assert outcome("tensor([1.])", lambda plan: "tensor([nan])")[0].status == "failed"


@pytest.mark.parametrize(
    ("show", "right", "wrong", "message"),
    [
        (lambda c: str(c.randrange(3)), "2", "3", "values from 0 to 2 (256 seeds)"),
        (lambda c: str(c.choice([0.0, 2.0])), "2.0", "1.0", "gave only 0, 2"),
        (lambda c: f"{c.gauss() ** 2:.4f}", "16.5", "-0.3", "documented -0.3"),
        (lambda c: f"[{numbers(c, 3)}]", "[0.0, 1.0, 0.5]", "[0.5, 1.2, 0.5]", "documented 1.2"),
        (lambda c: f"[{numbers(c, 2)}]", "[0.5, ...]", "[nan, ...]", "finite values"),
        (lambda c: str(c.sample(range(4), 4)), "[3, 1, 0, 2]", "[3, 1, 1, 2]", "a sum of 7"),
        (lambda c: repr(c.choice(["cat", "dog"])), "'dog'", "'emu'", "no run printed"),
        (words, "picked d c b a of 5", "picked a x of 5", "documented x"),
    ],
)
def test_a_value_that_no_seed_gives_fails(show, right, wrong, message):
    assert drawn(right, show)[0].status == "passed"
    result, _ = drawn(wrong, show)
    assert message in result.errors[0].message
    assert result.outcomes[0].replacement is None


def test_too_few_seeds_call_no_value_impossible():
    result, _ = drawn("9", lambda chance: str(chance.randrange(3)), trace={"seconds": 1})
    assert (result.status, result.claims.by_structure) == ("passed", 1)


@MODES
@pytest.mark.parametrize(
    ("want", "status"), [("2.9999", "passed"), ("3.0000", "passed"), ("2.9998", "failed")]
)
def test_a_last_digit_that_depends_on_the_seed_is_not_blamed(want, status, isolate):
    result, _ = drawn(want, lambda chance: chance.choice(["2.9999", "3.0000"]), isolate=isolate)
    assert result.status == status


@pytest.mark.parametrize(
    ("want", "status"),
    [
        ("(tensor([0.5]), 4)", "passed"),
        ("(tensor([]), 4)", "passed"),
        ("(tensor([0.5]), 5)", "failed"),
    ],
)
def test_a_tensor_that_is_empty_on_some_seeds_frees_no_other_number(want, status):
    def show(plan):
        return f"(tensor([{numbers(random.Random(plan.seed), plan.seed % 3)}]), 4)"

    assert outcome(want, show, drew=True)[0].status == status


@pytest.mark.parametrize(("error", "repeated"), [("NameError", False), ("ValueError", True)])
def test_a_clock_is_not_suspected_of_an_error_that_chance_cannot_cause(error, repeated):
    runner = Script(lambda plan: [raised(error, effects=Effects(consulted=frozenset({"clock"})))])
    assert found(verify(example(statement("f(time.time())")), SETTINGS, runner)) == ["error"]
    assert (len(runner.plans) > 2) == repeated


@pytest.mark.parametrize(
    ("got", "replacement"),
    [
        ("<module 'a.b' from '/opt/a/b.py'>", "<module 'a.b' from '...'>"),
        ("['/env/lib/python3.11/site-packages/a/b.py']", "['.../a/b.py']"),
        ("'/project/src/a/b.py'", "'.../src/a/b.py'"),
        ("'/etc/project/a.ini'", "'/etc/project/a.ini'"),
    ],
)
def test_a_fix_holds_no_modules_path_on_this_machine(got, replacement):
    assert outcome("1", lambda plan: got)[0].outcomes[0].replacement == replacement
    assert outcome(replacement, lambda plan: got)[0].status == "passed"


@pytest.mark.parametrize(
    ("want", "replacement"),
    [
        ("SO3:\ntensor([0.25, 0.5]), 3", "SO3:\nLieTensor([0.25, 0.5]), 3"),
        ("SO3:\nLieTensor([0.25, 0.5]), 4", "SO3:\nLieTensor([0.25, 0.5]), 3"),
        ("SO3:\ntensor([0.25]), 3", None),
        ("SO3:\ntensor([1, 0]), 3", None),
    ],
)
def test_a_fix_mends_the_fixed_parts_of_a_random_output_and_keeps_its_values(want, replacement):
    result, _ = drawn(want, lambda chance: f"SO3:\nLieTensor([{numbers(chance, 2)}]), 3")
    assert (result.status, result.outcomes[0].replacement) == ("failed", replacement)


def test_equal_differences_share_a_cause():
    def error(want, got):
        return outcome(want, lambda plan: got)[0].errors[0]

    first = error("SO3 of:\ntensor([1., 2.])", "SO3 of:\nLieTensor([1., 2.])")
    assert first.message == "type: documented tensor, got LieTensor"
    assert first.cause == error("[tensor(3.)]", "[LieTensor(3.)]").cause == first.message
    assert error("1", "2").cause is None
