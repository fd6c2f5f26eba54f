"""The only rules that judge by spelling. A report shows each gap from here as a guess."""

from __future__ import annotations

import builtins
import difflib
import os
import re
from collections.abc import Iterable

from docval.core.gaps import Gap, Need
from docval.core.import_lines import nearest_name
from docval.gaps.facts import Failure, Undefined

_STAND_IN = re.compile(r"(?i:path[/_ ]to[/_ ]|(?:\b|_)your[-_ ]\w|\bmy[-_]bucket)|<[\w -]+>")
_TOKEN = re.compile(r"<[a-z]{1,5}>|<[A-Z]{1,4}>")
_FILE_NAME = re.compile(r"[\w./~-]+\.[a-z]\w{0,10}")
_READERS_OWN = re.compile(r"(?:[Ss]ome|[Mm]y|[Yy]our|[Cc]ustom)[A-Z_]|(?:SOME|MY|YOUR)_")
_ANYONES = {"Model", "Net", "Network", "Module", "Encoder", "Decoder", "Dataset", "Config"}
_TWO_WORDS = re.compile(r"[A-Z]\w*[a-z][A-Z]|[A-Z]{2}[a-z]|[a-z]+_[a-z]+_[a-z]")
#: torch's compiled code says this much, and leaves no frame or argument that shows the device.
_NO_DEVICE = re.compile(r"invalid device (?:ordinal|id)|no accelerator|accelerator device when")
#: What compiled code does not raise for a missing file.
_ABOUT_VALUES = {"LookupError", "ValueError", "TypeError", "AttributeError", "AssertionError"}


def is_typo(undefined: Undefined) -> bool:
    """`wieghts` after `weights = ...`, and `pritn`."""
    name = undefined.name
    # `labels` after `label` is a slip within one block, and another variable elsewhere.
    distant = undefined.earlier - {f"{name}s", name.removesuffix("s")}
    shuffled = (known for known in vars(builtins) if sorted(known) == sorted(name))
    return any(is_slip(name, known) for known in (*undefined.nearby, *distant, *shuffled))


def is_projects_name(name: str) -> bool:
    """`WindowLoader` means the project's class. `Model` and `MyLoader` may be the reader's."""
    return bool(_TWO_WORDS.match(name)) and not _READERS_OWN.match(name)


def may_be_readers(name: str) -> bool:
    return name in _ANYONES or names_any_member(name)


def misspelt_project_name(undefined: Undefined) -> str | None:
    """`WindowLoader` for `WidowLoader`."""
    known = undefined.project_names if is_projects_name(undefined.name) else ()
    if undefined.in_prompt:  # Prompts leave variables to the reader, and seldom functions.
        return nearest_name(undefined.name, known)
    return next((name for name in known if is_slip(undefined.name, name)), None)


def has_near_miss(failure: Failure) -> bool:
    """`import troch`, or a load of `model.pth` from where `model.pt` was saved."""
    for lookup in (each for each in failure.lookups if each.uncaught and each.asked):
        name, others = os.path.basename(lookup.what), lookup.neighbours
        if lookup.need is Need.FILE and difflib.get_close_matches(name, others, cutoff=0.8):
            return True
        # `torchx` and `timm` are packages, so only swapped, dropped and doubled letters count.
        if lookup.need is Need.PACKAGE and any(
            is_slip(name, other) and set(name) <= set(other) for other in others
        ):
            return True
    return False


def names_any_member(name: str) -> bool:
    """Whether a name that a module lacks stands for any of its members: `losses.SomeLoss`."""
    return bool(_READERS_OWN.match(name))


def stand_in(texts: Iterable[str]) -> Gap | None:
    """`path/to/file` or `<your token>`, which the reader is to replace. `<pad>` is a token."""
    found = any(_STAND_IN.search(_TOKEN.sub("", text)) for text in texts if text.count(" ") < 5)
    return Gap(Need.PLACEHOLDER, guessed=True) if found else None


def guessed_gap(failure: Failure) -> Gap | None:
    """For an error that no evidence explains."""
    if _NO_DEVICE.search(failure.message.lower()):
        return Gap(Need.DEVICE, guessed=True)
    for text in failure.texts if not failure.types & _ABOUT_VALUES else ():
        # Compiled code looks for files where no hook sees it.
        if _FILE_NAME.fullmatch(text) and text in failure.message:
            return Gap(Need.FILE, text, guessed=True)
    # A comment such as `# ...` among the arguments stands for those that are left out.
    if "TypeError" in failure.types and re.search(r"#.*\.\.\..*\n", failure.source):
        return Gap(Need.PLACEHOLDER, guessed=True)
    return stand_in(failure.texts)


def is_slip(name: str, known: str) -> bool:
    """Whether `name` is `known` with one letter added, dropped, changed, or two swapped."""
    if min(len(name), len(known)) < 4 or name == known or abs(len(name) - len(known)) > 1:
        return False
    start = _shared(name, known)
    end = _shared(name[start:][::-1], known[start:][::-1])
    ours, theirs = name[start : len(name) - end], known[start : len(known) - end]
    if len(ours) == 2 and ours == theirs[::-1]:
        return ours.isalpha()
    # `loss2`, `w_k` and `patch` are other variables than `loss1`, `w_q` and `batch`.
    lone = "_" in name[start - 1 : start] and name[len(name) - end :][:1] in ("", "_")
    is_letter = (ours + theirs).isalpha() and (ours + theirs).islower()
    return len(ours) <= 1 and len(theirs) <= 1 and is_letter and start > 0 and not lone


def _shared(first: str, second: str) -> int:
    """The length of their common start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
