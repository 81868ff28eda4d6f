"""SIGINT and SIGTERM as a request to stop, so that the report is still written."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType


@dataclass
class Stop:
    signal: int | None = None
    """The first."""
    pending: list[int] = field(default_factory=list)
    """All of them, for whoever passes them on."""

    def __bool__(self) -> bool:
        return self.signal is not None


@contextmanager
def catching_signals(keep_ignored: bool = False) -> Iterator[Stop]:
    """With `keep_ignored`, a signal that is ignored stays so, for a child to inherit."""
    stop = Stop()

    def request(number: int, _: FrameType | None) -> None:
        stop.signal = stop.signal or number
        stop.pending.append(number)

    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # nohup asks for SIGHUP to be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN or not (keep_ignored or number == signal.SIGHUP)
    ]
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
