"""Real Gitea and MinIO, on loopback."""

import functools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).parents[1]
S3_KEYS = {"AWS_ACCESS_KEY_ID": "localtest", "AWS_SECRET_ACCESS_KEY": "localtestsecret"}

GITEA_SETTINGS = """
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[mirror]
ENABLED = false
[actions]
ENABLED = false
"""


def unavailable(reason):
    if os.environ.get("DOCVAL_TEST_REQUIRE_TOOLS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@functools.cache
def _install():
    return subprocess.run([ROOT / "tools/install-test-servers"], capture_output=True, text=True)


def tool(name):
    path = ROOT / ".tools/bin" / name
    if _install().returncode and not path.exists():
        unavailable(f"{name} is not installed: {_install().stderr.strip()[-300:]}")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, health, log, **options):
    with open(log, "wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(requests.RequestException):
                if requests.get(health, timeout=5).ok:
                    break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def minio(home):
    url = f"http://127.0.0.1:{free_port()}"
    environment = {
        "HOME": str(home),
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_ROOT_USER": S3_KEYS["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": S3_KEYS["AWS_SECRET_ACCESS_KEY"],
    }
    command = [tool("minio"), "server", "--quiet", "--address", url.removeprefix("http://")]
    command += ["--certs-dir", home / "certs", home / "data"]
    with _running(command, f"{url}/minio/health/cluster", home / "log", env=environment):
        yield url


class Gitea:
    def __init__(self, url, administer):
        self.url, self.api, self._administer = url, f"{url}/api/v1", administer

    def add_user(self, name):
        account = ["--username", name, "--email", f"{name}@example.invalid"]
        self._administer(
            "user", "create", *account, "--random-password", "--must-change-password=false"
        )
        return self.add_token(name, "all")

    def add_token(self, user, scopes):
        options = ["-u", user, "-t", os.urandom(4).hex(), "--scopes", scopes, "--raw"]
        return self._administer("user", "generate-access-token", *options).split()[-1]

    def call(self, token, method, path, **body):
        headers = {"Authorization": f"Bearer {token}"}
        reply = requests.request(
            method, self.api + path, json=body or None, headers=headers, timeout=60
        )
        assert reply.ok, reply.text
        return (
            reply.json()
            if "json" in reply.headers.get("Content-Type", "") and reply.content
            else reply.text
        )


@contextmanager
def gitea():
    # Gitea refuses to run as root, and `nobody` may not be able to reach the checkout or pytest's
    # temporary folder. So it gets a folder and a copy of its program of its own.
    program = tool("gitea")
    account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        home, port = Path(folder), free_port()
        (home / "app.ini").write_text(
            GITEA_SETTINGS.format(user=account.pw_name, home=home, port=port)
        )
        command = [shutil.copy(program, home), "--config", home / "app.ini"]
        path = f"{Path(shutil.which('git')).parent}:/usr/bin:/bin"
        options = {"cwd": home, "env": {"HOME": folder, "USER": account.pw_name, "PATH": path}}
        if os.getuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for file in (home, *home.iterdir()):
                os.chown(file, account.pw_uid, account.pw_gid)

        def run(*arguments):
            done = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        url = f"http://127.0.0.1:{port}"
        with _running([*command, "web"], f"{url}/api/healthz", home / "web.log", **options):
            yield Gitea(url, functools.partial(run, "admin"))
