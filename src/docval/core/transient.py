"""What differs between two runs of one failure: times, temporary names, ports and the like."""

from __future__ import annotations

import re

_HOST = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[?::1?\]?)"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d++)?"
_TRANSIENT = re.compile(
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


def without_transients(text: str) -> str:
    return _TRANSIENT.sub("\0", text)
