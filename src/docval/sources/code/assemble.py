"""Turns the blocks of one namespace into statements, with the directives in force on each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from typing import Literal

from docval.core.claims import DocumentedError
from docval.core.comments import Error, Inferred
from docval.core.config import Settings
from docval.core.constants import constants_in
from docval.core.flow import names_of
from docval.core.gaps import LEFT_OPEN, TOLERATES, Need
from docval.core.model import Claim, Example, Finding, Kind, Role, Statement, UnrunBlock
from docval.sources.code import directives
from docval.sources.code.blocks import Block, Directive, Piece, Problem
from docval.sources.code.directives import State
from docval.sources.code.outputs import typed
from docval.sources.code.subjects import expecting_error, with_comment_claims, with_output_block

_ROLES: dict[str, Role] = {"testsetup": "setup", "testcleanup": "cleanup", "aside": "aside"}
_ORDER: dict[Role, int] = {"setup": 0, "code": 1, "aside": 1, "cleanup": 2, "comment": 3}
_RUNNABLE = ("prompts", "code", "script", "aside", "testcode", "testsetup", "testcleanup")


def apply_gates(blocks: Iterable[Block]) -> list[Block]:
    """Move doctest-plus's directives onto the blocks that they govern, and number the blocks."""
    gated: list[Block] = []
    lasting: tuple[Directive, ...] = ()
    once: tuple[Directive, ...] = ()
    for block in blocks:
        if block.kind == "gate":
            lasting += block.directives
        elif block.kind == "next":
            once += block.directives
        elif block.kind in _RUNNABLE:
            number = len(gated) if block.number is None else block.number
            gated.append(
                replace(block, directives=block.directives + lasting + once, number=number)
            )
            once = ()
        else:
            gated.append(block)
    return gated


def assemble(
    name: str, kind: Kind, path: str, blocks: list[Block], settings: Settings
) -> Example | None:
    """Build the example of gated blocks. None where they hold nothing to run or report."""
    state = directives.defaults(settings)
    for glob, packages in settings.peer.subpackage_requires:
        if fnmatch(path, glob) or fnmatch(path, f"*/{glob}") or fnmatch(path, f"{glob}/*"):
            wanted = tuple(f"package:{package.strip()}" for package in packages)
            state = state.after([Directive("REQUIRES", True, wanted)])
    builder = _Builder(settings, state, kind)
    if kind == "docstring":
        builder.read_first_comment(blocks)
    for block, outputs in _with_outputs(blocks):
        builder.add(block, outputs)
    statements = tuple(sorted(builder.statements, key=lambda statement: _ORDER[statement.role]))
    findings = tuple(dict.fromkeys(builder.findings))
    unrun = tuple(_unrun(block, bool(statements)) for block in blocks if block.kind == "unrun")
    if not statements and not builder.has_news:
        return Example(name, kind, path, unrun[0].line, unrun=unrun) if unrun else None
    places: list[Statement | Finding] = [*builder.statements, *findings]
    line = next((place.line for place in places if place.path == path), 1)
    skip = None
    if not statements and all(finding.severity == "note" for finding in findings):
        skip = findings[0].message
    return Example(name, kind, path, line, statements, findings=findings, skip=skip, unrun=unrun)


def _unrun(block: Block, with_names: bool) -> UnrunBlock:
    source = "\n".join(line.text for line in block.lines) if with_names else ""
    return UnrunBlock(block.path, block.line, block.reason, tuple(sorted(names_of(source).bound)))


def _with_outputs(blocks: list[Block]) -> list[tuple[Block, list[Block]]]:
    """Pair each `testcode` with its `testoutput` blocks."""
    pairs: list[tuple[Block, list[Block]]] = []
    outputs: list[Block] | None = None
    for block in blocks:
        if block.kind == "testoutput" and outputs is not None:
            outputs.append(block)
            continue
        pairs.append((block, []))
        if block.kind in ("testcode", "prompts"):
            outputs = pairs[-1][1] if block.kind == "testcode" else None
    return pairs


@dataclass
class _Builder:
    settings: Settings
    state: State
    kind: Kind
    statements: list[Statement] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: Some finding is worth a report entry of its own.
    has_news: bool = False

    def __post_init__(self) -> None:
        self.dialect = self.settings.dialect_rules

    def report(self, block: Block, problems: Iterable[Problem]) -> None:
        for problem in problems:
            finding = Finding(
                problem.code, problem.severity, block.path, problem.line, problem.message
            )
            self.findings.append(finding)
            self.has_news = self.has_news or not problem.incidental

    def read_first_comment(self, blocks: list[Block]) -> None:
        first = next((piece for block in blocks for piece in block.pieces), None)
        pattern = self.dialect.grammar.disabling
        comment = first.comments[0].text if first and first.comments and not first.source else ""
        if pattern and (marker := pattern.match(comment)):
            self.state = replace(self.state, skip=f"marked {marker[1]}")

    def add(self, block: Block, outputs: list[Block]) -> None:
        for part in (block, *outputs):
            self.report(part, part.problems)
        if block.kind == "graph":
            self.add_graph(block)
        elif block.kind == "testoutput":
            text = "this `testoutput` has no `testcode` above it in its group, so nothing checks it"
            severity: Literal["note", "error"] = (
                "note" if self.dialect.reads == "sphinx" else "error"
            )
            self.report(block, [Problem("directive", block.line, text, severity)])
        elif outputs and block.lines:
            self.add_testcode(block, outputs)
        else:
            pieces = self.with_claims(block)
            last = next((piece for piece in reversed(pieces) if piece.source), None)
            for piece in pieces:
                self.add_piece(block, piece, piece is last)

    def with_claims(self, block: Block) -> list[Piece]:
        """A block's pieces, with the claims of its comments and of its output block."""
        pieces = list(block.pieces)
        if not self.dialect.is_peer and block.kind not in ("testsetup", "testcleanup"):
            files = itertools.groupby(pieces, lambda piece: piece.path)
            pieces = [piece for _, own in files for piece in with_comment_claims(list(own))]
            pieces = with_output_block(pieces, block.output) if block.output else pieces
        for index, piece in enumerate(block.pieces):
            for comment in (comment for comment in piece.comments if "RAISES" in comment.text):
                for item in directives.read_comment(comment, False, self.dialect):
                    if isinstance(item, Directive) and item.name == "RAISES" and item.on:
                        text, line = (*item.arguments, "BaseException")[0], comment.number
                        error = DocumentedError("", "", text)
                        claim = Error(text, line, line, "directive", error=error)
                        span = range(index, index + 1 if piece.source else len(pieces))
                        pieces = expecting_error(pieces, span, claim)
        return pieces

    def at_level(self, claim: Claim | None, state: State) -> Claim | None:
        """A claim that was inferred has the level of the `comment` check."""
        if not isinstance(claim, Inferred) or claim.form == "directive":
            return claim
        levels = {**self.settings.checks, **dict(state.levels)}
        level = levels.get("comment", "error")
        return None if level == "off" else replace(claim, severity=level)

    def directives_of(self, block: Block, piece: Piece) -> list[Directive]:
        found = []
        for comment in piece.comments:
            own_line = not piece.source and block.kind == "prompts"
            for item in directives.read_comment(comment, own_line, self.dialect):
                if isinstance(item, Problem):
                    self.report(block, [item])
                elif block.kind == "testcode" and self.ignores_inline(comment.text):
                    text = (
                        "Sphinx ignores `# doctest:` in `testcode`; use `:options:` on its output"
                    )
                    self.report(block, [Problem("directive", comment.number, text, "note")])
                elif item.name not in ("RUN", "RAISES"):
                    found.append(item)
        return found

    def ignores_inline(self, comment: str) -> bool:
        return self.dialect.reads == "sphinx" and "docval" not in comment

    def add_piece(self, block: Block, piece: Piece, last: bool) -> None:
        found = self.directives_of(block, piece)
        if not piece.source:
            self.state = self.state.after(found)
            found = []
        state = self.state.after([*block.directives, *piece.directives, *found])
        # Code that is switched off need not be well formed.
        self.report(
            block,
            (replace(p, severity="note") if state.skip else p for p in piece.problems),
        )
        if not piece.source:
            return
        if any("may vary" in comment.text.lower() for comment in piece.comments):
            state = replace(state, flags=state.flags | {"MAY_VARY"})
        watches = tuple(watch for watch in piece.watches if self.at_level(watch.claim, state))
        piece = replace(piece, claim=self.at_level(piece.claim, state), watches=watches)
        mode: Literal["single", "last", "exec"] = "last" if piece.claim else "exec"
        if block.kind in ("prompts", "aside") and not piece.plain:
            mode = "single" if piece.claim or self.dialect.grammar.always_echoes else "exec"
        elif block.kind in ("code", "script", "prompts"):
            mode = "last" if piece.claim or (last and block.kind == "script") else "exec"
            if not piece.claim and self.dialect.silence_is_claim:
                state = state.after([Directive("IGNORE_OUTPUT")])
        self.append(block, piece, state, mode, block.skipif)

    def add_testcode(self, block: Block, outputs: list[Block]) -> None:
        """The whole block is one statement, since one output covers it."""
        inline: list[Directive] = []
        for piece in block.pieces:
            found = self.directives_of(block, piece)
            if piece.source:
                inline += found
            else:
                self.state = self.state.after(found)
        source = "\n".join(line.text.rstrip() for line in block.lines)
        # The last output that `:skipif:` does not remove is the one that counts.
        start = max((i for i, output in enumerate(outputs) if not output.skipif), default=0)
        for index, output in enumerate(outputs[start:], start):
            conditions = [block.skipif, output.skipif]
            conditions += (f"not ({later.skipif})" for later in outputs[index + 1 :])
            distinct = list(dict.fromkeys(filter(None, conditions)))
            skipif = " or ".join(f"({c})" if len(distinct) > 1 else c for c in distinct) or None
            text = "\n".join(line.text.rstrip() for line in output.lines)
            end = output.lines[-1].number if output.lines else output.line
            piece = Piece(source, block.line, claim=Claim(text, output.line, end, "testoutput"))
            state = self.state.after([*block.directives, *output.directives, *inline])
            if self.dialect.reads == "sphinx":
                state = state.after([Directive("DONT_ACCEPT_BLANKLINE")])
            self.append(block, piece, state, "exec", skipif)

    def append(
        self,
        block: Block,
        piece: Piece,
        state: State,
        mode: Literal["single", "last", "exec"],
        skipif: str | None,
    ) -> None:
        statement = Statement(
            piece.source,
            piece.path or block.path,
            piece.line,
            piece.claim and typed(piece.claim, self.dialect),
            state.flags,
            state.skip,
            state.requires,
            skipif,
            state.timeout,
            state.levels,
            mode,
            _ROLES.get(block.kind, "code"),
            block.number or 0,
            tolerates=self.tolerated(block, piece),
            watches=piece.watches,
            constants=constants_in(piece.source, self.settings.constants),
            plain=block.kind == "code" or (block.kind == "prompts" and piece.plain),
        )
        self.statements.append(statement)
        for inner in piece.inner_claims:
            if claim := self.at_level(inner.claim, state):
                claim = typed(claim, self.dialect)
                carrier = replace(statement, source="", line=inner.line, claim=claim, watches=())
                carrier = replace(carrier, role="comment", about=inner.code, constants=())
                self.statements.append(carrier)

    def tolerated(self, block: Block, piece: Piece) -> frozenset[Need]:
        if self.dialect.is_peer:
            return TOLERATES["peer"]
        if piece.may_be_fragment:
            return TOLERATES["plain" if block.has_imports else "excerpt"]
        needs = TOLERATES["notebook" if self.kind == "notebook" else "written to run"]
        is_open = self.settings.allow_undefined_names and block.kind == "prompts"
        return needs | LEFT_OPEN if is_open else needs

    def add_graph(self, block: Block) -> None:
        expression = block.lines[0].text
        code = [index for index, each in enumerate(self.statements) if each.role != "comment"]
        if expression and code:
            above = self.statements[code[-1]]
            self.statements[code[-1]] = replace(above, graphs=(*above.graphs, expression))
            return
        lack = "an example above it" if expression else "the name of a tensor"
        self.report(block, [Problem("directive", block.line, f"`autograd-graph` needs {lack}")])


def split_groups(blocks: list[Block], settings: Settings) -> Iterator[tuple[str, list[Block]]]:
    """The blocks of each `sphinx.ext.doctest` group of a page."""
    if settings.dialect_rules.reads == "text":
        yield "default", blocks
        return
    bare = settings.peer.bare_group
    groups: dict[str, list[Block]] = {}
    shared: list[Block] = []
    remarks: list[Block] = []
    latest: tuple[str, ...] = ()
    for block in blocks:
        names = block.groups or (bare,)
        if block.kind in ("message", "unrun"):
            remarks.append(block)
            continue
        if block.kind == "graph":
            names = latest[:1] or ("default",)
        elif names == ("",):
            if block.kind == "prompts":
                continue
            names = ("default",)
        if "*" in names:
            shared.append(block)
        else:
            for name in dict.fromkeys(names):
                groups.setdefault(name, []).append(block)
        latest = names
    if not groups:
        runs = any(block.kind not in _ROLES for block in shared)
        groups["default"], shared = [], shared if runs else []
    for name, own in groups.items():
        yield name, own + shared + remarks
        remarks = []


def split_blocks(blocks: list[Block]) -> list[list[Block]]:
    """For `namespace = "block"`: each block, with the set-up that it sees and what it shows."""
    everywhere = [block for block in blocks if block.kind in ("testsetup", "testcleanup")]
    hidden: list[Block] = []
    parts: list[list[Block]] = []
    remarks: list[Block] = []
    for block in blocks:
        if block.kind in ("testsetup", "testcleanup"):
            continue
        if block.kind not in _RUNNABLE:
            (parts[-1] if parts else remarks).append(block)
        elif block.hidden:
            hidden.append(block)
        else:
            parts.append([*remarks, *everywhere, *hidden, block])
            remarks = []
    return parts or [blocks]
