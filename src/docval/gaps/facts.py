"""What a worker reports about a statement that raised, or that reads an undefined name."""

from __future__ import annotations

from dataclasses import dataclass

from docval.core.gaps import Gap, Need


@dataclass(frozen=True)
class Lookup:
    """A search for something that this machine lacks."""

    need: Need
    what: str
    #: Nothing handled it, so the statement's error is that of the search itself.
    uncaught: bool = False
    #: The error answers it: the `raise` stands in the `if` or `except` that made the search.
    answered: bool = False
    #: The error, or the condition under which it was raised, spells its name.
    named: bool = False
    #: The example spells its name.
    asked: bool = False
    #: The `optional-packages` setting lists it.
    optional: bool = False
    #: It is the project's package, or a file that belongs in it.
    is_projects: bool = False
    #: The packages that are installed, or the files that lie where this one should.
    neighbours: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failure:
    """An error that the docs do not show."""

    #: Its class, and the classes that it derives from.
    types: frozenset[str] = frozenset()
    message: str = ""
    #: The variable or attribute that was not found.
    name: str = ""
    #: What lacks that attribute is a module.
    on_module: bool = False
    #: The frame that raised belongs to the project's code, and not to the example or a library.
    in_project: bool = False
    #: It ended the import of one of the project's top-level packages.
    importing_project: bool = False
    #: The code gave up on purpose, and not because of an argument: `if not HAS_JAX: raise ...`.
    refused: bool = False
    lookups: tuple[Lookup, ...] = ()
    #: A write or a connection that docval stopped, or a command that it does not run.
    stopped: Gap | None = None
    #: The gap of an earlier statement that reaches this one.
    reached_by: Gap | None = None
    source: str = ""
    #: The strings that the statement holds, or reads from variables, and that name no file.
    texts: tuple[str, ...] = ()
    #: The statement is a call whose arguments are the callee's own parameters and defaults.
    repeats_signature: bool = False


@dataclass(frozen=True)
class Undefined:
    """A name that a statement reads and nothing has defined."""

    name: str
    #: The example removed it with `del`.
    deleted: bool = False
    in_prompt: bool = False
    #: The import that would give it as the statement uses it: from a module that the example
    #: has imported, or by a convention such as `np`.
    import_line: str | None = None
    #: The same, from a part of the project that the example has not imported.
    project_line: str | None = None
    #: The variables of its block and statement, and those of earlier blocks.
    nearby: frozenset[str] = frozenset()
    earlier: frozenset[str] = frozenset()
    #: The classes and functions of the project, and those that the example has.
    project_names: tuple[str, ...] = ()
