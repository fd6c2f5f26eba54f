"""`pytest --docval`. pytest imports this module in every run, so it only declares the options."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("docval", "examples in the docs")
    group.addoption(
        "--docval",
        action="store_true",
        help="Check the examples in modules, pages and gallery scripts.",
    )
    group.addoption(
        "--docval-calls",
        action="store_true",
        help="With --docval, also hold docstrings against the calls that ordinary tests make.",
    )
    group.addoption(
        "--docval-mode",
        choices=("auto", "workers", "in-process"),
        default="auto",
        help="Where examples run. auto: in workers, unless fixtures, --pdb or --cov need them "
        "in pytest's process. Default: auto.",
    )
    group.addoption(
        "--docval-set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Override a setting of [tool.docval], such as offline=true. May be repeated.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "docval: an example from the docs, collected by --docval.")
    if config.getoption("docval"):
        from docval.frontends.pytest.plugin import register

        register(config)
    elif config.getoption("docval_calls"):
        raise pytest.UsageError("--docval-calls needs --docval")
