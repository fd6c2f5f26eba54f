"""Tells whether an error comes from the absence of one of the `optional-packages`."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Iterable

#: Distributions whose import name cannot be guessed from their own.
_IMPORT_NAMES = {
    "beautifulsoup4": "bs4",
    "opencv_python": "cv2",
    "opencv_python_headless": "cv2",
    "pillow": "PIL",
    "pywavelets": "pywt",
    "scikit_image": "skimage",
    "scikit_learn": "sklearn",
}
_DECORATION = re.compile(
    r"^(?:pytorch_|python_|py(?=yaml|nrrd|zmq))|_(?:python|cpu|gpu|cu\w*\d\w*)$"
)
_ABSENCE = re.compile(r"install|import|require[sd]|not (?:be )?(?:found|available)", re.IGNORECASE)


def import_names(package: str) -> set[str]:
    """The names under which a distribution, or a top-level module, may be imported."""
    written = re.sub(r"[-.]", "_", package)
    name = written.lower()
    return {written, name, _IMPORT_NAMES.get(name) or _DECORATION.sub("", name)}


def absent_package(error: BaseException, optional: Iterable[str]) -> str | None:
    """The reason to skip, where an error or its cause says that an optional package is missing."""
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None:
            break
        words = _blamed_words(cause)
        for package in optional if words else ():
            names = import_names(package)
            if words & {package.lower(), *map(str.lower, names)} and not any(map(_exists, names)):
                return f"needs the package {package}"
        cause = cause.__cause__ or cause.__context__
    return None


def _blamed_words(error: BaseException) -> set[str]:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return {error.name.partition(".")[0].lower()}
    # A library's own guard names the package in words: "h5py is not installed".
    text = " ".join(argument[:2000] for argument in error.args if isinstance(argument, str))
    if isinstance(error, ImportError):
        is_guard = not text.startswith("cannot import name")
    else:
        is_guard = not isinstance(error, NameError | TypeError) and bool(_ABSENCE.search(text))
    return set(re.findall(r"\w[\w-]*", text.lower())) if is_guard else set()


def _exists(name: str) -> bool:
    if name in sys.modules:
        return sys.modules[name] is not None
    return name.isidentifier() and importlib.util.find_spec(name) is not None
