import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import Project

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A run of these tests in CI must not make the docval under test believe that it is in CI.
for name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_"))]:
    del os.environ[name]

HERE = Path(__file__).parent
#: Their tests start no process, unless a fixture below does.
QUICK_FOLDERS = ("compare", "core", "gaps", "judge", "report", "sources")
MARK_OF_FIXTURE = {
    "project": "process",
    "run": "process",
    "browser": "browser",
    "cluster": "server",
    "gitea": "server",
    "minio": "server",
}


def pytest_itemcollected(item):
    if item.path.is_relative_to(HERE) and item.path.relative_to(HERE).parts[0] not in QUICK_FOLDERS:
        item.add_marker("process")
    for name in MARK_OF_FIXTURE.keys() & getattr(item, "fixturenames", ()):
        item.add_marker(MARK_OF_FIXTURE[name])


@pytest.fixture
def open_tmp_path(tmp_path, monkeypatch):
    """Lets every run of an example write to `tmp_path`, as it may to a library's cache."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
