"""The parent's end of a fork server. `jaxlat.worker.entry.fork_server` is the other end."""

import contextlib
import os
import selectors
from dataclasses import dataclass

import psutil

from jaxlat.measure.processes import launching, process_tree
from jaxlat.protocol import wire
from jaxlat.protocol.events import Event


@dataclass
class Traffic:
    events: list[Event]
    output: bytes
    stacks: bytes


class ForkServer:
    def __init__(self, launch: launching.Launch) -> None:
        self.ready = False
        self.import_seconds: float | None = None
        self._process = launching.start(launch)
        self._handle = psutil.Process(self._process.popen.pid)
        self._selector = selectors.DefaultSelector()
        for name, descriptor in self._process.sources.items():
            self._selector.register(descriptor, selectors.EVENT_READ, name)
        self._reader: wire.Reader[Event] = wire.Reader(Event)
        self._seen: set[psutil.Process] = set()

    @property
    def exit_code(self) -> int | None:
        return self._process.popen.poll()

    def send(self, line: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # The caller sees `exit_code`.
            os.write(self._process.requests, line)

    def read(self, timeout: float) -> Traffic:
        """Returns what has arrived, after waiting at most `timeout` for anything."""
        data = dict.fromkeys(self._process.sources, b"")
        for key, _ in self._selector.select(timeout):
            data[key.data] = os.read(key.fd, 1 << 20)
            if not data[key.data]:
                self._selector.unregister(key.fd)
        return Traffic(self._reader.feed(data["events"]), data["output"], data["stacks"])

    def find_descendants(self) -> None:
        with contextlib.suppress(psutil.Error):
            self._seen = {*filter(psutil.Process.is_running, self._seen), *self._handle.children(recursive=True)}

    def uses_more_than(self, limit: int) -> bool:
        """Whether the worker and its known descendants use more memory than this. Pages that they share count once."""
        return process_tree.use_more_than(self._seen, limit)

    def kill_descendants(self) -> None:
        """Kills what the worker started.

        The fork server does so too, but it may be dead, and off Linux it misses daemons.
        """
        while self._seen:
            with contextlib.suppress(psutil.Error):
                self._seen.pop().kill()

    def close(self) -> None:
        self._selector.close()
        self._process.end(patience=5 if self.ready else 0)
        self.kill_descendants()
