"""Decides what the code blocks of a page hold: prompts, plain Python, output or something else."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from docval.core.claims import error_in
from docval.core.comments import Output
from docval.core.model import Claim
from docval.core.reprs import is_values
from docval.gaps import wording
from docval.sources.code import directives
from docval.sources.code.blocks import Block, Directive, Piece, Problem, message
from docval.sources.code.lexer import parse, with_plain_spaces
from docval.sources.code.plain_code import read_code
from docval.sources.code.prompts import read_chunk, starts_statement
from docval.sources.code.subjects import with_output_block
from docval.sources.code.transcripts import Transcript, transcript_of
from docval.sources.markup import Context, first_prompt, inside_string, session
from docval.sources.snippets import SNIPPET, Part, expanded
from docval.sources.source import Line, Unreadable, dedent, expand_tabs
from docval.sources.switches import Switches, switched

_PYTHON = {"python", "python3", "py", "py3", "ipython", "ipython3", "ipythonconsole"}
#: Languages of blocks that may hold prompts. Without prompts, they may be Python too.
_UNSPECIFIED = {
    "",
    "default",
    "doctest",
    "pycon",
    "pycon3",
    "python-console",
    "python-repl",
    "pytb",
}
_OUTPUT = {"text", "txt", "none", "plaintext", "plain", "output", "out", "console", "stdout"}
_SHELL = {"sh", "bash", "shell"}

_ASKED = Directive("RUN")
_RUN = re.compile(r"#\s*docval\s*:")
_TIMED = re.compile(r"^(\s*)%(%?)(?:timeit|time|prun)\b(?: +-[nrp] ?\d+| +-[qoct]\b)* *")
#: How the text before an output block ends.
_ANNOUNCES_OUTPUT = re.compile(
    r"\b(?:outputs?|out|prints?(?: out)?|printed|results?(?: in)?|gives(?: us)?|yields|produces"
    r"|returns|shows|displays|see|get|fails with|raises|throws|error|traceback)"
    r"(?: is| will be| should be| looks like)?(?: (?:the following|this|as follows))?"
    r"(?: output| error| result)?(?: message)?\W*$",
    re.IGNORECASE,
)
_LOOSELY = re.compile(r"(?i)\b(?:similar|something|e\.g|(?:example|sample) output|may|might|if)\b")


def resolve(found: Iterable[Block], context: Context) -> list[Block]:
    """Replace the `listing`, `prose`, `highlight` and `switch` blocks that the readers give."""
    blocks: list[Block] = []
    #: The block of plain code that an output would belong to, and the prose since.
    code: int | None = None
    prose: list[Line] = []
    default = ""
    switches = Switches()
    for block in found:
        if block.kind == "prose":
            prose += block.lines
        elif block.kind == "highlight":
            default = block.language
        elif block.kind == "switch":
            switches.add(block.lines[0].text)
        elif block.kind != "listing":
            blocks.append(switched(block, switches.take()) if block.pieces else block)
            code = None
        else:
            own = switches.take()
            reaches = {switch.reach for switch in own}
            if "output" in reaches:
                block, prose = replace(block, language="output"), []
            if code is not None and (claim := _output(block, blocks[code], prose)):
                blocks[code] = replace(blocks[code], output=None if "block" in reaches else claim)
                code = None
                continue
            start = len(blocks)
            for each in _listing(block, default, replace(context, path=block.path)):
                each = replace(each, directives=block.directives, hidden=block.hidden)
                blocks.append(switched(each, own))
            is_plain = len(blocks) > start and blocks[-1].kind in ("code", "unrun")
            code, prose = len(blocks) - 1 if is_plain else None, []
    return blocks


def _output(block: Block, code: Block, prose: list[Line]) -> Claim | None:
    """The claim of a block that shows what the code above it prints."""
    lines = dedent(list(block.lines))
    if not lines or block.path != code.path or block.hidden:
        return None
    if first_prompt(lines) is not None or transcript_of(lines):
        return None
    text = "\n".join(line.text.rstrip() for line in lines)
    said = " ".join(line.text.strip() for line in prose)
    sentence = said.rpartition(". ")[2]
    announced = len(prose) <= 3 and bool(_ANNOUNCES_OUTPUT.search(sentence))
    if (said and not announced) or _LOOSELY.search(sentence) or text.startswith("$ "):
        return None
    error = error_in(text)
    evident = bool(error) or is_values(text)
    if block.language in _PYTHON | _UNSPECIFIED:
        fits = evident or not (holds_python(lines) or (block.language in _PYTHON and not announced))
    else:
        fits = block.language in _OUTPUT or (block.language in _SHELL and (announced or evident))
    certain = evident or block.language == "output" or (announced and len(sentence.split()) <= 8)
    claim = Output(text, lines[0].number, lines[-1].number, "block", error=error, labelled=True)
    return replace(claim, doubtful=not certain) if fits else None


def holds_python(lines: list[Line]) -> bool:
    """Whether a block without a language is Python, and not a command, a setting or an output."""
    text = "\n".join(line.text for line in lines)
    if not re.search(r"[(=]|\bimport ", text) or is_values(text):
        return False
    sources = [
        piece.source for piece in read_code(_untimed(lines)[0], claims=False) if piece.source
    ]
    trees = [parse(source) for source in sources if "..." not in source or parse(source)]
    nodes = (node for tree in trees if tree for node in tree.body)
    return all(trees) and not re.search(r";$", text, re.MULTILINE) and any(map(_is_code, nodes))


def _is_code(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name(name), [], [_, *_])) if name[0].isupper():
            return False  # The repr of a module.
        case ast.Expr(value):
            return isinstance(value, ast.Call) and not is_values(ast.unparse(value))
        case ast.Assign(value=value):
            return any(isinstance(part, ast.Call | ast.Subscript) for part in ast.walk(value))
    return not isinstance(node, ast.AnnAssign)


def _listing(block: Block, default: str, context: Context) -> Iterator[Block]:
    language, lines = block.language, list(block.lines)
    if context.dialect.reads == "text" and first_prompt(lines) is not None:
        yield session(lines, context)
        return
    if language not in _PYTHON | _UNSPECIFIED:
        return
    parts: list[Part] = [(lines, context)]
    # A missing file is reported only if the block is to run.
    with contextlib.suppress(Unreadable):
        parts = parts if context.dialect.is_peer else list(expanded(lines, context))
    lines = [line for part, _ in parts for line in part]
    first = first_prompt(lines)
    is_plain = first is None or inside_string(lines[:first])
    transcript = _transcript(lines) if is_plain or not context.dialect.is_peer else None
    if first is None or is_plain or transcript:
        if transcript or language in _PYTHON or default in _PYTHON | _UNSPECIFIED:
            block = replace(block, language="python") if transcript else block
            code = transcript.code if transcript else dedent(lines)
            yield from _plain(block, code, default in _PYTHON, context)
    elif block.hidden and not (context.reads_all or _ASKED in block.directives):
        yield context.unrun(lines[first].number, wording.HIDDEN_PROMPTS)
    elif context.dialect.reads == "sphinx":
        text = "the sphinx dialect does not run prompts in a literal block or code block"
        yield context.note(lines[first].number, text)
    else:
        read = [_mixed(language, *part) for part in parts]
        pieces = [_from(each.path, piece, context) for each in read for piece in each.pieces]
        yield replace(read[0], line=read[0].line or block.line, pieces=tuple(pieces))


def _from(path: str, piece: Piece, context: Context) -> Piece:
    return piece if path == context.path else replace(piece, path=path)


def _transcript(lines: list[Line]) -> Transcript | None:
    first = first_prompt(lines)
    if first is not None and inside_string(lines[:first]):
        return None
    return transcript_of(dedent(lines if first is None else expand_tabs(lines)))


def _mixed(language: str, lines: list[Line], context: Context) -> Block:
    """A block with prompts, and the plain code that they build on."""
    if not context.dialect.grammar.forgiving:
        return session(lines, context)
    lines = expand_tabs(lines)
    pieces: list[Piece] = []
    index = 0
    while index < len(lines):
        if starts_statement(lines[index].text):
            chunk, index = read_chunk(lines, index, context.dialect)
            pieces += chunk
            continue
        gap = lines[index : index + (first_prompt(lines[index:]) or len(lines))]
        index += len(gap)
        wanted = index < len(lines) or context.reads_all
        code = dedent(gap)
        leads = language in _PYTHON and not pieces and parse("\n".join(line.text for line in code))
        if wanted and (leads or holds_python(code)):
            pieces += (replace(piece, may_be_fragment=True) for piece in read_code(code))
        elif code and not holds_python(code):
            pieces = _with_late_output(pieces, code)
    return Block("prompts", context.path, pieces[0].line if pieces else 0, tuple(pieces))


def _with_late_output(pieces: list[Piece], lines: list[Line]) -> list[Piece]:
    """Text after a blank line may be the output of the prompts above it that show none."""
    start = max((index + 1 for index, piece in enumerate(pieces) if piece.claim), default=0)
    text = "\n".join(line.text.rstrip() for line in lines)
    error = error_in(text)
    claim = Output(text, lines[0].number, lines[-1].number, "block", error=error, labelled=True)
    claim = replace(claim, doubtful=not (error or is_values(text)))
    return pieces[:start] + with_output_block(pieces[start:], claim)


def _plain(block: Block, lines: list[Line], by_default: bool, context: Context) -> Iterator[Block]:
    settings, labelled = context.settings, block.language in _PYTHON
    lines = _plainly_spaced(lines)
    asked = None
    problems: list[Problem] = []
    if any(_RUN.search(line.text) for line in lines):
        for comment in (comment for piece in read_code(lines) for comment in piece.comments):
            for item in directives.read_comment(comment, False, context.dialect):
                if isinstance(item, Problem):
                    problems.append(item)
                elif item.name == "RUN":
                    asked = item.on
    labelled = labelled or any(SNIPPET.match(line.text) for line in lines if block.language)
    if not lines or not (labelled or asked is not None or holds_python(lines)):
        text = "\n".join(line.text for line in lines)
        if not (by_default and "=" in text and parse(text) and not is_values(text)):
            yield from (message(context.path, problem) for problem in problems)
            return
    start = dedent(list(block.lines))[0].number
    everywhere = settings.code_blocks or "RUN" in directives.defaults(settings).flags
    run = context.reads_all or _ASKED in block.directives
    run = run or (everywhere and labelled and not block.hidden)
    if asked is False or (block.reason and not asked):
        reason = block.reason or wording.MARKED_MINUS_RUN
    elif not (asked or run):
        reason = wording.NOT_OF_PEER if context.dialect.is_peer else wording.NEEDS_SCOPE
    else:
        try:
            parts = expanded(dedent(list(block.lines)), context)
            pieces = [_from(it.path, p, context) for own, it in parts for p in _pieces(own)]
        except Unreadable as error:
            yield context.error(error.line, str(error), "unreadable")
        else:
            marked = (replace(piece, may_be_fragment=not asked) for piece in pieces)
            yield Block("code", context.path, start, tuple(marked))
        return
    yield from (message(context.path, problem) for problem in problems)
    yield replace(context.unrun(start, reason), lines=tuple(lines))


def _pieces(lines: list[Line]) -> list[Piece]:
    """The statements of plain code."""
    lines = _plainly_spaced(lines)
    transcript = _transcript(lines) or Transcript(lines)
    code, timed = _untimed(transcript.code)
    ignoring = (Directive("IGNORE_OUTPUT"),)
    pieces = [replace(p, directives=ignoring) if p.line in timed else p for p in read_code(code)]
    return transcript.claimed(pieces)


def _plainly_spaced(lines: list[Line]) -> list[Line]:
    texts = with_plain_spaces("\n".join(line.text for line in lines)).split("\n")
    return [Line(text, line.number) for text, line in zip(texts, lines, strict=False)]


def _untimed(lines: list[Line]) -> tuple[list[Line], set[int]]:
    """The code without IPython's `%timeit`, and the lines whose output is a time."""
    timed: set[int] = set()
    for index, line in enumerate(lines):
        if magic := _TIMED.match(line.text):
            timed.update(each.number for each in (lines[index:] if magic[2] else [line]))
    return [Line(_TIMED.sub(r"\1", line.text), line.number) for line in lines], timed
