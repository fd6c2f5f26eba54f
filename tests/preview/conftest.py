import os

import boto3
import browsing
import preview_servers
import pytest
from preview_support import git


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """An empty project as the current folder, with none of the user's tokens or git settings."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GITEA_", "FORGEJO_", "GIT_")) or name == "DOCVAL_TOKEN":
            monkeypatch.delenv(name)
    for name in ("GIT_CONFIG_GLOBAL", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "pyproject.toml").touch()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="package")
def minio(tmp_path_factory):
    with preview_servers.minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture(scope="module")
def gitea():
    with preview_servers.gitea() as server:
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    """A client, with `bucket` naming a new bucket."""
    settings = {"AWS_ENDPOINT_URL": minio, "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in {**preview_servers.S3_KEYS, **settings}.items():
        monkeypatch.setenv(name, value)
    client = boto3.session.Session().client("s3", endpoint_url=minio)
    client.bucket = f"docs-{os.urandom(4).hex()}"
    client.create_bucket(Bucket=client.bucket)
    return client


@pytest.fixture
def remote(tmp_path):
    git("init", "--quiet", "--bare", tmp_path / "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture(params=["folder", "git", "s3"])
def target(request, tmp_path):
    if request.param == "git":
        return f"git+{request.getfixturevalue('remote').as_uri()}#gh-pages"
    if request.param == "s3":
        return f"s3://{request.getfixturevalue('s3').bucket}/docs"
    return str(tmp_path / "www")


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as chromium:
        yield chromium
