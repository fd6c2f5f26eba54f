"""Recognises a failure in a known-failures file or a report that an earlier release wrote.

Those releases gave fingerprints of 12 digits. For a wrong output or an error they hashed the same
facts as today, so the old fingerprint starts the new one. For all else they hashed the English
message, which the record holds too. So no old wording has to be kept here.
"""

from __future__ import annotations

import re

from docval.compare.fingerprints import fingerprint, without_measures
from docval.core.model import Finding
from docval.core.secrets import MASK, masked
from docval.core.transient import without_transients

_DIGITS = 12
#: A known-failures file cuts a message to one of these lengths.
_CUT = (119, 120)
#: Codes whose old fingerprints hold what the statement did, so that a difference is a real one.
_BY_RESULT = ("output", "error", "syntax", "warning")
_CELL = re.compile(r"^cell \d+: ")
_WORD = re.compile(r"\b[^\W\d]\w*")


def is_record_of(code: str, mark: str, message: str, finding: Finding) -> bool:
    """Whether a record with an old fingerprint, `mark`, stands for a finding of its example."""
    if len(mark) != _DIGITS:
        return False
    if finding.fingerprint.startswith(mark):
        return True
    if code != finding.code:
        return False
    if MASK in masked(message):  # Today's fingerprints hash no secret.
        return finding.message.startswith(masked(message))
    is_cut, message = len(message) in _CUT, _CELL.sub("", message)
    claim = finding.subject and _gives(mark, finding, finding.subject, without_transients(message))
    if claim or _had_message(mark, finding, _CELL.sub("", finding.message)):
        return True
    ours, theirs = (_WORD.findall(without_transients(it)) for it in (finding.subject, message))
    if is_cut and code not in _BY_RESULT:
        return set(ours[:1]) <= set(theirs)
    same_statement = not finding.source or _had_message(mark, finding, message)
    return same_statement and set(ours) <= set(theirs)


def _had_message(mark: str, finding: Finding, message: str) -> bool:
    """Whether this message, at the finding's statement, gave the old fingerprint."""
    ways = [[message], [without_measures(message)]]
    if finding.code == "deprecation":
        ways += [["", message], ["", without_transients(message)]]
    return any(_gives(mark, finding, *facts) for facts in ways)


def _gives(mark: str, finding: Finding, *facts: str) -> bool:
    sources = finding.source, ""
    return any(fingerprint(finding.code, source, *facts).startswith(mark) for source in sources)
