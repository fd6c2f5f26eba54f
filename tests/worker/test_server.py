"""The front end sends SIGKILL to the numbers that a server gives it, so they must be right."""

import os

import pytest

from docval.core.config import Settings
from docval.pool import processes
from docval.protocol.messages import Preload, Ready


@pytest.fixture
def server(tmp_path):
    server = processes.Server(Settings(tmp_path, cache=False))
    yield server
    server.close()


def test_a_reply_that_was_not_read_is_never_taken_for_a_worker(server, monkeypatch):
    def fail(process):
        raise RuntimeError

    monkeypatch.setattr(processes, "_POLL_SECONDS", 0)
    monkeypatch.setattr(processes, "resident", fail)
    with pytest.raises(RuntimeError):
        server.preload(Preload("asyncio"))
    with pytest.raises(ChildProcessError):
        server.start_worker(())


def test_a_process_that_the_server_did_not_start_is_refused(server, monkeypatch):
    assert server.start_worker(()).receive(float("inf"), 2**40, 2**40) == Ready()
    monkeypatch.setattr(server._control, "recv", os.getpid)
    with pytest.raises(ChildProcessError):
        server.start_worker(())
