"""Every Linux-only call, each with a fallback that loses a detail and nothing else."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 22, 23


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace") if LINUX else ""
    except OSError:
        return ""


def _field(path: str | Path, name: str) -> str | None:
    for line in _read(path).splitlines():
        if line.startswith(name):
            return line[len(name) :].lstrip(" \t:")
    return None


def can_fork_after_imports() -> bool:
    """Whether workers may be forks. On macOS they may not, because its system libraries do not survive a fork."""
    return LINUX


def resident_pages() -> list[tuple[int, int, bool]] | None:
    """Returns this process's resident memory as (address, length, written) runs, if `repopulate` would work."""
    page = os.sysconf("SC_PAGE_SIZE")
    if not LINUX or ctypes.CDLL(None).madvise(None, ctypes.c_size_t(0), _MADV_POPULATE_READ) != 0:
        return None  # Linux before 5.14.
    runs = []
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            for line in _read("/proc/self/maps").splitlines():
                span, permissions = line.split()[:2]
                start, end = (int(address, 16) for address in span.split("-"))
                if permissions[0] != "r" or end - start > 1 << 32 or "[v" in line:
                    continue
                # An entry's top byte has 0x80 for a present page, and 0x20 if it is a file's and unwritten.
                flags = os.pread(pagemap.fileno(), (end - start) // page * 8, start // page * 8)[7::8]
                for run in re.finditer(rb"([\x80-\x9f\xc0-\xdf]+)|[\xa0-\xbf\xe0-\xff]+", flags):
                    written = run[1] is not None and permissions[1] == "w"
                    runs.append((start + run.start() * page, len(run[0]) * page, written))
    except OSError:
        return None
    return runs


def repopulate(pages: list[tuple[int, int, bool]]) -> None:
    """Takes at once, in a fork, the page faults that a process which had made its own imports would not have.

    Left to happen later, they add a tenth to a small program's stages, and resident memory reads 40 MB low.
    """
    madvise = ctypes.CDLL(None).madvise
    for address, length, written in pages:
        advice = _MADV_POPULATE_WRITE if written else _MADV_POPULATE_READ
        madvise(ctypes.c_void_p(address), ctypes.c_size_t(length), advice)


def reset_peak_rss() -> None:
    if LINUX:
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")


def peak_rss(process: int | str = "self") -> int | None:
    """Returns the peak memory since the last reset. `ru_maxrss` would not do: a child inherits its parent's peak."""
    value = _field(f"/proc/{process}/status", "VmHWM")
    return None if value is None else int(value.split()[0]) * 1024


def thread_count() -> int | None:
    value = _field("/proc/self/status", "Threads")
    return None if value is None else int(value)


def adopt_orphans() -> None:
    """Have descendants that lose their parent become this process's children, daemons included."""
    if LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    """Use this only in the child of a main thread, because the signal comes when the forking thread ends."""
    if LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def children() -> list[int]:
    """Returns this process's children, adopted ones included."""
    if not LINUX:
        return []
    me = str(os.getpid())
    return [
        int(entry)
        for entry in os.listdir("/proc")
        if entry.isdigit() and _read(f"/proc/{entry}/stat").rpartition(")")[2].split()[1:2] == [me]
    ]


def cpu_name() -> str:
    return _field("/proc/cpuinfo", "model name") or platform.processor() or platform.machine()


def nvidia_driver() -> str | None:
    found = re.search(r"\s(\d+\.\d+(?:\.\d+)?)\s", _field("/proc/driver/nvidia/version", "NVRM version") or "")
    return found and found[1]


def _control_groups(controller: str, root: Path, membership: str) -> Iterator[Path]:
    """Yields this process's cgroup folders and their ancestors, in either version's layout."""
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            for part in (relative, *relative.parents):
                yield root / controllers / part


def usable_cores(root: Path = Path("/sys/fs/cgroup"), membership: str | None = None) -> float:
    """Returns the cores this process may run on, or its container's CPU quota if that is less."""
    cores = float(len(os.sched_getaffinity(0)) if LINUX else os.cpu_count() or 1)
    for folder in _control_groups("cpu", root, membership or _read("/proc/self/cgroup")):
        quota = (
            _read(folder / "cpu.max") or _read(folder / "cpu.cfs_quota_us") + _read(folder / "cpu.cfs_period_us")
        ).split()
        if len(quota) == 2 and quota[0].isdigit():
            cores = min(cores, int(quota[0]) / int(quota[1]))
    return cores


def container_memory_left(root: Path = Path("/sys/fs/cgroup"), membership: str | None = None) -> int | None:
    """Returns the bytes left below the tightest cgroup limit.

    Page cache counts as free, since the kernel reclaims it.
    """
    left = []
    for folder in _control_groups("memory", root, membership or _read("/proc/self/cgroup")):
        limit = (_read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")).strip()
        if limit.isdigit():
            stat = folder / "memory.stat"
            left.append(int(limit) - int(_field(stat, "anon ") or _field(stat, "total_rss ") or 0))
    return min(left, default=None)
