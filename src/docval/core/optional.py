"""The names under which a distribution is imported."""

from __future__ import annotations

import re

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


def import_names(package: str) -> set[str]:
    """The names under which a distribution, or a top-level module, may be imported."""
    written = re.sub(r"[-.]", "_", package)
    name = written.lower()
    return {written, name, _IMPORT_NAMES.get(name) or _DECORATION.sub("", name)}
