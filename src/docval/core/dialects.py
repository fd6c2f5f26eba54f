"""The rules on which doctest, Sphinx, doctest-plus, xdoctest and docval differ, as a table."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

#: Every on/off flag, by the tool that defined it. Directives with arguments are not flags.
FLAGS_BY_TOOL = {
    "doctest": (
        "DONT_ACCEPT_TRUE_FOR_1",
        "DONT_ACCEPT_BLANKLINE",
        "NORMALIZE_WHITESPACE",
        "ELLIPSIS",
        "SKIP",
        "IGNORE_EXCEPTION_DETAIL",
        "REPORT_UDIFF",
        "REPORT_CDIFF",
        "REPORT_NDIFF",
        "REPORT_ONLY_FIRST_FAILURE",
        "FAIL_FAST",
    ),
    "pytest": ("NUMBER", "ALLOW_UNICODE", "ALLOW_BYTES"),
    "doctestplus": (
        "FLOAT_CMP",
        "FIX",
        "IGNORE_OUTPUT",
        "IGNORE_OUTPUT_3",
        "IGNORE_WARNINGS",
        "SHOW_WARNINGS",
        "REMOTE_DATA",
    ),
    "xdoctest": ("NORMALIZE_REPR", "IGNORE_WHITESPACE", "IGNORE_WANT", "ASYNC"),
    "docval": ("RUN", "RAISES", "SURROGATE_GRAD", "NO_SYNC"),
}
FLAGS = frozenset(flag for flags in FLAGS_BY_TOOL.values() for flag in flags)


@dataclass(frozen=True)
class Grammar:
    """How prompts, outputs and directives are read."""

    #: Each `>>>` starts a statement, and only `# doctest:` beside one is a peer's directive.
    strict: bool = False
    #: It reads what the author meant: a body without prompts, an output that is out of line or has
    #: blank lines, plain code among prompts. A misspelled directive is an error.
    forgiving: bool = False
    #: A lone `...` under a statement is always its output.
    dots_are_output: bool = False
    #: An expression shows its value even with no output under it.
    always_echoes: bool = True
    #: A documented traceback may start on any line of an output.
    traceback_anywhere: bool = False
    #: A peer's directive that it does not know is only worth a note.
    tolerates_directives: bool = False
    #: The `style` option can make an example of each `Example` section.
    has_styles: bool = False
    #: Matches a first comment that switches a docstring off.
    disabling: re.Pattern[str] | None = None
    #: Finds a label that switches the block under it off.
    label: re.Pattern[str] | None = None


_DISABLING = r"#\s*(DISABLE|UNSTABLE|FAILING|SCRIPT|SLOW_DOCTEST|pytest\.skip)"
_LABEL = r"(?:DisableDoctest|DisableExample|SkipDoctest|Ignore|Script|Benchmark|Sympy):$"
_DOCTEST = Grammar(strict=True)
_DOCVAL = Grammar(
    forgiving=True,
    disabling=re.compile(_DISABLING + r"(?:_DOCTEST|D)?\s*(?:$|[:(-])"),
    label=re.compile(f"^{_LABEL}", re.IGNORECASE),
)
# xdoctest also takes sentences, such as "# Script the model" and "Run this script:".
_XDOCTEST = Grammar(
    dots_are_output=True,
    always_echoes=False,
    traceback_anywhere=True,
    tolerates_directives=True,
    has_styles=True,
    disabling=re.compile(_DISABLING, re.IGNORECASE),
    label=re.compile(_LABEL, re.IGNORECASE),
)


@dataclass(frozen=True)
class Dialect:
    #: The option flags that are on by default.
    flags: frozenset[str]
    #: `meaning` is docval's comparison; the others are the peers' comparisons of text.
    comparison: Literal["meaning", "doctest", "doctestplus", "xdoctest"]
    #: A statement with nothing under it claims to print nothing.
    silence_is_claim: bool
    #: A docstring sees its module's globals.
    module_globals: bool
    #: The example ends at its first undocumented error.
    stops_at_error: bool
    #: `markup` reads the examples that a reader sees; `sphinx` only directives and doctest blocks;
    #: `text` every prompt, in comments too, and no prompt-less directive.
    reads: Literal["markup", "sphinx", "text"]
    grammar: Grammar
    #: `attached` docstrings are those that objects have at run time. `all` adds those of
    #: attributes, and those that a decorator dropped. `source` are those under a header in a file.
    docstrings: Literal["all", "attached", "source"]
    #: A statement may `await` outside a function.
    top_level_await: bool = False
    #: In a folder it leaves out pages that start with `_`, and those in `docs/api` or `docs/_*`.
    skips_generated_pages: bool = False

    @property
    def is_peer(self) -> bool:
        """Whether it keeps another tool's verdicts, and so uses none of docval's own rules."""
        return self.comparison != "meaning"


DIALECTS = {
    "docval": Dialect(
        flags=frozenset({"ELLIPSIS"}),
        comparison="meaning",
        silence_is_claim=False,
        module_globals=True,
        stops_at_error=False,
        reads="markup",
        grammar=_DOCVAL,
        docstrings="all",
        top_level_await=True,
    ),
    "doctest": Dialect(
        flags=frozenset(),
        comparison="doctest",
        silence_is_claim=True,
        module_globals=True,
        stops_at_error=False,
        reads="text",
        grammar=_DOCTEST,
        docstrings="attached",
    ),
    "sphinx": Dialect(
        flags=frozenset({"ELLIPSIS", "IGNORE_EXCEPTION_DETAIL", "DONT_ACCEPT_TRUE_FOR_1"}),
        comparison="doctest",
        silence_is_claim=True,
        module_globals=False,
        stops_at_error=False,
        reads="sphinx",
        grammar=_DOCTEST,
        docstrings="all",
    ),
    "doctestplus": Dialect(
        flags=frozenset({"ELLIPSIS", "NORMALIZE_WHITESPACE", "FIX"}),
        comparison="doctestplus",
        silence_is_claim=True,
        module_globals=True,
        stops_at_error=False,
        reads="text",
        grammar=_DOCTEST,
        docstrings="attached",
        skips_generated_pages=True,
    ),
    "xdoctest": Dialect(
        flags=frozenset({"ELLIPSIS", "NORMALIZE_WHITESPACE", "NORMALIZE_REPR", "REPORT_UDIFF"}),
        comparison="xdoctest",
        silence_is_claim=False,
        module_globals=True,
        stops_at_error=True,
        reads="text",
        grammar=_XDOCTEST,
        docstrings="source",
        top_level_await=True,
    ),
}
