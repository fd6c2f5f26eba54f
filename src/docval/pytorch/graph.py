"""Draws a tensor's backward graph in Graphviz's DOT, without running hooks or unpacking anything.

Nodes have the classes `output`, `op`, `leaf` and `more`, and no colours, so a theme can style them.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import torch
from torch import Tensor

from docval.pytorch import private

MAX_NODES = 40
_MAX_SAVED = 4
_MAX_LINE = 48
_SHAPES = {
    "output": "shape=box, peripheries=2",
    "op": "shape=box, style=rounded",
    "leaf": "shape=ellipse",
    "more": "shape=box, style=dashed",
}


def grad_fn_of(tensor: Tensor) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError:  # A view that was made under no_grad and edited since.
        return None


def roots_in(values: Iterable[Any]) -> list[Any]:
    """The nodes among these values, and those of the tensors among them."""
    nodes = (grad_fn_of(value) if issubclass(type(value), Tensor) else value for value in values)
    return [node for node in nodes if hasattr(type(node), "next_functions")]


def walk(roots: Iterable[Any]) -> Iterator[Any]:
    """Each node once, nearest first."""
    # The dict keeps the nodes' Python objects, and so their identities, alive.
    seen = {id(root): root for root in roots}
    pending = deque(seen.values())
    while pending:
        node = pending.popleft()
        yield node
        for child, _ in node.next_functions:
            if child is not None and id(child) not in seen:
                seen[id(child)] = child
                pending.append(child)


def raw_saved(node: Any) -> dict[str, tuple[Any, ...] | None]:
    """A node's raw saved tensors by name; None for a list of them that was released."""
    found: dict[str, tuple[Any, ...] | None] = {}
    for attribute in dir(type(node)):
        if attribute.startswith(private.RAW_PREFIX):
            name = attribute.removeprefix(private.RAW_PREFIX)
            try:
                raw = getattr(node, attribute)
                found[name] = raw if isinstance(raw, tuple) else (raw,)
            except RuntimeError:
                found[name] = None
    return found


def draw(value: object, namespace: Mapping[str, object] | None = None) -> str:
    """Raises ValueError, with a message for the author, where there is no graph.

    Outputs and leaves are labelled with their names in `namespace`.
    """
    tensors: list[Any] = list(value) if isinstance(value, list | tuple) and value else [value]
    with private.hidden():
        roots = [_root(tensor) for tensor in tensors[:MAX_NODES]]
        nodes = list(itertools.islice(walk(roots), 100_000))
        shown = {id(node): f"n{i}" for i, node in enumerate(nodes[:MAX_NODES])}
        names = _names(namespace or {})
        lines = []
        for i, (tensor, root) in enumerate(zip(tensors, roots, strict=False)):
            lines += [
                _node(
                    f"out{i}", "output", [f"{names.get(id(tensor), 'output')} {_describe(tensor)}"]
                ),
                f"out{i} -> {shown[id(root)]}",
            ]
        for node in nodes[:MAX_NODES]:
            lines.append(_node(shown[id(node)], *_label(node, names)))
            targets = [(shown.get(id(c), "more"), c, n) for c, n in node.next_functions if c]
            edges = [
                (name, _edge(child, n) if name != "more" else "") for name, child, n in targets
            ]
            lines += [f"{shown[id(node)]} -> {name}{label}" for name, label in dict.fromkeys(edges)]
    if left := len(nodes) - len(shown):
        lines.append(_node("more", "more", [f"{left:,} more node{'s' * (left > 1)}"]))
    header = [
        'graph [bgcolor=transparent, ranksep=0.3, nodesep=0.25, fontname="sans-serif"]',
        'node [fontname="sans-serif", fontsize=11, height=0.3, margin="0.16,0.06"]',
        'edge [fontname="sans-serif", fontsize=10, arrowsize=0.7]',
    ]
    return "digraph backward {\n" + "".join(f"  {line};\n" for line in header + lines) + "}\n"


def _root(tensor: object) -> Any:
    if not isinstance(tensor, Tensor):
        raise ValueError(f"it is {type(tensor).__name__}, not a tensor")
    if (node := grad_fn_of(tensor)) is not None:
        return node
    if tensor.requires_grad:
        raise ValueError("it has no grad_fn: it is a leaf, so draw a result computed from it")
    raise ValueError("it has no grad_fn: no input required grad, or it was made under no_grad")


def _names(namespace: Mapping[str, object]) -> dict[int, str]:
    """By `id` of the tensor. A variable's own name wins over a path through a module."""
    names: dict[int, str] = {}
    variables = [(name, value) for name, value in namespace.items() if not name.startswith("_")]
    for name, value in variables:
        if issubclass(type(value), Tensor):
            names.setdefault(id(value), name)
    for name, module in variables:
        if issubclass(type(module), torch.nn.Module):
            for path, parameter in cast(torch.nn.Module, module).named_parameters(name):
                names.setdefault(id(parameter), path)
    return names


def _label(node: Any, names: Mapping[int, str]) -> tuple[str, list[str]]:
    if node.name() == "torch::autograd::AccumulateGrad":
        kind = "parameter" if isinstance(node.variable, torch.nn.Parameter) else "leaf"
        return "leaf", [f"{names.get(id(node.variable), kind)} {_describe(node.variable)}"]
    saved = []
    for name, raws in raw_saved(node).items():
        if raws is None:
            saved.append("saved tensors freed")
        for position, raw in enumerate(raws or ()):
            label = name if len(raws or ()) == 1 else f"{name}[{position}]"
            if state := _saved_state(node, name, raw):
                saved.append(f"saves {'' if label == 'tensors' else label + ' '}{state}")
    if len(saved) > _MAX_SAVED:
        saved[_MAX_SAVED - 1 :] = [f"and {len(saved) - _MAX_SAVED + 1} more"]
    return "op", [node.name().rpartition("::")[2], *saved]


def _saved_state(node: Any, name: str, raw: Any) -> str | None:
    if not hasattr(type(raw), "data"):
        return None
    if getattr(raw, "unpack_hook", None) is not None:
        return f"(packed{': ' + _describe(raw.data) if isinstance(raw.data, Tensor) else ''})"
    if isinstance(raw.data, Tensor):
        return _describe(raw.data)
    return "(freed)" if private.was_freed(node, name) else None


def _describe(tensor: Tensor) -> str:
    shape = "[nested]" if tensor.is_nested else str(list(tensor.shape) or "scalar")
    dtype = "" if tensor.dtype == torch.float32 else f" {str(tensor.dtype).removeprefix('torch.')}"
    return shape + dtype


def _edge(child: Any, position: int) -> str:
    """The shape of the gradient that flows along it. A leaf shows its own."""
    shape = None if hasattr(child, "variable") else private.gradient_shape(child, position)
    return "" if not shape else f' [label=" {shape}"]'


def _node(name: str, kind: str, lines: list[str]) -> str:
    cut = (line if len(line) <= _MAX_LINE else line[: _MAX_LINE - 3] + "..." for line in lines)
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;", ord("\n"): " "}
    label = "\\n".join(line.translate(escapes) for line in cut)
    return f'{name} [label="{label}", class="{kind}", {_SHAPES[kind]}]'
