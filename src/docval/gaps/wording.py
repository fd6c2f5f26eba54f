"""The reasons for which a block, a statement or a claim is not checked."""

from __future__ import annotations

from docval.core.gaps import Gap, Need

#: By need. `{}` stands for what is lacking.
_REASONS = {
    Need.NAME: "a fragment: nothing defines `{}`",
    Need.PACKAGE: "needs the package {}",
    Need.EXTRA: "needs the package {}",
    Need.FILE: "needs the file {}",
    Need.PROGRAM: "needs the program {}",
    Need.VARIABLE: "needs the environment variable {}",
    Need.NETWORK: "needs the network, which plain code gets with `offline = false`",
    Need.CREDENTIAL: "needs the secret {0}, which it gets with `REQUIRES(env:{0})`",
    Need.WRITE: "would change {}, which the `writable` setting does not list",
    Need.SHELL: "`{}` does not run",
    Need.DIRECTIVE: "{}",
}
#: Gaps that have words of their own.
_PHRASES = {
    (Need.PLACEHOLDER, ""): "a fragment with a placeholder",
    (Need.PLACEHOLDER, "not Python"): "a fragment that is not Python",
    (Need.PLACEHOLDER, "excerpt"): "a fragment of a loop or function",
    (Need.PLACEHOLDER, "signature"): "a signature, and not a call",
    (Need.PLACEHOLDER, "arguments"): "needs arguments on the command line",
    (Need.PLACEHOLDER, "input"): "needs input from the keyboard",
    (Need.EXTRA, "versions"): "shows the versions that are installed",
    (Need.DEVICE, ""): "needs another device",
    (Need.DEVICE, "choice"): "depends on which device there is",
    (Need.RANKS, ""): "needs a process group",
    (Need.RANKS, "waits"): "waits for another process",
    (Need.NETWORK, ""): "needs the network",
    (Need.WRITE, ""): "would change a file that the `writable` setting does not list",
    (Need.RERUN, ""): "it may vary, and a rerun would repeat an effect outside the example",
    (Need.SHELL, ""): "shell commands do not run",
    (Need.DIRECTIVE, ""): "the example leaves early",
    (Need.EARLIER_FAILURE, ""): "follows a statement that failed",
    (Need.EARLIER_FAILURE, "not reached"): "not reached",
}
#: For the conditions of `REQUIRES(...)`, by the word before their colon.
_CONDITIONS = {
    "module": "needs the module {}",
    "package": "needs {}",
    "env": "needs the environment variable {}",
    "not": "does not run with {}",
    "remote-data": "needs remote data",
}

# Why a block is not run.
NEEDS_SCOPE = 'plain code, which runs with `scope = "all"`'
NOT_OF_PEER = "plain code, which this dialect runs only with `code-blocks`"
HIDDEN_PROMPTS = 'hidden prompts, which run with `scope = "all"`'
INCLUDED = 'included by a docstring, and so runs with `scope = "all"`'
PROMPTS_IN_SCRIPT = 'prompts in the text of a script run with `scope = "all"`'
CODE_IN_SCRIPT = "plain code in the text of a script"
IN_NOTEBOOK_TEXT = "it stands in a notebook's text, not in a code cell"
IN_PARAGRAPH = "the sphinx dialect does not run prompts that continue a paragraph"
UNSEEN = "the block is generated, or stands where docval reads no examples"
SET_AT_RUN_TIME = "the xdoctest dialect leaves out docstrings that are set at run time"
MARKED_NOT_TO_RUN = "marked not to run"
MARKED_RAISES = "marked `:raises:`"
MARKED_MINUS_RUN = "marked -RUN"
WOULD_CHANGE_SCRIPT = "a prompt in the text that would change what the script goes on to use"
INTERRUPTED = "its stored run was interrupted"
EMPTY_SCRIPT = "the script holds no code"
SKIPPED_BY_PYTEST = "skipped by pytest"
NOT_IN_GALLERY = "the site's gallery does not hold it"
GALLERY_OFF = "the gallery's plot_gallery is off"
IGNORE_PATTERN = "the gallery's ignore_pattern leaves it out"
FILENAME_PATTERN = "the gallery's filename_pattern leaves it out"
COMPUTED_PATTERN = "conf.py computes the gallery's filename_pattern, which may leave it out"
EXPECTED_TO_FAIL = "the gallery's expected_failing_examples lists it"

# Why a claim is not compared.
RAISED = "the statement raised an error"
UNFINISHED = "the statement did not finish"
RANDOM_AND_UNFINISHED = "it may be random, and the example did not finish"
IGNORED = "output ignored by a directive"
ALL_CUT = "the docs cut the whole output"
ONLY_A_REMARK = "the docs show only a remark"
NEVER_RAN = "no example runs its line"
AUTOCAST = "autocast on a CUDA device decides it"

# Why a comment is unread.
UNKNOWN_FORM = "a part of it has no form that docval reads"
OTHER_KIND = "the code gives another kind of value"
OTHER_WORDS = "its words are not the output's"
SHOWS_NOTHING = "the code shows nothing"
MAYBE_NO_ERROR = "it may not mean that this code raises an error"
READING_NEEDS_A_RUN = "its reading depends on code that did not run"
SHAPE_COUNT = "it does not give one shape for each value of the statement"
MAYBE_ELEMENTS = "it may name the elements of a vector"
MAYBE_A_PART = "it has another rank than the result, and may be about a part"
MAYBE_AN_OPERAND = "it may be the shape of an operand"
MAYBE_A_RANGE = "it may be the range of the values"

# Why a reference section is not checked.
NO_SIGNATURE = "the object has no signature in Python"
UNPARSED = "no item could be parsed"
COMPUTED_ATTRIBUTES = "the class computes the names of its attributes"
NO_ERROR_SHOWN = "nothing shows an error that the object raises"
NOT_CALLED = "no example calls it"
NOT_SHOWN = "no call shows what it speaks of"
NOT_REPEATABLE = "its arguments cannot be copied, or fail without the test"


def reason(gap: Gap) -> str:
    if phrase := _PHRASES.get((gap.need, gap.what)):
        text = phrase
    elif gap.need is Need.CREDENTIAL and "/" in gap.what:
        text = f"needs the credentials in {gap.what}, which the `writable` setting does not list"
    elif gap.need is Need.DEVICE:
        kind, _, index = gap.what.upper().partition(":")
        article = "a" if kind == "CUDA" else "an"
        text = f"needs more {kind} devices" if index else f"needs {article} {kind} device"
    else:
        text = _REASONS[gap.need].format(gap.what)
    return f"{text}, by its spelling" if gap.guessed else text


def unmet(condition: str, device: str | None, memory: str | None) -> str:
    """Why `REQUIRES(...)` skips. `device` and `memory` are those that its other conditions name."""
    kind, _, argument = condition.partition(":")
    if condition.lower() == device:
        return reason(Gap(Need.DEVICE, device)) + (f" with {memory} of memory" if memory else "")
    if kind == "memory":
        return f"needs {argument} of {device.upper() + ' ' if device else ''}memory"
    return _CONDITIONS[kind].format(argument) if kind in _CONDITIONS else f"needs {condition}"


def supplied(name: str, line: str) -> str:
    return f"this excerpt uses `{name}` without an import, so it ran after `{line}`"
