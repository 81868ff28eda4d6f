"""Run the probes in a process of their own, and cache what they find.

A process of their own keeps their compiles out of a script's counts, and leaves the script's backend alone. A cached
result holds until one of the files that the probes loaded changes, or a package is installed or removed.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from jaxlat.protocol import wire
from jaxlat.protocol.entry import BOOT, LOG_KERNELS, WATCH_SITE
from jaxlat.protocol.features import Probed

Suite = Literal["features", "workloads", "flags"]
"""What to probe: jaxlat's features, whether the built-in workloads can be built, or whether XLA takes some flags."""

_LONGEST_PROBE_SECONDS = 300.0
_SETTINGS = ("JAX_", "XLA_", "TF_CPP_", "JAXLAT_")
_ON_TWO_CPUS = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "CUDA_VISIBLE_DEVICES": ""}
_CRASHED = "its probe ended the process"


@dataclass(frozen=True)
class ProbeProgress:
    """The file that the probing process rewrites before each probe, and that is cached once it is whole."""

    probed: Probed
    running: str | None = None
    """The probe that had begun and not ended."""
    stamps: dict[str, str] = field(default_factory=dict)
    """The size and time of each file that the result rests on. It is empty if the result must not be cached."""


def stamps_of(paths: Iterable[str]) -> dict[str, str]:
    stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
            stamps[path] = f"{status.st_size} {status.st_mtime_ns}"
        except OSError:
            stamps[path] = "absent"
    return stamps


def probe(
    suite: Suite,
    python: str,
    variables: Mapping[str, str],
    folder: str,
    flags: str = "",
    keep_waiting: Callable[[], bool] = lambda: True,
) -> Probed | None:
    """Probe the JAX that `python` imports under these environment variables, unless `folder` has the result.

    Returns `None` if JAX cannot be imported there, or if `keep_waiting`, which is called often, says not to.
    """
    entries = [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", WATCH_SITE)]
    path = os.pathsep.join(map(os.path.abspath, entries))
    key = hashlib.sha256(ascii((suite, python, path, flags, BOOT)).encode()).hexdigest()[:32]
    cached = os.path.join(folder, f"{key}.json")
    known = _read(cached)
    if known is not None and known.stamps and stamps_of(known.stamps) == known.stamps:
        return known.probed
    own = {name: value for name, value in variables.items() if not name.startswith(_SETTINGS)}
    own |= _ON_TWO_CPUS | LOG_KERNELS | {"PYTHONPATH": path, "XLA_FLAGS": flags}
    found = _run_to_the_end(suite, python, own, keep_waiting)
    if found is not None and found.stamps:
        with contextlib.suppress(OSError):  # Then the next run probes again.
            os.makedirs(folder, exist_ok=True)
            write_progress(cached, found)
    return None if found is None else found.probed


def _run_to_the_end(
    suite: Suite, python: str, variables: dict[str, str], keep_waiting: Callable[[], bool]
) -> ProbeProgress | None:
    """Runs a suite. If a probe ends its process, it has failed, and a new process goes on without it."""
    crashed: dict[str, str] = {}
    while True:
        with tempfile.TemporaryDirectory(prefix="jaxlat-probe-") as scratch:
            file = os.path.join(scratch, "progress.json")
            if not _run([python, BOOT, "probing", suite, file, wire.dumps(crashed)], variables, keep_waiting):
                return None
            found = _read(file)
        if found is None or found.running is None:
            return found
        crashed[found.running] = _CRASHED


def _run(command: list[str], variables: dict[str, str], keep_waiting: Callable[[], bool]) -> bool:
    """Returns whether the process was started, and waited for."""
    nowhere = subprocess.DEVNULL
    deadline = time.monotonic() + _LONGEST_PROBE_SECONDS
    try:
        process = subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=variables, start_new_session=True
        )
    except OSError:
        return False
    try:
        while process.poll() is None and time.monotonic() < deadline:
            if not keep_waiting():
                return False
            time.sleep(0.02)
    finally:
        process.kill()
        process.wait()
    return True


def write_progress(path: str, progress: ProbeProgress) -> None:
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as file:
        file.write(wire.dumps(progress))
    os.replace(file.name, path)


def _read(path: str) -> ProbeProgress | None:
    try:
        with open(path, "rb") as file:
            return wire.loads(ProbeProgress, file.read())
    except (OSError, ValueError, TypeError, AttributeError):
        return None
