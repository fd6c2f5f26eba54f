import math
import random

import pytest

from docval.compare.arrays import read
from docval.compare.impossible import doubts

DISTRIBUTIONS = {
    "uniform": lambda c: f"{c.random():.4f}",
    "normal": lambda c: f"tensor([{c.gauss():.4f}, {c.gauss():.4f}])",
    "exponential": lambda c: f"{c.expovariate(1):.4f}",
    "cauchy": lambda c: f"{math.tan(math.pi * c.random()):.4f}",
    "binomial": lambda c: str(sum(c.random() < 0.1 for _ in range(20))),
    "sparse": lambda c: f"{max(0, c.gauss() - 1):.4f}",
    "rare word": lambda c: c.choices(["done", "stopped", "diverged"], [90, 9, 1])[0],
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_true_draw_is_hardly_ever_called_impossible(name):
    """The bound that holds for any distribution is 1 in 257 for each rule."""
    chance = random.Random(name)
    draws = [read(DISTRIBUTIONS[name](chance)) for _ in range(2000)]
    extremes = sorted(draws, key=lambda reading: [t.value.real for t in reading.tokens])
    # Only a rare draw can be blamed, so the others need not be tried.
    rare = [*extremes[:15], *extremes[-15:], *(d for d in draws if d.text == "diverged")]
    blamed = sum(any(d.firm for d in doubts(want, chance.sample(draws, 256))) for want in rare)
    assert blamed <= len(draws) / 257


@pytest.mark.parametrize("want", ["... tensor([7.5])", "tensor([7.5]) 3"])
def test_values_that_cannot_be_paired_with_those_of_the_runs_are_not_doubted(want):
    chance = random.Random(0)
    samples = [read(f"tensor([{chance.random():.4f}])") for _ in range(20)]
    assert doubts(read("tensor([7.5, ...])", True), samples)
    assert not doubts(read(want, True), samples)
