"""Decides which statement each claim in a comment speaks of.

A claim about a whole top-level statement becomes that statement's own. Any other is an
`InnerClaim`: the worker watches the code that it may speak of, and it is judged at the end.
"""

from __future__ import annotations

import ast
import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from docval.core.claims import DocumentedError
from docval.core.model import Claim, Watch
from docval.sources.code.blocks import InnerClaim, Piece
from docval.sources.code.comments import OUTPUT_MARK, Code, Stated, marked_output, read_claims
from docval.sources.code.lexer import START, lex, parse
from docval.sources.source import Line

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
#: How many comment lines one claim may take.
_LONGEST = 500
_EXPECTS = re.compile(r"(?i)# *(?:this )?(?:should|will) ")


@dataclass(frozen=True, slots=True)
class _Spot:
    """A statement, at any depth."""

    piece: int
    #: As `Watch.node`.
    number: int
    node: ast.stmt
    first: int
    last: int
    top: bool
    in_function: bool

    @property
    def simple(self) -> bool:
        return not hasattr(self.node, "body") and not isinstance(self.node, ast.Match)

    @property
    def code(self) -> Code:
        match self.node:
            case ast.Expr(ast.Call(ast.Name("print"), arguments)):
                return Code("print", printed="".join(map(ast.unparse, arguments[-1:])))
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                kind: Literal["expression", "assignment"]
                kind = "expression" if isinstance(self.node, ast.Expr) else "assignment"
                return Code(kind, _operands(value))
            case ast.Assign(value=value) | ast.AugAssign(value=value):
                return Code("assignment", _operands(value))
            case ast.AnnAssign(value=ast.expr() as value):
                return Code("assignment", _operands(value))
        return Code()

    @property
    def shows(self) -> bool:
        return isinstance(self.node, ast.Expr)


@dataclass(frozen=True, slots=True)
class _Row:
    """A line that is not blank."""

    #: Counted within statements from their first line. A docstring's true lines may differ.
    position: int
    has_code: bool
    comment: Line | None
    indent: int
    #: It stands inside brackets or a string.
    inside: bool = False


def with_comment_claims(pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces of one block, with the claims of their comments."""
    pieces = [_unmarked(piece) for piece in pieces]
    if not any(piece.comments or piece.source.startswith("try") for piece in pieces):
        return pieces
    block = _Block(pieces)
    index = 0
    while index < len(block.rows):
        index = block.read(index) if block.rows[index].comment else index + 1
    block.expect_printed_errors()
    return block.pieces


def with_output_block(pieces: Sequence[Piece], claim: Claim) -> list[Piece]:
    """The pieces of a block whose whole output the docs show below it."""
    result = list(pieces)
    filled = [index for index, piece in enumerate(pieces) if piece.source]
    if not filled or any(map(_is_explicit, pieces)):
        return result
    *earlier, last = filled
    for index in earlier:
        result[index] = _watching(result[index], Watch(claim))
    final = result[last]
    if own := final.claim:
        inner = InnerClaim(own, final.source, own.line)
        final = _watching(final, Watch(own, 0)) if own.kind != "shape" else final
        final = replace(final, inner_claims=(*final.inner_claims, inner))
    result[last] = replace(final, claim=claim)
    return result


def expecting_error(pieces: Sequence[Piece], span: range, claim: Claim) -> list[Piece]:
    """The pieces, with the claim that one of those in `span` raises an error."""
    result = list(pieces)
    watched = [index for index in span if pieces[index].source]
    for index in watched:
        result[index] = _watching(result[index], Watch(claim))
    for index in watched[:1]:
        inner = InnerClaim(claim, result[index].source, result[index].line)
        result[index] = replace(result[index], inner_claims=(*result[index].inner_claims, inner))
    return result


def _is_explicit(piece: Piece) -> bool:
    return piece.claim is not None and not piece.claim.inferred


def _is_code(comment: Line) -> bool:
    """Whether a comment is code that was switched off."""
    tree = parse(comment.text.lstrip("# "))
    node = tree.body[0] if tree and tree.body else None
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call or isinstance(node, ast.Assign | ast.AugAssign)


def _watching(piece: Piece, *watches: Watch) -> Piece:
    return replace(piece, watches=(*piece.watches, *watches))


def _unmarked(piece: Piece) -> Piece:
    """Under a prompt, too, `#>` is no part of the output."""
    claim = piece.claim
    if not claim or claim.form != "prompt" or not claim.text.startswith("#>"):
        return piece
    lines = [Line(text, claim.line + i) for i, text in enumerate(claim.text.split("\n"))]
    if not all(line.text.startswith("#>") for line in lines):
        return piece
    return replace(piece, claim=replace(marked_output(lines, "#>"), inferred=False))


def _operands(value: ast.expr) -> set[str]:
    called = {id(node.func) for node in ast.walk(value) if isinstance(node, ast.Call)}
    owners = {id(node.value) for node in ast.walk(value) if isinstance(node, ast.Attribute)}
    names = (node for node in ast.walk(value) if isinstance(node, ast.Name))
    return {name.id for name in names if id(name) not in called | owners}


def _variables(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    return names | {part.arg for part in parts if isinstance(part, ast.arg)}


def _spots(index: int, piece: Piece) -> Iterator[_Spot]:
    tree = parse(piece.source) or ast.Module([], [])
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    functions = (node for node in nodes if isinstance(node, _FUNCTIONS))
    deferred = {inner for node in functions for part in node.body for inner in ast.walk(part)}
    for number, node in enumerate(nodes):
        first, last = (piece.line + line - 1 for line in (node.lineno, node.end_lineno or 0))
        yield _Spot(index, number, node, first, last, node is tree.body[-1], node in deferred)


def _rows(piece: Piece) -> Iterator[_Row]:
    if not piece.source:
        yield from (_Row(line.number, False, line, piece.indent) for line in piece.comments)
        return
    comments, state = iter(piece.comments), START
    for position, text in enumerate(piece.source.split("\n"), piece.line):
        state = lex(text, state)
        comment = next(comments, None) if state.comment else None
        if text.strip():
            indent = len(text) - len(text.lstrip())
            yield _Row(position, bool(state.code.strip()), comment, indent, state.open)


class _Block:
    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        written = [(index, piece) for index, piece in enumerate(pieces) if not piece.is_carrier]
        self.rows = [row for _, piece in written for row in _rows(piece)]
        self.spots = [spot for pair in written for spot in _spots(*pair)]
        self.spots.sort(key=lambda spot: (spot.first, spot.node.col_offset))
        self.variables = {name for s in self.spots if s.top for name in _variables(s.node)}
        self.ending = {spot.last: spot for spot in self.spots if spot.simple}
        self.starting = {spot.first: spot for spot in reversed(self.spots)}
        self.tops = {spot.piece: spot for spot in self.spots if spot.top}
        self.code_rows = [index for index, row in enumerate(self.rows) if row.has_code]
        #: The last row that holds a claim.
        self.claimed = -1

    def read(self, index: int) -> int:
        """Read the comment in this row, and give the row after its claims."""
        row, comments = self.rows[index], self.comments_from(index)
        place = bisect.bisect_right(self.code_rows, index)
        code_above = self.code_rows[place - 1] if place else None
        above = None if code_above is None else self.ending.get(self.rows[code_above].position)
        if row.inside or (above and self.is_explicit(above, comments[0])):
            return index + 1
        following = self.rows[index + len(comments) : index + len(comments) + 1]
        leads = following and following[0].position == row.position + len(comments)
        below = self.starting.get(following[0].position) if leads else None
        if row.has_code:
            below = self.starting.get(row.position) if not above else None
        found = read_claims(comments, above.code if above else Code(), self.variables)

        # Prose between a statement and a comment parts them, and so does a blank line above code.
        follows = row.has_code or index - 1 in (code_above, self.claimed)
        touches = row.has_code or self.rows[index - 1].position == row.position - 1
        marked = OUTPUT_MARK.match(comments[0].text)
        if not follows or not (touches or marked or not leads):
            above = None
        if not (above and above.shows) and below and below.shows and not row.has_code:
            heading = read_claims(comments, below.code, self.variables)
            if self.announces_value(index, heading):
                claim = replace(heading[0].claim, form="comment")
                self.attach(claim, [spot for spot in self.paragraph(below) if spot.shows])
                return index + 1 + claim.end_line - claim.line
        between = above and above.code.kind == "expression" and below and below.shows
        if between and not row.has_code and _EXPECTS.match(comments[0].text):
            return index + 1  # Authors write this above a call as often as below one.
        if found and found[0].claim.kind == "error" and not row.has_code:
            # It may be about code that was switched off, or end a sentence such as "This avoids".
            before = self.rows[index - 1] if index else row
            continues = before.position == row.position - 1 and not before.has_code
            if continues or any(map(_is_code, comments[1:])):
                found = [replace(found[0], claim=replace(found[0].claim, doubtful=True))]
        for stated in found:
            self.place(stated, row, above, below, touches)
        if not found or found[0].claim.doubtful:
            return index + 1
        last = index + sum(line.number <= found[0].claim.end_line for line in comments[1:])
        self.claimed = last if follows else self.claimed
        return last + 1

    def announces_value(self, index: int, found: list[Stated]) -> bool:
        """Whether a comment such as `# prints 3` opens the comments above a statement."""
        before = self.rows[index - 1] if index else None
        if before and not before.has_code and before.position == self.rows[index].position - 1:
            return False  # It may end a sentence: "With a seed of 1, this".
        return bool(found) and found[0].announces and found[0].claim.kind == "value"

    def comments_from(self, index: int) -> list[Line]:
        """The comment in this row, and those on lines of their own right below it."""
        first = self.rows[index]
        comments = []
        for count, row in enumerate(self.rows[index : index + _LONGEST]):
            if not row.comment or (count and row.has_code):
                break
            if row.position != first.position + count:
                break
            comments.append(Line(row.comment.text.replace("\xa0", " "), row.comment.number))
        return comments

    def is_explicit(self, spot: _Spot, comment: Line) -> bool:
        """Whether a comment is part of an `# Out:`, which is read with its statement."""
        claim = self.pieces[spot.piece].claim
        if "Out:" in comment.text:
            return self.pieces[spot.piece].plain
        return bool(claim and not claim.inferred and claim.line <= comment.number <= claim.end_line)

    def place(
        self, stated: Stated, row: _Row, above: _Spot | None, below: _Spot | None, touches: bool
    ) -> None:
        claim = replace(stated.claim, form="trailing-comment" if row.has_code else "comment")
        if stated.subject:
            self.place_named(claim, stated.subject, row, above, below)
        elif claim.kind == "error":
            self.place_error(claim, row, above, below)
        elif not above:
            return
        elif claim.kind == "shape":
            # Between two assignments, a shape is that of either.
            either = not row.has_code and not above.shows and below and below.simple
            self.attach(claim, [above, below] if either and below else [above])
        else:
            top = self.tops[above.piece]
            if not row.has_code and row.indent == 0 and above.last == top.last:
                above = top if not isinstance(top.node, (*_FUNCTIONS, ast.ClassDef)) else above
            if not (stated.announces and below and below.shows and touches):
                self.attach(claim, [above])
            elif above.shows:
                self.attach(claim, [above, below])

    def place_named(
        self, claim: Claim, subject: str, row: _Row, above: _Spot | None, below: _Spot | None
    ) -> None:
        root = subject.partition(".")[0]
        watches = []
        if above:
            watches.append((above, Watch(claim, above.number, subject)))
            if row.has_code:  # In `x = f(x)  # x: (2, 3)`, it is the old or the new one.
                watches.append((above, Watch(claim, above.number, subject, before=True)))
        if below and row.has_code and isinstance(below.node, (*_FUNCTIONS, ast.For)):
            first = next(spot for spot in self.spots if spot.node is below.node.body[0])
            watches.append((first, Watch(claim, first.number, subject, before=True)))
        elif below and below.simple and root in _variables(below.node):
            watches += [(below, Watch(claim, below.number, subject, b)) for b in (True, False)]
        if watches:
            self.watch(claim, watches, claim.line)

    def place_error(
        self, claim: Claim, row: _Row, above: _Spot | None, below: _Spot | None
    ) -> None:
        spots = [above or below] if row.has_code else [*self.paragraph(below), above]
        spots = [spot for spot in spots if spot and self.may_raise(spot)]
        watches = [
            (spot, Watch(claim, None if spot.top and spot.simple else spot.number))
            for outer in filter(None, spots)
            for spot in self.spots
            if spot.simple and outer.piece == spot.piece and outer.first <= spot.first <= outer.last
        ]
        if watches and spots[0]:
            self.watch(claim, watches, spots[0].first)

    def may_raise(self, spot: _Spot) -> bool:
        """A function raises on some inputs only, and a documented output says more."""
        defines = spot.in_function or isinstance(spot.node, _FUNCTIONS)
        return not defines and not _is_explicit(self.pieces[spot.piece])

    def paragraph(self, spot: _Spot | None) -> Iterator[_Spot]:
        """This statement and the ones that follow it without a blank line or a comment."""
        while spot:
            yield spot
            spot = self.starting.get(spot.last + 1)

    def attach(self, claim: Claim, spots: list[_Spot]) -> None:
        spot, piece = spots[0], self.pieces[spots[0].piece]
        watches = [(each, Watch(claim, each.number)) for each in spots]
        if len(spots) == 1 and spot.top and not piece.claim:
            piece = _watching(piece, watches[0][1]) if claim.kind == "shape" else piece
            self.pieces[spot.piece] = replace(piece, claim=claim)
        elif claim.kind == "shape" or not spot.top or (spot.simple and not _is_explicit(piece)):
            self.watch(claim, watches, claim.line)

    def watch(self, claim: Claim, watches: list[tuple[_Spot, Watch]], line: int) -> None:
        for spot, watch in watches:
            self.pieces[spot.piece] = _watching(self.pieces[spot.piece], watch)
        spot = watches[0][0]
        piece = self.pieces[spot.piece]
        texts = piece.source.split("\n")[spot.first - piece.line : spot.last - piece.line + 1]
        margin = len(texts[0]) - len(texts[0].lstrip())
        inner = InnerClaim(claim, "\n".join(text[margin:] for text in texts), line)
        self.pieces[spot.piece] = replace(piece, inner_claims=(*piece.inner_claims, inner))

    def expect_printed_errors(self) -> None:
        """A `try` that does nothing with an error but print it is there to show that error."""
        for spot in self.tops.values():
            piece = self.pieces[spot.piece]
            if isinstance(spot.node, ast.Try) and not (piece.claim or piece.watches):
                body = set(spot.node.body)
                if spot.node.handlers and all(map(_only_prints, spot.node.handlers)):
                    error = DocumentedError("", "", "BaseException")
                    claim = Claim(
                        "", spot.first, spot.first, "comment", "caught", True, error=error
                    )
                    watches = [(s, Watch(claim, s.number)) for s in self.spots if s.node in body]
                    self.watch(claim, watches, spot.first)


def _only_prints(handler: ast.ExceptHandler) -> bool:
    if handler.type and _variables(handler.type) & {"ImportError", "ModuleNotFoundError"}:
        return False
    calls = [ast.unparse(node).partition("(")[0] for node in handler.body]
    used = set(itertools.chain.from_iterable(map(_variables, handler.body)))
    shows = handler.name in used or "traceback.print_exc" in calls
    return shows and set(calls) <= {"print", "traceback.print_exc"}
