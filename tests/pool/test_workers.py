import os
import signal
import subprocess
import sys
import time

import psutil
import pytest


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("code", "finding", "words"),
    [
        ("import time; time.sleep(60)", "timeout", "within 1 s"),
        ("import os; os.abort()", "crash", "SIGABRT"),
        ("import os; os._exit(3)", "crash", "exit status 3"),
        ("import os; os.closerange(3, 200)", "crash", ""),
        ("print('x' * 2_000_000)", "output-limit", "1 MB"),
        ("import time; x = b'x' * 2**29; time.sleep(0.5)", "memory", "200 MiB"),
        ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    ],
)
def test_a_fault_fails_its_own_line_and_no_other_example(project, code, finding, words):
    project.write("a.rst", f">>> 1\n1\n>>> {code}\n")
    project.write("b.rst", ">>> 2\n2\n")
    run = project.check(
        "-j", "1", "--timeout", "1" if finding == "timeout" else "60", "--memory", "200MiB"
    )
    assert run.statuses == {"a.rst": "failed", "b.rst": "passed"}
    assert run.errors == [(finding, "a.rst", 3)]
    assert words in run.findings()[0]["message"]


def test_an_example_that_kills_the_server_harms_no_other(project):
    project.write(
        "a.rst",
        """
        >>> import os, psutil
        >>> server = psutil.Process().parent()
        >>> if "docval.worker.server" in server.cmdline():
        ...     server.kill()
        ...     os._exit(1)
        """,
    )
    project.write("b.rst", ">>> 2\n2\n")
    assert project.check("-j", "1", "--isolate").statuses == {"a.rst": "failed", "b.rst": "passed"}


def test_a_timeout_directive_has_a_budget_of_its_own(project):
    project.write(
        "a.rst",
        """
        >>> import time
        >>> time.sleep(1.5)  # docval: +TIMEOUT(30)
        >>> time.sleep(0.2)
        """,
    )
    assert project.check("--timeout", "1").statuses == {"a.rst": "passed"}


@pytest.mark.parametrize("fault", ["import os; os._exit(0)", "import ctypes; ctypes.string_at(0)"])
def test_a_package_that_dies_on_import_is_a_finding(project, fault):
    project.write("bad/__init__.py", f'"""\n>>> 1\n1\n"""\n{fault}\n')
    project.write("good/__init__.py", '"""\n>>> 1\n1\n"""\n')
    run = project.check()
    assert run.statuses == {"bad": "failed", "good": "passed"}
    assert "Traceback" not in run.output


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.usefixtures("open_tmp_path")
def test_nothing_outlives_the_run(project, tmp_path, ending):
    pids, scratch = tmp_path / "pids", tmp_path / "tmp"
    scratch.mkdir()
    project.write(
        "a.rst",
        f"""
        >>> import os, subprocess, tempfile, time, pathlib
        >>> daemon = subprocess.Popen(["sleep", "300"], start_new_session=True)
        >>> litter = tempfile.mkdtemp(), open("model.pt", "w").close()
        >>> pids = f"{{os.getppid()}} {{os.getpid()}} {{daemon.pid}}"
        >>> _ = pathlib.Path("{pids}").write_text(pids)
        >>> time.sleep({300 if ending else 0})
        """,
    )
    command = [sys.executable, "-m", "docval", "check", "--no-cache"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command,
        cwd=project.root,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: pids.exists() and pids.read_text())
        if ending:
            process.send_signal(ending)
        assert "Traceback" not in process.communicate(timeout=60)[1]

    def is_clean():
        return not any(map(is_running, map(int, pids.read_text().split()))) and not os.listdir(
            scratch
        )

    if ending in (signal.SIGTERM, signal.SIGKILL):
        wait_for(is_clean)
    else:
        assert process.returncode == (130 if ending else 0)
        assert is_clean()
    assert sorted(os.listdir(project.root)) == ["a.rst", "pyproject.toml"]


@pytest.mark.usefixtures("open_tmp_path")
def test_examples_share_a_worker_unless_isolated(project, tmp_path):
    log = tmp_path / "log"
    for name in "abc":
        project.write(
            f"{name}.rst", f">>> import os; print(os.getpid(), file=open('{log}', 'a'))\n"
        )
    for flags, workers in (([], 1), (["--isolate"], 3)):
        log.write_text("")
        assert project.check("-j", "1", "--no-cache", *flags).status == 0
        assert len(set(log.read_text().split())) == workers


@pytest.mark.usefixtures("open_tmp_path")
def test_ordinary_torch_examples_leave_their_worker_fit_for_the_next(project, tmp_path):
    for name in "abc":
        project.write(
            f"{name}.rst",
            f"""
            >>> import decimal, os, torch
            >>> def loss(x):
            ...     return torch.nn.Linear(2, 1)(x).sum()
            >>> loss(torch.rand(2)).backward()
            >>> print(os.getpid(), file=open("{tmp_path / "log"}", "a"))
            """,
        )
    assert project.check("-j", "1", "--offline").status == 0
    assert len(set((tmp_path / "log").read_text().split())) == 1


def test_one_package_cannot_change_the_settings_that_another_sees(project):
    project.write(
        "coarse/__init__.py", '"""\n>>> 1\n1\n"""\nimport decimal\ndecimal.getcontext().prec = 2\n'
    )
    project.write(
        "a_fine/__init__.py", '"""\n>>> decimal.getcontext().prec\n28\n"""\nimport decimal\n'
    )
    assert project.check().statuses == {"coarse": "passed", "a_fine": "passed"}


def test_files_of_the_same_name_are_each_checked_against_themselves(project):
    for folder, value in (("one", 1), ("two", 2)):
        for name in ("helpers", "json"):
            project.write(f"{folder}/{name}.py", f'"""\n>>> VALUE\n{value}\n"""\nVALUE = {value}\n')
    assert list(project.check("-j", "1").statuses.values()) == ["passed"] * 4


def test_the_reader_of_sections_is_imported_after_the_users_modules(project):
    # griffe imports typing_extensions, which replaces documented functions of `typing`.
    project.write(
        "first.py",
        'def f(x):\n    """Text.\n\n    Args:\n        x: Any.\n\n    >>> f(1)\n    """\n',
    )
    project.write(
        "second.py",
        'import sys\nif "griffe" not in sys.modules:\n    def g():\n        """>>> g()"""\n',
    )
    assert project.check("--dialect", "doctest").statuses.keys() == {"first.f", "second.g"}


def test_output_of_c_code_and_children_is_heard(project):
    project.write(
        "a.rst",
        r"""
        >>> import ctypes, os
        >>> _ = ctypes.CDLL(None).printf(b"from C\n")
        from C
        >>> print("first"); _ = os.system("echo second")
        first
        second
        """,
    )
    assert project.check().examples["a.rst"]["claims"]["by_value"] == 2
    assert project.check().status == 0
