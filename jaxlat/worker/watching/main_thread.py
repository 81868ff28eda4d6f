"""Sample what a script's main thread does between its stages.

A thread does it, which `threading` does not know of: signals, timers and profile hooks stay the script's own.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import dataclasses
import os
import random
import re
import signal
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jaxlat.host import system
from jaxlat.host.threads import frames_by_thread
from jaxlat.jax_compat import features
from jaxlat.protocol.features import Feature
from jaxlat.protocol.records import Location
from jaxlat.protocol.script_events import Doing, Imported, ProcessBegan, ProcessLeaving, RecorderFault, Sampled
from jaxlat.worker.watching import thread_activity
from jaxlat.worker.watching.callees import is_users
from jaxlat.worker.watching.settings import Settings
from jaxlat.worker.watching.waiting import Waiting

if TYPE_CHECKING:
    from jaxlat.worker.watching.import_clock import ImportClock
    from jaxlat.worker.watching.recorder import Recorder
    from jaxlat.worker.watching.sink import Sink

_PERIOD, _LONGEST_PERIOD, _SAMPLES_A_RUN = 0.03, 0.2, 150
"""A sample takes the GIL from the script for up to a millisecond."""
_WINDOW, _WINDOWS_A_RUN = 0.2, 500
_SWITCH_INTERVAL = 0.00025
"""At Python's 5 ms, nearly every sample would land where the script lets go of the GIL, and not where it works."""
_FORK_WARNING = "ignore", re.compile(r"This process \(pid=\d+\) is multi-threaded"), DeprecationWarning, None, 0


class MainThread:
    def __init__(
        self, recorder: Recorder, imports: ImportClock, also: Sequence[Callable[[], float | None]], send: Sink
    ) -> None:
        """Each of `also` is called at every sample, and may ask for the next one sooner."""
        self._also = also
        self._recorder, self._imports, self._send = recorder, imports, send
        self._process, self._thread = os.getpid(), imports.thread
        self._counts: Counter[Doing] = Counter()
        self._since = time.monotonic()
        self._settings, self._hooks = Settings(), contextlib.ExitStack()
        self._others: list[tuple[int, int]] = []
        self._interval = self._set_interval = sys.getswitchinterval()
        self._stop = _thread.allocate_lock()
        self._stopped = _thread.allocate_lock()

    def start(self) -> None:
        self._send(ProcessBegan((self._process, self._thread), self._imports.began))
        self._hooks.enter_context(self._settings.followed())
        self._stop.acquire()
        self._stopped.acquire()
        _sampling.append(self)
        _thread.start_new_thread(self._run, ())

    def stop(self) -> None:
        if os.getpid() == self._process:
            self._stop.release()
            self._stopped.acquire(timeout=1)
            _sampling.remove(self)
            self._hooks.close()
            self._send(ProcessLeaving(self._process, time.monotonic(), system.peak_rss(), _has_crashed()))

    def _run(self) -> None:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            _hide_from_profilers()
            self._loop()
        except Exception as error:
            self._send(RecorderFault(type(error).__name__))
        finally:
            self._switch_every(self._interval)
            self._stopped.release()

    def _loop(self) -> None:
        waiting = Waiting(self._thread, self._imports.native_thread)
        jitter = random.Random(0)
        period = _PERIOD
        while not self._stop.acquire(timeout=period * jitter.uniform(0.5, 1.5)):
            sooner = None
            with contextlib.suppress(Exception):  # The other thread runs on, and may leave a frame half read.
                sooner = self._sample(waiting)
            now = time.monotonic()
            lasted = now - self._imports.began
            period = sooner or min(max(lasted / _SAMPLES_A_RUN, _PERIOD), _LONGEST_PERIOD)
            if now - self._since > max(lasted / _WINDOWS_A_RUN, _WINDOW):
                self._flush()
        self._flush()

    def _sample(self, waiting: Waiting) -> float | None:
        state = self._recorder.state_of(self._thread)
        looking = state == "free" and not self._imports.current and features.works(Feature.WALL_TIME)
        frames = frames_by_thread(self._thread if looking or self._settings.any_is_on else 0)
        del frames[_thread.get_ident()]
        waiting.advance()
        doing = None
        if state == "recording" and features.works(Feature.WALL_TIME):
            doing = Doing("python", aside="jaxlat")
        elif looking and self._thread in frames:
            sight = thread_activity.look(frames[self._thread], self._recorder.jit_calls)
            waits = waiting.in_jax() if sight.in_jax else sight.doing.name == "python" and waiting.elsewhere()
            doing = Doing("waiting", sight.line) if waits else sight.doing
        is_in_jax = state == "in a stage" or (doing is not None and doing.name == "dispatch")
        is_checking = self._settings.sample(frames.get(self._thread), is_in_jax)
        if doing is not None:
            self._counts[dataclasses.replace(doing, how="checks") if is_checking else doing] += 1
        # Quick switches would slow a script whose own threads contend for the GIL.
        others = [(id(frame), frame.f_lasti) for thread, frame in frames.items() if thread != self._thread]
        self._switch_every(_SWITCH_INTERVAL if others == self._others else self._interval)
        self._others = others
        return min(filter(None, [sample() for sample in self._also]), default=None)

    def _switch_every(self, seconds: float) -> None:
        """Sets Python's switch interval, unless the script has chosen one of its own."""
        if sys.getswitchinterval() == self._set_interval:
            sys.setswitchinterval(seconds)
            self._set_interval = sys.getswitchinterval()

    def _flush(self) -> None:
        now, current = time.monotonic(), self._imports.current
        if current:
            self._send_import(*current, now)
        while self._imports.finished:
            self._send_import(*self._imports.finished.pop(0))
        for cost in self._settings.take_costs():
            self._send(cost)
        self._send(Sampled(self._process, self._since, now, tuple(self._counts.items())))
        self._since, self._counts = now, Counter()

    def _send_import(self, module: str, callers: list[tuple[str, int]], start: float, end: float) -> None:
        at = next((Location(*caller) for caller in callers if is_users(caller[0])), None)
        self._send(Imported(self._process, module, start, end, at))


_sampling: list[MainThread] = []


def _has_crashed() -> bool:
    """Whether an exception has ended this process. pytest also sets `sys.last_traceback`, but from further in."""
    last = getattr(sys, "last_traceback", None)
    return last is not None and last.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main")


def _after_fork() -> None:
    for sampler in reversed(_sampling):
        sampler._switch_every(sampler._interval)


def _before_fork() -> None:
    """Silences Python 3.12's warning about forking among threads, if the only other thread is jaxlat's."""
    with contextlib.suppress(ValueError):
        warnings.filters.remove(_FORK_WARNING)  # type: ignore[attr-defined]
    if _sampling and system.thread_count() == 1 + len(_sampling):
        warnings.filters.insert(0, _FORK_WARNING)  # type: ignore[attr-defined]


os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def _hide_from_profilers() -> None:
    """Hides this thread from cProfile, which from Python 3.12 follows every thread outside a tracing function."""
    with contextlib.suppress(AttributeError):
        python: Any = ctypes.PyDLL(None)
        python.PyThreadState_Get.restype = ctypes.c_void_p
        python.PyThreadState_EnterTracing(ctypes.c_void_p(python.PyThreadState_Get()))
