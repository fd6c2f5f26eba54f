"""Real libraries in real workers. An example whose name starts with `wrong` must fail, and one
that starts with `unchecked` must be partial."""

import datetime
import os
import sys
import time

import numpy as np
import pytest
import torch
from notebook_support import PYTHON, code, notebook, stream
from support import Project

from docval.core.model import Plan
from docval.worker.perturbations import Perturbation

pytestmark = pytest.mark.process
MATRIX = ">>> a = torch.tensor([[2., 1.], [1., 2.]])\n"
TIMER = ">>> start = tick()\n>>> spent = tick() - start\n"
VIEWS = ">>> a = torch.ones(4)\n>>> print(a.data_ptr(), a.{}.data_ptr())\n"
EXAMPLES = {
    "one_vector_turned": MATRIX + ">>> torch.linalg.eigh(a)[1][:, 1]\ntensor([-0.7071, -0.7071])",
    "wrong_half_a_vector": MATRIX + ">>> torch.linalg.eigh(a)[1][:, 1]\ntensor([0.7071, -0.7071])",
    "wrong_eigenvalue": MATRIX + ">>> torch.linalg.eigh(a)[0]\ntensor([-1., 3.])",
    "complex_phase": MATRIX + ">>> torch.linalg.eig(a)[1][:, 0]\ntensor([0.+0.7071j, 0.+0.7071j])",
    "method": MATRIX + ">>> a.svd().V\ntensor([[0.7071, -0.7071], [0.7071, 0.7071]])",
    "wrong_row_turned": """
>>> torch.linalg.qr(torch.tensor([[1., 0], [2, 1], [2, 0]])).Q
tensor([[ 0.3333, -0.2981], [-0.6667, -0.7454], [-0.6667,  0.5963]])""",
    "numpy_signs": """
>>> np.linalg.qr(np.array([[3., 1.], [4., 2.]]))[1]
array([[5. , 2.2], [0. , 0.4]])""",
    "numpy_residual": """
>>> a = np.array([[1., 2.], [3., 5.3]])
>>> q, r = np.linalg.qr(a)
>>> float(abs(q @ r - a).max())
1.3322676295501878e-15""",
    "residual_that_is_zero_here": """
>>> x = torch.tensor([0.1, 0.7])
>>> torch.dist(x / 3 * 3, x)
tensor(2.4576e-07)""",
    "wrong_residual": ">>> x = torch.tensor([0.1])\n>>> torch.dist(x / 3 * 3, x)\ntensor(2.5e-04)",
    "wrong_small_norm": ">>> torch.tensor([3e-8, 4e-8]).norm()\ntensor(7.0000e-08)",
    "wrong_last_digit": ">>> torch.ones(1) / 3\ntensor([0.3334])",
    "duration": TIMER + ">>> print(f'took {spent // 60:.0f}m {spent % 60:.2f}s')\ntook 1m 0.03s",
    "wrong_unit": TIMER + ">>> print(f'took {spent:.2f} ms')\ntook 0.03 s",
    "wrong_beside_a_duration": TIMER + ">>> print(0.5, round(spent, 1))\n0.7 0.3",
    "date": """
>>> from datetime import date, datetime
>>> date.today()
datetime.date(2020, 1, 2)
>>> datetime.now().year
2020
>>> import time
>>> time.strftime("%Y")
'2020'""",
    "cores": ">>> import os\n>>> os.cpu_count()\n999",
    "seed_of_the_worker": ">>> torch.initial_seed()\n67280421310721",
    "different_addresses": VIEWS.format("clone()") + "94371234560 94371234624",
    "wrong_shared_address": VIEWS.format("clone()") + "94371234560 94371234560",
    "wrong_null_address": ">>> torch.ones(1).data_ptr()\n0",
    "wrong_offset": ">>> a = torch.ones(4)\n>>> a[1:].data_ptr() - a.data_ptr()\n8",
    "uninitialised_booleans": ">>> torch.BoolTensor(3)\ntensor([True, False, True])",
    "wrong_nan_after_filling": """
>>> x = torch.empty(2)
>>> x[0] = x[1] = -1
>>> x.log()
tensor([1., 1.])""",
    "wrong_unscaled_dropout": ">>> torch.dropout(torch.ones(4), 0.5, True)\ntensor([1., 0, 0, 1])",
    "dropout_of_a_printed_input": """
>>> x = torch.randn(3)
>>> x
tensor([ 0.5410, -0.2934,  1.5700])
>>> torch.dropout(x, 0.5, True)
tensor([ 1.0821, -0.0000,  3.1400])""",
    "wrong_dropout_of_a_printed_input": """
>>> x = torch.randn(3)
>>> x
tensor([ 0.5410, -0.2934,  1.5700])
>>> torch.dropout(x, 0.5, True)
tensor([ 0.5410, -0.0000,  1.5700])""",
    "unchecked_device_count": ">>> n = torch.xpu.device_count()\n>>> n\n99",
    "unchecked_branch": """
>>> x = torch.ones(1)
>>> if torch.xpu.is_available():
...     print(x.xpu())
tensor([1.], device='xpu:0')""",
    "wrong_sum_on_any_device": """
>>> device = "xpu" if torch.xpu.is_available() else "cpu"
>>> torch.ones(2, device=device).sum().item()
3.0""",
    "wrong_after_a_skipped_look": """
>>> x = torch.ones(2)
>>> x.mean()  # doctest: +SKIP
tensor(1.)
>>> torch.save(x, "x.pt")  # doctest: +SKIP
>>> x
tensor([2., 2.])""",
    "unchecked_after_a_skipped_change": """
>>> from torch.nn.init import zeros_ as clear
>>> x = torch.ones(2)
>>> clear(x)  # doctest: +SKIP
>>> x
tensor([0., 0.])""",
    "steps_that_rounding_decides": """
>>> def steps(t=0.0):
...     return 0 if t >= 2 else 1 + steps(t + 0.1)
>>> steps()
21""",
    "wrong_count_on_one_path": ">>> third = 1 / float('3')\n>>> int(third * 3)\n2",
    "installed": ">>> np.__file__\n'/opt/conda/lib/python3.9/site-packages/numpy/__init__.py'",
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("perturbed") / "project")
    header = "from time import perf_counter as tick\nimport numpy as np\nimport torch\n"
    functions = (f'def {name}():\n    """\n{text}\n"""\n' for name, text in EXAMPLES.items())
    project.write("cases.py", header + "".join(functions))
    return project.check("--no-cache").examples


@pytest.mark.skipif(torch.xpu.is_available(), reason="needs a machine without an XPU")
@pytest.mark.parametrize("name", EXAMPLES)
def test_verdict(examples, name):
    example = examples[f"cases.{name}"]
    codes = [finding["code"] for finding in example["findings"] if finding["severity"] == "error"]
    expected = {"wrong": ("failed", ["output"]), "unchecked": ("partial", [])}
    verdict = expected.get(name.partition("_")[0], ("passed", []))
    assert (example["status"], codes) == verdict, example["findings"]


@pytest.mark.parametrize(
    "kind", ["probe", "poison", "device", "signs", "seeds", "steps", "rounding", "double"]
)
def test_a_perturbation_leaves_no_trace(kind):
    def state():
        functions = time.time, os.urandom, np.empty, torch.linalg.qr, torch.cuda.is_available
        owners = datetime.datetime, torch.Tensor, torch.Generator, sys.modules["__main__"]
        settings = torch.get_default_dtype(), torch.are_deterministic_algorithms_enabled()
        return functions, [dict(vars(owner)) for owner in owners], settings, float("0.1") / 3

    before = state()
    with Perturbation(Plan(0, perturbation=kind)).applied():
        pass
    assert state() == before


def test_a_clock_that_outlives_the_probe_tells_the_true_time():
    with Perturbation(Plan(0, perturbation="probe")).applied():
        kept = time.time
        shifted = kept()
    assert time.time() - shifted > 365 * 86400
    assert abs(kept() - time.time()) < 60


def test_what_a_seed_decides_under_another_python_is_checked_by_structure(project):
    def stored(version, text):
        cell = code(
            "import random\nrandom.seed(0)\nprint('epoch', 1, random.random())", stream(text)
        )
        info = {"language_info": {"name": "python", "version": version}}
        return notebook(
            cell, code("print(random.random())", stream("0.5\n")), metadata=PYTHON | info
        )

    project.configure('scope = "all"')
    project.write("old.ipynb", stored("3.7.13", "epoch 1 0.25\n"))
    project.write("old_wrong.ipynb", stored("3.7.13", "epoch 2 0.25\n"))
    project.write("same.ipynb", stored(sys.version.split()[0], "epoch 1 0.25\n"))
    run = project.check(".")
    assert run.statuses == {
        "old.ipynb": "passed",
        "old_wrong.ipynb": "failed",
        "same.ipynb": "failed",
    }
    (note,) = run.examples["old.ipynb"]["findings"]
    assert "stored under Python 3.7" in note["message"]
    assert run.examples["old.ipynb"]["claims"]["by_structure"] == 2
