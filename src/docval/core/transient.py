"""What differs between two runs or machines: addresses, times, paths, ports and the like.

Stored known failures and preview indexes hold digests of text scrubbed with these patterns, so a
change to what one matches would invalidate them.
"""

from __future__ import annotations

import re

_HOST = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[?::1?\]?)"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d++)?"
_NUMBER = r"\d++(?:\.\d++)?(?:e[-+]?\d++)?"
_UNIT = r"(?:[mun\u00b5\u03bc]?s|secs?|(?:milli|micro|nano)?seconds?|min(?:ute)?s?|\w+/s|s/it)"
_LABEL = r"(?:time|elapsed|took|duration|latency|speed-?up)"

ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,16}\b")
#: Narrower, for comparing outputs, where another hexadecimal number is a claim.
OBJECT_ADDRESS = re.compile(r"(?<=\bat )0x[0-9a-fA-F]+\b|(?<!['\"\w])0x0*[5-7][0-9a-f]{11}\b")
#: Finds a string that holds a path or a date.
PATH_OR_DATE = re.compile(
    rf"(?:^b?'|\s)(?:~|\w:)?[/\\]|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M\b|{_MONTH})"
)
#: In a program's output only: in prose, "30 s" that becomes "60 s" is a change.
IN_BUILD_OUTPUT = re.compile(
    rf"""
    {ADDRESS.pattern}
    | [ ]{{0,20}}(?<![\w.]){_NUMBER}[ ]?{_UNIT}\b
    | \b\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d[\d:.,]*
    | \b\d{{1,2}}:\d\d:\d\d(?:\.\d+)?\b
    | \[[\d:]{{5,8}}&lt;[\d:?]{{1,8}}
    | /tmp/[\w.-]+
    | {_LABEL}(?:[ ](?:taken|used|\(\w{{1,7}}\)))?[ :=]{{1,9}}{_NUMBER}(?:[ ]?{_UNIT}\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IN_FAILURE = re.compile(
    rf"""
      \b0x[0-9a-f]{{8,}}+\b
    # Dates and times, then seconds or finer units since 1970.
    | (?<!\d)(?<!\d\.)20\d\d([-/_]?)[01]\d\1[0-3]\d
      (?:[ T_-][0-2]\d[:_-]?\d\d(?:[:_-]?\d\d(?:[.,]\d++)?)?)?(?!\d)
    | \b[a-z]{{3}},?[ ](?:{_MONTH}[ ]+\d\d?[ ]{_CLOCK}[ ]\d{{4}}|\d\d?[ ]{_MONTH}[ ]\d{{4}})
    | \b{_CLOCK}
    | \bdatetime\((?:\d++,[ ]){{4,6}}\d++
    | (?<![\d.])1[6-9]\d{{8}}(?:\d{{3}}){{0,3}}(?:\.\d++)?(?!\d)
    # A measured duration has decimals; `30 s` is more likely a limit.
    | (?<![\w.])\d++\.\d++(?:e-\d++)?[ ]?(?:[mun\u00b5]?s|secs?|(?:milli)?seconds)\b
    # Temporary files and folders, and the folder of a checkout.
    | (?<![\w.])(?:/private)?(?:/var/folders/[\w+-]++/[\w+-]++/T|(?:/var)?/tmp|/dev/shm)
      (?:/pytest-of-[\w.-]++)?/[\w.+@-]++
    | \btmp[a-z0-9_]{{8}}\b
    | (?<![\w./])(?:/[\w.+@-]++(?=/))++
    # Ports, processes, threads, `id()`, UUIDs and random tokens.
    | (?<![\w.]){_HOST}(?::|['"],[ ])\d{{4,5}}\b
    | \b(?:port|pid(?:\(s\))?|(?:process|thread)[ _]id)[ =:\#(-]{{1,3}}\d++
    | \b(?:process|thread)[ =:\#(-]{{1,3}}\d{{4,}}
    | \b(?:9\d|1[0-4]\d)\d{{12}}\b
    | (?<![a-z0-9])[0-9a-f]{{8}}(?:-?[0-9a-f]{{4}}){{3}}-?[0-9a-f]{{12}}(?![a-z0-9])
    """,
    re.VERBOSE | re.IGNORECASE,
)


_MODULE = re.compile(r"<module ('[\w.]++')(?: from [^>\n]{1,1000}| \((?:frozen|built-in)\))>")
_INSTALLATION = re.compile(
    r"(?<![\w./\\~])(?:~|[A-Z]:)?[/\\][^\s'\"]{0,500}(?:(?:site|dist)-packages|lib/python3\.\d++)(?=[/\\])"
)


def without_transients(text: str) -> str:
    """An error's text, blanked where two runs of one failure may differ."""
    return _IN_FAILURE.sub("\0", text)


def portable(text: str, root: str = "") -> str:
    """An output with `...` for where modules are installed, and for the project's folder."""
    if len(root) > 1:
        text = re.sub(rf"(?<![\w./]){re.escape(root)}(?=/)", "...", text)
    if "<module " in text:
        text = _MODULE.sub(r"<module \1 from '...'>", text)
    return _INSTALLATION.sub("...", text) if "-packages" in text or "lib/python" in text else text
