"""Finds the error in the text of a documented output, once, for the judge and the fixer."""

from __future__ import annotations

from dataclasses import replace

from docval.core.claims import error_in, traceback_of
from docval.core.comments import Output
from docval.core.dialects import Dialect
from docval.core.model import Claim


def typed(claim: Claim, dialect: Dialect) -> Claim:
    if claim.inferred and not isinstance(claim, Output):
        return claim
    if not dialect.is_peer:
        shown, possible = error_in(claim.text), error_in(claim.text, anywhere=True)
    else:
        shown = traceback_of(claim.text, anywhere=True)
        possible = traceback_of(claim.text, anywhere=dialect.grammar.traceback_anywhere)
    return replace(claim, error=shown, error_if_raised=possible)
