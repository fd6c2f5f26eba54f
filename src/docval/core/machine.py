"""What this machine offers, learnt without importing torch."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import platform
import re
import sys
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")


def cores() -> int:
    """Those that this process may use, or its container's quota where that is less."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    present = len(os.sched_getaffinity(0))
    return min(present, cpu_quota(_CGROUP) or present)


def cpu_quota(cgroup: Path) -> int | None:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        # With no limit, version 2 says `max`, and version 1 says -1.
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


def seconds_queued(pid: int) -> float:
    """How long a process's first thread has been ready to run, but without a core."""
    with contextlib.suppress(OSError, ValueError, IndexError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0.0


@functools.cache
def total_memory() -> int:
    """The machine's memory, or the container's where that is less."""
    return min([_physical_memory(), *(limit for _, limit in _own_memory_limits())])


def free_memory() -> int:
    """What the machine, and the container if there is one, can still give."""
    import psutil

    rooms = (limit - memory_in_use(group) for group, limit in _own_memory_limits())
    return max(0, min([int(psutil.virtual_memory().available), *rooms]))


def _physical_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@functools.cache
def _own_memory_limits() -> list[tuple[Path, int]]:
    with contextlib.suppress(OSError):
        return memory_limits(_CGROUP, Path("/proc/self/cgroup").read_text())
    return []


def memory_limits(cgroup: Path, membership: str) -> list[tuple[Path, int]]:
    """Each control group that limits a process's memory, and its limit.

    `membership` is the text of the process's `/proc/PID/cgroup`.
    """
    limits = []
    for controller, path in re.findall(r"^\d+:(memory|):/(.*)", membership, re.MULTILINE):
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for group in (cgroup / controller / part for part in (Path(path), *Path(path).parents)):
            with contextlib.suppress(OSError, ValueError):
                if (limit := int((group / name).read_text())) < _physical_memory():
                    limits.append((group, limit))
    return limits


def memory_in_use(group: Path) -> int:
    """A control group's memory, without the cached files that the kernel can drop."""
    for name, prefix in (("memory.current", ""), ("memory.usage_in_bytes", "total_")):
        with contextlib.suppress(OSError, ValueError):
            statistics = (group / "memory.stat").read_text()
            files = re.findall(rf"^{prefix}(?:in)?active_file (\d+)", statistics, re.MULTILINE)
            return int((group / name).read_text()) - sum(map(int, files))
    return 0


def accelerators() -> list[str]:
    """The accelerators that the kernel shows, by model where it tells."""
    found = []
    for file in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")):
        with contextlib.suppress(OSError):
            found += re.findall(r"^Model:\s*(.*)", file.read_text(), re.MULTILINE)
    for pattern in ("nvidia[0-9]*", "kfd", "dxg", "dri/renderD*"):
        found += [pattern for _ in Path("/dev").glob(pattern)]
    if sys.platform == "darwin" and platform.machine() == "arm64":
        found.append("mps")
    return found


def devices() -> str:
    """Changes whenever the devices that an example can use do."""
    visible = [f"{name}={os.environ[name]}" for name in _DEVICE_VARIABLES if name in os.environ]
    return " ".join([sys.platform, platform.machine(), *accelerators(), *visible])


def show_size(size: int) -> str:
    if size % 1000 == 0:
        units = [("GB", 10**9), ("MB", 10**6), ("kB", 10**3)]
    else:
        units = [("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)]
    name, unit = next(((name, unit) for name, unit in units if size >= unit), ("bytes", 1))
    return f"{size / unit:.4g} {name}"


def thread_count(share: int) -> int:
    """torch's threads for one worker: what the user asked for, or its share of the cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked) if asked.isdigit() else share)
