"""One recorder for all who watch this process from inside it. It is attached only while any does."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import jax

from jaxlat.host.places import ownership
from jaxlat.jax_compat import features, internals
from jaxlat.protocol.features import Feature
from jaxlat.protocol.records import Environment
from jaxlat.protocol.script_events import ScriptEvent
from jaxlat.worker.process import environment
from jaxlat.worker.watching import hooks
from jaxlat.worker.watching.import_clock import ImportClock
from jaxlat.worker.watching.long_stages import LongStages
from jaxlat.worker.watching.main_thread import MainThread
from jaxlat.worker.watching.recorder import Recorder, cannot_count
from jaxlat.worker.watching.sink import Sink


class _Shared:
    def __init__(self) -> None:
        self._lock, self._hooks = threading.Lock(), ExitStack()
        self._sinks: dict[object, Sink] = {}
        self._recorder = self._lasting = Recorder(self._send)

    def _send(self, event: ScriptEvent) -> None:
        for sink in list(self._sinks.values()):
            sink(event)

    @contextmanager
    def joined(self, sink: Sink, remembering: bool) -> Iterator[Recorder]:
        key = object()
        with self._lock:
            if not self._sinks:
                self._recorder = self._lasting if remembering else Recorder(self._send)
                self._recorder.resume()
                hooks.attach(self._recorder, self._hooks)
            self._sinks[key] = sink
        try:
            yield self._recorder
        finally:
            with self._lock:
                del self._sinks[key]
                if not self._sinks:
                    self._hooks.close()


_shared = _Shared()


@contextmanager
def recording(sink: Sink, imports: ImportClock | None, remembering: bool) -> Iterator[None]:
    """Records while the block runs. With `imports`, it accounts for its thread's whole time.

    If `remembering`, it compares each call with those of earlier blocks too.
    """
    ownership.note_libraries()
    with ExitStack() as stack:
        if not features.works(Feature.STAGES):
            sink(cannot_count(Feature.STAGES))
        else:
            recorder = stack.enter_context(_shared.joined(sink, remembering))
            recorder.check_events()
            stack.callback(recorder.check_events)
            if imports is not None:
                sink(current_environment())
                main = MainThread(recorder, imports, [LongStages(recorder, sink).sample], sink)
                main.start()
                stack.callback(main.stop)
        yield


def current_environment() -> Environment:
    return environment.with_jax(jax.devices()[0]) if internals.backend_started() else environment.without_jax()
