"""Carries the `...` of a stale claim over to its replacement."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

_TOKEN = re.compile(r"\.\.\.(?!\.)|\w+(?:\.(?!\.\.(?!\.))\d*)?|\S")
#: Alignment is quadratic at worst. Beyond this many pairs of tokens, only the ends are aligned.
_MAX_PAIRS = 1_000_000


def keep_ellipses(stale: str, output: str) -> str:
    """`output`, with a `...` in place of each part that `stale` cut."""
    old, new = list(_TOKEN.finditer(stale)), list(_TOKEN.finditer(output))
    old_words, new_words = [m[0] for m in old], [m[0] for m in new]
    if "..." not in old_words:
        return output
    pieces, position = [], 0
    for index, start, end in _cuts(old_words, new_words):
        # The author's spacing goes round the dots where the output has some too.
        first, last = new[start].start(), new[end - 1].end()
        if start and index and old[index - 1].end() == old[index].start():
            first = new[start - 1].end()
        pieces += [output[position:first], "..."]
        position = last
    kept = "".join(pieces) + output[position:]
    # A claim that cuts everything, or that is as stale as before, says nothing true.
    words = _TOKEN.findall(kept)
    return output if words == old_words or not set(words) - {"..."} else kept


def _cuts(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """For each `...` that still cuts something: its index in `old`, and its range in `new`."""
    dots = [index for index, word in enumerate(old) if word == "..."]
    parts = [old[a + 1 : b] for a, b in zip([-1, *dots], [*dots, len(old)], strict=True)]
    head, tail = parts[0], parts[-1]
    start = _reach(head, new)
    end = len(new) - _reach(tail[::-1], new[start:][::-1])
    cuts, index = [], dots[0]
    if len(old) * len(new) <= _MAX_PAIRS:
        for part, following in zip(parts[1:-1], dots[1:], strict=True):
            if place := _find(part, new, start, end):
                cuts.append((index, start, place[0]))
                start, index = place[1], following
    cuts.append((index, start, end))
    return [cut for cut in cuts if cut[1] < cut[2]]


def _reach(part: list[str], words: list[str]) -> int:
    """How many leading `words` stand for `part`: the nearest by edit distance."""
    same = 0
    while same < min(len(part), len(words)) and part[same] == words[same]:
        same += 1
    part, words = part[same:], words[same : 2 * len(part) + 8]
    if len(part) * len(words) > _MAX_PAIRS:
        return same + min(len(part), len(words))
    row = list(range(len(words) + 1))
    for i, wanted in enumerate(part, 1):
        above, row = row, [i]
        for j, word in enumerate(words):
            row.append(min(above[j] + (word != wanted), above[j + 1] + 1, row[j] + 1))
    return same + min(range(len(row)), key=lambda j: (row[j], abs(j - len(part))))


def _find(part: list[str], words: list[str], start: int, end: int) -> tuple[int, int] | None:
    """The range of `words[start:end]` that stands for `part`, if any resembles it."""
    matcher = SequenceMatcher(None, part, words, autojunk=False)
    offset, at, size = matcher.find_longest_match(0, len(part), start, end)
    if not size:
        return None
    before = _reach(part[:offset][::-1], words[start:at][::-1])
    return at - before, at + _reach(part[offset:], words[at:end])
