"""Recognises the examples that may wait for other ranks of a distributed job."""

from __future__ import annotations

import re

from docval.core.model import Example, Statement

_DISTRIBUTED = re.compile(r"\btorch\.distributed\b|\bfrom torch import .*\bdistributed\b")


def is_distributed(example: Example) -> bool:
    texts = [example.id, *(statement.source for statement in example.statements)]
    return bool(_DISTRIBUTED.search("\n".join(texts)))


def may_wait_for_peers(statement: Statement) -> bool:
    """In a distributed example: whether nothing says that this statement blocks on purpose."""
    return not (statement.is_documented or statement.timeout or "sleep" in statement.source)
