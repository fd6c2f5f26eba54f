"""The rules on which doctest, Sphinx, doctest-plus, xdoctest and docval differ, as a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    #: The option flags that are on by default.
    flags: frozenset[str]
    #: `meaning` is docval's comparison; the others are the peers' comparisons of text.
    comparison: Literal["meaning", "doctest", "doctestplus", "xdoctest"]
    #: A statement with nothing under it claims to print nothing.
    silence_is_claim: bool
    #: A docstring sees its module's globals.
    module_globals: bool
    #: The example ends at its first undocumented error.
    stops_at_error: bool


DIALECTS = {
    "docval": Dialect(
        flags=frozenset({"ELLIPSIS"}),
        comparison="meaning",
        silence_is_claim=False,
        module_globals=True,
        stops_at_error=False,
    ),
    "doctest": Dialect(
        flags=frozenset(),
        comparison="doctest",
        silence_is_claim=True,
        module_globals=True,
        stops_at_error=False,
    ),
    "sphinx": Dialect(
        flags=frozenset({"ELLIPSIS", "IGNORE_EXCEPTION_DETAIL", "DONT_ACCEPT_TRUE_FOR_1"}),
        comparison="doctest",
        silence_is_claim=True,
        module_globals=False,
        stops_at_error=False,
    ),
    "doctestplus": Dialect(
        flags=frozenset({"ELLIPSIS", "NORMALIZE_WHITESPACE", "FIX"}),
        comparison="doctestplus",
        silence_is_claim=True,
        module_globals=True,
        stops_at_error=False,
    ),
    "xdoctest": Dialect(
        flags=frozenset({"ELLIPSIS", "NORMALIZE_WHITESPACE", "NORMALIZE_REPR", "REPORT_UDIFF"}),
        comparison="xdoctest",
        silence_is_claim=False,
        module_globals=True,
        stops_at_error=True,
    ),
}
