import pytest
from collect_support import reader_in


@pytest.fixture
def read(tmp_path, monkeypatch):
    yield from reader_in(tmp_path, monkeypatch)
