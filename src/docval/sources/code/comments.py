"""Reads a comment clause by clause, into the claims that it makes and what is left unread."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from docval.core.claims import error_in
from docval.core.comments import (
    DTYPE,
    NODE,
    TRAITS,
    Attribute,
    Error,
    Inferred,
    Output,
    Shape,
    Unread,
    Warns,
)
from docval.core.reprs import is_values
from docval.gaps import wording
from docval.sources.code.forms import ARROW, LABEL, Clause, read_clause, uncommented
from docval.sources.code.lexer import bracket_balance, parse
from docval.sources.code.shapes import read_shapes
from docval.sources.code.sites import Site
from docval.sources.source import Line

#: Comments for tools, which may follow a claim on its line.
FOR_TOOLS = re.compile(r"\s+#\s*(?:(?:docval|x?doctest|noqa|type)\b.*|\(\d+\)!?\s*$)")
#: Marks that stand before each line of an output.
OUTPUT_MARK = re.compile(r"(?:#>(?!>)|:)(?: |$)|#>(?![>=])")

#: The `#`, and the ticks and crosses with which authors mark right and wrong code.
_START = re.compile(r".?[\s\u2705\u2713-\u2718\u274c\u26a0\ufe0f]*")
#: What leads from one claim to the next: `(2, 3), float32`.
_AFTER_CLAIM = re.compile(
    r"(?: object at 0x[\w.]*)?[`>]*(?: tensor\b)?[,;.]? *(?:and |with |\((?=\w+[=:]))?"
)
#: Words that are no claim, and what leads from them to one: `logits -> `, `weights with `.
_PROSE = re.compile(
    r"(?P<words>(?:\([^()]*\)|\[[^][]*\]|[^(\[])+?)"
    rf"(?:[,;:.] +| +[-\u2013\u2014]+ +| *{ARROW} *| (?:with|of|has) (?=shape|size)"
    r"|(?<=tensor) with |(?:(?<=shape)|(?<=latten)|(?<=back)|(?<=ermute)|(?<=anspose)) to )"
)
#: After these words, a claim is about an operand, a part or a setting.
_OF_OTHERS = re.compile(
    r"(?i)\b(?:takes|expects|accepts|for|from|each|every|per|to|into|on|because|since|not|like"
    r"|options?|try|todo|strides?|range)\b"
)
_OPERAND = re.compile(r"(?i)\b(?:input|kernel|filter|window|weight|patch|mask|target|bias)")
#: With these words, the claim holds in some other case, or is one of several.
_HEDGE = re.compile(
    r"(?i)\b(?:if|when|unless|until|or(?! so)|otherwise|instead|would|may(?! vary)|might|assuming"
    r"|e\.g|for example|before|was|vs|silent\w*|default(?=:))\b"
)
_EXPLANATION = re.compile(r"\b(?:because|since)\b.*")
_DEMAND = re.compile(r"(?i)\b(?:should|must)\b")
_DATA = re.compile(r"\d|True|False")
#: The marks of a claim, apart from a shape.
_CLAIM_LIKE = re.compile(
    rf"\b(?:tensor|array|Size)\(|\w(?:Error|Warning)\b|\b(?:raises|throws|fails)\b|\b(?:{NODE})\b"
    rf"|(?:\b(?:{'|'.join(TRAITS)}|device|shape)|\.grad)(?: ?[=:]| is\b)"
    rf"|^\W*(?:{DTYPE})\b|^(?:{LABEL})?[~\u2248]?[(\[]+-?\d[-\d., e]*[)\]](?<!^\(\d\))"
)
_MOST_CLAUSES = 12


def read_claims(lines: Sequence[Line], site: Site) -> list[Inferred]:
    """The claims that begin in the first of these consecutive comments."""
    if mark := OUTPUT_MARK.match(lines[0].text):
        return [marked_output(lines, mark[0])]
    text = FOR_TOOLS.sub("", lines[0].text)
    start = _START.match(text)
    first = Clause(lines, text, start.end() if start else 0, site)
    claims, prose = _clauses(first)
    if not claims:
        output = _output(first)
        return [output] if output else unread(lines[0], "it has no form that docval reads")
    would = isinstance(claims[0], Error) and "would" in claims[0].lead
    hedged = _HEDGE.search(_EXPLANATION.sub("", prose[-1] if would else " ".join(prose)))
    if hedged:
        reason = f'"{hedged[0]}" makes it a condition or a choice'
        return [_output(first) or first.claim(Unread, first.start, len(text), reason=reason)]
    # A remark may rest on the old value, and a demand that fails shows a fault in the code.
    is_bare = not re.search(r"\w", "".join(prose)) and not _DEMAND.search(claims[-1].lead)
    claims = [replace(claim, mendable=claim.mendable and is_bare) for claim in claims]
    if _looks_like_claim(_EXPLANATION.sub("", prose[-1])) and not isinstance(claims[-1], Error):
        reason = wording.UNKNOWN_FORM
        claims.append(first.claim(Unread, first.start, len(text), reason=reason))
    return claims


def _clauses(clause: Clause) -> tuple[list[Inferred], list[str]]:
    """The claims, and the words around them. The last of these follow the last claim."""
    text, site = clause.text, clause.site
    claims: list[Inferred] = []
    prose: list[str] = []
    done = clause.start
    for _ in range(_MOST_CLAUSES):
        claim = read_clause(clause)
        if claim and _may_follow(claim, claims, clause):
            claims.append(claim)
            prose.append(text[done : clause.start])
            if claim.end_line != clause.lines[0].number or isinstance(claim, Error | Warns):
                return claims, [*prose, FOR_TOOLS.sub("", claim.tail)]
            gap = _AFTER_CLAIM.match(text, len(claim.lead + claim.text))
            done = gap.end() if gap else len(text)
            clause = replace(clause, start=done)
            continue
        words = _PROSE.match(text, clause.start)
        # A comment on a `print` with a label is most likely a copy of the output.
        if not words or (site.labels and not claims) or _is_about_others(words["words"], site):
            break
        clause = replace(clause, start=words.end(), after_prose=True)
    return claims, [*prose, text[done:]]


def _is_about_others(words: str, site: Site) -> bool:
    operand = _OPERAND.search(words) and site.operands
    named = site.operands & set(re.findall(r"\w+", words))
    return bool(_OF_OTHERS.search(words) or operand or named) or len(words.split()) > 8


def _may_follow(claim: Inferred, earlier: Sequence[Inferred], clause: Clause) -> bool:
    if clause.after_prose and clause.site.alone and not isinstance(claim, Shape):
        return False  # A paragraph of comments may speak of any code.
    # In `(2, 3) (batch, time)` and `0.5 (1/2)`, the second explains the first.
    is_result = not claim.subjects and not isinstance(claim, Attribute)
    repeats = any(type(each) is type(claim) and not each.subjects for each in earlier)
    is_remark = earlier and is_values(claim.text) and "(" not in claim.text
    return not (is_result and (repeats or is_remark))


def unread(line: Line, reason: str) -> list[Inferred]:
    """A comment that is not read, if it looks like a claim."""
    text = FOR_TOOLS.sub("", f" {line.text}").lstrip("# ")
    if not _looks_like_claim(text) or is_code(line):
        return []
    return [Unread(text, line.number, line.number, "comment", reason=reason)]


def _looks_like_claim(text: str) -> bool:
    starts = (match.start() for match in re.finditer(r"(?<![\w)\]])[(\[\dA-Z]", text[:200]))
    shapes = (read_shapes(text, start) for start in starts)
    return bool(_CLAIM_LIKE.search(text)) or any(
        found
        and not found.needs_label
        and found.shapes[0].axes
        and found.shapes[0].separator != ", "
        for found in shapes
    )


def is_code(comment: Line) -> bool:
    """Whether a comment is code that was switched off."""
    text = comment.text.lstrip("# ")
    is_statement = re.match(r"[\w., \[\]]+ [-+*/]?= |[\w.]+\(.*\)$", text)
    return bool(is_statement and parse(text)) and not is_values(text)


def marked_output(lines: Sequence[Line], mark: str) -> Output:
    """The lines that begin with `#>`, or with the `:` of Org mode."""
    mark = mark.rstrip()
    count = next((i for i, line in enumerate(lines) if not line.text.startswith(mark)), len(lines))
    texts = [line.text.removeprefix(mark).removeprefix(" ") for line in lines[:count]]
    end = len(FOR_TOOLS.sub("", lines[0].text)) if count == 1 else len(lines[0].text)
    claim = Clause(lines, "", 0, Site()).claim(Output, len(lines[0].text) - len(texts[0]), end)
    text = "\n".join([claim.text, *texts[1:]])
    end_line = lines[count - 1].number
    return replace(claim, text=text, end_line=end_line, margin=f"{mark} ", error=error_in(text))


def _output(clause: Clause) -> Output | None:
    """Free text is a claim if the output turns out to have the same words."""
    lines, comment, site = clause.lines, clause.text, clause.site
    label = re.compile(LABEL).match(comment, clause.start)
    start = label.end() if label else clause.start
    if label and start == len(comment) and lines[1:]:
        return _below_label(clause) if site.kind != "assignment" else None
    is_annotation = re.fullmatch(r"\(\d+\)!?", comment[start:])
    if not (site.shows and start < len(comment) and (label or _DATA.search(comment, start))):
        return None
    if is_annotation or (site.alone and is_code(lines[0])):
        return None
    claim = clause.claim(Output, start, len(comment), doubtful=True)
    claim = replace(claim, labelled=claim.lead.rstrip().endswith((":", ">")))
    depth, count = bracket_balance(claim.text), 1
    while count < len(lines) and (depth > 0 or _DATA.search(lines[count].text)):
        depth, count = depth + bracket_balance(lines[count].text), count + 1
    if count == 1:
        return replace(claim, mendable=not _DEMAND.search(claim.lead))
    text = "\n".join([claim.text, *map(uncommented, lines[1:count])])
    return replace(claim, text=text, end_line=lines[count - 1].number, tail="")


def _below_label(clause: Clause) -> Output:
    """The lines under an `# Output:` that stands alone."""
    lines = clause.lines[1:]
    count = max((i + 1 for i, line in enumerate(lines) if line.text.strip("# ")), default=1)
    text = textwrap.dedent("\n".join(map(uncommented, lines[:count])))
    first = lines[0].text
    start = len(first) - len(text.partition("\n")[0])
    claim = replace(clause, lines=lines).claim(Output, start, len(first), labelled=True)
    return replace(
        claim,
        text=text,
        end_line=lines[count - 1].number,
        margin=claim.lead if claim.lead != "#" else "# ",
        doubtful=not is_values(text),
    )
