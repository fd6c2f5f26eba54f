"""Memory and temporary disk space, which all the workers share."""

import json
import shlex
import subprocess
import sys

import pytest

from docval.core.machine import memory_in_use, memory_limits


def hungry(megabytes, log):
    return f"""
        >>> import time
        >>> data = b"x" * {megabytes} * 2**20
        >>> start = time.time(); time.sleep(0.5)
        >>> print(start, time.time(), file=open({str(log)!r}, "a"))
        """


@pytest.mark.usefixtures("open_tmp_path")
def test_examples_that_do_not_fit_together_take_turns(project, tmp_path):
    for name in "abc":
        project.write(f"{name}.rst", hungry(200, tmp_path / "log"))
    project.write("huge.rst", hungry(400, tmp_path / "log"))
    run = project.check("-j", "4", "--total-memory", "380MiB")
    assert run.errors in ([("memory", "huge.rst", 2)], [("memory", "huge.rst", 3)])
    assert "380 MiB of `total-memory`" in run.findings()[0]["message"]
    assert [run.statuses[f"{name}.rst"] for name in "abc"] == ["passed"] * 3
    lines = (tmp_path / "log").read_text().splitlines()
    spans = sorted(tuple(map(float, line.split())) for line in lines)
    assert len(spans) == 3
    assert spans[0][1] < spans[1][0] and spans[1][1] < spans[2][0]


def test_a_budget_that_no_example_could_keep_is_refused(project):
    project.write("a.rst", ">>> 1\n1\n")
    run = project.check("--total-memory", "10MB")
    assert run.status == 2
    assert "`total-memory` is 10 MB" in run.output


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job\n",
            {
                "pod/job/memory.max": "max\n",
                "pod/memory.max": "1000\n",
                "pod/memory.current": "700\n",
                "pod/memory.stat": "anon 400\ninactive_file 200\nactive_file 100\n",
            },
        ),
        (
            # Docker mounts the container's own group, and still names it as the host does.
            "5:cpu:/\n4:memory:/docker/abc\n",
            {
                "memory/memory.limit_in_bytes": "1000\n",
                "memory/memory.usage_in_bytes": "700\n",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300\n",
            },
        ),
    ],
)
def test_a_containers_memory_is_read(project, membership, files):
    for name, text in files.items():
        project.write(name, text)
    [(group, limit)] = memory_limits(project.root, membership)
    assert (limit, memory_in_use(group)) == (1000, 400)


@pytest.mark.parametrize("flags", [["-j", "1"], ["--isolate"]])
def test_every_run_has_an_empty_temporary_folder(project, flags):
    page = """
        >>> import os, random, tempfile
        >>> os.mkdir(tempfile.gettempdir() + "/ckpt")
        >>> os.listdir(os.environ["TMPDIR"])
        ['ckpt']
        >>> random.random()
        0.1234
        """
    project.write("a.rst", page)
    project.write("b.rst", page)
    assert project.check(*flags).statuses == {"a.rst": "passed", "b.rst": "passed"}


@pytest.mark.parametrize("options", ["size=4k", "size=16k", "nr_inodes=3", "nr_inodes=7"])
def test_a_full_temporary_disk_is_no_fault_of_an_example(project, tmp_path, options):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o {options} none {shlex.quote(str(disk))}"
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    project.write("a.rst", ">>> print(1 + 1)\n2\n>>> print('x' * 20_000)\n")
    script = f'{mount} && TMPDIR={shlex.quote(str(disk))} "$0" -m docval baseline'
    command = ["unshare", "-rm", "sh", "-c", script, sys.executable]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"the temporary folder {disk}: No space left on device" in done.stderr
    assert not (project.root / "docval-known-failures.txt").exists()


def test_no_text_of_an_example_bypasses_the_output_limit(project):
    project.configure('max-output = "30kB"')
    error = "ValueError('first' + 'x' * 2_000_000 + 'last')"
    project.write("raises.rst", f">>> raise {error}\n")
    project.write("assigns.rst", f">>> error = {error}\nwrong\n")
    project.write("lib.py", f'"""\n>>> 1\n1\n"""\nraise {error}\n')
    project.write(
        "documented.rst",
        f">>> raise {error}\nTraceback (most recent call last):\nValueError: first...last\n",
    )
    run = project.check()
    assert [name for name, status in run.statuses.items() if status != "failed"] == [
        "documented.rst"
    ]
    assert all(len(json.dumps(example)) < 30_000 for example in run.examples.values())
