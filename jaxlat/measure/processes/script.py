"""Run a user's script as Python would, with its streams untouched, and read the events that it leaves."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError, JaxlatError
from jaxlat.measure.control import RELAYED
from jaxlat.protocol import wire
from jaxlat.protocol.entry import CRASHED_SUFFIX, WATCH_SITE, WATCH_VARIABLE, WHOLE_SUFFIX
from jaxlat.protocol.script_events import ScriptEvent

_DELIVERY_SECONDS = 0.1


class Script:
    def __init__(
        self,
        command: Sequence[str],
        variables: dict[str, str],
        scratch: Path,
        output_aside: bool,
        unattended: bool = False,
        folder: str | None = None,
    ) -> None:
        """An `unattended` script has no input, and what it prints is kept for `output`."""
        events = scratch / "events"
        self._whole = scratch / f"events{WHOLE_SUFFIX}"
        try:
            events.touch()
            self._whole.touch()
        except OSError as error:
            raise JaxlatError(f"cannot write in {scratch}: {error.strerror}. Set TMPDIR.") from None
        self._events = events.open("rb")
        self.events_path = str(events)
        self._printed = scratch / "printed"
        streams: dict[str, Any] = {"stdout": sys.stderr if output_aside else None}
        if unattended:
            streams = {"stdin": subprocess.DEVNULL, "stdout": self._printed.open("wb"), "stderr": subprocess.STDOUT}
        self._reader: wire.Reader[ScriptEvent] = wire.Reader(ScriptEvent)
        paths = [WATCH_SITE, *filter(None, [variables.get("PYTHONPATH", os.environ.get("PYTHONPATH"))])]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(WATCH_VARIABLE)}
        self.started = self.ended = time.monotonic()
        try:
            self._process = subprocess.Popen(
                command,
                **streams,
                cwd=folder,
                env={**inherited, **variables, "PYTHONPATH": os.pathsep.join(paths), WATCH_VARIABLE: str(events)},
                close_fds=False,
            )
        except OSError as error:
            self._events.close()
            raise InputError(f"cannot start {command[0]}: {error.strerror}.") from None
        finally:
            if unattended:
                streams["stdout"].close()
        self.pid = self._process.pid
        self._witness = self._start_witness()
        # `Popen.wait` with a timeout polls, and would be late by up to 50 ms.
        self._waiter = threading.Thread(target=self._reap, daemon=True)
        self._waiter.start()

    def _reap(self) -> None:
        self._process.wait()
        self.ended = time.monotonic()

    def _start_witness(self) -> "subprocess.Popen[bytes]":
        """Starts a shell that kills the script if jaxlat is killed.

        It dies of any signal that is sent to the whole group.
        """
        numbers = " ".join(str(int(number)) for number in RELAYED)
        command = ["/bin/sh", "-c", f'trap exit {numbers}; read _ || kill -9 "$0"', str(self.pid)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def wait(self, seconds: float) -> int | None:
        """Returns the exit status, negative for a signal; `None` while it runs."""
        self._waiter.join(seconds)
        return None if self._waiter.is_alive() else self._process.returncode

    def pass_on(self, number: int) -> None:
        """Give the script a signal that jaxlat got, unless it went to the whole group, as Ctrl-C does."""
        try:
            self._witness.wait(_DELIVERY_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.send_signal(number)
        else:
            self._dismiss_witness()
            self._witness = self._start_witness()

    def terminate(self) -> None:
        """Ends it as a scheduler ends a job. By default Python then stops at once, and runs no `finally` block."""
        self._signal_all(signal.SIGTERM)

    def kill(self) -> None:
        self._signal_all(signal.SIGKILL)

    def _signal_all(self, number: int) -> None:
        from jaxlat.measure.processes import process_tree

        process_tree.send(process_tree.tree_of(self.pid)[:-1], number)
        self._process.send_signal(number)

    def read(self) -> list[ScriptEvent]:
        return self._reader.feed(self._events.read())

    def output(self, most: int) -> bytes:
        """Returns the last `most` bytes of what the script has printed."""
        with self._printed.open("rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - most, 0))
            return file.read()

    @property
    def events_lost(self) -> bool:
        return self._reader.damaged > 0 or not self._whole.exists()

    @property
    def crashed_before_jax(self) -> bool:
        return os.path.exists(self.events_path + CRASHED_SUFFIX)

    def _dismiss_witness(self) -> None:
        self._witness.communicate(b"\n")

    def close(self) -> None:
        if self._waiter.is_alive():
            self.kill()
            self._waiter.join()
        self._dismiss_witness()
        self._events.close()
