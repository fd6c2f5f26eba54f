"""Tells the author's own words from a stale output, so that `fix` does not delete them.

A claim runs to the next blank line or prompt, and so may take in a remark, a `Returns:` section or
more code. Where a part of it resembles nothing in the new output and reads like one of these, the
claim is left alone.
"""

from __future__ import annotations

import difflib
import re

_QUOTED = re.compile(r"""(?<!\w)[rbu]?(?:'[^'\n]*'|"[^"\n]*")""")
#: Brackets with no others inside. An aside, as in `3 (roughly)`, is not among them.
_BRACKETED = re.compile(
    r"(?<![\w.])[\w.]++\([^()]*\)|(?<!\S )(?<!\S  )\([^()]*\)|\((?![a-zA-Z])[^()]*\)"
    r"|\[[^\[\]]*\]|\{[^{}]*\}|<[a-zA-Z][^<>]*>"
)
_DEEPEST = 20
_WORD = re.compile(r"(?<![\w.])(?!(?:True|False|None|nan|inf)\b)[^\W\d]\w*")
_REMARK = re.compile(r"(?:(?<!\S)(?:#|//|<-+|--|\u2190) ?|(?<=\S)(?: \(| {2,}\(?))[^\W\d].*")
#: The end of a heading or sentence, a heading's underline, or a statement.
_NO_OUTPUT = re.compile(r"[^\W\d][:.]$|^[-=~^]{3,}$| = |^(?:assert|import|del)\b")
_CALL = re.compile(r"\s*([a-z_][\w.]*\()")


def authors_text(stale: str, new: str) -> str | None:
    """The first line of `stale` that holds more than an output."""
    lines, old, now = stale.split("\n"), _outside_values(stale), _outside_values(new)
    new_words = set(_WORD.findall("\n".join(now)))
    has_remarks = any(map(_REMARK.search, now))
    new_forms = set(map(_form, new.split("\n")))
    for index, (line, loose) in enumerate(zip(lines, old, strict=True)):
        # A comment may also stand inside the brackets of a value.
        if "#" not in new and " # " in _QUOTED.sub("0", line):
            return line.strip()
        words = _WORD.findall(loose)
        remark = _REMARK.search(loose)
        if remark and not has_remarks and not new_words.issuperset(_WORD.findall(remark[0])):
            return line.strip()
        if index == 0 and new.strip():
            # It stands for the new first line, unless it has words where that has only a value.
            suspect = bool(words) and len(line.split()) > 2 and not _WORD.search(now[0])
            if suspect and not new_words.issuperset(words):
                return line.strip()
            continue
        call = _CALL.match(line) if loose.strip() == "0" else None
        is_code = call is not None and call[1] not in new and call[1] not in lines[0]
        suspect = len(words) > 1 or is_code or bool(_NO_OUTPUT.search(loose.strip()))
        if suspect and not difflib.get_close_matches(_form(line), new_forms, n=1):
            return line.strip()
    return None


def _outside_values(text: str) -> list[str]:
    """Each line, with a `0` in place of each string, call and bracket."""
    text = _QUOTED.sub("0", text)
    for _ in range(_DEEPEST):
        text, count = _BRACKETED.subn(lambda match: "\n0" * match[0].count("\n") or "0", text)
        if not count:
            break
    return text.split("\n")


def _form(line: str) -> str:
    return re.sub(r"\d+", "0", line.strip())
