import os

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


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
