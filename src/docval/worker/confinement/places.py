"""The folders that a confined example may write to, and the files that it may not read."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from docval.core.config import Settings
from docval.core.paths import lies_in
from docval.worker.confinement.rules import Place

#: Caches that lie outside the user's cache folder, or may: the variable, and the usual place.
_CACHES = {
    "TORCH_HOME": None,
    "TORCH_EXTENSIONS_DIR": None,
    "HF_HOME": None,
    "HF_HUB_CACHE": None,
    "HF_DATASETS_CACHE": None,
    "NUMBA_CACHE_DIR": None,
    "TRITON_CACHE_DIR": "~/.triton",
    "CUDA_CACHE_PATH": "~/.nv",
    "MPLCONFIGDIR": "~/.matplotlib" if os.uname().sysname == "Darwin" else "~/.config/matplotlib",
}
#: In the home folder.
_CREDENTIALS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".kaggle"),
    *(".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh", ".huggingface"),
)


def cache_home() -> str:
    return os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


def places(settings: Settings, own: list[Path]) -> dict[str, Place]:
    """Landlock needs each to exist, so missing ones are made."""
    caches = [cache_home(), *filter(os.path.isdir, ["/dev/shm"])]
    for variable, usual in _CACHES.items():
        if usual and not os.path.isdir(usual := os.path.expanduser(usual)):
            os.environ.setdefault(variable, os.path.join(caches[0], "docval", variable.lower()))
        caches += filter(None, [os.environ.get(variable) or usual])
    found: dict[str | Path, Place] = dict.fromkeys(caches, Place.CACHE)
    found |= {settings.root: Place.READ_ONLY}
    found |= dict.fromkeys(settings.writable, Place.SHARED)
    compiled = filter(None, [os.environ.get("TORCHINDUCTOR_CACHE_DIR")])
    found |= dict.fromkeys([*own, *compiled, "/dev", "/proc"], Place.OWN)
    real = {
        os.path.realpath(settings.root / os.path.expanduser(path)): place
        for path, place in found.items()
    }
    for path in real:
        if path != "/proc" and not os.path.exists(path):
            with contextlib.suppress(OSError):
                os.makedirs(path)
    return real


def credentials(places: dict[str, Place]) -> tuple[str, ...]:
    """Those that exist, unless the `writable` setting names them."""
    hub = os.environ.get("HF_HOME") or os.path.join(cache_home(), "huggingface")
    paths = [os.path.expanduser(f"~/{name}") for name in _CREDENTIALS]
    paths += [os.path.join(hub, name) for name in ("token", "stored_tokens")]
    named = [path for path, place in places.items() if place is Place.SHARED]
    real = (os.path.realpath(path) for path in paths if os.path.exists(path))
    return tuple(path for path in real if not any(lies_in(path, folder) for folder in named))
