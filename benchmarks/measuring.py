"""Runs a command without a network, and measures its time or its memory."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

# A network namespace with only loopback: the corpora hold examples that download files.
NO_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up 2>/dev/null; exec "$@"', "sh"]


@dataclass
class Measurement:
    seconds: float
    output: str
    #: Peaks in MB: the PSS of all its processes, and the RSS of the first.
    memory: float = 0
    parent_memory: float = 0

    @property
    def last_line(self):
        return re.sub(r" in [\d.]+ ?s.*", "", self.output.strip().splitlines()[-1]).strip("= ")


def measure(arguments, folder, *, with_memory=False, statuses=(0, 1)):
    """Run `python ARGUMENTS`. Sampling memory takes time, so the two are measured apart."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    environment["TORCH_HOME"] = str(folder / "torch-home")
    command = [*NO_NETWORK, sys.executable, *map(str, arguments)]
    memory = parent_memory = 0
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd=folder, env=environment, **streams)
        while with_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                parent_memory = max(parent_memory, parent.memory_info().rss)
                memory = max(memory, sum(map(_pss, [parent, *parent.children(recursive=True)])))
            time.sleep(0.1)
        process.wait()
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode not in statuses:
        sys.exit(f"{output[-3000:]}\n{arguments} ended with status {process.returncode}")
    return Measurement(seconds, output, memory / 1e6, parent_memory / 1e6)


def _pss(process):
    with contextlib.suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
