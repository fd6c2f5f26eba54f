"""Uninitialised memory can hold the very value that is used to poison it."""

from __future__ import annotations

import cmath
import re
from collections.abc import Sequence

from docval.compare.arrays import Reading
from docval.compare.tokens import Token
from docval.core.flow import downstream
from docval.core.model import Statement

#: An allocation by size, unless an in-place method fills it at once.
_ALLOCATION = re.compile(
    r"(?:empty(?:_like|_strided|_permuted)?\(|Tensor\((?=\d)|resize_\(|ndarray\(|skip_init\()"
    r"(?!(?:[^()]|\([^()]*\))*+\)\.\w+_\()"
)
_FILL = re.compile(
    r"(?:_ = )?(?:(\w+)(?:\.(?:fill|zero|uniform|normal|random)_\(|\[(?::|\.\.\.)\] = [-\d])"
    r"|(?:\w+\.)*init\.\w+_\((\w+)[,)])"
)
_LARGEST = {
    f"{'u' * unsigned}int{bits}": str(2 ** (bits - 1 + unsigned) - 1)
    for bits in (8, 16, 32, 64)
    for unsigned in (False, True)
}
#: No garbage is this number, as far as chance goes.
_UNLIKE_ANY = -7.654321e307


def may_show(statements: Sequence[Statement]) -> set[int]:
    """The statements that allocate, or read what such a statement made before it is filled."""
    sources = [statement.source[:10_000] for statement in statements]
    origins = {index for index, source in enumerate(sources) if _ALLOCATION.search(source)}
    fills = {
        index: match[1] or match[2]
        for index, source in enumerate(sources)
        if (match := _FILL.match(source))
    }
    for index, name in fills.items():
        sources[index] = f"{name} = None"
    return origins | downstream(sources, dict.fromkeys(origins, ())).keys()


def with_poison_marked(reading: Reading) -> Reading:
    """Make the poison in a poisoned run's output differ from whatever another run shows."""
    largest = {_LARGEST["int64"]} | {
        _LARGEST[name] for name in re.findall(r"u?int(?:8|16|32|64)", reading.text)
    }

    def marked(token: Token) -> Token:
        if cmath.isnan(token.value) or (token.kind == "int" and token.text in largest):
            return token._replace(text="poison", value=_UNLIKE_ANY)
        return token

    return reading.with_tokens(map(marked, reading.tokens))
