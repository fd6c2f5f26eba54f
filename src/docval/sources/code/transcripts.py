"""Parts plain code from the outputs that stand in it: after a `>>>`, or in an IPython session."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace

from docval.core.model import Claim
from docval.core.reprs import is_values
from docval.sources.code.blocks import Directive, Piece, Problem
from docval.sources.code.lexer import bracket_balance, parse
from docval.sources.code.plain_code import read_code
from docval.sources.source import Line

_ARROW = re.compile(r" *>>>(?: |$)")
_DOTS = re.compile(r" *\.\.\.(?: |$)")
_DEFINES = re.compile(r"@|(?:async +)?def |class ")

IN = re.compile(r"In ?\[[\d ]*\]: ?")
_MORE = re.compile(r" +\.{3,}:(?: |$)")
_OUT = re.compile(r"Out ?\[[\d ]*\]: ?")
#: How IPython begins an error, and a syntax error.
_TRACEBACK = re.compile(r"([\w.]+) +Traceback \(most recent call last\)|\s+(?:Cell In|File \"<ipy)")
#: IPython shows values with a printer of its own: `int`, where Python shows `<class 'int'>`.
_AS_IPYTHON = (Directive("IPYTHON"), Directive("REQUIRES", True, ("module:IPython",)))


@dataclass(frozen=True)
class Transcript:
    #: With a blank line in place of each line of output.
    code: list[Line]
    outputs: tuple[Claim, ...] = ()
    #: For each statement that has an output.
    directives: tuple[Directive, ...] = ()

    def claimed(self, pieces: list[Piece]) -> list[Piece]:
        """The pieces of `code`, with each output as the claim of the statement above it."""
        for claim in self.outputs:
            above = [i for i, it in enumerate(pieces) if it.source and it.line <= claim.line]
            if not above:
                continue
            piece = pieces[above[-1]]
            goes_on = piece.line + piece.source.count("\n") > claim.end_line
            if piece.claim or goes_on or _DEFINES.match(piece.source):
                text = "an output inside a statement is not checked; put it under the statement"
                piece = replace(piece, problems=(Problem("directive", claim.line, text, "note"),))
            else:
                piece = replace(piece, claim=claim, directives=piece.directives + self.directives)
            pieces[above[-1]] = piece
        return pieces


def transcript_of(lines: list[Line]) -> Transcript | None:
    """None for a block of any other kind, such as a session with `>>>` prompts."""
    first = next((line.text for line in lines if line.text.strip()[:1] not in ("", "#")), "")
    return _ipython_session(lines) if IN.match(first) else _with_arrows(lines)


def _with_arrows(lines: list[Line]) -> Transcript | None:
    """A `>>>` is a prompt, unless every one in the block stands between code and a value."""
    code, outputs = list(lines), []
    start = index = 0
    while index < len(lines):
        if not _ARROW.match(lines[index].text):
            index += 1
            continue
        above = _last_statement(code[start:index])
        if not isinstance(above, ast.Expr | ast.Assign | ast.AugAssign | ast.For | ast.With):
            return None
        is_print = ast.unparse(above).split("\n")[-1].lstrip().startswith("print(")
        shown = _arrow_output(lines[index:], is_print)
        if _is_code("\n".join(line.text for line in shown), is_print):
            return None
        code[index : index + len(shown)] = (Line("", line.number) for line in shown)
        outputs.append(_claim(shown, lead=">>> ", margin="... "))
        index += len(shown)
        if index < len(lines) and _is_output(lines[index].text):
            return None  # So the line above it is a prompt.
    return Transcript(code, tuple(outputs)) if outputs else None


def _last_statement(lines: list[Line]) -> ast.stmt | None:
    """That of the code's last line. None for prose."""
    sources = [piece.source for piece in read_code(lines, claims=False) if piece.source]
    tree = parse(sources[-1]) if sources else None
    return tree.body[-1] if tree and tree.body else None


def _arrow_output(lines: list[Line], is_print: bool) -> list[Line]:
    """The output that starts in the first line, without its marks."""
    shown: list[Line] = []
    margin = lines[0].indent
    for index, line in enumerate(lines):
        is_open = sum(bracket_balance(each.text) for each in shown) > 0
        mark = _ARROW.match(line.text) if is_print or is_open or not index else None
        if mark := mark or _DOTS.match(line.text):
            shown.append(Line(line.text[mark.end() :], line.number))
        elif (is_print and _is_output(line.text)) or (is_open and _is_inside(line, margin)):
            shown.append(Line(line.text[min(margin, line.indent) :], line.number))
        else:
            break
    return shown


def _is_inside(line: Line, margin: int) -> bool:
    """Whether a line goes on within brackets. The docs may forget to close one."""
    return not line.blank and (line.indent > margin or line.text.lstrip()[0] in ")]}")


def _is_output(text: str) -> bool:
    """Whether a line without a mark is neither blank, a comment, nor the start of a statement."""
    text = text.strip()
    if text[:1] in ("", "#"):
        return False
    opens = text.endswith((":", "(", "[", "{", ",", "\\")) and re.match(r"[\w@].*[ =(]", text)
    return text.startswith("Traceback") or not (opens or _is_code(text, False))


def _is_code(text: str, is_print: bool) -> bool:
    """Whether a text is what one types, and not what one is shown. A `print` may show any word."""
    tree = None if is_values(text) else parse(text)
    match tree.body if tree else []:
        case [] | [ast.AnnAssign(), *_]:
            return False
        case [ast.Expr(ast.Call(ast.Name(name)))] if name[0].isupper():
            return False
        case [ast.Expr(value), *others] if all(isinstance(it, ast.Expr) for it in others):
            marks = ast.Call if is_print else ast.Name | ast.BinOp
            return not text.startswith(("(", "[", "{")) and any(
                isinstance(part, marks) for part in ast.walk(value)
            )
    return True


def _ipython_session(lines: list[Line]) -> Transcript:
    code: list[Line] = []
    shown: list[list[Line]] = [[]]
    for line in lines:
        mark = IN.match(line.text)
        if mark:
            shown.append([])
        elif not shown[-1]:
            mark = _MORE.match(line.text)
        is_comment = line.text.startswith("#")
        if not mark and not is_comment and (shown[-1] or not line.blank):
            shown[-1].append(line)
        code.append(Line(line.text[mark.end() :] if mark else line.text * is_comment, line.number))
    return Transcript(code, tuple(map(_ipython_output, filter(None, shown))), _AS_IPYTHON)


def _ipython_output(lines: list[Line]) -> Claim:
    while lines[-1].blank:
        lines.pop()
    if error := next(filter(None, (_TRACEBACK.match(line.text) for line in lines)), None):
        # The last lines name the error. Those above draw its stack.
        named = re.compile(rf"{re.escape(error[1]) if error[1] else '[A-Za-z]+Error'}(?::|$)")
        starts = [index for index, line in enumerate(lines) if named.match(line.text)]
        return _claim(lines[starts[-1] :] if starts else [Line(error[1] or "", lines[-1].number)])
    mark = _OUT.match(lines[0].text)
    if mark and lines[1:] and not lines[0].text[mark.end() :].strip():
        return _claim(lines[1:])
    bare = [Line(_OUT.sub("", line.text, count=1), line.number) for line in lines]
    return _claim(bare, lead=mark[0] if mark else "", margin="")


def _claim(lines: list[Line], lead: str = "", margin: str = "") -> Claim:
    text = "\n".join(line.text.rstrip() for line in lines)
    return Claim(text, lines[0].number, lines[-1].number, lead=lead, margin=margin)
