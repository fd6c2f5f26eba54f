"""The forms in which a comment states a claim. `FORMS`, at the end, has one example of each."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from docval.compare.styles import COUNT
from docval.core.claims import DocumentedError
from docval.core.comments import (
    DTYPE,
    NODE,
    TRAITS,
    Attribute,
    Axes,
    Axis,
    Error,
    Inferred,
    Shape,
    Value,
    Warns,
)
from docval.core.reprs import is_call, is_values, values_end
from docval.sources.code.shapes import read_shapes
from docval.sources.code.sites import Site
from docval.sources.source import Line

C = TypeVar("C", bound=Inferred)

ARROW = r"(?:=+>|-+>|\u2192|\u21d2)"
LABEL = (
    rf"(?i:{ARROW}|(?:(?:the|expected|this|should|will|it) )*"
    r"(?:out(?:puts?)?|results?|prints?|returns?|gives|yields|shows|expected|should be|now|still)\b"
    rf"(?: is| will be| should be)? ?(?:[:=](?!>)|{ARROW})?) *"
)
_IS = rf"(?: ?(?:{ARROW}|==?|:)| (?:is|becomes|stays)(?: now| still)?| will be| should be| of)? *"
_NAME = rf"(?:{ARROW} *|(?i:now|then|so) )?`*(?P<name>[^\W\d]\w*(?:\.\w+)*?)`*"
_ABOUT = r"(?P<about>(?i:[~\u2248]|approx(?:imately|\.)?|about|around|roughly|close to) ?)?"
_TYPE = r"(?:\w+\.)*(?:(?:[A-Z]\w*)?(?:Error|Exception)|StopIteration|SystemExit)\b"
_RAISES = (
    r"(?:(?:this|it|that|now|also|will|should|the following|the next line|line|call|code"
    r"|correctly|then) )*"
    r"(?:raises?|throws?|fails? with|gives|causes|results in|expect):? (?:an? )?"
)

#: What may follow a claim: the end, a remark, or the next claim.
_APART = re.compile(
    r"`*(?:[.!]?$|[,;:.!] | *(?:[-\u2013\u2014\u2190]+|<-+) *[^\W\d]| *[\uff08\uff0c\u2705\u2713]"
    r"|(?<=[)\]]) - | +(?:[(#]|(?:because|since|as)\b|(?:here|now|again|too)\W*$"
    rf"|(?:and |with )?(?:{DTYPE}|[\w.]*(?:{'|'.join(TRAITS)}|shape)(?= ?[=:(\[]| is ))))"
)
#: Words after which `(3, 3)` or `[0, 1]` is not about the result as a whole.
_QUALIFIER = re.compile(
    r"\W*[*/+@=%]| x |[^\s`]|`* +(?:per|each|for each|to|kernel|stride|pad|window|patch|filter|conv"
    r"|pool|grid|range|block|input|is|are|means)",
    re.IGNORECASE,
)
#: What follows the shape in `3x3 matrix`.
_NOUN = re.compile(r"(?i) (?:matrix|tensor|array|operator)(?:\.?$| (?:of|filled with) \w+\.?$)")
#: What leads from the shape of an operand to the next one, or to that of the result.
_STEP = re.compile(rf"`* *(?:(?P<yields>{ARROW}|=)|[@*+/x\u00d7]|-(?=.*[=>])) *`*")
_ROUGHLY = re.compile(
    r"(?i)[,;]? \(?(?:or so|roughly|approx\w*|on average|in expectation"
    r"|up to (?:\w+ )?(?:noise|chance))\b\)?"
)
_COUNTS = re.compile(r"len|numel|nelement|n?dim|size|shape|element_size|nbytes|.*count.*|n(um)?_.*")


@dataclass(frozen=True, slots=True)
class Clause:
    """A place in a comment at which a claim may begin."""

    #: The comment, and those right below it.
    lines: Sequence[Line]
    #: The first of them, without what is meant for tools.
    text: str
    start: int
    site: Site
    #: Words that are no claim stand before it.
    after_prose: bool = False

    def claim(self, kind: type[C], start: int, end: int, **fields: Any) -> C:
        line = self.lines[0]
        lead, text, tail = line.text[:start], line.text[start:end], line.text[end:]
        return kind(text, line.number, line.number, "comment", lead, tail, **fields)

    def ends_at(self, position: int) -> bool:
        return bool(_APART.match(self.text, position))


def uncommented(line: Line) -> str:
    """A further line of an output, which may repeat the arrow of the first."""
    return re.sub(rf"^.? ?(?:{ARROW} )?", "", line.text)


def _traceback(clause: Clause, _: re.Match[str]) -> Error | None:
    for line in clause.lines:
        if match := re.fullmatch(rf"#\s*({_TYPE}(?:: .+)?)", line.text):
            claim = replace(clause, lines=[line]).claim(Error, *match.span(1))
            return replace(claim, error=DocumentedError("", "", claim.text))
    return None


def _is_conditional(clause: Clause, end: int) -> bool:
    return bool(re.match(r" (?:on|for|in|with|without|only)\b", clause.text[end:]))


def _named_error(clause: Clause, match: re.Match[str]) -> Error | None:
    # Without a verb, `ValueError is caught below` is prose.
    is_clear = match["verb"] or clause.ends_at(match.end())
    if match["type"] == "Error" or not is_clear or _is_conditional(clause, match.end()):
        return None
    error = DocumentedError("", "", match["text"])
    return clause.claim(Error, *match.span("text"), error=error, doubtful=clause.after_prose)


def _any_error(clause: Clause, match: re.Match[str]) -> Error | None:
    if _is_conditional(clause, match.end()):
        return None
    # "Fails" may mean a wrong result, and beside a loss, "Error" may be what it measures.
    measures = match["word"] and re.search(r"(?i)err|loss|diff|resid|abs\(", clause.site.source)
    doubtful = bool(match["vague"] or match["would"] or measures or clause.after_prose)
    error, end = DocumentedError("", "", ""), match.end()
    return clause.claim(Error, end, end, error=error, doubtful=doubtful)


def _warning(clause: Clause, match: re.Match[str]) -> Warns | None:
    is_clear = clause.ends_at(match.end()) and not clause.after_prose
    return clause.claim(Warns, *match.span("text"), mendable=False) if is_clear else None


def _shape(clause: Clause, start: int, labelled: bool) -> Shape | None:
    """One shape for each result, after any shapes of operands: `(3, 4) @ (4, 5) = (3, 5)`."""
    text, site = clause.text, clause.site
    start += len(text[start:]) - len(text[start:].lstrip("`"))
    if not (found := read_shapes(text, start)):
        return None
    operands: tuple[Axes, ...] = ()
    is_result = True
    while (step := _STEP.match(text, found.end)) and (later := read_shapes(text, step.end())):
        operands, found, is_result = operands + found.shapes, later, bool(step["yields"])
    written, rest = text[start : found.end], text[found.end :]
    labelled = labelled or "Size(" in written or bool(operands and is_result)
    is_sizes = site.square_shapes and re.fullmatch(r"\[[1-9]\d*\]", written)
    if not is_result or (found.needs_label and not labelled and not is_sizes):
        return None
    is_index = f"[{written[1:-1]}]" in site.source and "," in written and not labelled
    if re.match(rf"`* *{ARROW}", rest) or (is_index and written[0] == "("):
        return None
    apart, bare = clause.ends_at(found.end), found.shapes[0].separator is not None
    if not apart and (_QUALIFIER.match(rest) or (bare and not labelled and not _NOUN.match(rest))):
        return None
    # `3x3` is as often the size of a kernel or an image.
    doubtful = not labelled and (not apart or (bare and len(found.shapes[0].axes) == 2))
    doubtful = doubtful or (found.needs_label and not labelled)
    return _of_shapes(clause, start, found.end, found.shapes, operands, labelled, doubtful)


def _of_shapes(
    clause: Clause,
    start: int,
    end: int,
    shapes: Sequence[Axes],
    operands: Sequence[Axes],
    labelled: bool,
    doubtful: bool,
) -> Shape:
    """The spans of the shapes are still those in the whole comment."""
    axes = " ".join(axis.text for shape in (*operands, *shapes) for axis in shape.axes)
    names = sorted(
        {*re.findall(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*(?![\w'])", axes)} - clause.site.counters
    )
    # A variable `dim` is more often the number of an axis than its size.
    local = (n for n in names if n.partition(".")[0] in clause.site.local_names and n != "dim")
    return clause.claim(
        Shape,
        start,
        end,
        shapes=_moved(shapes, -start),
        operands=_moved(operands, -start),
        labelled=labelled,
        doubtful=doubtful or clause.after_prose,
        names=tuple(names),
        local_names=tuple(local),
    )


def _moved(shapes: Sequence[Axes], by: int) -> tuple[Axes, ...]:
    return tuple(
        Axes(
            shape.start + by,
            shape.end + by,
            tuple(Axis(axis.start + by, axis.end + by, axis.text) for axis in shape.axes),
            shape.separator,
        )
        for shape in shapes
    )


def _is_known(name: str, site: Site) -> bool:
    """A variable of the block, or surely one of an earlier block."""
    return name.partition(".")[0] in site.variables or name.endswith(".grad")


def _named_shape(clause: Clause, match: re.Match[str]) -> Shape | None:
    name, labelled = match["name"], bool(match["shape"] or match["of"])
    is_code = match.end() == match.end("name") or (clause.site.alone and match["is"].strip() == "=")
    if not (_is_known(name, clause.site) or match["shape"] == ".shape"):
        return None
    if not (claim := _shape(clause, match.end(), labelled)):
        return None
    # `x[2, 3]` and `size = (2, 3)` are code, and `x.grad = [2, 3]` is a value.
    may_be_value = is_values(claim.text) and (is_code or name.endswith(".grad"))
    if not claim.labelled and (may_be_value or match.end() == match.end("name")):
        return None
    if claim.operands:  # `x: (B, C) -> (B, D)` says what the statement makes of x.
        return claim if clause.site.value else None
    if len(claim.shapes) > 1:
        return replace(claim, subjects=(name,))
    gap = re.compile(r"`*[,;] +").match(clause.text, len(claim.lead + claim.text))
    following = gap and match.re.match(clause.text, gap.end())
    later = following and _named_shape(clause, following)
    if not later or len(later.shapes) != len(later.subjects):
        return replace(claim, subjects=(name,))
    # They are one claim, since a name has one size in all of them.
    shapes = _moved(claim.shapes, len(claim.lead)) + _moved(later.shapes, len(later.lead))
    end = len(later.lead + later.text)
    joined = _of_shapes(clause, len(claim.lead), end, shapes, (), True, later.doubtful)
    return replace(joined, subjects=(name, *later.subjects))


def _labelled_shape(clause: Clause, match: re.Match[str]) -> Shape | None:
    is_code = clause.site.alone and re.fullmatch(r"[a-z]+ = ", match[0])
    if is_code or not clause.site.value:
        return None
    return _shape(clause, match.end(), "shape" in match[0].lower())


def _bare_shape(clause: Clause, match: re.Match[str]) -> Shape | None:
    if not clause.site.value or (match["article"] and not _NOUN.search(clause.text)):
        return None
    claim = _shape(clause, match.end(), labelled=False)
    if claim and clause.after_prose:
        # `repeats: (2, 1)` gives an argument, and `split: (B, 2, C) and sum` one step of several.
        is_pair = is_values(claim.text) and len(claim.shapes[0].axes) < 3 and ":" in claim.lead
        return claim if not is_pair and not re.match(r"\W*\w", claim.tail.split("#")[0]) else None
    return claim


def _trait(clause: Clause, match: re.Match[str]) -> Attribute | None:
    site, groups = clause.site, match.groupdict()
    name, subject = groups.get("trait") or ("dtype" if match["dtype"] else "grad_fn"), ""
    if "trait" in groups:
        subject = match["name"] or ""
        if not re.fullmatch(TRAITS[name], match["value"]) or (site.alone and match["is"] == " = "):
            return None
    is_default = clause.text.startswith(" by default", match.end()) and name not in site.source
    if not (clause.ends_at(match.end()) or is_default) or not (subject or site.value):
        return None
    is_shown = site.shows and not subject and bool(re.search(rf"\.{name}\b(?!\()", site.source))
    subjects = (subject,) if subject else ()
    return clause.claim(
        Attribute, *match.span("value"), name=name, subjects=subjects, is_shown=is_shown
    )


def _value(clause: Clause, start: int, about: str | None) -> Value | None:
    """A repr, which may go on in the lines below."""
    lines = clause.lines
    text = "\n".join([clause.text[start:], *map(uncommented, lines[1:])])
    end = values_end(text)
    if (count := COUNT.match(text)) and not re.match(r"\w|[.,]\d", text[count.end() :]):
        end = end if is_values(count[0]) and "," not in count[0] else count.end()
    if end is None or re.fullmatch(r"\(\d+\)", text[:end]):  # A footnote, or a MkDocs annotation.
        return None
    # The lines of one output follow each other.
    while text[end : end + 1] == "\n" and (more := values_end(text, end + 1)):
        if text[more : more + 1] not in ("", "\n"):
            break
        end = more
    rest = text[end:].partition("\n")[0]
    roughly = _ROUGHLY.match(rest)
    closed = text[end - 1] in ")]}>" and not _QUALIFIER.match(rest)
    is_count = _counts(clause.site, text[:end], rest)
    if not (closed or roughly or is_count or _APART.match(rest)):
        return None
    last = lines[text.count("\n", 0, end)]
    # `[12]` may be a citation, and `[0, 1]` a range.
    is_open = re.fullmatch(r"\[\d+\]|[(\[]-?[\d.]+, ?[\d.]+[)\]]", text[:end])
    return replace(
        clause.claim(Value, start, start, labels=clause.site.labels),
        text=text[:end],
        end_line=last.number,
        tail=last.text[start + end :]
        if last is lines[0]
        else last.text[len(last.text) - len(rest) :],
        approximate=bool(about or roughly),
        doubtful=bool(is_open) or is_count,
    )


def _counts(site: Site, number: str, rest: str) -> bool:
    """Whether the words after a number name what the code counts: `7,850 parameters`."""
    noun = re.fullmatch(r" (?:[a-z]+ )?([a-z]{4,})(?: in total| in all)?\.?", rest)
    if not noun or not COUNT.fullmatch(number) or _QUALIFIER.match(rest):
        return False
    name = site.last_step.lower().removeprefix("total_")
    is_spelled_out = site.shows and not is_values(number.replace(",", "_"))
    return bool(_COUNTS.fullmatch(name)) or name.startswith(noun[1][:4]) or is_spelled_out


def _named_value(clause: Clause, match: re.Match[str]) -> Value | Attribute | None:
    site, name, sign = clause.site, match["name"], match["is"].strip()
    is_code = site.alone and sign == "="
    if not sign or sign == "of" or is_code or site.labels or site.in_function:
        return None
    if not (claim := _value(clause, match.end(), match["about"])):
        return None
    # Beside `h = f(x)`, `h: 128` is a size.
    is_plain = is_call(claim.text) or "." in name
    if "." in name:
        is_variable = _is_known(name, site) and not re.search(r"\.(?:shape|device)$", name)
        is_variable = is_variable and not site.source.startswith(f"{name} = ")
    else:
        is_variable = name in site.changed or (is_plain and name in site.variables)
    if is_variable and (is_plain or sign != ":"):
        return replace(claim, subjects=(name,), doubtful=not is_plain)
    if (
        is_variable
        or not site.value
        or "." in name
        or name in TRAITS
        or match["is"] != "="
        or match["about"]
    ):
        return None
    # It may be a field of a named tuple.
    place = {field: getattr(claim, field) for field in ("text", "end_line", "tail")}
    return replace(
        clause.claim(Attribute, match.end(), match.end(), name=name, doubtful=True), **place
    )


def _bare_value(clause: Clause, match: re.Match[str]) -> Value | None:
    site = clause.site
    if not site.value or not (claim := _value(clause, match.end(), match["about"])):
        return None
    if clause.after_prose:
        return claim if site.shows and is_call(claim.text) else None
    # Beside an assignment, `0.1` is another choice for the reader, and `[0, 1]` a range.
    is_array = is_call(claim.text) or re.match(r"\[(?:\[|.*,.*,)", claim.text)
    is_count = not site.in_function and _counts(site, claim.text, claim.tail)
    is_computed = is_count and isinstance(site.value, ast.Call)
    return claim if site.shows or match["label"] or is_array or is_computed else None


def _equation(clause: Clause, match: re.Match[str]) -> Value | None:
    site, formula = clause.site, match["formula"]
    if site.kind != "print" or clause.after_prose:
        return None
    is_printed = formula.partition("=")[0].strip() in map(ast.unparse, site.arguments[-1:])
    if not is_printed and not re.search(r"\w ?[*/+^] ?\w", formula):
        return None
    claim = _value(replace(clause, lines=clause.lines[:1]), match.end(), match["about"])
    return claim and replace(claim, mendable=is_printed and formula.count("=") == 1)


class Form(NamedTuple):
    example: str
    reads_as: type[Inferred]
    #: What a clause of this form begins with.
    pattern: str
    read: Callable[[Clause, re.Match[str]], Inferred | None]


#: The first form that reads a clause decides what it is.
FORMS = (
    Form(
        "f()\n# Traceback (most recent call last):\n# KeyError: 1",
        Error,
        r"Traceback \(most recent call last\)",
        _traceback,
    ),
    Form(
        "f()  # raises KeyError: 1",
        Error,
        rf"(?:{ARROW} *|(?i:(?:out(?:put)?|error|fails|wrong|bad)[:!,] ))?(?P<verb>(?i:{_RAISES}))?"
        rf"`*(?P<text>(?P<type>{_TYPE})(?:: .+)?)`*",
        _named_error,
    ),
    Form(
        "f()  # Error: the sizes differ",
        Error,
        rf"(?i:(?P<would>(?:this |it )?would )?{_RAISES}(?:runtime )?(?:error|exception)"
        r"|(?:this |it )?(?:errors out|will error|(?P<vague>fails|will fail"
        r"|(?:does not|doesn't|will not|won't) work|(?:is )?not allowed)))\b"
        r"|(?P<word>(?:Error|ERROR)(?=[!:]|$)|error(?=[!:]))(?!: [-~\d])",
        _any_error,
    ),
    Form(
        "f()  # UserWarning: this is slow",
        Warns,
        rf"(?:{ARROW} *|(?i:{_RAISES}|(?:emits|warns(?: with)?):? (?:an? )?))?"
        r"`*(?P<text>[A-Z]\w*Warning\b(?:: .+)?)`*",
        _warning,
    ),
    Form(
        "y = f(x)  # requires_grad=False",
        Attribute,
        rf"(?:{ARROW} *|(?i:now|still|so) )?`*(?:(?P<name>[^\W\d][\w.]*)\.)?"
        rf"(?P<trait>{'|'.join(TRAITS)})`*(?P<is>{_IS})[`<]*(?P<value>[\w.]*\w)"
        r"(?: object at 0x[\w.]*)?>?",
        _trait,
    ),
    Form(
        "y = f(x)  # y.shape: (batch, 3)",
        Shape,
        rf"(?P<of>[Ss]hape of )?{_NAME}"
        rf"(?P<shape>\.shape|\.size\(\)|(?:'s| has| is of)? (?:shape|size))?(?![\w.])(?P<is>{_IS})",
        _named_shape,
    ),
    Form(
        "y = f(x)  # output shape: [16]",
        Shape,
        rf"(?i:(?:{ARROW} *)?(?:(?:the|expected|final|new|now|output|out|result|resulting|tensor"
        rf"|returns?) )*(?:shape[sd]?|size|dims?|dimensions)\b{_IS})",
        _labelled_shape,
    ),
    Form(
        "y = f(x)  # (batch, 3) -> (batch, 4)",
        Shape,
        rf"(?:{LABEL})?(?P<article>[Aa]n? )?",
        _bare_shape,
    ),
    Form(
        "print(x)  # ~0.5",
        Value,
        rf"(?P<label>{LABEL})?{_ABOUT}",
        _bare_value,
    ),
    Form(
        "y = f(x)  # float32",
        Attribute,
        rf"(?:{LABEL})?(?:(?:{DTYPE}) *{ARROW} *)?[`<]*(?P<value>(?P<dtype>{DTYPE})|{NODE})\b"
        r"(?: object at 0x[\w.]*)?>?(?: tensor\b)?",
        _trait,
    ),
    Form(
        "y.backward()  # x.grad is now tensor([2.])",
        Value,
        rf"{_NAME}(?![\w.])(?P<is>{_IS}){_ABOUT}",
        _named_value,
    ),
    Form(
        "print(x.grad)  # dy/dx = 2x + 3 = 7",
        Value,
        # A formula has no two words in a row.
        rf"(?:{LABEL})?(?P<formula>(?:(?![^\W\d]{{2,}} [^\W\d]|\w [^\W\d]{{2,}})[^#:])+[^=<>!]=) *"
        + _ABOUT,
        _equation,
    ),
)


def read_clause(clause: Clause) -> Inferred | None:
    for form in FORMS:
        match = re.compile(form.pattern).match(clause.text, clause.start)
        if match and (claim := form.read(clause, match)):
            return claim
    return None
