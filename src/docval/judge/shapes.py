"""Judges a shape in a comment against one sighting of its statement."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from docval.compare.difference import excerpt
from docval.compare.shapes import Symbols, alignments, fits, is_name, matches, size_of
from docval.compare.styles import Edit, edited
from docval.core.comments import Axes, Shape
from docval.core.sections import MANY, Sizes
from docval.core.sightings import Sighting
from docval.gaps import wording
from docval.judge.statements import Verdict

#: Each written shape, with the sizes that it is taken to describe.
_Pairs = Sequence[tuple[Axes, Sizes]]
_MOST_CHOICES, _MOST_REORDERED = 200, 6
_BATCH = re.compile(r"(?i)b|n|bs|bsz|.*batch.*")


def open_reading(reason: str) -> Verdict:
    """It is false as it was read, and may be meant in another way."""
    return Verdict("ran", unread=reason, notes=(("output", f"a comment is unread: {reason}"),))


def judge_shape(claim: Shape, seen: Sighting) -> Verdict:
    results = list(_results(claim, seen))
    if not results:
        return Verdict("ran", unread=wording.SHAPE_COUNT)
    operands, hidden = _operands(claim, seen)
    choices = [[*before, *after] for after in results for before in operands][:_MOST_CHOICES]
    known = dict(seen.symbols)
    local = {name: size for name, size in known.items() if name in claim.local_names}

    if fitting := next((pairs for pairs in choices if _fit(pairs, known)), None):
        if fitting not in choices[: len(operands)]:
            return open_reading("it fits another value of the statement than the first")
        part = "a shape in it is of a step that the statement does not show" if hidden else None
        if not _compares_sizes(fitting, known):
            return Verdict("structure", unread=part)
        return Verdict("value", want=claim.text, shown={"shape": claim.text}, unread=part)
    if other := _other_reading(claim, seen, results[0], known):
        return other

    corrections = [_corrected(claim.text, pairs, known) for pairs in choices]
    fewest = min(len(edits) for edits, _ in corrections)
    best = [
        (edited(claim.text, edits), keeps) for edits, keeps in corrections if len(edits) == fewest
    ]
    right, keeps_names = best[0]
    named = {axis.text for shape, _ in choices[0] for axis in shape.axes}
    given = ", ".join(f"{n} = {size}" for n, size in known.items() if any(n in a for a in named))
    message = f"documented the shape {excerpt(claim.text)}{f' with {given}' * bool(given)}"
    # Names that were set elsewhere are these axes for certain only if another order fits.
    if any(_fit(pairs, local) for pairs in choices) and not keeps_names:
        return open_reading(f"it does not fit {given}, which may be meant for something else")
    is_certain = keeps_names and not claim.doubtful and len({text for text, _ in best}) == 1
    return Verdict(
        "failed",
        "output",
        f"{message}, got {excerpt(right)}",
        want=claim.text,
        shown={"shape": right},
        kept="" if is_certain else None,
    )


def _results(claim: Shape, seen: Sighting) -> Iterator[_Pairs]:
    """Each way to give the written shapes to the values, in their order."""
    actual: Sequence[Sizes | None] = seen.shapes
    if len(claim.shapes) < len(actual):
        ranks = [len(sizes) for sizes in actual if sizes is not None]
        # `(values, indices)` names the results.
        if len(claim.shapes[0].axes) == len(actual) and len(actual) not in ranks:
            return
        actual = [sizes for sizes in actual if sizes is not None]
    for chosen in itertools.combinations(actual, len(claim.shapes)):
        pairs = zip(claim.shapes, chosen, strict=True)
        if shaped := [(shape, sizes) for shape, sizes in pairs if sizes is not None]:
            yield shaped


def _operands(claim: Shape, seen: Sighting) -> tuple[list[_Pairs], bool]:
    """Each way to give the shapes before an arrow to operands, and whether some have none.

    In `layer(x)  # (B, 4) @ (4, 5) -> (B, 5)`, only the first is that of an operand.
    """
    options: list[list[tuple[Axes, Sizes]]] = []
    for count, shape in enumerate(claim.operands):
        pairs = [(shape, s) for s in dict.fromkeys(seen.operands) if _has_rank(shape, s)]
        taken = sum(len(other.axes) == len(shape.axes) for other in claim.operands[:count])
        if len(pairs) > taken or any(_fit([pair], dict(seen.symbols)) for pair in pairs):
            options.append(pairs)
    choices = itertools.islice(itertools.product(*options), _MOST_CHOICES)
    return list(choices), len(options) < len(claim.operands)


def _axes(shape: Axes, sizes: Sizes) -> list[str]:
    """`3x32x32`, without brackets, may leave out the leading axes."""
    axes = [axis.text for axis in shape.axes]
    is_short = shape.separator and 2 < len(axes) < len(sizes) and any(map(str.isdigit, axes))
    return [MANY, *axes] if is_short else axes


def _has_rank(shape: Axes, sizes: Sizes) -> bool:
    return any(True for _ in alignments(_axes(shape, sizes), sizes))


def _fit(pairs: _Pairs, known: Symbols) -> bool:
    if not pairs:
        return True
    (shape, sizes), *rest = pairs
    return any(_fit(rest, symbols) for symbols in matches(_axes(shape, sizes), sizes, known))


def _compares_sizes(pairs: _Pairs, known: Symbols) -> bool:
    """Whether more was compared than the number of axes."""
    axes = [axis.text for shape, _ in pairs for axis in shape.axes]
    others = ({**dict.fromkeys(filter(is_name, axes[:i]), 1), **known} for i in range(len(axes)))
    return not axes or any(size_of(*pair) is not None for pair in zip(axes, others, strict=True))


def _other_reading(claim: Shape, seen: Sighting, pairs: _Pairs, known: Symbols) -> Verdict | None:
    """The verdict on a shape that does not fit, if it may be something else."""
    shape, sizes = pairs[0]
    axes = [axis.text for axis in shape.axes]
    if not claim.labelled and sizes == (len(axes),) and not any(map(str.isdigit, axes)):
        return Verdict("ran", unread=wording.MAYBE_ELEMENTS)
    if claim.doubtful and not all(_has_rank(*pair) for pair in pairs):
        return Verdict("ran", unread=wording.MAYBE_A_PART)
    if claim.doubtful and any(_fit([(shape, operand)], known) for operand in seen.operands):
        return Verdict("ran", unread=wording.MAYBE_AN_OPERAND)
    ends = re.fullmatch(r"\[(\d+), ?(\d+)\]", claim.text) if not claim.labelled else None
    if ends and seen.bounds and int(ends[1]) <= seen.bounds[0] <= seen.bounds[1] <= int(ends[2]):
        return Verdict("ran", unread=wording.MAYBE_A_RANGE)
    # An axis that the statement itself adds, as `unsqueeze` does, is no batch.
    is_batch = not seen.operands or any(o[:1] == sizes[:1] and o[1:] for o in seen.operands)
    samples = [(each, actual[1:]) for each, actual in pairs]
    lacks_batch = axes and not _BATCH.fullmatch(axes[0]) and not seen.shows_shapes
    if lacks_batch and is_batch and _fit(samples, known):
        return open_reading(f"{excerpt(claim.text)} leaves out the first axis of {sizes}")
    return None


def _corrected(text: str, pairs: _Pairs, known: Symbols) -> tuple[list[Edit], bool]:
    """The edits that make the shapes true, and whether all names and formulas survive them."""
    edits: list[Edit] = []
    keeps_names, symbols = True, dict(known)
    for shape, sizes in pairs:
        axes = _axes(shape, sizes)
        written = [None] * (len(axes) - len(shape.axes)) + list(shape.axes)
        if found := next(matches(axes, sizes, symbols), None):
            symbols = dict(found)
        elif order := _reordered(axes, sizes, symbols):
            spelled = [text[axis.start : axis.end] for axis in shape.axes]
            edits += [(a.start, a.end, spelled[i]) for a, i in zip(shape.axes, order, strict=True)]
        elif (aligned := next(alignments(axes, sizes), None)) is not None:
            for index, size in aligned:
                if is_name(axes[index]):
                    symbols.setdefault(axes[index], size)
                if (axis := written[index]) and not fits(axis.text, size, symbols):
                    edits.append((axis.start, axis.end, str(size)))
                    keeps_names = keeps_names and axis.text.isdigit()
        else:
            comma = "," * (len(sizes) == 1 and text[shape.end : shape.end + 1] == ")")
            inside = (shape.separator or ", ").join(map(str, sizes)) + comma
            edits += [(shape.start, shape.end, inside), *[(0, 0, "")] * len(axes)]
            is_shape = not shape.separator or len(sizes) > 1
            keeps_names = keeps_names and is_shape and all(map(str.isdigit, axes))
    return edits, keeps_names


def _reordered(axes: Sequence[str], sizes: Sizes, symbols: Symbols) -> Sequence[int] | None:
    """The order in which swapped axes fit. Two of them must have sizes that are known."""
    if MANY in axes or not len(axes) == len(sizes) <= _MOST_REORDERED:
        return None
    wrong = [i for i, size in enumerate(sizes) if not fits(axes[i], size, symbols)]
    for moved in itertools.permutations(wrong) if len(wrong) > 1 else ():
        order = [dict(zip(wrong, moved, strict=True)).get(i, i) for i in range(len(axes))]
        if all(fits(axes[i], size, symbols) for i, size in zip(order, sizes, strict=True)):
            return order
    return None
