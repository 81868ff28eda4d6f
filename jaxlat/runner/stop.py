"""SIGINT and SIGTERM as a request to stop, so that the report is still written."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType


@dataclass
class Stop:
    signal: int | None = None

    def __bool__(self) -> bool:
        return self.signal is not None


@contextmanager
def catching_signals() -> Iterator[Stop]:
    stop = Stop()

    def request(number: int, _: FrameType | None) -> None:
        stop.signal = stop.signal or number

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup asks for it to be ignored.
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
