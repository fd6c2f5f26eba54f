"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import pytest


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        file = folder / "scheduler.json"
        options = ["--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        self.start("scheduler", *options, cwd=folder)
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, cwd, name=""):
        command = [sys.executable, "-P", "-m", "dask", *arguments, "--host", "127.0.0.1"]
        environment = os.environ | {"WORKER": name, "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(
            subprocess.Popen([*command, "--no-dashboard"], cwd=cwd, env=environment, **quiet)
        )
        return self.processes[-1]

    def add_worker(self, name, cwd, *options):
        options += ("--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")
        return self.start("worker", self.address, *options, cwd=cwd, name=name)

    def wait_for(self, count):
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)


@pytest.fixture
def cluster(tmp_path, open_tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def write_pages(project, log, count, extra=""):
    project.write("lib.py", '"""\n>>> VALUE\n1\n"""\nVALUE = 1\n')
    for number in range(count):
        project.write(
            f"{number}.rst",
            f"""
            >>> import os, time, lib{extra}
            >>> print(os.getenv("WORKER"), file=open("{log}", "a"))
            >>> time.sleep(0.3)
            >>> lib.VALUE
            {1 if number % 5 else 2}
            """,
        )


def test_a_lost_workers_examples_run_elsewhere(project, cluster, tmp_path):
    log = tmp_path / "log"
    log.touch()
    write_pages(project, log, 12)
    project.write("crash.rst", ">>> import os\n>>> os.abort()\n")
    doomed = cluster.add_worker("doomed", tmp_path)
    cluster.add_worker("survivor", tmp_path)
    cluster.wait_for(2)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.check, "--scheduler", cluster.address, "--no-cache")
        while "doomed" not in log.read_text() and not running.done():
            time.sleep(0.01)
        doomed.kill()
        assert not running.done(), running.result().output
        remote = running.result()
    assert set(log.read_text().split()) == {"doomed", "survivor"}
    local = project.check("--no-cache")
    assert (remote.status, remote.statuses, remote.errors) == (1, local.statuses, local.errors)


def test_cuda_goes_to_workers_that_declare_it_and_other_source_is_refused(
    project, cluster, tmp_path
):
    log = tmp_path / "log"
    write_pages(project, log, 4, extra="\n            >>> pass  # docval: +REQUIRES(cuda)")
    for name in ("same", "stale"):
        shutil.copytree(project.root, tmp_path / name)
    (tmp_path / "stale" / "lib.py").write_text("VALUE = 2\n")
    cluster.add_worker("stale", tmp_path / "stale", "--resources", "GPU=1")
    cluster.wait_for(1)
    refused = project.check("--scheduler", cluster.address)
    assert (refused.status, log.exists()) == (2, False)
    assert "differs in lib.py" in refused.output

    cluster.add_worker("gpu", tmp_path / "same", "--resources", "GPU=1")
    cluster.add_worker("cpu", tmp_path / "same")
    cluster.wait_for(3)
    run = project.check("--scheduler", cluster.address)
    assert "refused the worker" in run.output
    assert run.statuses["lib"] == "passed"
    assert set(log.read_text().split()) == {"gpu"}
