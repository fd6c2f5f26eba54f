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
from dataclasses import dataclass, fields, replace

from docval.core.claims import DocumentedError
from docval.core.comments import Attribute, Error, Inferred, Output, Shape, Unread, Value, Warns
from docval.core.model import Claim, Watch
from docval.gaps import wording
from docval.sources.code.blocks import InnerClaim, Piece
from docval.sources.code.comments import OUTPUT_MARK, is_code, marked_output, read_claims, unread
from docval.sources.code.lexer import START, lex, parse
from docval.sources.code.sites import Site
from docval.sources.source import Line

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
#: How many comment lines one claim may take.
_LONGEST = 500
_EXPECTS = re.compile(r"(?i)# *(?:this )?(?:should|will) ")
#: With these words before it, a value may stand above its code.
_ANNOUNCES = re.compile(r"(?i)print|show|should return|will return")
_SQUARE_SHAPE = re.compile(r"(?i)shape\W*\[|\[(?!0,)\w+(?:, ?\w+)+\]")
#: Without the device, torch ignores it and raises nothing.
_CUDA_AUTOCAST = re.compile(r"""autocast\([^)]*["']cuda|cuda\.amp\.autocast""")
_NO_SUBJECT = "it is not clear which value it is about"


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
    #: The innermost function that holds it.
    function: ast.stmt | None

    @property
    def simple(self) -> bool:
        return not hasattr(self.node, "body") and not isinstance(self.node, ast.Match)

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
        final = _watching(final, Watch(own, 0)) if not _needs_watch(own) else final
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


def _needs_watch(claim: Claim) -> bool:
    """Whether it is about more than the text that its statement shows."""
    if isinstance(claim, Attribute):
        return not claim.is_shown
    return isinstance(claim, Shape) or (isinstance(claim, Value) and bool(claim.subjects))


def _as_unread(claim: Inferred, reason: str) -> Unread:
    return Unread((claim.lead + claim.text).lstrip("# "), claim.line, claim.line, reason=reason)


def _announces(claim: Claim) -> bool:
    return isinstance(claim, Value | Output) and bool(_ANNOUNCES.search(claim.lead))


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
    output = marked_output(lines, "#>")
    plain = Claim(**{field.name: getattr(output, field.name) for field in fields(Claim)})
    return replace(piece, claim=plain)


def _variables(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    return names | {part.arg for part in parts if isinstance(part, ast.arg)}


def _bound(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    names = {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    return names | {part.arg for part in parts if isinstance(part, ast.arg)}


def _spots(index: int, piece: Piece) -> Iterator[_Spot]:
    tree = parse(piece.source) or ast.Module([], [])
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    functions = (node for node in nodes if isinstance(node, _FUNCTIONS))
    owners = {inner: node for node in functions for part in node.body for inner in ast.walk(part)}
    for number, node in enumerate(nodes):
        first, last = (piece.line + line - 1 for line in (node.lineno, node.end_lineno or 0))
        yield _Spot(index, number, node, first, last, node is tree.body[-1], owners.get(node))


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
        self.bound: dict[ast.stmt, set[str]] = {
            s.node: _bound(s.node) for s in self.spots if isinstance(s.node, _FUNCTIONS)
        }
        loops = (spot.node for spot in self.spots if isinstance(spot.node, ast.For))
        self.counters = {name for loop in loops for name in _bound(loop.target)}
        comments = [row.comment.text for row in self.rows if row.comment]
        self.square_shapes = any(map(_SQUARE_SHAPE.search, comments))
        self.casts_on_cuda = any(_CUDA_AUTOCAST.search(piece.source) for piece in pieces)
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
        if above and self.is_explicit(above, comments[0]):
            return index + 1
        if row.inside:
            if not self.read_parameter(row, comments[0]):
                self.leave(unread(comments[0], "it stands inside a statement"), index)
            return index + 1
        following = self.rows[index + len(comments) : index + len(comments) + 1]
        leads = following and following[0].position == row.position + len(comments)
        below = self.starting.get(following[0].position) if leads else None
        if row.has_code:
            below = self.starting.get(row.position) if not above else None
        found = read_claims(comments, self.site(above, row, below))

        # Prose between a statement and a comment parts them, and so does a blank line above code.
        follows = row.has_code or index - 1 in (code_above, self.claimed)
        touches = row.has_code or self.rows[index - 1].position == row.position - 1
        marked = OUTPUT_MARK.match(comments[0].text)
        if not follows or not (touches or marked or not leads):
            above = None
        if not (above and above.shows) and below and below.shows and not row.has_code:
            heading = read_claims(comments, self.site(below, row))
            if self.announces_value(index, heading):
                self.attach(heading[0], [spot for spot in self.paragraph(below) if spot.shows])
                return index + 1 + heading[0].end_line - heading[0].line
        between = above and Site(above.node).kind == "expression" and below and below.shows
        if between and not row.has_code and _EXPECTS.match(comments[0].text):
            # Authors write this above a call as often as below one.
            self.leave([_as_unread(claim, _NO_SUBJECT) for claim in found[:1]], index)
            return index + 1
        # It may be about code that was switched off, or end a sentence such as "This avoids".
        is_error = found and isinstance(found[0], Error) and not row.has_code
        if is_error and (self.continues(index) or any(map(is_code, comments[1:]))):
            found = [replace(found[0], doubtful=True)]
        if row.has_code:
            found = [replace(claim, form="trailing-comment") for claim in found]
        if self.casts_on_cuda:
            reason = wording.AUTOCAST
            found = [_as_unread(c, reason) if "float16" in c.text else c for c in found]
        for claim in found:
            if isinstance(claim, Unread):
                # A paragraph of comments that mentions a shape is prose.
                self.leave([claim] if above or row.has_code else [], index)
            elif not self.place(claim, row, above, below, touches):
                is_guess = isinstance(claim, Output) and claim.doubtful
                is_prose = is_guess or (not above and self.continues(index))
                self.leave([] if is_prose else [_as_unread(claim, _NO_SUBJECT)], index)
        if (
            not found
            or isinstance(found[0], Unread)
            or (found[0].doubtful and not isinstance(found[0], Value))
        ):
            return index + 1
        end_line = max(claim.end_line for claim in found)
        last = index + sum(line.number <= end_line for line in comments[1:])
        self.claimed = last if follows else self.claimed
        return last + 1

    def read_parameter(self, row: _Row, comment: Line) -> bool:
        """Whether a comment in a signature gives the shape of the one parameter on its line."""
        first = self.opened_by(row)
        if not first or not isinstance(first.function, _FUNCTIONS):
            return False
        line = row.position - self.pieces[first.piece].line + 1
        parameters = [node for node in ast.walk(first.function.args) if isinstance(node, ast.arg)]
        names = tuple(parameter.arg for parameter in parameters if parameter.lineno == line)
        site = replace(self.site(first, row), node=ast.Return(ast.Constant(None)))
        match read_claims([comment], site):
            case [Shape(subjects=(), operands=()) as shape] if len(names) == 1:
                claim = replace(shape, subjects=names, form="trailing-comment")
                watch = Watch(claim, first.number, before=True)
                return self.watch(claim, [(first, watch)], claim.line)
        return False

    def site(self, spot: _Spot | None, row: _Row, header: _Spot | None = None) -> Site:
        """`header` is the compound statement, such as a `def`, that begins beside the comment."""
        function = spot.function if spot else header and header.function
        if not spot and header and isinstance(header.node, _FUNCTIONS):
            function = header.node
        return Site(
            spot.node if spot else None,
            alone=not row.has_code,
            in_function=function is not None,
            variables=self.variables,
            local_names=self.bound[function] if function else self.variables,
            counters=self.counters,
            square_shapes=self.square_shapes,
        )

    def leave(self, claims: Sequence[Inferred], index: int) -> None:
        """Have the unread comments of this row counted, with the nearest statement."""
        for claim in claims if self.tops else ():
            above = (s.piece for s in self.tops.values() if s.first <= self.rows[index].position)
            owner = max(above, default=min(self.tops))
            inner_claims = (*self.pieces[owner].inner_claims, InnerClaim(claim, "", claim.line))
            self.pieces[owner] = replace(self.pieces[owner], inner_claims=inner_claims)

    def continues(self, index: int) -> bool:
        """Whether a row goes on with a paragraph of comments."""
        row, before = self.rows[index], self.rows[max(index - 1, 0)]
        return before.position == row.position - 1 and not (before.has_code or row.has_code)

    def announces_value(self, index: int, found: list[Inferred]) -> bool:
        """Whether a comment such as `# prints 3` opens the comments above a statement."""
        if self.continues(index):
            return False  # It may end a sentence: "With a seed of 1, this".
        return bool(found) and isinstance(found[0], Value) and _announces(found[0])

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
        self, claim: Inferred, row: _Row, above: _Spot | None, below: _Spot | None, touches: bool
    ) -> bool:
        """Whether there is code for it to speak of."""
        if claim.subjects:
            return self.place_named(claim, row, above, below)
        if isinstance(claim, Error | Warns):
            return self.place_error(claim, row, above, below)
        if not above:
            return False
        if _needs_watch(claim):
            # Between two assignments, a shape is that of either.
            either = not row.has_code and not above.shows and below and below.simple
            return self.attach(claim, [above, below] if either and below else [above])
        top = self.tops[above.piece]
        if not row.has_code and row.indent == 0 and above.last == top.last:
            above = top if not isinstance(top.node, (*_FUNCTIONS, ast.ClassDef)) else above
        if not (_announces(claim) and below and below.shows and touches):
            return self.attach(claim, [above])
        return above.shows and self.attach(claim, [above, below])

    def place_named(
        self, claim: Inferred, row: _Row, above: _Spot | None, below: _Spot | None
    ) -> bool:
        root = claim.subjects[0].partition(".")[0]
        watches = [(above, Watch(claim, above.number))] if above else []
        if above and row.has_code:
            if not isinstance(claim, Shape):
                return self.attach(claim, [above])
            # In `x = f(x)  # x: (2, 3)`, it is the old or the new one.
            if (value := Site(above.node).value) and root in _variables(value):
                watches.append((above, Watch(claim, above.number, before=True)))
        if below and row.has_code and isinstance(below.node, (*_FUNCTIONS, ast.For)):
            first = next(spot for spot in self.spots if spot.node is below.node.body[0])
            watches.append((first, Watch(claim, first.number, before=True)))
        elif below and below.simple and (root in _variables(below.node) or above):
            watches += [(below, Watch(claim, below.number, before)) for before in (True, False)]
            if not isinstance(claim, Shape):  # It may announce what the next lines do.
                watches += [(spot, Watch(claim, spot.number)) for spot in self.paragraph(below)][1:]
        if not watches and (opening := self.opened_by(row)):
            watches.append((opening, Watch(claim, opening.number, before=True)))
        return self.watch(claim, watches, claim.line)

    def opened_by(self, row: _Row) -> _Spot | None:
        """The first statement of a function, if only comments and its docstring stand above it."""
        spot = next((spot for spot in self.spots if spot.first > row.position), None)
        if not spot or not isinstance(spot.function, _FUNCTIONS):
            return None
        start = ast.get_docstring(spot.function) is not None
        return spot if spot.node in spot.function.body[start : start + 1] else None

    def place_error(
        self, claim: Inferred, row: _Row, above: _Spot | None, below: _Spot | None
    ) -> bool:
        spots = [above or below] if row.has_code else [*self.paragraph(below), above]
        raising = [spot for spot in spots if spot and self.may_raise(spot)]
        watches = [
            (spot, Watch(claim, None if spot.top and spot.simple else spot.number))
            for outer in raising
            for spot in self.spots
            if spot.simple and outer.piece == spot.piece and outer.first <= spot.first <= outer.last
        ]
        # Warnings are heard by the top-level statement, and an inner one may be caught.
        if isinstance(claim, Warns) and any(watch.node is not None for _, watch in watches):
            return False
        return bool(watches) and self.watch(claim, watches, raising[0].first)

    def may_raise(self, spot: _Spot) -> bool:
        """A function raises on some inputs only, and a documented output says more."""
        defines = spot.function or isinstance(spot.node, _FUNCTIONS)
        return not defines and not _is_explicit(self.pieces[spot.piece])

    def paragraph(self, spot: _Spot | None) -> Iterator[_Spot]:
        """This statement and the ones that follow it without a blank line or a comment."""
        while spot:
            yield spot
            spot = self.starting.get(spot.last + 1)

    def attach(self, claim: Claim, spots: list[_Spot]) -> bool:
        spot, piece = spots[0], self.pieces[spots[0].piece]
        watches = [(each, Watch(claim, each.number)) for each in spots]
        if len(spots) == 1 and spot.top and not piece.claim:
            piece = _watching(piece, watches[0][1]) if _needs_watch(claim) else piece
            self.pieces[spot.piece] = replace(piece, claim=claim)
            return True
        is_free = not spot.top or (spot.simple and not _is_explicit(piece))
        return (_needs_watch(claim) or is_free) and self.watch(claim, watches, claim.line)

    def watch(self, claim: Claim, watches: list[tuple[_Spot, Watch]], line: int) -> bool:
        if not watches:
            return False
        for spot, watch in watches:
            self.pieces[spot.piece] = _watching(self.pieces[spot.piece], watch)
        spot = watches[0][0]
        piece = self.pieces[spot.piece]
        texts = piece.source.split("\n")[spot.first - piece.line : spot.last - piece.line + 1]
        margin = len(texts[0]) - len(texts[0].lstrip())
        inner = InnerClaim(claim, "\n".join(text[margin:] for text in texts), line)
        self.pieces[spot.piece] = replace(piece, inner_claims=(*piece.inner_claims, inner))
        return True

    def expect_printed_errors(self) -> None:
        """A `try` that does nothing with an error but print it is there to show that error."""
        for spot in self.tops.values():
            piece = self.pieces[spot.piece]
            if isinstance(spot.node, ast.Try) and not (piece.claim or piece.watches):
                body = set(spot.node.body)
                if spot.node.handlers and all(map(_only_prints, spot.node.handlers)):
                    error = DocumentedError("", "", "BaseException")
                    claim = Error("", spot.first, spot.first, "comment", error=error, caught=True)
                    watches = [(s, Watch(claim, s.number)) for s in self.spots if s.node in body]
                    self.watch(claim, watches, spot.first)


def _only_prints(handler: ast.ExceptHandler) -> bool:
    if handler.type and _variables(handler.type) & {"ImportError", "ModuleNotFoundError"}:
        return False
    calls = [ast.unparse(node).partition("(")[0] for node in handler.body]
    used = set(itertools.chain.from_iterable(map(_variables, handler.body)))
    shows = handler.name in used or "traceback.print_exc" in calls
    return shows and set(calls) <= {"print", "traceback.print_exc"}
