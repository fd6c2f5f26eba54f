"""What directives and comments mean, whether reST or MyST spells them."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from docval.core.setting_types import suggest
from docval.gaps import wording
from docval.sources.code import directives
from docval.sources.code.blocks import Block, BlockKind, Directive, Problem, message
from docval.sources.code.plain_code import read_code
from docval.sources.code.prompts import starts_statement
from docval.sources.code.transcripts import IN
from docval.sources.includes import read_include
from docval.sources.listings import holds_python
from docval.sources.markup import Context, Element, Reader, first_prompt, inside_string, session
from docval.sources.source import Line, dedent
from docval.sources.switches import switch_of

_CODE_DIRECTIVES = {"code", "code-block", "code-cell", "sourcecode"}
#: Directives whose content is neither markup nor Python.
_OPAQUE = {"csv-table", "graphviz", "math", "mermaid", "parsed-literal", "raw", "raw-cell"}

_SHOWN = ("hide", "pyversion", "skipif", "trim-doctest-flags", "no-trim-doctest-flags")
#: The directives of `sphinx.ext.doctest`, with their options.
_TESTS: dict[str, tuple[BlockKind, tuple[str, ...]]] = {
    "doctest": ("prompts", (*_SHOWN, "options")),
    "testcode": ("testcode", _SHOWN),
    "testoutput": ("testoutput", (*_SHOWN, "options")),
    "testsetup": ("testsetup", ("skipif",)),
    "testcleanup": ("testcleanup", ("skipif",)),
}
_GATES = tuple(
    f"doctest-{name}{scope}"
    for name in ("skip", "requires", "remote-data")
    for scope in ("", "-all")
)
#: The directives that make or govern examples.
NAMES = (*_TESTS, *_GATES, "autograd-graph")

_GATE_COMMENT = re.compile(r"\s*(doctest-[a-z-]+)\s*(?:::(.*))?")
#: Sybil's way to hide code that is written to be run.
_INVISIBLE = re.compile(r"[\s;]*invisible-code-block:* *(\w+)\s*")
#: What the `ipython` directive takes above a line of input.
_PSEUDO_DECORATOR = re.compile(r"\s*@(suppress|verbatim|savefig|doctest|okexcept|okwarning)\b")
#: That directive imports these by itself.
_IPYTHON_IMPORTS = {"np": "import numpy as np", "plt": "import matplotlib.pyplot as plt"}


def read_element(element: Element, context: Context, reader: Reader) -> Iterable[Block]:
    """`reader` reads the markup that the directive stands in."""
    name = element.name
    if name in _TESTS:
        return _test(element, context)
    if name in _GATES:
        return _gate(element, context, reader)
    if name == "autograd-graph":
        expression = element.argument
        return [Block("graph", context.path, element.line, lines=(Line(expression, element.line),))]
    if name in ("include", "literalinclude"):
        return read_include(element, context, reader)
    if name == "code-cell" and context.read_cell:
        return context.read_cell(element, context)
    if name in _CODE_DIRECTIVES:
        language = element.argument or ("python" if name == "code-cell" else "")
        return [context.listing(language, element.body)]
    if name == "highlight":
        return [Block("highlight", context.path, element.line, language=element.argument.lower())]
    if name == "plot":
        return [context.listing("", element.body)]
    if name == "jupyter-execute":
        # Under `code-blocks`, only a fence that names Python runs.
        cell = context.listing("python" if context.reads_all else "", element.body)
        return [replace(cell, reason=wording.MARKED_RAISES if "raises" in element.options else "")]
    if name == "ipython":
        return [_ipython(element, context)]
    if name in _OPAQUE:
        return [context.listing(name, element.body)]
    if near := _near_miss(name):
        text = f"unknown directive {name!r}. Did you mean {near!r}?"
        return [context.error(element.line, text)]
    blocks = list(reader(element.body, context))
    if all(block.kind == "prose" for block in blocks) and holds_python(element.body):
        reason = f"plain code in `{name}`, a directive that docval does not run"
        return [replace(context.unrun(element.body[0].number, reason), lines=tuple(element.body))]
    return blocks


def _ipython(element: Element, context: Context) -> Block:
    """The site shows new outputs in place of those written here, so only a doctest claims any."""
    marks, lines = set(element.options), []
    is_session = any(IN.match(line.text) for line in element.body)
    decorator, is_claimed = "", False
    for line in element.body:
        if found := _PSEUDO_DECORATOR.match(line.text):
            marks.add(decorator := found[1])
        elif IN.match(line.text):
            is_claimed, decorator = "doctest" in (decorator, *element.options), ""
        is_output = is_session and not re.match(r"In ?\[| +\.{3,}:|#", line.text)
        lines.append(Line("", line.number) if found or (is_output and not is_claimed) else line)
    text = "\n".join(line.text for line in lines)
    imports = [code for name, code in _IPYTHON_IMPORTS.items() if re.search(rf"\b{name}\.", text)]
    head = [Line("In [0]: " * is_session + "; ".join(imports), element.line)] if imports else []
    listing = context.listing("python", head + lines)
    mark = min(marks & {"verbatim", "okexcept"}, default="")
    return replace(listing, reason=mark and f"marked `{mark}`")


@functools.lru_cache(1024)
def _near_miss(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name, NAMES, n=1, cutoff=0.85)), None)


def hidden_block(lines: list[Line], context: Context) -> Iterator[Block]:
    """Read a comment of the markup."""
    if lines and context.dialect.reads == "markup":
        if invisible := _INVISIBLE.fullmatch(lines[0].text):
            listing = context.listing(invisible[1], lines[1:])
            yield replace(listing, hidden=True, directives=(Directive("RUN"),))
            return
        if switch_of(lines[0].text):
            yield Block("switch", context.path, lines[0].number, lines=(lines[0],))
    for line in lines[:1]:
        gate = _GATE_COMMENT.fullmatch(line.text)
        if gate and (gate[2] is not None or gate[1].endswith("-all")):
            element = Element(gate[1], (gate[2] or "").strip(), {}, [], line.number)
            yield from read_element(element, context, lambda *_: ())
    first = first_prompt(lines)
    if first is None:
        return
    # `help()` shows the comments of a docstring.
    if context.dialect.reads == "text" or (context.dialect.reads == "markup" and not context.files):
        yield session(lines, context)
    else:
        text = "prompts in a comment do not run; use `testsetup`"
        problem = Problem("not-run", lines[first].number, text, "note", incidental=True)
        yield message(context.path, problem)


def _test(element: Element, context: Context) -> Iterator[Block]:
    kind, allowed = _TESTS[element.name]
    body = dedent(element.body)
    has_prompts = (first := first_prompt(body)) is not None
    # doctest-plus's `testsetup` holds prompts, and runs where it stands.
    if has_prompts and kind in ("testsetup", "testcleanup"):
        kind = kind if inside_string(body[:first]) else "prompts"
    if kind != "prompts" and context.dialect.reads == "text":
        yield context.note(element.line, f"this dialect does not run `{element.name}` blocks")
        return
    if kind == "prompts" and body and not has_prompts:
        text = "this `doctest` block has no `>>>` prompt; plain code goes in `testcode`"
        yield context.note(element.line, text)
    options = list(_test_options(element, allowed))
    skipif = element.options.get("skipif")
    block = Block(
        kind,
        context.path,
        body[0].number if body else element.line,
        lines=tuple(body),
        groups=tuple(filter(None, map(str.strip, element.argument.split(",")))) or ("default",),
        directives=tuple(item for item in options if isinstance(item, Directive)),
        skipif=skipif.text if skipif and skipif.text else None,
        problems=tuple(item for item in options if isinstance(item, Problem)),
    )
    if kind == "prompts":
        yield replace(block, pieces=session(body, context).pieces)
    elif kind == "testoutput":
        yield block
    else:
        yield replace(block, pieces=tuple(read_code(body, claims=False)))


def _test_options(element: Element, allowed: tuple[str, ...]) -> Iterator[Directive | Problem]:
    for key, value in element.options.items():
        if key not in allowed:
            text = f"`{element.name}` has no option {key!r}. {suggest(key, allowed)}"
            yield Problem("directive", value.number, text)
        elif key == "options":
            yield from directives.read_options(value.text, value.number)
        elif key == "pyversion":
            try:
                yield Directive("REQUIRES", True, directives.conditions(f"python{value.text}"))
            except ValueError:
                text = f"`:pyversion: {value.text}` is no version specifier, such as `>= 3.12`"
                yield Problem("directive", value.number, text)


def _gate(element: Element, context: Context, reader: Reader) -> Iterator[Block]:
    name, argument = element.name.removesuffix("-all"), element.argument
    if name == "doctest-remote-data":
        gate = Directive("REMOTE_DATA")
    elif name == "doctest-skip" and argument == "win32":
        gate = Directive("REQUIRES", True, ("not:win32",))
    elif name == "doctest-skip":
        gate = Directive("SKIP", True, (argument or f"marked {element.name}",))
    else:
        packages = re.split(r"[\s,]+", re.sub(r"\s*([<>=!~]=?)\s*", r"\1", argument))
        wanted = re.sub(r",package:(?=[<>=!~])", ",", ",".join(f"package:{p}" for p in packages))
        try:
            if not argument:
                raise ValueError("it names no package")
            gate = Directive("REQUIRES", True, directives.conditions(wanted))
        except ValueError as error:
            yield context.error(element.line, f"`{element.name}`: {error}")
            gate = Directive("SKIP", True, (f"marked {element.name}",))
    body = dedent(element.body)
    if element.name != name or not body:
        kind: BlockKind = "next" if element.name == name else "gate"
        yield Block(kind, context.path, element.line, directives=(gate,))
    # In MyST the content would be a quotation, but these directives show it as code.
    prompted = any(line.indent == 0 and starts_statement(line.text) for line in body)
    for block in [session(body, context)] if prompted else reader(body, context):
        yield replace(block, directives=(*block.directives, gate))
