"""Runs a command without a network and under a memory cap, and measures its time or its memory."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass

import psutil

#: The most memory for one process of a run, and for all of them together.
PROCESS_CAP, TOTAL_CAP = 6 * 2**30, 8 * 2**30
if (_inherited := resource.getrlimit(resource.RLIMIT_DATA)[1]) != resource.RLIM_INFINITY:
    PROCESS_CAP = min(PROCESS_CAP, _inherited)
# A network namespace with only loopback: the corpora hold examples that download files.
NO_NETWORK = [
    *("prlimit", f"--data={PROCESS_CAP}", "unshare", "-rn"),
    *("sh", "-c", 'ip link set lo up 2>/dev/null; exec "$@"', "sh"),
]


@dataclass
class Measurement:
    seconds: float
    output: str
    #: The processor's time, of all its processes.
    cpu_seconds: float = 0
    #: Peaks in MB: the PSS of all its processes, and the RSS of the first.
    memory: float = 0
    parent_memory: float = 0

    @property
    def last_line(self):
        return re.sub(r" in [\d.]+ ?s.*", "", self.output.strip().splitlines()[-1]).strip("= ")


def start(arguments, folder, log, variables=None):
    """Start `python ARGUMENTS`."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    environment["TORCH_HOME"] = str(folder / "torch-home")
    environment |= variables or {}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [*NO_NETWORK, sys.executable, *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    process = subprocess.Popen(command, cwd=folder, env=environment, **streams)
    threading.Thread(target=_keep_within_cap, args=[process], daemon=True).start()
    return process


def measure(arguments, folder, *, with_memory=False, statuses=(0, 1), variables=None):
    """Run `python ARGUMENTS`. Sampling memory takes time, so the two are measured apart."""
    memory = parent_memory = 0
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        began, used = time.perf_counter(), sum(os.times()[2:4])
        process = start(arguments, folder, log, variables)
        while with_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                parent_memory = max(parent_memory, psutil.Process(process.pid).memory_info().rss)
            memory = max(memory, memory_of(process))
            time.sleep(0.1)
        process.wait()
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read()
    if process.returncode not in statuses:
        sys.exit(f"{output[-3000:]}\n{arguments} ended with status {process.returncode}")
    cpu_seconds = sum(os.times()[2:4]) - used
    return Measurement(seconds, output, cpu_seconds, memory / 1e6, parent_memory / 1e6)


def memory_of(process):
    """The PSS of a process and its descendants, in bytes."""
    return sum(map(_pss, _family(process)))


def _keep_within_cap(process):
    free = psutil.virtual_memory().available
    cap = min(TOTAL_CAP, 0.8 * free)
    while process.returncode is None:
        # Adding up the processes would slow them, so first ask whether that much has gone at all.
        if free - psutil.virtual_memory().available > cap and memory_of(process) > cap:
            print(f"Stopping a run that uses over {cap / 2**30:.1f} GiB.", file=sys.stderr)
            for member in _family(process):
                with contextlib.suppress(psutil.Error):
                    member.send_signal(signal.SIGKILL)
        time.sleep(0.1)


def _family(process):
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _pss(process):
    with contextlib.suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
