"""Compares docval's verdict on each example with that of a peer, in the peer's dialect.

    python benchmarks/differential.py [CORPUS...] [--verbose]

A difference must be one of the cases that docs/migration.md lists; any other makes the exit status
1. The corpora are other people's examples, some of which download files: run it without a network.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import linecache
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import differential_probes as probes

from docval.core.config import PeerOptions, Settings
from docval.core.model import Example, Result
from docval.session import Session

#: Modules whose doctests need no network, terminal or display.
STANDARD_LIBRARY = """
    _pydecimal _threading_local ast collections difflib doctest enum fractions hashlib heapq
    http.cookies inspect ipaddress json pickle pickletools statistics textwrap typing
    unittest.mock uuid zipfile
    test.sample_doctest test.test_descrtut test.test_extcall test.test_generators
    test.test_genexps test.test_itertools test.test_listcomps test.test_metaclass
    test.test_pep646_syntax test.test_setcomps test.test_syntax test.test_unpack
    test.test_unpack_ex
"""
SEED_ALL = (
    "import random, numpy, torch; random.seed(42); numpy.random.seed(42); torch.manual_seed(42)"
)


@dataclass(frozen=True)
class Corpus:
    dialect: str
    #: Installed modules; none for the probes.
    modules: tuple[str, ...] = ()
    setup: str = ""
    style: Literal["freeform", "google"] = "freeform"


CORPORA = {
    "stdlib": Corpus("doctest", tuple(STANDARD_LIBRARY.split())),
    "xdoctest": Corpus("xdoctest", ("xdoctest",)),
    "torch": Corpus(
        "xdoctest",
        ("torch",),
        "import torch; from torch import nn; import torch.nn.functional as F",
        "google",
    ),
    "torchmetrics": Corpus("doctestplus", ("torchmetrics",), SEED_ALL),
    **{f"{dialect}-probes": Corpus(dialect) for dialect in probes.FLAGS},
}


@dataclass(frozen=True)
class Pair:
    """Both verdicts on one example. `absent` stands for none, `dropped` for a refusal to parse."""

    name: str
    dialect: str
    theirs: str
    example: Example | None
    result: Result | None
    root: Path

    @property
    def ours(self) -> str:
        if not self.result:
            return "absent"
        return "passed" if self.result.status == "partial" else self.result.status

    @property
    def agreed(self) -> bool:
        verdicts = {self.ours, self.theirs}
        return len(verdicts) == 1 or verdicts == {"absent", "skipped"}

    @property
    def why(self) -> str:
        """What docval said."""
        if not self.result:
            return ""
        findings = self.result.errors or self.result.findings
        return "; ".join([*(f"{f.code}: {f.message}" for f in findings), self.result.reason or ""])

    @property
    def text(self) -> str:
        statements = self.example.statements if self.example else ()
        return "\n".join(f">>> {s.source}\n{s.claim.text if s.claim else ''}" for s in statements)

    @property
    def requires_compiled_submodule(self) -> bool:
        statements = self.example.statements if self.example else ()
        return any(re.match(r"module:\w+\._C\.", c) for s in statements for c in s.requires)

    def shows(self, start: str) -> bool:
        """Whether the line below one of its outputs starts so."""
        statements = self.example.statements if self.example else ()
        below = ((self.root / s.path, s.claim.end_line + 1) for s in statements if s.claim)
        return any(linecache.getline(str(file), n).strip().startswith(start) for file, n in below)

    def went(self, theirs: str, ours: str) -> bool:
        return self.theirs in theirs.split() and self.ours in ours.split()


#: torch numbers jagged dimensions from the start of the process.
_JAGGED = re.compile(r"Size\(.*\bj\d")

#: By the name of its row in docs/migration.md.
LISTED: dict[str, Callable[[Pair], bool]] = {
    "Error never raised": lambda p: p.went("passed", "failed") and "nothing was raised" in p.why,
    "Malformed example": lambda p: (
        p.theirs == "dropped"
        or (p.dialect == "sphinx" and p.went("passed", "failed") and p.why.startswith("prompt:"))
    ),
    "More docstrings": lambda p: p.theirs == "absent" and p.dialect in ("doctest", "doctestplus"),
    "Missing package": lambda p: p.went("failed", "skipped") and "needs the package" in p.why,
    "Order of examples": lambda p: p.went("passed", "failed") and bool(_JAGGED.search(p.why)),
    "Compiled submodule": lambda p: p.theirs == "skipped" and p.requires_compiled_submodule,
    "Closing fence": lambda p: p.went("failed", "passed") and p.shows("```"),
    "Whole skip block": lambda p: p.went("failed", "passed") and "marked doctest-skip" in p.why,
    "Last value": lambda p: p.went("failed", "passed") and ">>> _ " in p.text,
    "Runner's frames": lambda p: p.went("passed", "failed") and "_frame(" in p.text,
}


def case_of(pair: Pair) -> str:
    return next((case for case, fits in LISTED.items() if fits(pair)), "NOT LISTED")


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def peer_verdicts(corpus: Corpus, targets: list[str], folder: Path) -> list[list]:
    output, script = folder / "peer.json", Path(__file__).with_name("differential_peers.py")
    command = [sys.executable, script, corpus.dialect, output, corpus.style, corpus.setup, *targets]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if not output.exists():
        sys.exit(f"{corpus.dialect} gave no verdicts:\n{done.stderr.decode()[-3000:]}")
    return json.loads(output.read_text())


def compare(corpus: Corpus, folder: Path) -> list[Pair]:
    modules = [module for module in corpus.modules if is_installed(module)]
    paths: list[Path] = []
    if not modules and corpus.dialect != "sphinx":
        paths.append(probes.write_module(folder, corpus.dialect))
    if not modules and corpus.dialect in probes.PAGES:
        paths += probes.write_pages(folder, corpus.dialect)
    by_name = corpus.dialect == "doctest"
    local = {"doctest": "probes", "xdoctest": "./probes.py"}.get(corpus.dialect, str(folder))
    rows = peer_verdicts(corpus, modules or [local], folder)
    peer = PeerOptions(style=corpus.style)
    settings = Settings(folder, dialect=corpus.dialect, setup=corpus.setup, cache=False, peer=peer)
    with contextlib.chdir(folder), Session(settings) as session:
        examples = session.collect(paths, modules)
        if by_name and modules:
            # doctest does not walk packages.
            examples = [e for e in examples if e.module and e.module.name in modules]
        results = {result.id: result for result in session.check(examples).examples}
    return pair_up(corpus.dialect, rows, examples, results, settings)


def pair_up(
    dialect: str,
    rows: list[list],
    examples: list[Example],
    results: dict[str, Result],
    settings: Settings,
) -> list[Pair]:
    """Match by name, else by place: a peer names a docstring after the module that defines it."""
    root = settings.root
    left = {example.id: example for example in examples}
    named = {name: e.id for e in examples if ":" not in e.id for name in e.names}
    pairs, unnamed = [], []
    for name, file, line, verdict in rows:
        own, _, section = name.partition(":")
        key = named.get(own, own) + (section and f":{section}")
        if groups := [left.pop(k) for k in list(left) if k.partition("#")[0] == key]:
            worst = max(groups, key=lambda example: results[example.id].status == "failed")
            pairs.append(Pair(name, dialect, verdict, worst, results[worst.id], root))
        else:
            unnamed.append((name, settings.relative(file), line, verdict))
    not_imported = {e.path: e for e in examples if e.skip and not e.statements}
    for name, path, line, verdict in unnamed:
        starts = [n for _, file, n, _ in rows if n > line and settings.relative(file) == path]
        found = _by_place(name, path, range(line, min(starts, default=10**9) + 1), left.values())
        example = left.pop(found.id) if found else not_imported.get(path)
        pairs.append(Pair(name, dialect, verdict, example, example and results[example.id], root))
    return pairs + [Pair(e.id, dialect, "absent", e, results[e.id], root) for e in left.values()]


def _by_place(name: str, path: str, lines: range, examples: Iterable[Example]) -> Example | None:
    own_name = name.rpartition(".")[2].lstrip("_")
    for example in examples:
        if example.located and example.path == path and lines.start and example.line in lines:
            return example
        # Peers know no line for a property or for C code.
        in_file = path in (example.path, example.module and example.module.file)
        if in_file and (not lines.start or not example.located) and example.id.endswith(own_name):
            return example
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(CORPORA))
    parser.add_argument("--verbose", action="store_true", help="show the listed differences too")
    arguments = parser.parse_args()
    if unknown := set(arguments.corpora) - set(CORPORA):
        parser.error(f"there is no corpus {unknown.pop()!r}")
    unlisted = 0
    for name in arguments.corpora or CORPORA:
        with tempfile.TemporaryDirectory() as folder:
            pairs = compare(CORPORA[name], Path(folder).resolve())
            differences = [(pair, case_of(pair)) for pair in pairs if not pair.agreed]
        cases: Counter[str] = Counter()
        for pair, case in differences:
            cases[case] += 1
            if arguments.verbose or case not in LISTED:
                shown = "" if CORPORA[name].modules else repr(pair.text)
                print(
                    f"  {case}: {pair.name}: {pair.theirs} -> {pair.ours} {shown} {pair.why[:200]}"
                )
        judged = [pair for pair in pairs if pair.theirs != "absent"]
        failing = sum(pair.theirs == "failed" for pair in judged)
        agreed = sum(pair.agreed for pair in judged)
        print(f"{name}: {agreed} of the peer's {len(judged)} verdicts agree; it fails {failing}")
        for case, count in cases.most_common():
            print(f"  {count:5} {case}")
        unlisted += cases["NOT LISTED"] or not judged
    return int(unlisted > 0)


if __name__ == "__main__":
    sys.exit(main())
