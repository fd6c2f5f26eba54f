"""Marks on a page what was added and removed since the merge base."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from html import escape

from docval.preview.pages.content import PICTURE, CodeBlock, Content, Key, Word

#: Beyond this many pairs, difflib's exact search is too slow and its heuristic takes over.
_EXACT_PAIRS = 4_000_000
#: Beyond this many, a stretch is marked as a whole.
_MOST_PAIRS = 400_000_000
#: An edited line of code is looked for among this many.
_REACH = 10

#: Stands between the lines of a stretch, where its words are compared as one run.
_BREAK: Key = ("\n", "")

#: HTML, and its offset in the page's source.
_Insertion = tuple[int, str]


def highlight(
    source: str,
    page: Content,
    before: Sequence[Sequence[Key]],
    old_code: Sequence[tuple[int, int]] | None = None,
    old_pictures: Mapping[str, str] | None = None,
) -> str:
    """The page's source, with `<ins>` around new words and `<del>` where old ones stood.

    `old_code` has the first line and the end of each code block in `before`, if they are known.
    `old_pictures` has the addresses of its pictures, by the digest in their key.
    """
    marker = _Marker(source, page, before, old_code, old_pictures or {})
    pieces, position = [], 0
    for offset, text in sorted(marker.insertions(), key=lambda insertion: insertion[0]):
        pieces += [source[position:offset], text]
        position = offset
    return "".join(pieces) + source[position:]


class _Marker:
    """Prose is compared word by word across lines. Code keeps its lines, and stays in its block."""

    def __init__(
        self,
        source: str,
        page: Content,
        before: Sequence[Sequence[Key]],
        old_code: Sequence[tuple[int, int]] | None,
        old_pictures: Mapping[str, str],
    ) -> None:
        self._source, self._page, self._pictures = source, page, old_pictures
        self._old = [tuple(line) for line in before]
        self._new = page.keys()
        self._blocks: dict[int, CodeBlock] = {
            line: block for block in page.code for line in range(block.first, block.stop)
        }
        #: For each old line of code, the first line of its block.
        self._old_blocks = {
            line: first
            for first, stop in old_code or ()
            for line in range(first, min(stop, len(before)))
        }
        self._guesses = old_code is None

    def insertions(self) -> Iterator[_Insertion]:
        for old, new in _differences(self._old, self._new):
            if self._guesses and all(n in self._blocks for n in new or (new.start - 1, new.start)):
                self._old_blocks |= dict.fromkeys(range(old.start - 1, old.stop + 1), 0)
            old_runs, new_runs = _runs(old, self._old_blocks), _runs(new, self._blocks)
            done = new.start
            for is_code, lines in old_runs:
                kinds = [kind for kind, _ in new_runs]
                # What is left of a block that goes on from above must stay with it.
                if is_code not in kinds or (kinds[0] != is_code and self._goes_on(lines.start)):
                    yield self._removed_lines(lines, done)
                    continue
                while (run := new_runs.pop(0))[0] != is_code:
                    yield from self._edited(range(0), run[1])
                yield from self._code(lines, run[1]) if is_code else self._edited(lines, run[1])
                done = run[1].stop
            yield from self._edited(range(0), range(done, new.stop))

    def _goes_on(self, old: int) -> bool:
        """Whether an old line is in the same code block as the line before it."""
        return self._old_blocks.get(old, -1) == self._old_blocks.get(old - 1, -2)

    def _code(self, old: range, new: range) -> Iterator[_Insertion]:
        """Each old line is an edit of the most similar new one, or else was removed."""
        done, gone = new.start, old.start
        for line in old:
            candidates = range(done, min(done + _REACH, new.stop))
            scores = [(_likeness(self._old[line], self._new[n]), -n) for n in candidates]
            score, best = max(scores, default=(0, 0))
            rivals = (self._old[later] for later in range(line + 1, old.stop)[:_REACH])
            if score > 0.5 and all(_likeness(each, self._new[-best]) <= score for each in rivals):
                if gone < line:
                    yield self._removed_lines(range(gone, line), done, replaced=True)
                yield from self._edited(range(0), range(done, -best))
                yield from self._edited(range(line, line + 1), range(-best, 1 - best))
                done, gone = 1 - best, line + 1
        if gone < old.stop:
            yield self._removed_lines(range(gone, old.stop), done, done < new.stop)
        yield from self._edited(range(0), range(done, new.stop))

    def _removed_lines(self, old: range, at: int, replaced: bool = False) -> _Insertion:
        """Put old lines of one kind in front of the new line `at`."""
        keys = _joined([self._old[line] for line in old])
        above, below = self._blocks.get(at - 1), self._blocks.get(at)
        end = self._page.lines[at - 1][-1].end if at else self._page.start
        if old.start not in self._old_blocks:
            return above.end if above else end, self._removed(keys, " docval-lines")
        if above and self._goes_on(old.start):
            return end, self._removed([_BREAK, *keys])
        if below and (replaced or self._goes_on(old.stop)):
            return self._page.lines[at][0].start, self._removed([*keys, _BREAK], keep_indent=True)
        return above.end if above else end, self._removed(keys, " docval-lines docval-code", True)

    def _edited(self, old: range, new: range) -> Iterator[_Insertion]:
        lines = [self._page.lines[line] for line in new]
        words = [w for line in lines for w in (*line, Word(_BREAK, line[-1].end, line[-1].end))][
            :-1
        ]
        keys = _joined([self._old[line] for line in old])
        for removed, added in _differences(keys, [word.key for word in words]):
            gone = keys[removed.start : removed.stop]
            if any(key != _BREAK for key in gone):
                anchor = words[added.start].start if added.start < len(words) else words[-1].end
                yield anchor, self._removed(gone)
            for start, end in _spans(self._source, words[added.start : added.stop]):
                yield start, '<ins class="docval-added">'
                yield end, "</ins>"

    def _removed(self, keys: Sequence[Key], classes: str = "", keep_indent: bool = False) -> str:
        def html(key: Key) -> str:
            address = self._pictures.get(key[1]) if key[0] == PICTURE else None
            return (
                f'<img src="{escape(address)}" alt="The old picture">'
                if address
                else escape(key[0])
            )

        text = "".join(map(html, keys))
        text = text if keep_indent or text.isspace() else text.lstrip(" ")
        return f'<del class="docval-removed{classes}">{text}</del>'


def _runs(lines: range, code: Mapping[int, object]) -> list[tuple[bool, range]]:
    """The stretches of code and of prose."""
    groups = ((kind, list(run)) for kind, run in itertools.groupby(lines, code.__contains__))
    return [(kind, range(run[0], run[-1] + 1)) for kind, run in groups]


def _likeness(old: Sequence[Key], new: Sequence[Key]) -> float:
    return SequenceMatcher(None, old[:100], new[:100], autojunk=False).ratio()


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


def _joined(lines: Sequence[Sequence[Key]]) -> list[Key]:
    return [key for line in lines for key in (*line, _BREAK)][:-1]


def _differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[range, range]]:
    pairs = len(old) * len(new)
    if pairs > _MOST_PAIRS:
        return [(range(len(old)), range(len(new)))]
    opcodes = SequenceMatcher(None, old, new, autojunk=pairs > _EXACT_PAIRS).get_opcodes()
    return [(range(a, b), range(c, d)) for kind, a, b, c, d in opcodes if kind != "equal"]
