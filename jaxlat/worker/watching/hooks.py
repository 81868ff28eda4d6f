"""Attach a recorder to this process's JAX."""

from __future__ import annotations

import atexit
import os
from contextlib import ExitStack

from jaxlat.host import redaction
from jaxlat.host.places import ownership
from jaxlat.protocol.script_events import JaxTooOld, RecorderFault
from jaxlat.worker.compat import tracing
from jaxlat.worker.process import environment
from jaxlat.worker.watching.import_clock import ImportClock
from jaxlat.worker.watching.main_thread import MainThread
from jaxlat.worker.watching.recorder import Recorder
from jaxlat.worker.watching.sink import FileSink, Sink


def install(sink: Sink, imports: ImportClock | None = None) -> ExitStack:
    """Closing the result removes every hook. With `imports`, the main thread's whole time is accounted for."""
    recorder, hooks = Recorder(sink), ExitStack()
    try:
        redaction.learn(os.environ)
        ownership.note_libraries()
        sink(environment.without_jax())
        if not tracing.announces_stages():
            sink(JaxTooOld())
            return hooks
        hooks.callback(tracing.listen(recorder.start, recorder.end, recorder.event))
        hooks.callback(tracing.around_tracing(recorder.timing, recorder.cache_clear))
        hooks.callback(atexit.unregister, atexit.register(recorder.leaving))
        tracing.when_caches_clear(recorder)
        if imports is not None:
            main = MainThread(recorder, imports)
            main.start()
            hooks.callback(main.stop)
            hooks.callback(atexit.unregister, atexit.register(main.stop))
    except Exception as error:
        sink(RecorderFault(type(error).__name__, lost=True))
    return hooks


def install_in_script(events: str, imports: ImportClock) -> None:
    install(FileSink(events), imports)
