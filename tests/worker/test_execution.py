"""What examples can do inside a worker. One run holds them all, since torch is slow to import."""

import pytest
import torch
from support import Project

from docval.pytorch import runtime
from docval.worker import requirements

PAGES = {
    "introspection": """
        >>> import inspect, pickle, torch
        >>> class Twice(torch.nn.Module):
        ...     def forward(self, x):
        ...         return 2 * x
        >>> pickle.loads(pickle.dumps(Twice()))
        Twice()
        >>> inspect.getsource(Twice).splitlines()[0]
        'class Twice(torch.nn.Module):'
        >>> torch.jit.script(Twice())(torch.ones(1))
        tensor([2.])
        """,
    "loader": """
        >>> import torch
        >>> OFFSET = 10
        >>> class Numbers(torch.utils.data.Dataset):
        ...     def __len__(self):
        ...         return 4
        ...     def __getitem__(self, index):
        ...         return index + OFFSET
        >>> def load(how):
        ...     options = dict(batch_size=2, num_workers=1, multiprocessing_context=how)
        ...     return list(torch.utils.data.DataLoader(Numbers(), **options))
        >>> load("fork")
        [tensor([10, 11]), tensor([12, 13])]
        >>> load("spawn")
        [tensor([10, 11]), tensor([12, 13])]
        """,
    "lifetime": """
        >>> import weakref, torch
        >>> x = torch.ones(2)
        >>> reference = weakref.ref(x)
        >>> del x
        >>> reference() is None
        True
        """,
    "lazy_draw": """
        >>> import numpy
        >>> numpy.random.rand(2)
        array([0.5, 0.25])
        """,
    "awaiting": """
        >>> import asyncio
        >>> await asyncio.sleep(0, "done")
        'done'
        """,
    "device": """
        >>> import torch
        >>> x = torch.ones(2)
        >>> x.sum()
        tensor(2.)
        >>> x = x.to("xpu")
        >>> x.device
        device(type='xpu', index=0)
        >>> torch.xpu.is_available()
        True
        >>> torch.zeros(1)
        tensor([0.])
        """,
    "device_gradient": """
        >>> import torch
        >>> x = torch.ones(2, requires_grad=True)
        >>> x.to("xpu").sum().backward()
        >>> x.grad
        tensor([1., 1.])
        >>> w = torch.ones(1, requires_grad=True)
        >>> w.sum().backward()
        >>> w.grad
        tensor([1.])
        """,
    "misspelt_device": """
        >>> import torch
        >>> torch.ones(1, device="xpuu")
        """,
    "network": """
        >>> import socket, time
        >>> while True:
        ...     try:
        ...         address = socket.gethostbyname("docval.invalid")
        ...     except Exception:
        ...         time.sleep(100)
        >>> address
        '192.0.2.1'
        >>> with socket.create_server(("127.0.0.1", 0)) as server:
        ...     socket.create_connection(server.getsockname()).close()
        ...     print("local")
        local
        """,
    "no_group": """
        >>> import torch.distributed as dist
        >>> dist.get_rank()
        1
        """,
    "no_peer": """
        >>> import time, torch.distributed as dist
        >>> time.sleep(2.5)
        >>> store = dist.HashStore()
        >>> store.num_keys()
        0
        >>> store.wait(["set by rank 1"])
        >>> store.num_keys()
        1
        """,
    "cascade": """
        >>> values = undefined()
        >>> total = sum(values)
        >>> total
        3
        >>> 1 + 1
        3
        """,
    "requires": """
        >>> 1  # docval: +REQUIRES(torch>=2.4, module:json, memory:1MB, env:PATH)
        1
        >>> 1 / 0  # docval: +REQUIRES(memory:900TB)
        >>> 1 / 0  # docval: +REQUIRES(torch<1)
        >>> 1 / 0  # docval: +REQUIRES(env:PATH==nowhere)
        >>> import absent_package  # docval: +REQUIRES(module:absent_package)
        >>> absent_package.name
        'absent'
        """,
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("execution") / "project")
    for name, text in PAGES.items():
        project.write(f"{name}.rst", text)
    project.write("library.py", f'def documented():\n    """{PAGES["introspection"]}"""\n')
    return project.check("--offline").examples


def errors(example):
    return [(f["code"], f["line"]) for f in example["findings"] if f["severity"] == "error"]


@pytest.mark.parametrize(
    "name",
    [
        "introspection.rst",
        "library.documented",
        "loader.rst",
        "lifetime.rst",
        "awaiting.rst",
        "lazy_draw.rst",
    ],
)
def test_runs_as_a_script_would(examples, name):
    assert examples[name]["status"] == "passed", examples[name]["findings"]


@pytest.mark.skipif(torch.xpu.is_available(), reason="needs a machine without an XPU")
def test_a_missing_device_skips_only_what_needs_it(examples):
    example = examples["device.rst"]
    assert (example["status"], example["reason"]) == ("partial", "needs an XPU device")
    assert example["claims"]["by_value"] == 2
    assert example["claims"]["unchecked"] == {"needs an XPU device": 2}
    claims = examples["device_gradient.rst"]["claims"]
    assert (claims["by_value"], claims["unchecked"]) == (1, {"needs an XPU device": 1})


def test_a_misspelt_device_is_no_skip(examples):
    assert errors(examples["misspelt_device.rst"]) == [("error", 2)]


def test_offline_skips_before_a_retry_and_allows_loopback(examples):
    example = examples["network.rst"]
    assert (example["status"], example["reason"]) == ("partial", "needs the network")
    assert (example["claims"]["documented"], example["claims"]["by_value"]) == (2, 1)


def test_a_missing_rank_is_a_skip(examples):
    assert examples["no_group.rst"]["claims"]["unchecked"] == {"needs a process group": 1}
    example = examples["no_peer.rst"]
    assert (example["status"], example["claims"]["by_value"]) == ("partial", 1)
    assert example["claims"]["unchecked"] == {"waits for another process": 1}


def test_an_error_blames_no_statement_that_depends_on_it_and_hides_no_other(examples):
    assert errors(examples["cascade.rst"]) == [("error", 1), ("output", 5)]


def test_requirements(examples):
    example = examples["requires.rst"]
    assert (example["status"], example["claims"]["by_value"]) == ("partial", 1)
    assert example["claims"]["unchecked"] == {"needs the module absent_package": 1}


@pytest.mark.parametrize(
    ("condition", "words"),
    [("cudaa", "'cuda'"), ("modul:x", "'module:'"), ("memory:lots", "size"), ("env:", "name")],
)
def test_a_malformed_requirement_says_why(condition, words):
    assert words in requirements.problem(condition)


def test_memory_beside_a_device_is_that_of_the_device(monkeypatch):
    monkeypatch.setattr(runtime, "device_memory", lambda device: 8 * 2**30)
    assert requirements.unmet(["cuda", "memory:8GiB"], None) is None
    assert requirements.unmet(["cuda", "memory:12GiB"], None) == "needs 12GiB of CUDA memory"


def test_the_generator_state_moves_only_with_a_draw():
    before = runtime.generator_state()
    torch.ones(3).sum()
    assert runtime.generator_state() == before
    torch.rand(1)
    assert runtime.generator_state() != before


@pytest.mark.parametrize("lines_above", [0, 5, 2000])
def test_a_syntax_errors_message_counts_lines_from_its_statement(project, lines_above):
    example = """\
>>> for x in range(3):
... pass
Traceback (most recent call last):
IndentationError: expected an indented block after 'for' statement on line 1
>>> values = [1,
...           2 3]
"""
    project.write("page.rst", "Text.\n" * lines_above + "\n" * bool(lines_above) + example)
    first = lines_above + bool(lines_above) + 1
    run = project.check("page.rst")
    assert run.errors == [("syntax", "page.rst", first + 4)], run.output
    assert f'File "page.rst", line {first + 5}' in run.output
