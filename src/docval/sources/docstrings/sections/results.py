"""Reads what `Returns` says of a result, and what `Args` says of the arguments."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from docval.core.sections import RESULT, CallClaim
from docval.sources.docstrings.sections.reading import Item, Style
from docval.sources.docstrings.sections.shapes import BRACKETED, subject_of
from docval.sources.docstrings.sections.words import (
    Kind,
    kinds_of,
    shapes_in,
    types_of,
    without_roles,
)
from docval.sources.source import Line

Scope = Mapping[str, object]

_NESTED = BRACKETED.pattern
#: `name (type): text`, or `name: text`
_NAMED = re.compile(rf"\**(?P<name>[\w.]+)\**(?: ?(?P<type>{_NESTED}))? ?(?::| -) (?P<text>.*)")
_BULLET = re.compile(r"(?:[-*+]|\d\.) +")
_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "pair": 2, "triple": 3, "triplet": 3}
_COUNT = r"[2-9]|two|three|four|five"
_TUPLE = re.compile(
    rf"(?:(?:an?|the) )?(?:(?P<before>{_COUNT})[- ](?:element )?)?(?:named ?)?"
    rf"(?P<noun>tuple|pair|triplet?)\b(?: of| containing| with)?:? ?"
    rf"(?:(?P<listed>{_NESTED})|(?P<after>{_COUNT}) (?:tensor|element|item|value|array)s\b)?",
    re.IGNORECASE,
)
_NOUN = re.compile(
    r"(?:an?|the) ([\w.]+)(?=\.?$| (?:of|with|containing|where|object|instance)\b)", re.I
)
#: With these, the result may be of another type or length than the first words say.
_VARIES = re.compile(
    r"\b(?:optional(?:ly)?|otherwise|instead|depending|only (?:if|when|returned)|else"
    r"|or (?:an? |the )?(?:tuple|list|dict|tensor|single))",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|when|unless)\b[^.]*", re.IGNORECASE)


class Part(NamedTuple):
    """A result, or one item of it."""

    lines: Sequence[Line]
    type: str
    text: str


def argument_claims(
    items: Sequence[Item], parameters: Sequence[str], scope: Scope
) -> Iterator[CallClaim]:
    for item in items:
        if item.name in parameters:
            said = without_roles(item.text).partition(item.name)[2]
            typed = re.match(rf" ?({_NESTED}) ?:| : (.*?)\.(?: |$)", said)
            kind = (typed[2] or typed[1][1:-1]) if typed else ""
            claim = CallClaim(item.line, "Args", item.name, item.name, "")
            part = Part(item.lines, kind, said.lstrip(" :"))
            yield from _claims(claim, part, kinds_of(kind, scope), parameters)


def result_claims(
    style: Style, body: Sequence[Line], parameters: Sequence[str], scope: Scope
) -> Iterator[CallClaim]:
    """`parameters` are those of the call. Each claim's `offset` is its line."""
    body = list(itertools.takewhile(lambda line: ">>>" not in line.text, body))
    if not (body := [line for line in body if not line.blank]):
        return
    whole, items = _parts(style, body, scope)
    said = without_roles(" ".join(line.text for line in body))
    tested = (re.findall(r"\w+", condition) for condition in _CONDITION.findall(said))
    varies = bool(_VARIES.search(said) or set(parameters).intersection(itertools.chain(*tested)))
    claim = CallClaim(whole.lines[0].number, "Returns", "the result", RESULT, "")
    kinds = kinds_of(whole.type, scope)
    if not types_of(kinds) and (in_words := _in_words(whole.text, scope)):
        kinds, whole = [in_words[0]], whole._replace(type=in_words[1])
    tuples = [kind.items for kind in kinds if kind.items]
    found = list(_claims(claim, whole, kinds, parameters))
    if len(items) > 1 and not tuples:
        # These may as well be the keys of a dictionary, so they say nothing of the type.
        found.append(replace(claim, text=f"{len(items)} values", lengths=(len(items),)))
    elif len(tuples) == 1 and len(items) != len(tuples[0]):
        items = [Part(whole.lines, item, "") for item in tuples[0]]
    for number, item in enumerate(items if len(items) > 1 else (), 1):
        label, line = f"item {number} of the result", item.lines[0].number
        own = replace(
            claim, offset=line, label=label, subject=f"{RESULT}{number}", among=len(items)
        )
        found += _claims(own, item, kinds_of(item.type, scope), parameters)
    is_settled = len(kinds) > 1  # The alternatives are spelled out.
    for it in found:
        yield (
            replace(it, partial=True)
            if varies and not (it.shapes or it.among or is_settled)
            else it
        )


def _claims(
    claim: CallClaim, part: Part, kinds: list[Kind], parameters: Sequence[str]
) -> Iterator[CallClaim]:
    if types := types_of(kinds):
        lengths = [len(kind.items or ()) for kind in kinds if "tuple" in kind.types]
        text = without_roles(part.type).strip(" .")
        yield replace(claim, text=text, types=types, lengths=tuple(lengths) * all(lengths))
    if found := shapes_in(f"{part.type}: {part.text}" if part.type not in part.text else part.text):
        same = found.same_as and subject_of(found.same_as, parameters)
        if same or not found.same_as:
            holders = [line for line in part.lines if found.written[0] in line.text]
            is_alone = len(found.written) == len(holders) == 1 and found.written[0][0] in "(["
            yield replace(
                claim,
                text=" or ".join(dict.fromkeys(found.written)),
                shapes=found.shapes,
                same_as=same,
                partial=found.partial,
                written=(holders[0].number - claim.offset, found.written[0]) if is_alone else None,
            )


def _in_words(text: str, scope: Scope) -> tuple[Kind, str] | None:
    """The type with which a description begins: "A tuple (hits, misses)", "A dict of ..."."""
    if found := _TUPLE.match(text):
        count = (found["before"] or found["after"] or found["noun"]).lower()
        size = int(count) if count.isdigit() else _COUNTS.get(count, 0)
        if (listed := found["listed"]) and not re.search(r"\.\.\.|\*", listed):
            size = len([it for it in BRACKETED.sub("_", listed[1:-1]).split(",") if it.strip()])
            # "A tuple of (name, value) pairs"
            size *= not re.match(r" ?(?:pairs|tuples|for each|per)\b", text[found.end() :])
        if found["noun"].lower() != "tuple" and not listed:
            return None  # "A pair of points" may be one tensor.
        shown = found[0].strip() if size > 1 else "a tuple"
        return Kind(("tuple", "list"), ("_",) * size if size > 1 else None), shown[
            0
        ].lower() + shown[1:]
    # "A tensor of spikes and the new state" is two values, and "a list of" may mean any sequence.
    noun = _NOUN.match(text)
    if noun and noun[1].lower() not in ("list", "set", "sequence", "array", "mapping"):
        types = types_of(kinds_of(noun[1], scope))
        if types and not re.search(r"\b(?:and|or|with (?:an?|the|its))\b", text.partition(". ")[0]):
            return Kind(types), noun[0][0].lower() + noun[0][1:]
    return None


def _parts(style: Style, lines: list[Line], scope: Scope) -> tuple[Part, list[Part]]:
    """What is said of the whole result, and of each of several values."""
    if style == "sphinx":
        fields = {it[0].text.split(":")[1]: _joined(it).split(":", 2)[2] for it in _groups(lines)}
        text = (fields.get("return") or fields.get("returns") or "").strip()
        kind, colon, more = fields.get("rtype", "").strip().partition(": ")
        return Part(lines, kind, text or more if colon else text), []
    first = next((i for i, line in enumerate(lines) if _BULLET.match(line.text.lstrip())), None)
    if style == "google" and first is not None:
        bullets = _groups([it for it in lines[first:] if it.indent >= lines[first].indent])
        if all(_BULLET.match(group[0].text.lstrip()) for group in bullets):
            head = _part(style, lines[:first], scope) if first else Part(lines, "", "")
            return head, [_part(style, group, scope) for group in bullets]
    groups = _groups(lines)
    named = [bool(_NAMED.match(_joined(group))) for group in groups]
    if (len(groups) if style == "numpy" else sum(named)) > 1:
        # In NumPy style, a line of prose or one such as `a, b : int` is no single value.
        is_plain = all(re.fullmatch(r"[\w.\[\]]+(?: ?:.*)?", _joined(it[:1])) for it in groups)
        listed = groups if (all(named) if style == "google" else is_plain) else []
        return Part(lines, "", ""), [_part(style, group, scope) for group in listed]
    return _part(style, lines, scope), []


def _part(style: Style, lines: Sequence[Line], scope: Scope) -> Part:
    text = _joined(lines)
    text = text[bullet.end() :] if (bullet := _BULLET.match(text)) else text
    if style == "numpy":
        names, colon, kind = _joined(lines[:1]).partition(":")
        kind = "" if colon and "," in names else kind if colon else names
        return Part(lines, kind.strip(), _joined(lines[1:]))
    named = _NAMED.match(text)
    if named and (named["type"] or "")[:1] == "(" and named["name"].lower() != "tuple":
        return Part(lines, named["type"][1:-1], named["text"])
    if led := re.match(rf"({_NESTED})[: ]", text):
        kinds = kinds_of(led[1], scope)
        if all(types_of(kinds_of(it, scope)) for kind in kinds for it in kind.items or [led[1]]):
            return Part(lines, led[1], text[led.end() :].strip())
    kind, _, rest = text.partition(":")
    is_type = types_of(kinds_of(kind, scope)) and not ("," in kind and kind[-1] not in ")]")
    return Part(lines, kind, rest.strip()) if is_type else Part(lines, "", text)


def _groups(lines: Sequence[Line]) -> list[list[Line]]:
    """Each line at the margin, with those that are indented below it."""
    groups: list[list[Line]] = []
    for line in lines:
        if line.indent <= lines[0].indent:
            groups.append([])
        groups[-1].append(line)
    return groups


def _joined(lines: Sequence[Line]) -> str:
    return without_roles(" ".join(line.text.strip() for line in lines))
