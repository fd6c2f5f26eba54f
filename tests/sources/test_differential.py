import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def differential(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("differential")


def test_the_migration_page_lists_every_case_that_the_benchmark_excuses(differential):
    rows = re.findall(r"^\| ([^|]+?) \|", (ROOT / "docs/migration.md").read_text(), re.MULTILINE)
    assert set(differential.LISTED) <= set(rows)


@pytest.mark.parametrize("dialect", ["doctest", "doctestplus", "sphinx", "xdoctest"])
def test_a_dialect_gives_its_peers_verdicts(differential, dialect, tmp_path, monkeypatch):
    monkeypatch.setitem(differential.probes.FLAGS, dialect, [""])
    pairs = differential.compare(differential.Corpus(dialect), tmp_path.resolve())
    assert {"passed", "failed"} <= {pair.theirs for pair in pairs}
    differences = [pair for pair in pairs if not pair.agreed]
    assert [p.text for p in differences if differential.case_of(p) not in differential.LISTED] == []
