"""Small summaries of what statements compute, by which two runs of an example are compared."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

#: The names of the values that no variable holds.
RESULT, PRINTED, FIGURE = "(result)", "(printed)", "(figure)"
#: A prime. A sample takes its multiples, which fall all over an array of any rows and channels.
STRIDE = 2_654_435_761

#: What a value rests on besides the code:
#: - `draws` are those of the seeded generators;
#: - `training` is a loop of updates, which can make much of a difference in rounding;
#: - `chance` differs in every run: a clock, an address, uninitialised memory.
Basis = Literal["draws", "training", "chance"]


@dataclass(frozen=True)
class Value:
    """It holds no text of the value, since that could be a secret."""

    #: A variable or a part of one: `x`, `x.grad`, `out[0]`.
    name: str
    type: str
    #: For a container, its length. For a module, the number of its parameters.
    shape: tuple[int, ...] | None = None
    dtype: str = ""
    grad_fn: str = ""
    #: All of its numbers, where it has only a few.
    numbers: tuple[float, ...] = ()
    #: Otherwise, of a sample: the mean, the deviation, and two sums that depend on the order.
    moments: tuple[float, ...] = ()
    #: One unit of the last digit, for numbers that were printed.
    unit: float = 0.0
    #: 16 bits for its words, and for where it is not finite. Too few to give the words away.
    checksum: int = 0
    basis: tuple[Basis, ...] = ()


@dataclass(frozen=True)
class Computed:
    """What one statement gave."""

    #: What it bound, changed, printed or drew.
    values: tuple[Value, ...] = ()
    #: A digest of the generators after its draws; 0 where it drew nothing.
    draws: int = 0
    #: It rests on chance, so a seed that it sets does too.
    by_chance: bool = False
    #: Equal for runs that round alike: a digest of the CPU, torch's version and its threads.
    machine: int = 0
