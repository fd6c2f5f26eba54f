"""Marks on a page what was added and removed since the merge base."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from html import escape

from docval.preview.pages.content import Content, Key, Word

#: Beyond this many pairs, difflib's exact search is too slow and its heuristic takes over.
_EXACT_PAIRS = 4_000_000
#: Beyond this many, a stretch is marked as a whole.
_MOST_PAIRS = 400_000_000

#: Stands between the lines of a stretch, where its words are compared as one run.
_BREAK: Key = ("\n", "")


def highlight(source: str, page: Content, before: Sequence[Sequence[Key]]) -> str:
    """The page's source, with `<ins>` around new words and `<del>` where old ones stood."""
    insertions: list[tuple[int, str]] = []
    for old, new in _differences([tuple(line) for line in before], page.keys()):
        anchor = page.lines[new.start - 1][-1].end if new.start else page.start
        if new.start == new.stop:
            insertions.append((anchor, _removed(_run(before[old]), whole_lines=True)))
        else:
            insertions += _mark_words(source, _run(before[old]), page.lines[new])
    pieces, position = [], 0
    for offset, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [source[position:offset], text]
        position = offset
    return "".join(pieces) + source[position:]


def _mark_words(source: str, old: list[Key], lines: list[list[Word]]) -> Iterator[tuple[int, str]]:
    words = [w for line in lines for w in (*line, Word(_BREAK, line[-1].end, line[-1].end))][:-1]
    for removed, added in _differences(old, [word.key for word in words]):
        if any(key != _BREAK for key in old[removed]):
            anchor = words[added.start].start if added.start < len(words) else words[-1].end
            yield anchor, _removed(old[removed], whole_lines=False)
        for start, end in _spans(source, words[added]):
            yield start, '<ins class="docval-added">'
            yield end, "</ins>"


def _spans(source: str, words: list[Word]) -> list[tuple[int, int]]:
    """Neighbours share one mark unless a tag stands between them."""
    spans: list[tuple[int, int]] = []
    for word in words:
        if word.start == word.end:
            continue
        if spans and not source[spans[-1][1] : word.start].strip(" "):
            spans[-1] = (spans[-1][0], word.end)
        else:
            spans.append((word.start, word.end))
    return spans


def _removed(keys: Sequence[Key], whole_lines: bool) -> str:
    text = "".join(text for text, _ in keys)
    classes = "docval-removed docval-lines" if whole_lines else "docval-removed"
    return f'<del class="{classes}">{escape(text if text.isspace() else text.lstrip(" "))}</del>'


def _run(lines: Sequence[Sequence[Key]]) -> list[Key]:
    return [key for line in lines for key in (*line, _BREAK)][:-1]


def _differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[slice, slice]]:
    pairs = len(old) * len(new)
    if pairs > _MOST_PAIRS:
        return [(slice(0, len(old)), slice(0, len(new)))]
    opcodes = SequenceMatcher(None, old, new, autojunk=pairs > _EXACT_PAIRS).get_opcodes()
    return [(slice(a, b), slice(c, d)) for kind, a, b, c, d in opcodes if kind != "equal"]
