"""Every use of Sphinx's private names. `tests/frontends/sphinx/test_private.py` pins them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.domains.std import StandardDomain


def given_values(config: Config) -> dict[str, Any]:
    """What `conf.py` and `-D` set, whether or not an extension has registered the name."""
    return {**config._raw_config, **config.overrides}


def allow_in_toctrees(docname: str, title: str) -> None:
    """Let a toctree list a page that has no source, as it can list `genindex`."""
    StandardDomain._virtual_doc_names[docname] = (docname, title)


@contextlib.contextmanager
def warnings_forgiven(app: Sphinx) -> Iterator[None]:
    """Warnings logged meanwhile are shown, but do not make `-W` fail the build."""
    count, raising = app._warncount, app._fail_on_warnings
    yield
    if raising:
        app._warncount = count
