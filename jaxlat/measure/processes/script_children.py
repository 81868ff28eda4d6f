"""Find the processes of a script's whose compiles may be missing from its events."""

import contextlib
import os
import re
import time

import psutil

from jaxlat.measure.control import Stop
from jaxlat.measure.processes import process_tree
from jaxlat.measure.processes.script import Script
from jaxlat.protocol.entry import BOOT, WATCH_SITE, WATCH_VARIABLE

_GRACE_SECONDS = 5.0
_ISOLATING = re.compile(r"-[bBdOqsuvx]*[IES]\w*")


def any_unwatched(script: Script) -> bool:
    """Whether one of them has imported JAX without jaxlat's `sitecustomize`."""
    return any(
        _cannot_be_watched(process) and process_tree.has_loaded(process, "jaxlib")
        for process in process_tree.tree_of(script.pid)
    )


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
