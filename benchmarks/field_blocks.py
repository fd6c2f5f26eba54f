"""Counts the Python blocks of the field benchmark's projects with other readers than docval's.

    python benchmarks/field_blocks.py [--reuse] [PROJECT | GROUP ...]

docutils reads reST and docstrings, mistune reads Markdown, and `json` reads notebooks. docval runs
with every statement marked SKIP, so it imports the modules and runs no example. Each block that
only one side has is listed. Gallery scripts and included scripts are left out.
"""

import argparse
import ast
import contextlib
import json
import re
import textwrap
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import docutils.core
import mistune
from docutils import nodes
from docutils.parsers.rst import Directive, directives
from field_projects import copied, read_table

REPORTS = Path(__file__).parent / "results" / "field-blocks"
PYTHON = {"python", "python3", "py", "pycon", "ipython", "ipython3", "doctest", "testcode"}
CODE = {"code", "code-block", "sourcecode"}
OPAQUE = {"math", "raw", "graphviz", "toctree", "autosummary", "testoutput", "csv-table"}


class AnyDirective(Directive):
    """Stands for every directive, so that no extension has to be loaded."""

    has_content = True

    def run(self):
        first, _, rest = self.block_text.partition("\n")
        argument = first.partition("::")[2].strip()
        body = re.sub(r"\A(?:\s*:[\w-]+:.*\n)*", "", textwrap.dedent(rest) + "\n")
        if self.name in CODE or self.name in (
            "doctest",
            "testcode",
            "testsetup",
            "ipython",
            "plot",
        ):
            return [
                nodes.literal_block(body, body, language=argument if self.name in CODE else "py")
            ]
        parent = nodes.container()
        if self.name not in OPAQUE:
            self.state.nested_parse(self.content, self.content_offset, parent)
        return [parent]


def rst_blocks(text):
    directives.directive = lambda *_: (AnyDirective, [])
    options = {"report_level": 5, "halt_level": 5, "_disable_config": True}
    for node in docutils.core.publish_doctree(text, settings_overrides=options).findall():
        is_block = isinstance(node, nodes.literal_block | nodes.doctest_block)
        if is_block and not isinstance(node.parent, nodes.system_message):
            yield node.get("language", ""), node.astext()


def markdown_blocks(text):
    pending = mistune.create_markdown(renderer=None)(text)
    while pending:
        token = pending.pop(0)
        pending[:0] = token.get("children", ())
        if (
            token["type"] == "block_code"
            and token.get("style") == "indent"
            and "```" in token["raw"]
        ):
            yield from markdown_blocks(token["raw"])  # An admonition of MkDocs.
        elif token["type"] == "block_code":
            yield re.match(r"\W*(\w*)", token.get("attrs", {}).get("info", ""))[1], token["raw"]


def docstring_blocks(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
            first, _, rest = node.value.value.expandtabs().partition("\n")
            doc = f"{first.strip()}\n{textwrap.dedent(rest)}"
            if re.search(r"^ *```", doc, re.MULTILINE):
                yield from markdown_blocks(re.sub(r"(?m)^ +(?=```)", "", doc))
            elif "::" in doc or ">>>" in doc:
                # As napoleon does, part a heading from what it holds.
                yield from rst_blocks(re.sub(r"(?m)^( *[A-Z][\w ]*:)$", "\n\\1\n", doc))


def notebook_blocks(text):
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        yield from [("python", source)] if cell["cell_type"] == "code" else markdown_blocks(source)


READERS = {".rst": rst_blocks, ".md": markdown_blocks, ".mdx": markdown_blocks}
READERS |= {".py": docstring_blocks, ".pyi": docstring_blocks, ".ipynb": notebook_blocks}


def is_python(language, code):
    if language.lower() in PYTHON or (not language and re.search(r"(?m)^\s*>>> ", code)):
        return bool(re.search(r"(?m)^\s*(?!>>> *#|>>>\s*$)[^#\s]", code))
    with contextlib.suppress(SyntaxError, ValueError):
        kinds = ast.Call | ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
        tree = ast.parse(textwrap.dedent(code))
        return not language and any(isinstance(node, kinds) for node in ast.walk(tree))
    return False


def spans(file):
    """The lines of each Python block, found by its text. Blocks come in any order."""
    text = file.read_text(encoding="utf-8-sig")
    lines = [re.sub(r'[\s\\"]|\\n",?$|",?$', "", line) for line in text.split("\n")]
    taken = set()
    for language, code in READERS[file.suffix](text):
        if not is_python(language, code):
            continue
        own = [re.sub(r'[\s\\"]', "", line) for line in code.strip().split("\n")]
        fits = {
            start: sum(map(str.__eq__, own, lines[start : start + len(own)]))
            for start, line in enumerate(lines)
            if own[0] in line and start not in taken
        }
        taken.add(start := max(fits, key=fits.get, default=0))
        yield range(start, start + len(own) + 1)  # From the line above, which opens it.


def files_of(copy, part):
    """Those that docval was given, without gallery scripts and what it is documented to leave."""
    for name in copy.paths(part):
        top = (
            copy.root / name.removeprefix("--module=").replace(".", "/")
            if "=" in name
            else copy.root / name
        )
        for file in sorted(top.rglob("*")) if top.is_dir() else [top]:
            is_left = file.name in ("setup.py", "conf.py", "__main__.py")
            is_script = part == "pages" and file.suffix == ".py"
            if file.suffix in READERS and file.is_file() and not is_left and not is_script:
                yield file


def compare(copy, part, report):
    found = defaultdict(list)
    for block in report["unrun_blocks"]:
        if not (part == "pages" and block["path"].endswith(".py")):
            found[block["path"]].append(block["line"])
    counts = Counter(found=sum(map(len, found.values())))
    for file in dict.fromkeys(files_of(copy, part)):
        path = file.relative_to(copy.root).as_posix()
        for span in spans(file):
            counts["independent"] += 1
            if (line := next((it for it in found[path] if it in span), None)) is not None:
                found[path].remove(line)
                counts["both"] += 1
            else:
                show("not docval", file, path, span.start + 1)
    for path, lines in found.items():
        for line in lines:
            show("only docval", copy.root / path, path, line)
    return counts


def show(side, file, path, line):
    lines = file.read_text().split("\n") if file.is_file() else []
    print(f"  {side}: {path}:{line}: {''.join(lines[line - 1 : line]).strip():.70}")


def summary(counts):
    return (
        f"{counts['found']} found, {counts['independent']} independently, {counts['both']} by both"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="PROJECT | GROUP")
    parser.add_argument("--reuse", action="store_true", help="keep docval's earlier reports")
    parser.add_argument("--commit", help="run docval as it was at this commit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    REPORTS.mkdir(parents=True, exist_ok=True)
    totals = Counter()
    for project in read_table().values():
        if not project.source and not project.repository:  # It has no files in its copy.
            continue
        if options.names and not {project.name, project.group} & {*options.names}:
            continue
        with copied(project, options.commit) as copy:
            settings, kept = copy.root / "pyproject.toml", REPORTS / f"{project.name}.toml"
            if not (options.reuse and kept.exists()):
                copy.init()
                skipping = '\n[[tool.docval.overrides]]\npaths = ["*"]\nflags = ["SKIP"]\n'
                kept.write_text(settings.read_text() + skipping)
            settings.write_text(kept.read_text())
            for part in project.parts:
                file = REPORTS / f"{project.name}.{part}.json"
                if not (options.reuse and file.exists()):
                    file.write_text(json.dumps(copy.check(copy.paths(part))[0]))
                report = json.loads(file.read_text())
                assert report["blocks"]["found"] == len(report["unrun_blocks"]), "an example ran"
                totals += (counts := compare(copy, part, report))
                print(f"{project.name}, {part}: {summary(counts)}", flush=True)
    print(f"All: {summary(totals)}")


if __name__ == "__main__":
    main()
