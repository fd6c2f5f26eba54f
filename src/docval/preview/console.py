"""How the commands that talk to services report trouble."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click

from docval.core.model import UsageError
from docval.preview.errors import ServiceError, log
from docval.preview.subject import NothingToDo


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(label + _inert(record.getMessage()), err=True)


@contextmanager
def reporting() -> Iterator[None]:
    handler = _Echo()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except NothingToDo as reason:
        click.echo(f"Not published: {reason}.")
    except UsageError as error:
        raise UsageError(_inert(str(error))) from None
    except ServiceError as error:
        raise click.ClickException(_inert(str(error))) from None
    finally:
        log.removeHandler(handler)


def _inert(message: str) -> str:
    """A message may quote a fork's file or report, and a runner obeys commands in its log."""
    return message.replace("##[", "## [").replace("\r", "\n").replace("\n", "\n  | ")
