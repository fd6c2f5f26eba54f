"""Reads sources in this process, and sums up what was collected."""

import sys
import textwrap

from docval.core.config import Settings
from docval.sources import discover, docstrings, formats, script
from docval.worker.facts import load_documented


class Reader:
    def __init__(self, root):
        self.root = root

    def settings(self, **values):
        return Settings(self.root, **values)

    def write(self, name, text):
        """Bytes are written as they are. Text is dedented, and its first line shown is line 1."""
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, str):
            text = textwrap.dedent(text).removeprefix("\n").encode()
        file.write_bytes(text)
        return file

    def pages(self, text, name="page.rst", **values):
        return formats.read(self.write(name, text), self.settings(**values))

    def page(self, text, name="page.rst", **values):
        (example,) = self.pages(text, name, **values)
        return example

    def script(self, text, **values):
        return script.read_script(self.write("plot_a.py", text), self.settings(**values))

    def modules(self, *paths, walk=None, **values):
        """The docstrings under paths or in a package, by id, imported afresh."""
        settings = self.settings(**values)
        if walk:
            sources = discover.walk(walk, settings)
        else:
            sources = discover.discover([self.root / p for p in paths or ["."]], settings).modules
        self.forget()
        found = docstrings.collect_modules(
            sources, settings, lambda it: load_documented(it, settings)
        )
        return {example.id: example for example in found}

    def docstring(self, text, **values):
        """The example of a module's docstring. Its first line is line 2."""
        body = textwrap.dedent(text).removeprefix("\n")
        self.write("sample.py", f'r"""Sample.\n{body}"""\n'.encode())
        return self.modules("sample.py", **values)["sample"]

    def forget(self):
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.root)):
                del sys.modules[name]


def shown(example):
    """Each statement's line, source and claim."""
    return [(s.line, s.source, s.claim and s.claim.text) for s in example.statements]


def sources(example):
    return [statement.source for statement in example.statements]


def faults(example):
    return [(finding.code, finding.severity, finding.line) for finding in example.findings]


def reader_in(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    reader = Reader(tmp_path.resolve())
    yield reader
    reader.forget()
