import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from docval.core.config import Settings
from docval.core.machine import cpu_quota
from docval.core.model import Example, Statement
from docval.pool.admission import Demand, Gate
from docval.pool.lanes import Lanes
from docval.pool.scheduling import longest_first, may_use_unimported


@pytest.mark.parametrize(
    ("source", "needs_fresh_worker"),
    [
        ("from lib.audio import pitch", False),
        ("import lib.audio", False),
        ("import lib.audio\nlib.functional.audio.pitch()", True),
        ("import lib.functional.audio\nlib.functional.audio.pitch()", False),
    ],
)
def test_an_import_is_no_use_of_a_namesake_submodule(tmp_path, source, needs_fresh_worker):
    example = Example("a", "page", "a", 1, statements=(Statement(source, "a", 1),))
    loaded = {"lib.functional.audio"}
    assert may_use_unimported(example, Settings(tmp_path), loaded) == needs_fresh_worker


def test_the_longest_start_first():
    examples = [Example(name, "page", name, 1) for name in "abcd"]
    ordered = longest_first(examples, {"a": 0.01, "b": 2, "c": 0.02, "d": 9})
    assert [example.id for example in ordered] == ["d", "b", "a", "c"]


def test_among_quick_examples_those_that_may_sleep_start_first():
    sources = {"a": "1 + 1", "b": "import torch.distributed", "c": "2 + 2", "d": "time.sleep(1)"}
    examples = [
        Example(name, "page", name, 1, statements=(Statement(source, name, 1),))
        for name, source in sources.items()
    ]
    assert [example.id for example in longest_first(examples, {})] == ["b", "d", "a", "c"]


@pytest.mark.parametrize(
    ("demand", "most"), [(Demand(device=True), 1), (Demand(memory=4), 2), (Demand(memory=99), 1)]
)
def test_a_device_or_memory_is_never_oversubscribed(demand, most):
    gate, inside, counts = Gate(memory=10), [], []

    def use(_):
        with gate.holding(demand):
            inside.append(threading.get_ident())
            time.sleep(0.01)
            counts.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, range(12)))
    assert len(counts) == 12
    assert max(counts) <= most


def test_an_example_that_must_be_alone_is():
    gate, inside, company = Gate(memory=10), [], []

    def use(number):
        with gate.holding(Demand(alone=number % 5 == 0)):
            inside.append(number)
            time.sleep(0.005)
            company.extend(inside if number % 5 == 0 else ())
            inside.remove(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, range(20)))
    assert sorted(company) == [0, 5, 10, 15]


def test_lanes_lend_no_more_than_their_spares():
    inside, counts = [], []

    def work(item, lend):
        inside.append(item)
        lend()
        time.sleep(0.005)
        counts.append(len(inside))
        inside.remove(item)
        return item

    lanes = Lanes(range(30), work, count=2, spare=1)
    assert sorted(lanes) == list(range(30))
    lanes.close()
    assert max(counts) <= 3


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, None),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_is_read(project, files, cores):
    for name, text in files.items():
        project.write(name, text)
    assert cpu_quota(project.root) == cores


@pytest.fixture
def one_core():
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    ("options", "status"), [([], "passed"), (["-j", "1", "--timeout", "2"], "failed")]
)
def test_a_sleeper_lends_its_core_unless_jobs_is_set(project, one_core, options, status):
    project.configure('writable = ["."]')
    flag = str(project.root / "flag")
    waiting = f">>> while not os.path.exists({flag!r}): time.sleep(0.1)"
    project.write("a.rst", f">>> import os, time\n{waiting}\n")
    project.write("b.rst", f">>> open({flag!r}, 'w').close()\n")
    assert project.check(*options).statuses == {"a.rst": status, "b.rst": "passed"}


def test_waiting_for_a_core_is_not_charged_to_an_example(project, one_core):
    project.write(
        "a.rst",
        """
        >>> import time
        >>> start = time.process_time()
        >>> while time.process_time() < start + 1.2: pass
        """,
    )
    project.write("b.rst", ">>> while True: pass\n")
    # It runs in a session of its own, as workers do, so that it gets an equal share.
    rival = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
    try:
        run = project.check("--timeout", "2")
    finally:
        rival.kill()
        rival.wait()
    assert run.statuses == {"a.rst": "passed", "b.rst": "failed"}


def test_examples_that_use_one_port_do_not_fail_each_other(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = f"""
        >>> import socket, time
        >>> with socket.create_server(("127.0.0.1", {port})):
        ...     time.sleep(1)
        """
    project.write("a.rst", page)
    project.write("b.rst", page)
    assert project.check("-j", "2").statuses == {"a.rst": "passed", "b.rst": "passed"}
    with socket.create_server(("127.0.0.1", port)):
        assert project.check("a.rst").errors == [("error", "a.rst", 2)]
