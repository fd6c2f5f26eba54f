"""Keeps the values of secrets out of all that docval prints or stores.

Results are judged on the real text and masked afterwards, so masking changes no verdict. By then
a message may have cut or wrapped a token, so any long piece of one is masked too.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import functools
import os
import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

T = TypeVar("T")

MASK = "[masked]"
#: Shorter values, such as `true`, are too likely to stand in a text for another reason.
_SHORTEST = 8
_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)|CREDENTIAL|APIKEY)S?(?![A-Z])"
    r"|(?<![A-Z])(?:KEYS?|AUTH|AUTHORIZATION|PASS|PAT|COOKIE|DSN|WEBHOOK|JWT)(?![A-Z])"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*+:([^\s/@]++)@")
#: Tokens that services mark with a prefix. An example may have read one from a file.
_PREFIX = re.compile(r"hf_|gh[pousr]_|github_pat_|glpat-|pypi-Ag|sk-|xox[abprs]-|AKIA")
_MARKED = re.compile(
    rf"(?<![\w-])(?:{_PREFIX.pattern})"
    r"(?=[\w-]{0,200}[A-Z])(?=[\w-]{0,200}[a-z\d])[\w-]{16,}"
)
#: A part of a value that is no word of any language.
_RANDOM = re.compile(r"(?=[\w+-]{0,64}(?:\d|[a-z][A-Z]))[\w+-]{12,}")
_LONG_WORD = re.compile(rf"[\w+-]{{{_SHORTEST},}}")
#: Fields that other code matches on. They hold docval's own words, or names from the project.
_KEYS = frozenset({"id", "path", "names", "kind", "status", "state", "code", "fingerprint"})

_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *(["']?)(.*?)\2(?: +#.*)? *$""", re.M)

_from_files: set[str] = set()


def is_secret(name: str) -> bool:
    """Whether a variable's name marks its value as a secret."""
    return bool(_NAME.search(name.upper()))


def values_in(variables: Mapping[str, str]) -> frozenset[str]:
    # `SSH_AUTH_SOCK` and `HF_TOKEN_PATH` say where a secret is, and hold none.
    named = (value for name, value in variables.items() if is_secret(name))
    values = [value.strip() for value in named if not os.path.exists(value)]
    values += [it for value in variables.values() for it in _URL_PASSWORD.findall(value)]
    return frozenset(value for value in values if len(value) >= _SHORTEST)


def read_dotenv(root: Path) -> None:
    """Mask the secrets of a project's `.env` too, which its code may load in a worker."""
    for file in filter(Path.is_file, (root / ".env", root / ".env.local")):
        with contextlib.suppress(OSError):
            rows = _ASSIGNMENT.findall(file.read_text("utf-8-sig", "replace"))
            _from_files.update(values_in({name: value for name, _, value in rows}))


def masked(value: T) -> T:
    """A copy of plain data, with `MASK` for each secret in any of its strings."""
    # Every result comes through here, and decoding the variables costs more than all the rest.
    variables = tuple(vars(os.environ).get("_data", os.environ).items())
    masker = _masker(_values_in_encoded(variables).union(_from_files))
    return cast(T, masker.walk(value)) if masker.may_find(value) else value


@functools.lru_cache(maxsize=2)
def _values_in_encoded(variables: tuple[tuple[bytes, bytes], ...]) -> frozenset[str]:
    return values_in({os.fsdecode(name): os.fsdecode(value) for name, value in variables})


def holds_secret(value: object) -> bool:
    """Quicker than `masked` for bulky data."""
    text = pickle.dumps(value).decode(errors="replace")
    return masked(text) != text


def _spellings(value: str) -> Iterator[str]:
    yield from (value, repr(value)[1:-1], quote(value, "", errors="surrogateescape"))
    for shift in range(3):  # In an HTTP header, a user's name of any length precedes it.
        yield base64.b64encode(b"\0" * shift + os.fsencode(value)).decode()[4 * bool(shift) : -4]


class _Masker:
    def __init__(self, values: frozenset[str]) -> None:
        whole = {text for value in values for text in _spellings(value) if len(text) >= _SHORTEST}
        self._whole = whole
        self._pieces = {
            part[start : start + _SHORTEST]
            for text in whole
            for part in _RANDOM.findall(text)
            for start in range(len(part) - _SHORTEST + 1)
        }

    def may_find(self, value: object) -> bool:
        """One search through all of a value's strings, which is far quicker than a walk."""
        data = pickle.dumps(value)
        texts = (text.encode(errors="surrogatepass") for text in (*self._whole, *self._pieces))
        return bool(_PREFIX.search(data.decode("latin1"))) or any(text in data for text in texts)

    def _mask(self, text: str) -> str:
        spans = [match.span() for match in _MARKED.finditer(text)]
        for value in (value for value in self._whole if value in text):
            spans += (match.span() for match in re.finditer(re.escape(value), text))
        for word in _LONG_WORD.finditer(text) if self._pieces else ():
            starts = range(word.start(), word.end() - _SHORTEST + 1)
            spans += ((i, i + _SHORTEST) for i in starts if text[i : i + _SHORTEST] in self._pieces)
        pieces, position = [], -1
        for start, end in sorted(spans):
            if start > position:
                pieces += [text[max(position, 0) : start], MASK]
            position = max(position, end)
        return "".join(pieces) + text[max(position, 0) :]

    def walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._mask(value) if len(value) >= _SHORTEST else value
        if type(value) in (tuple, list, set, frozenset):
            return type(value)(map(self.walk, value))
        if type(value) is dict:
            return {self.walk(key): self.walk(item) for key, item in value.items()}
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return value
        names = (field.name for field in dataclasses.fields(value) if field.name not in _KEYS)
        old = {name: getattr(value, name) for name in names}
        changed = {name: new for name, item in old.items() if (new := self.walk(item)) != item}
        return dataclasses.replace(value, **changed) if changed else value


_masker = functools.lru_cache(maxsize=2)(_Masker)
