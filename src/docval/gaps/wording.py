"""Every reason for which a statement or a claim is not checked, and the hints that go with them."""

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
