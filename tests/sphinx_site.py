"""A Sphinx project in a temporary folder, built as a user would build it."""

import html
import json
import re
import textwrap

from support import Project

GALLERY = """
    extensions += ["sphinx_gallery.gen_gallery"]
    sphinx_gallery_conf = {"examples_dirs": "../examples", "gallery_dirs": "gallery"}
"""


class Site(Project):
    def __init__(self, root, *conf):
        super().__init__(root)
        self.conf(*conf)
        self.write("docs/index.rst", "Home\n====\n\n.. toctree::\n   :glob:\n\n   **\n")

    def conf(self, *parts):
        head = "import os, sys\nsys.path.insert(0, os.path.abspath('../lib'))\n"
        head += "extensions = ['docval']\n"
        body = "".join(textwrap.dedent(part).strip("\n") + "\n" for part in parts)
        self.write("docs/conf.py", head + body)

    def script(self, name, text):
        """A gallery script whose text starts in line 5."""
        self.write("examples/GALLERY_HEADER.rst", "Gallery\n=======\n")
        head = f'"""\n{name}\n{"=" * len(name)}\n"""\n'
        self.write(f"examples/{name}.py", head + textwrap.dedent(text).removeprefix("\n"))

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def line_of(self, name, text):
        lines = (self.root / name).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def build(self, *arguments, builder="html", out=None, env=None):
        file = self.root.parent / f"{self.root.name}-report.json"
        file.unlink(missing_ok=True)
        run = self.python(
            *("-P", "-m", "sphinx", "--no-color", "-b", builder, "-D", f"docval_json={file}"),
            *("-d", "build/doctrees", *arguments, "docs", f"build/{out or builder}"),
            env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
        )
        run.report = json.loads(file.read_text()) if file.exists() else None
        return run

    def page(self, name, out="html"):
        return (self.root / "build" / out / f"{name}.html").read_text()

    def text(self, name):
        return plain(self.page(name))

    def marks(self, name, out="html"):
        found = re.findall(r'<div class="docval-line">.*?</span>(.*?)</span>', self.page(name, out))
        return [html.unescape(words) for words in found]


def plain(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def warned(run):
    """The file names and lines of docval's warnings."""
    found = re.findall(r"^\S*?([^/\s]+):(\d+): WARNING: ", run.output, re.MULTILINE)
    return sorted((name, int(line)) for name, line in found)


def rerun(run):
    return sorted(name for name, example in run.examples.items() if not example["cached"])
