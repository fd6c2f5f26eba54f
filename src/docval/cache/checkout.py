"""What two machines must agree on before one checks examples for the other."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.cache.content import Contents
from docval.cache.keys import installed_packages
from docval.core.config import Settings
from docval.core.model import Example
from docval.core.paths import is_installed


@dataclass(frozen=True)
class Checkout:
    #: The project's files and packages, as dependencies that `Contents` knows.
    sources: tuple[str, ...]
    #: The top-level folder or file of each installed package that is checked.
    installed: tuple[str, ...]

    @classmethod
    def of(cls, examples: Sequence[Example], settings: Settings) -> Checkout:
        tops = {example.module.top_level for example in examples if example.module}
        installed = set(filter(is_installed, tops))
        places = [Path(place) for place in tops - installed]
        places += [settings.root / e.path for e in examples if e.policy.in_own_folder]
        folders = {
            *map(Path, Contents(settings).folders),
            *(p.parent for p in places if p.suffix == ".py"),
        }
        for folder in folders:
            places += [*folder.glob("*.py"), *(p.parent for p in folder.glob("*/__init__.py"))]
        sources = {f"text:{settings.relative(place)}" for place in places}
        sources |= {f"glob:{pattern}" for pattern in settings.cache_inputs}
        return cls(tuple(sorted(sources)), tuple(sorted(installed)))

    def lies_in(self, folder: Path) -> bool:
        marks = [source.partition(":")[2] for source in self.sources] or ["pyproject.toml"]
        return any((folder / mark).exists() for mark in marks if not os.path.isabs(mark))

    def fingerprint(self, settings: Settings) -> dict[str, str]:
        """A digest of each source and package on this machine."""
        contents = Contents(settings)
        found = {source.partition(":")[2]: contents.value(source) for source in self.sources}
        for folder in self.installed:
            found[os.path.basename(folder)] = contents.value(f"installed:{folder}")
        return installed_packages() | found
