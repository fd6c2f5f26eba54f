"""The main module of a process that an example spawns, such as a DataLoader worker.

It repeats the example's imports and definitions, so that its classes unpickle here, and none of
its work, which would spawn processes again.
"""

from __future__ import annotations


def _define(namespace: dict[str, object]) -> None:
    import ast
    import contextlib
    import importlib
    import json
    import os
    from pathlib import Path

    from docval.worker.script import DEFINITIONS_VARIABLE

    if DEFINITIONS_VARIABLE not in os.environ:
        return
    example = json.loads(Path(os.environ[DEFINITIONS_VARIABLE]).read_text())
    if example["module"]:
        inherited = vars(importlib.import_module(example["module"]))
        namespace.update({name: inherited[name] for name in inherited if name[:2] != "__"})
    nodes: list[ast.stmt] = []
    for source in example["sources"]:
        with contextlib.suppress(SyntaxError):
            nodes += ast.parse(source).body

    definitions = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    needed: set[str] = set()
    kept = []
    # Definitions first, then backwards through the assignments that they depend on.
    ordered = sorted(nodes, key=lambda node: isinstance(node, definitions))
    for node in reversed(ordered):
        names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
        bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        assigns = isinstance(node, ast.Assign | ast.AnnAssign)
        if isinstance(node, definitions) or (assigns and bound & needed):
            parameters = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
            needed |= {name.id for name in names} - bound - parameters
            kept.append(node)
    for node in sorted(kept, key=nodes.index):
        with contextlib.suppress(Exception):  # It failed in the example too, and is reported there.
            exec(compile(ast.Module([node], []), "<example>", "exec"), namespace)


if __name__ == "__mp_main__":
    _define(globals())
