"""The table from facts to gaps, on made-up facts."""

from dataclasses import replace

import pytest

from docval.core.gaps import TOLERATES, Gap, Need
from docval.gaps import rules, wording
from docval.gaps.facts import Failure, Lookup, Undefined

PLAIN, EXCERPT, PROMPTS = (TOLERATES[kind] for kind in ("plain", "excerpt", "written to run"))
JAX, RUNS = Lookup(Need.PACKAGE, "jax"), Lookup(Need.FILE, "runs")
IMPORT_ERROR = frozenset({"ImportError"})


@pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.decide.__name__)
def test_each_row_is_the_first_to_speak_of_its_example(rule):
    assert next(each for each in rules.RULES if each.decide(rule.example)) is rule
    ruling = rule.decide(rule.example)
    assert rules.gap_of(rule.example, PLAIN) == (None if ruling == rules.FAULT else ruling)


@pytest.mark.parametrize(
    ("lookup", "refused", "need"),
    [
        (JAX, True, None),
        (replace(JAX, named=True), False, None),
        (replace(JAX, named=True), True, Need.EXTRA),
        (replace(JAX, answered=True), False, Need.EXTRA),
        (replace(JAX, uncaught=True), False, Need.PACKAGE),
        (replace(JAX, uncaught=True, is_projects=True), False, None),
        (replace(RUNS, asked=True), False, None),
        (replace(RUNS, asked=True), True, Need.FILE),
        (replace(RUNS, named=True), False, Need.FILE),
        (replace(RUNS, uncaught=True, is_projects=True), False, None),
    ],
)
def test_a_failed_search_explains_only_an_error_that_is_tied_to_it(lookup, refused, need):
    gap = rules.gap_of(Failure(lookups=(lookup,), refused=refused), PLAIN)
    assert (gap and gap.need) == need


def test_only_a_declared_package_excuses_the_projects_own_import():
    lookup = replace(JAX, uncaught=True)
    for facts in ({"in_project": True}, {"importing_project": True}):
        failure = Failure(IMPORT_ERROR, lookups=(lookup,), **facts)
        assert rules.gap_of(failure, PLAIN) is None
        declared = replace(failure, lookups=(replace(lookup, optional=True),))
        assert rules.gap_of(declared, TOLERATES["peer"]) == Gap(Need.EXTRA, "jax")


def test_prompts_need_their_packages_and_files_but_no_device():
    for lookup in (JAX, RUNS):
        assert rules.gap_of(Failure(lookups=(replace(lookup, uncaught=True),)), PROMPTS) is None
    on_a_gpu = Failure(lookups=(Lookup(Need.DEVICE, "cuda", answered=True),))
    assert rules.gap_of(on_a_gpu, PROMPTS) == Gap(Need.DEVICE, "cuda")
    assert rules.gap_of(on_a_gpu, TOLERATES["peer"]) is None


@pytest.mark.parametrize(
    ("undefined", "in_an_excerpt", "beside_imports"),
    [
        (Undefined("model"), Need.NAME, Need.NAME),
        (Undefined("np", import_line="import numpy as np"), Need.IMPORT, None),
        (Undefined("WindowLoader", project_line="from a import WindowLoader"), Need.IMPORT, None),
        (Undefined("Model", project_line="from a import Model"), Need.NAME, Need.NAME),
        (Undefined("WidowLoader", project_names=("WindowLoader",)), None, None),
        (Undefined("wieghts", earlier=frozenset({"weights"})), None, None),
        (Undefined("labels", earlier=frozenset({"label"})), Need.NAME, Need.NAME),
        (Undefined("x", deleted=True), None, None),
    ],
)
def test_an_undefined_name(undefined, in_an_excerpt, beside_imports):
    gaps = [rules.gap_of_name(undefined, needs) for needs in (EXCERPT, PLAIN, PROMPTS)]
    assert [gap and gap.need for gap in gaps] == [in_an_excerpt, beside_imports, None]


def test_a_guess_is_shown_as_one():
    gap = rules.gap_of(Failure(texts=("<your token>",)), PLAIN)
    assert wording.reason(gap) == "a fragment with a placeholder, by its spelling"
    assert rules.gap_of(Failure(texts=("<pad>", "his_name")), PLAIN) is None
