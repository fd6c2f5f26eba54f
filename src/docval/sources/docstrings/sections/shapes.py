"""Reads the items of a `Shape` section. An item that says more than can be parsed is left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from docval.core.sections import MANY, ONE, RESULT, CallClaim
from docval.sources.source import Line

Shape = tuple[str, ...]

_LABEL = re.compile(
    r"(?:[-*+] +)?(?::attr:)?[`*]*(\w[\w ]*?)[`*]*(?: *\([^()]*\))? *:(?!\w+:`)(?:\*\*)?(.*)"
)
#: Starts the label of each part of such a list. No label in the docs has two spaces.
_LISTED = "input  "
_NEXT_LISTED = re.compile(
    r", (?=(?!(?:or|where|with|and|if|else|then|of)\b)(?:[a-z-]+ ){1,4}:math:`\()"
)
_QUOTED = re.compile(r"(?::\w+:)?(`+|\$)(.+?)\1")
BRACKETED = re.compile(r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[[^][]*\]")
_RANGE = re.compile(r"[(\[] *(?:0|-1) *,.*")
_MARKUP = re.compile(r"\\(?:text\w*|math\w+|operatorname|left|right|[,;! ])|[{}|]|\\(?=_)")
_SYMBOL = re.compile(r"[^\W\d][\w']*(?:\[\d+\])?|\d+")
_FORMULA = re.compile(r"\(?\w+(?:\)?(?:[-+*]|//?)\(?\w+)+\)?")
_MANY = re.compile(r"\*\w*|\\ast\w*|\+|.*(?:\.\.\.|…|\\[lc]?dots|shape|dims|\*$).*", re.IGNORECASE)
_ELLIPSIS = re.compile(r"\.\.\.|…|\\[lc]?dots")
_PROSE = re.compile(r"(?<![\\\w])[^\W\d]+ +[^\W\d]")

#: In an item's prose, this stands for each shape that was taken out of it.
_HOLE = "§"
_SCALAR = re.compile(r"\bscalar\b", re.IGNORECASE)
_LEAD = re.compile(
    r"(?:if\b[^§]*?,? (?:then )?)?(?:(?!of |each |per )\w+ ){0,3}(?:of (?=shape|size))?"
    r"(?:shape|size)?:? *§"
)
_ALTERNATIVE = re.compile(r"\b(?:or|then|else)\b|\botherwise\b(?! *\.? *$)")
_CONDITION = re.compile(r"\b(?:if|when|unless|for|by default)\b")
_REMARK = re.compile(r"\bwhere\b|\bcontaining\b(?<!if containing)")
_LOOSE = re.compile(r"broadcast|(?:but|except) with")
_SAME = re.compile(r"§[ ,.(]*(?:the )?same shape as (?:the )?(\w+)[ .)]*$")


def shape_claims(body: Sequence[Line], parameters: Sequence[str]) -> Iterator[CallClaim]:
    """`parameters` are those of the call, without `self`. Each claim's `offset` is its line."""
    items = [part for item in _items(body) for part in _listed(*item)]
    subjects = [subject_of(label, parameters) for _, label, _ in items]
    for (line, label, text), subject in zip(items, subjects, strict=True):
        if subject and subjects.count(subject) == 1 and (parsed := _parse(text)):
            written, prose = parsed
            same = None if _CONDITION.search(prose) else _SAME.search(prose)
            # A pair of shapes describes a tuple, which has no shape.
            written = [it for it in written if not it.startswith("((")] or written
            shapes = tuple(map(dimensions, written))
            if _LOOSE.search(prose):
                shapes = tuple(tuple(d if d == MANY else ONE for d in shape) for shape in shapes)
            other = subject_of(same[1], parameters) if same else None
            said = " or ".join(dict.fromkeys(written))
            is_alone = len(written) == 1 and any(
                it.number == line and said in it.text for it in body
            )
            yield CallClaim(
                line,
                "Shape",
                subject if label.startswith(_LISTED) else label,
                subject,
                said,
                shapes,
                other,
                partial=label.startswith(_LISTED),
                written=(0, said) if is_alone else None,
            )


def plain(written: str) -> str:
    return " ".join(_MARKUP.sub("", written).split())


def _listed(line: int, label: str, text: str) -> Iterator[tuple[int, str, str]]:
    """An item such as "input: features (N, F), edges (2, E)" lists the arguments in order.

    The order is a guess, so such shapes give the symbols their sizes, and are never false.
    """
    parts = _NEXT_LISTED.split(text) if label.lower() in ("input", "inputs") else [text]
    if len(parts) == 1:
        yield line, label, text
    else:
        yield from ((line, f"{_LISTED}{n}", part) for n, part in enumerate(parts, 1))


def _items(body: Sequence[Line]) -> Iterator[tuple[int, str, str]]:
    """The line, label and text of each item, without its formulas."""
    groups: list[list[Line]] = []
    for line in body:
        if line.text.lstrip().startswith(("- ", "* ")) or not (line.indent or line.blank):
            groups.append([])
        if groups:
            groups[-1].append(line)
    for first, *rest in groups:
        if item := _LABEL.match(first.text.strip()):
            text = " ".join([item[2], *(line.text.strip() for line in rest)]).strip()
            if not text and item[1].lower().startswith(("output", "return")):
                return  # The items below this heading name results, and no arguments.
            yield first.number, item[1], text.partition(".. math::")[0]


def subject_of(label: str, parameters: Sequence[str]) -> str | None:
    key = "_".join(label.lower().split())
    if key in ("output", "outputs", "out", "return", "returns", "result"):
        return None if key in parameters and key != "out" else RESULT
    if item := re.fullmatch(r"output_?([1-9])", key):
        return None if key in parameters else RESULT + item[1]
    if named := next((name for name in parameters if name.lower() == key), None):
        return named
    numbered = re.fullmatch(r"input(?:s|_?([1-9]))?", key)
    position = int(numbered[1] or 1) - 1 if numbered else len(parameters)
    return parameters[position] if position < len(parameters) else None


def _parse(text: str) -> tuple[list[str], str] | None:
    """The shapes that an item allows, and its prose; None if it may allow others too."""
    shapes: list[str] = []

    def take(written: str) -> bool:
        written = plain(written)
        bracketed = BRACKETED.fullmatch(written)
        if not bracketed or _RANGE.fullmatch(written) or _PROSE.search(written):
            return False
        shapes.append(written)
        return True

    prose = _QUOTED.sub(lambda m: _HOLE if take(m[2]) else re.sub(r"\W", "", m[2]), text)
    prose = BRACKETED.sub(lambda m: _HOLE if take(m[0]) else m[0], prose)
    prose, scalars = _SCALAR.subn(_HOLE, prose.lower())
    shapes += ["()"] * bool(scalars)
    if not shapes and _SAME.fullmatch(_HOLE + prose):
        return ["(*)"], _HOLE + prose
    claim = _REMARK.split(prose)[0]
    if not _LEAD.match(claim) or (_CONDITION.search(claim) and len(set(shapes)) < 2):
        return None
    if any(_HOLE not in part for part in _ALTERNATIVE.split(claim)[1:]):
        return None
    # A later sentence may add a case in words: "If ..., it has the shape of the input."
    later = re.split(r"\. ", prose)[1:]
    if any(re.match(r" *(?:if|when)\b", part) and _HOLE not in part for part in later):
        return None
    return shapes, prose


def dimensions(written: str) -> Shape:
    inner = BRACKETED.sub(lambda m: m[0].replace(",", " "), written[1:-1])
    parts = [part.replace(" ", "") for part in inner.split(",") if part.strip()]
    # `d_1, d_2, ..., d_K` is a run of any length.
    stems = [re.split(r"[_\[\d]", part)[0] for part in parts]
    counts = Counter(stems) if any(map(_ELLIPSIS.fullmatch, parts)) else Counter()
    axes = []
    for part, stem in zip(parts, stems, strict=True):
        if _MANY.fullmatch(part) or (stem and stem != part and counts[stem] > 1):
            axes.append(MANY)
        else:
            axes.append(part if _SYMBOL.fullmatch(part) or _FORMULA.fullmatch(part) else ONE)
    return tuple(axes)
