"""Reruns leave out the slow parts that can tell nothing new, and give the same verdicts."""

import random

import pytest
from support import check_here

from docval.experiments.runs import SEED
from docval.pool.pool import Pool

SLOW = ">>> import random, time\n>>> time.sleep(0.6)\n"


@pytest.fixture
def runs(monkeypatch):
    """The plan and the trace of each run."""
    found, run = [], Pool.run

    def noted(pool, job, *arguments):
        trace, inputs = run(pool, job, *arguments)
        found.append((job.plan, trace))
        return trace, inputs

    monkeypatch.setattr(Pool, "run", noted)
    return found


def check(project, text, **settings):
    project.write("page.rst", text)
    return check_here(project, **settings)["page.rst"]


def slow_runs(runs):
    return sum(trace.seconds >= 0.6 for _, trace in runs)


def test_what_precedes_the_first_draw_is_not_run_for_each_seed(project, runs):
    result = check(project, SLOW + ">>> [random.random() for _ in range(3)]\n[0.1, 0.2]\n")
    assert [error.line for error in result.errors] == [3]
    assert sum(len(trace.forks) for _, trace in runs) >= 32
    assert slow_runs(runs) <= 6


def test_a_random_output_holds_by_structure_and_is_cached(project, runs):
    text = SLOW + ">>> print(random.random())\n0.5\n"
    result = check(project, text)
    assert (result.status, result.claims.by_structure, slow_runs(runs)) == ("passed", 1, 2)
    assert check(project, text).cached


def test_a_file_that_only_a_fork_reads_is_an_input(project):
    (file := project.root.parent / "outside").write_text("a")
    text = SLOW + f">>> x = random.random()\n>>> if x != {random.Random(SEED).random()}:\n"
    text += f"...     _ = open({str(file)!r}).read()\n>>> x\n0.5\n"
    assert check(project, text).status == "passed"
    file.write_text("b")
    assert not check(project, text).cached


def test_a_seed_that_setup_sets_still_makes_every_digit_a_claim(project):
    text = SLOW + ">>> random.random()\n0.5\n"
    result = check(project, text, setup="import random; random.seed(0)")
    assert [error.message for error in result.errors] == ["documented 0.5, got 0.8444218515250481"]


def test_what_one_fork_leaves_to_the_next_is_not_taken_for_chance(project):
    text = SLOW + (
        ">>> with open('log', 'a') as file:\n"
        "...     _ = file.write(random.choice('xy'))\n"
        ">>> len(open('log').read())\n7\n"
    )
    assert [error.message for error in check(project, text).errors] == ["documented 7, got 1"]


def test_a_fork_that_dies_changes_no_verdict(project):
    dies = ">>> import os; first = os.getpid()\n>>> x = random.random()\n"
    dies += ">>> if os.getpid() != first:\n...     os._exit(0)\n"
    result = check(project, SLOW + dies + ">>> x\n0.5\n")
    assert (result.status, result.claims.by_structure) == ("passed", 1)


def test_reruns_stop_at_the_last_mismatch(project, runs):
    text = ">>> import random, time\n>>> [random.random()]\n[0.1, 0.2]\n>>> time.sleep(0.6)\n"
    result = check(project, text + ">>> last = 1\n>>> last\n1\n", cleanup="del last")
    assert [error.line for error in result.errors] == [2]
    assert result.claims.by_value == 1
    assert len(runs) > 32 and slow_runs(runs) == 2


def test_what_a_stopped_rerun_leaves_changed_reaches_no_other_example(project):
    project.write(
        "lib.py",
        """
        MODE = ["usual"]

        def a():
            '''
            >>> import random, time
            >>> MODE.append("odd")
            >>> random.random()
            0.5
            >>> time.sleep(0.6)
            >>> _ = MODE.pop()
            '''

        def b():
            '''
            >>> MODE[-1]
            'odd'
            '''
        """,
    )
    results = check_here(project, jobs=1)
    assert (results["lib.a"].status, results["lib.b"].status) == ("passed", "failed")
