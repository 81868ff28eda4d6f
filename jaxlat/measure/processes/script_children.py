"""Find the child processes whose compiles may be missing from the events of a script or a test."""

import contextlib
import os
import re
import signal
import threading
import time
from typing import Self

import psutil

from jaxlat.measure.control import Stop
from jaxlat.measure.processes import process_tree
from jaxlat.measure.processes.script import Script
from jaxlat.protocol.entry import BOOT, WATCH_SITE, WATCH_VARIABLE

_GRACE_SECONDS = 5.0
_LOOK_EVERY = 0.1
"""Importing JAX takes several times as long, so no child that uses it comes and goes between two looks."""
_SEARCH_EVERY, _TERMINATING_SECONDS = 1.0, 1.0
_IDLE_SECONDS = 0.02
_ISOLATING = re.compile(r"-[bBdOqsuvx]*[IES]\w*")


def any_unwatched(script: Script) -> bool:
    """Whether a child of the script has imported JAX without jaxlat's `sitecustomize`."""
    return any(_uses_jax_unwatched(process) for process in process_tree.tree_of(script.pid))


class Descendants:
    """Remembers a script's descendants, which can no longer be found through it once it has been killed."""

    def __init__(self, pid: int) -> None:
        self._pid, self._looked = pid, time.monotonic()
        self._known: list[psutil.Process] = []

    def look(self, now: float, wanted: bool) -> None:
        if wanted and now - self._looked >= _SEARCH_EVERY and (tree := process_tree.tree_of(self._pid)):
            self._known, self._looked = tree[:-1] or self._known, now

    def end(self) -> None:
        process_tree.send(self._known, signal.SIGTERM)
        process_tree.send(psutil.wait_procs(self._known, timeout=_TERMINATING_SECONDS)[1], signal.SIGKILL)


class UnwatchedChildren(threading.Thread):
    """While it is entered, it looks for a child of this process that is at work with JAX, but is not watched."""

    def __init__(self) -> None:
        super().__init__(name="jaxlat-children", daemon=True)
        self.found = False
        self._done = threading.Event()
        self._earlier = _cpu_seconds_of_children()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
        self._look()

    def run(self) -> None:
        while not self._done.wait(_LOOK_EVERY):
            self._look()

    def _look(self) -> None:
        for child, seconds in _cpu_seconds_of_children().items():
            is_busy = seconds > self._earlier.get(child, 0.0) + _IDLE_SECONDS
            if is_busy and _uses_jax_unwatched(child):
                self.found = True


def _cpu_seconds_of_children() -> dict[psutil.Process, float]:
    """Forks are left out. They have JAX loaded because this process has, and JAX does not work after a fork."""
    me, seconds = psutil.Process(), {}
    for child in me.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if child.cmdline() != me.cmdline():
                seconds[child] = sum(child.cpu_times()[:2])
    return seconds


def _uses_jax_unwatched(process: psutil.Process) -> bool:
    return _cannot_be_watched(process) and process_tree.has_loaded(process, "jaxlib")


def _cannot_be_watched(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        variables, words = process.environ(), process.cmdline()
        is_reached = WATCH_VARIABLE in variables and WATCH_SITE in variables.get("PYTHONPATH", "").split(os.pathsep)
        is_isolated = len(words) > 1 and _ISOLATING.fullmatch(words[1])
        return bool(variables) and BOOT not in words and (not is_reached or bool(is_isolated))
    return False


def any_left_running(script: Script, stop: Stop) -> bool:
    """Call it once the script has ended. Helpers, such as multiprocessing's, follow it within moments."""
    left = process_tree.interpreters_with(WATCH_VARIABLE, script.events_path)
    deadline = time.monotonic() + _GRACE_SECONDS
    while left and time.monotonic() < deadline and not stop:
        time.sleep(0.05)
        left = [process for process in left if process_tree.is_alive(process.pid)]
    return bool(left)
