"""Finds the device or the process group that a piece of code asks for and this machine lacks."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import FrameType

from docval.core.gaps import Gap, Need
from docval.sources.code.lexer import parse
from docval.worker.lookups import module_of
from docval.worker.sites import Site, literals, value_of, words

_DEVICE = re.compile(r"(?:cuda|mps|xpu)(?::\d+)?")
#: These need an accelerator, and do not say which.
_ANY_DEVICE = {"accelerator", "pin_memory"}
_MISTAKES = (NameError, ImportError, LookupError, SyntaxError)


def sought(error: BaseException, site: Site, frames: Sequence[FrameType]) -> Gap | None:
    """By the parts of torch that an error came through, and by the call or test that raised it."""
    if "torch" not in sys.modules or isinstance(error, _MISTAKES):
        return None
    from docval.pytorch import runtime

    # TorchScript and the compiler run on the CPU too, so only the part right below `torch` counts.
    parts = [name.split(".")[1] for name in map(module_of, frames) if name.startswith("torch.")]
    asked: list[object] = [*parts]
    if isinstance(call := site.expression, ast.Call) and not isinstance(error, AttributeError):
        asked += [*site.values(call), *literals(call), *site.identifiers(call.func)]
        asked += [it.arg for it in call.keywords if getattr(it.value, "value", None) is True]
    tested = list(site.values(site.condition))
    asked += [*tested, *words(*site.identifiers(site.condition))]
    asked += words(*(it for it in tested if not isinstance(it, str)))
    if gap := _lacking(asked):
        return gap
    is_distributed = module_of(site.frame).startswith(
        "torch.distributed"
    ) or "distributed" in words(*tested)
    refuses = site.refuses or module_of(site.frame).endswith("rendezvous")
    if is_distributed and site.is_raise and refuses and not runtime.has_process_group():
        return Gap(Need.RANKS)
    return None


def final_move(source: str, namespace: Mapping[str, object]) -> Gap | None:
    """Of a statement that ends in `.cuda()` or `.to("cuda")`, before it builds what it moves."""
    if "torch" not in sys.modules or not (".cuda(" in source or ".to(" in source):
        return None
    match (parse(source) or ast.Module([], [])).body:
        case [ast.Assign(value=call) | ast.Expr(call)]:
            return _lacking(_targets(call, namespace))
    return None


def _targets(node: ast.expr, namespace: Mapping[str, object]) -> Iterator[object]:
    """Where a chain of methods, such as `Net().to("cuda").eval()`, moves its object."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr == "cuda":
            yield "cuda"
        given = [*node.args, *(it.value for it in node.keywords)] if node.func.attr == "to" else []
        for target in given:
            match target:
                case ast.Constant(name) | ast.Call(
                    ast.Attribute(_, "device"), [ast.Constant(name)]
                ):
                    yield name
            yield value_of(target, namespace)
        node = node.func.value


def shown_in(text: str) -> Gap | None:
    """The missing device that an output comes from."""
    return _lacking(words(text)) if "torch" in sys.modules else None


def _lacking(values: Iterable[object]) -> Gap | None:
    from docval.pytorch import runtime

    for value in values:
        name = str(value) if type(value) in (str, sys.modules["torch"].device) else ""
        if _DEVICE.fullmatch(name) and runtime.lacks_device(name):
            kind = name.partition(":")[0]
            return Gap(Need.DEVICE, kind if runtime.lacks_device(kind) else name)
        if name in _ANY_DEVICE and all(map(runtime.lacks_device, ("cuda", "mps", "xpu"))):
            return Gap(Need.DEVICE, "cuda")
    return None
