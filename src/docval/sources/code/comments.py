"""Reads what a comment states: a shape, a value or an error. When in doubt, it states nothing."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

from docval.core.claims import DocumentedError, error_in
from docval.core.model import Claim
from docval.core.reprs import is_call, is_values, values_end
from docval.sources.code.lexer import bracket_balance
from docval.sources.code.shapes import read_shapes
from docval.sources.source import Line

#: Comments for tools, which may follow a claim on its line.
FOR_TOOLS = re.compile(r"\s+#\s*(?:(?:docval|x?doctest|noqa|type)\b.*|\(\d+\)!?\s*$)")
#: Marks that stand before each line of an output.
OUTPUT_MARK = re.compile(r"(?:#>(?!>)|:)(?: |$)|#>(?![>=])")

_ARROW = r"(?:=+>|-+>|\u2192|\u21d2)"
_LABEL = re.compile(
    rf"(?:{_ARROW}|(?:(?:the|expected|this|should|will|it) )*"
    r"(?:out(?:puts?)?|results?|prints?|returns?|gives|yields|shows|expected|should be|now|still)\b"
    rf"(?: is| will be| should be)? ?(?:[:=](?!>)|{_ARROW})?) *",
    re.IGNORECASE,
)
#: A formula that ends in its result: `dy/dx = 2x + 3 = 7`. It has no two words in a row.
_EQUATION = re.compile(r"(?:(?![^\W\d]{2,} [^\W\d]|\w [^\W\d]{2,})[^#:])+[^=<>!]= *")
#: Ticks and crosses, with which authors mark right and wrong code.
_START = re.compile(r".[\s\u2705\u2713-\u2718\u274c\u26a0\ufe0f]*")
_IS = rf"(?: ?(?:{_ARROW}|==?|:)| is(?: now)?| will be| should be| of)? *"
_SHAPE_LABEL = re.compile(
    rf"(?:{_ARROW} *)?(?:(?:(?:the|expected|final|new|now|output|out|result|resulting|tensor"
    r"|returns?) )*|(?P<what>(?:[\w-]+ ){1,3})(?:with|of|has) )"
    rf"(?:shape[sd]?|size|dims?|dimensions)\b{_IS}",
    re.IGNORECASE,
)
#: With these words, a shape is that of an operand or of a part.
_OF_OTHERS = re.compile(r"(?i)\b(?:takes|expects|accepts|for|from|each|every|per|to|into|on) ")
_OPERAND = re.compile(r"(?i)\b(?:input|kernel|filter|window|weight|patch)")
_SUBJECT = re.compile(
    rf"(?:{_ARROW} *|now )?(?:[Ss]hape of )?`*(?P<name>[^\W\d]\w*(?:\.\w+)*?)`*"
    rf"(?P<shape>\.shape|\.size\(\)|(?:'s| has| is of)? (?:shape|size))?(?![\w.]){_IS}"
)
#: What follows the shape in `# 3x3 matrix`.
_NOUN = re.compile(r"(?i) (?:matrix|tensor|array|operator)\.?$")
_DATA = re.compile(r"\d|True|False")
_NEXT_STEP = re.compile(rf" *{_ARROW} *")

_TYPE = r"(?:\w+\.)*(?:(?:[A-Z]\w*)?(?:Error|Exception)|StopIteration|SystemExit)\b"
_RAISES = (
    r"(?:(?:this|it|that|now|also|will|should|the following|the next line|line|call|code"
    r"|correctly|then) )*"
    r"(?:raises?|throws?|fails? with|gives|causes|results in|expect):? (?:an? )?"
)
_ERROR = re.compile(
    rf"(?:{_ARROW} *|(?i:(?:out(?:put)?|error|fails|wrong|bad)[:!,] ))?(?P<verb>(?i:{_RAISES}))?`*"
    rf"(?P<text>(?P<type>{_TYPE})(?P<message>: .+)?)`*"
)
_ANY_ERROR = re.compile(
    rf"(?i:(?:(?:this |it )?would )?{_RAISES}(?:runtime )?(?:error|exception)"
    r"|(?:this |it )?(?:fails|will fail|errors out|will error"
    r"|(?:does not|doesn't|will not|won't) work|(?:is )?not allowed))\b"
    r"|(?:Error|ERROR)(?=[!:]|$)|error[!:]"
)

#: After these words, the claim holds in some other case, or is one of several.
_HEDGE = re.compile(
    r"\b(?:if|when|unless|or|otherwise|instead|would|may|might|assuming|e\.g|for example|approx\w*"
    r"|roughly|about|before|was|vs)\b",
    re.IGNORECASE,
)
_APART = re.compile(
    r"[.!]?$|[,;:.!] | *(?:[-\u2013\u2014\u2190]+|<-+) *[^\W\d]| *[\uff08\uff0c\u2705\u2713]"
    r"| +(?:[(#]|(?:because|since|as)\b|(?:here|now|again)\W*$)"
)
#: Words after which `(3, 3)` or `[0, 1]` is not about the result as a whole.
_QUALIFIER = re.compile(
    r"\W*[*/+@=%]| x |\S| +(?:per|each|for each|to|kernel|stride|pad|window|patch|filter|conv|pool"
    r"|grid|range|block|input|is|are|means)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Code:
    """The statement that a comment stands beside."""

    kind: Literal["print", "expression", "assignment", "other"] = "other"
    #: The variables that it passes or computes with.
    operands: Set[str] = frozenset()
    #: The last argument of a `print`.
    printed: str = ""


@dataclass(frozen=True, slots=True)
class Stated:
    claim: Claim
    #: The variable that the comment names; empty where it speaks of the statement.
    subject: str = ""
    #: It may stand above its code, as `# prints 3` may.
    announces: bool = False


def read_claims(lines: Sequence[Line], code: Code, variables: Set[str]) -> list[Stated]:
    """The claims that begin in the first of these consecutive comments."""
    if mark := OUTPUT_MARK.match(lines[0].text):
        return [Stated(marked_output(lines, mark[0]))]
    comment = FOR_TOOLS.sub("", lines[0].text)
    start = _start(comment)
    if error := _error(lines, comment, start):
        return [error]
    if shapes := _named_shapes(lines[0], comment, start, variables):
        return shapes
    if (assigned := re.match(r"# *(\w+) = ", comment)) and assigned[1] in variables:
        return []  # Code that was commented out.
    if code.kind != "other" and (shape := _result_shape(lines[0], comment, start, code)):
        return [Stated(shape)]
    output = _output(lines, comment, start, code)
    return [output] if output else []


def _start(comment: str) -> int:
    match = _START.match(comment)
    return match.end() if match else 0


def _claim(line: Line, start: int, end: int) -> Claim:
    text, lead, tail = line.text[start:end], line.text[:start], line.text[end:]
    return Claim(text, line.number, line.number, "comment", inferred=True, lead=lead, tail=tail)


def marked_output(lines: Sequence[Line], mark: str) -> Claim:
    """The lines that begin with `#>`, or with the `:` of Org mode."""
    mark = mark.rstrip()
    count = next((i for i, line in enumerate(lines) if not line.text.startswith(mark)), len(lines))
    texts = [line.text.removeprefix(mark).removeprefix(" ") for line in lines[:count]]
    end = len(FOR_TOOLS.sub("", lines[0].text)) if count == 1 else len(lines[0].text)
    claim = _claim(lines[0], len(lines[0].text) - len(texts[0]), end)
    text = "\n".join([claim.text, *texts[1:]])
    end_line = lines[count - 1].number
    return replace(claim, text=text, end_line=end_line, margin=f"{mark} ", error=error_in(text))


def _error(lines: Sequence[Line], comment: str, start: int) -> Stated | None:
    if comment.startswith("Traceback (most recent call last)", start):
        shown = (_ERROR.fullmatch(line.text[1:].strip()) for line in lines)
        last = next((line for line, match in zip(lines, shown, strict=True) if match), None)
        return last and _error([last], last.text, _start(last.text))
    match = _ERROR.match(comment, start)
    typed = match and match["type"] != "Error"
    if match and typed:
        claim = _claim(lines[0], *match.span("text"))
        # Without a verb, `# ValueError is caught below` is prose.
        clear = match["verb"] or _APART.match(comment, match.end())
    elif match := _ANY_ERROR.match(comment, start):
        claim, clear = _claim(lines[0], match.end(), match.end()), True
    else:
        return None
    rest = comment[match.end() :]
    conditional = _HEDGE.search(rest) or re.match(r" (?:on|for|in|with|without|only)\b", rest)
    if conditional or not clear:
        return None
    error = DocumentedError("", "", claim.text)
    return Stated(replace(claim, kind="error", error=error, doubtful=not typed), announces=True)


def _named_shapes(line: Line, comment: str, start: int, variables: Set[str]) -> list[Stated]:
    """`# x.shape (2, 3)`, or `# q: (B, H), k: (B, H)`."""
    match = _SUBJECT.match(comment, start)
    if not match or match["name"].partition(".")[0] not in variables:
        return []
    labelled = bool(match["shape"]) or "hape of" in match[0]
    if match.end() == match.end("name") and comment[match.end() :].startswith(("(", "[")):
        return []  # A call or an index that was commented out.
    claim = _shape(line, comment, match.end(), labelled)
    # `# size = (2, 3)` is code that was commented out.
    if not claim or (not labelled and match[0].rstrip()[-1] == "=" and is_values(claim.text)):
        return []
    gap = re.match(r"[,;] +", claim.tail)
    after = match.end() + len(claim.text) + gap.end() if gap else len(comment)
    return [Stated(claim, match["name"]), *_named_shapes(line, comment, after, variables)]


def _result_shape(line: Line, comment: str, start: int, code: Code) -> Claim | None:
    if label := _SHAPE_LABEL.match(comment, start):
        what = label["what"] or ""
        words = set(what.split())
        if (
            _OF_OTHERS.search(what)
            or words & code.operands
            or (_OPERAND.search(what) and code.operands)
        ):
            return None
        claim = _shape(line, comment, label.end(), "shape" in label[0].lower())
        return claim and replace(claim, doubtful=claim.doubtful or bool(words))
    label = _LABEL.match(comment, start)
    start = label.end() if label else start
    if _NOUN.search(comment) and (article := re.match("(?i)an? ", comment[start:])):
        start += article.end()
    return _shape(line, comment, start, labelled=False)


def _shape(line: Line, comment: str, start: int, labelled: bool) -> Claim | None:
    start += len(comment[start:]) - len(comment[start:].lstrip("`"))
    found = read_shapes(comment[start:])
    if not found:
        return None
    if step := _NEXT_STEP.match(comment, start + found.end):  # `(B, C) -> (B, D)`
        return _shape(line, comment, step.end(), labelled)
    rest = comment[start + found.end :].lstrip("`")
    apart = _APART.match(rest) or rest.startswith(" - ")
    bare = found.shapes[0].separator is not None
    if _HEDGE.search(rest) or (found.needs_label and not labelled):
        return None
    if not apart and (_QUALIFIER.match(rest) or (bare and not labelled and not _NOUN.match(rest))):
        return None
    # `3x3` is as often the size of a kernel or an image.
    doubtful = not labelled and (not apart or (bare and len(found.shapes[0].axes) == 2))
    claim = _claim(line, start, start + found.end)
    return replace(claim, kind="shape", shapes=found.shapes, doubtful=doubtful)


def _output(lines: Sequence[Line], comment: str, start: int, code: Code) -> Stated | None:
    label = _LABEL.match(comment, start)
    start = label.end() if label else start
    announces = bool(label and re.search("(?i)print|show|should return|will return", label[0]))
    if label and start == len(comment) and lines[1:]:
        return Stated(_below_label(lines[1:])) if code.kind != "assignment" else None
    shows = code.kind in ("print", "expression")
    if claim := _value(lines, comment, start):
        # Beside an assignment, `# 0.1` is an alternative and `# [0, 1]` a range.
        is_array = is_call(claim.text) or re.match(r"\[(?:\[|.*,.*,)", claim.text)
        wanted = shows or (label and code.kind == "assignment") or is_array
        return Stated(claim, announces=announces) if wanted else None
    if code.printed and (equation := _EQUATION.match(comment, start)):
        left = equation[0].partition("=")[0].strip()
        is_result = left == code.printed or re.search(r"\w ?[*/+^] ?\w", equation[0])
        if is_result and (claim := _value(lines[:1], comment, equation.end())):
            return Stated(claim)
    # Free text is a claim if the output turns out to have the same words.
    has_data = _DATA.search(comment, start)
    if not (shows and start < len(comment) and (label or has_data)):
        return None
    claim = replace(_claim(lines[0], start, len(comment)), doubtful=True)
    depth, count = bracket_balance(claim.text), 1
    while count < len(lines) and (depth > 0 or _DATA.search(lines[count].text)):
        depth, count = depth + bracket_balance(lines[count].text), count + 1
    return Stated(_continued(claim, lines[1:count]), announces=announces)


def _value(lines: Sequence[Line], comment: str, start: int) -> Claim | None:
    texts = [comment[start:], *map(_uncommented, lines[1:])]
    text = "\n".join(texts)
    end = values_end(text)
    if end is None or re.fullmatch(r"\(\d+\)", text[:end]):  # A footnote, or a MkDocs annotation.
        return None
    # The lines of one output follow each other.
    while text[end : end + 1] == "\n" and (more := values_end(text, end + 1)):
        if text[more : more + 1] not in ("", "\n"):
            break
        end = more
    rest = text[end:].partition("\n")[0]
    closed = text[end - 1] in ")]}>" and not _QUALIFIER.match(rest)
    if _HEDGE.search(rest) or not (closed or _APART.match(rest)):
        return None
    count = text.count("\n", 0, end)
    last = lines[count].text
    tail = last[len(last) - len(rest) :] if count else last[start + end :]
    claim = _claim(lines[0], start, start)
    return replace(claim, text=text[:end], end_line=lines[count].number, kind="value", tail=tail)


def _below_label(lines: Sequence[Line]) -> Claim:
    """The lines under an `# Output:` that stands alone."""
    count = max((i + 1 for i, line in enumerate(lines) if line.text.strip("# ")), default=1)
    text = textwrap.dedent("\n".join(map(_uncommented, lines[:count])))
    first = lines[0].text
    claim = _claim(lines[0], len(first) - len(text.partition("\n")[0]), len(first))
    return replace(
        claim,
        text=text,
        end_line=lines[count - 1].number,
        margin=claim.lead if claim.lead != "#" else "# ",
        doubtful=not is_values(text),
        labelled=True,
    )


def _continued(claim: Claim, below: Sequence[Line]) -> Claim:
    claim = replace(claim, labelled=claim.lead.rstrip().endswith((":", ">")))
    if not below:
        return claim
    text = "\n".join([claim.text, *map(_uncommented, below)])
    return replace(claim, text=text, end_line=below[-1].number, tail="")


def _uncommented(line: Line) -> str:
    return line.text[1:].removeprefix(" ")
