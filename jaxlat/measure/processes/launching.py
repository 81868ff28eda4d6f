"""Start a fork server. This module loads quickly, so that one can start before the rest of jaxlat has loaded."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from jaxlat.errors import InputError
from jaxlat.protocol.entry import BOOT, WATCH_VARIABLE


@dataclass(frozen=True)
class Launch:
    """How to start a worker's interpreter. Equal launches share a fork server."""

    python: str = sys.executable
    preload: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    folder: str | None = None


@dataclass(frozen=True)
class ServerProcess:
    popen: subprocess.Popen[bytes]
    requests: int
    sources: dict[str, int]
    """The pipes of its `events`, `stacks` and `output`."""

    def end(self, patience: float = 0) -> None:
        os.close(self.requests)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(patience)
        self.popen.kill()
        self.popen.wait()
        for descriptor in self.sources.values():
            os.close(descriptor)


_early: dict[Launch, ServerProcess] = {}


@contextmanager
def started_early(guess: Launch) -> Iterator[None]:
    """Starts a fork server on a guess. The next `start` takes it if the guess was right, and ends it if not."""
    with suppress(InputError):  # The later call of `start` meets the same error, and reports it.
        _early[guess] = _spawn(guess)
    try:
        yield
    finally:
        _end_early()


def start(launch: Launch) -> ServerProcess:
    running = _early.pop(launch, None)
    _end_early()
    return running or _spawn(launch)


def _end_early() -> None:
    while _early:
        _early.popitem()[1].end()


def _spawn(launch: Launch) -> ServerProcess:
    requests = os.pipe()
    pipes = {name: os.pipe() for name in ("events", "stacks", "output")}
    ends = [requests[0], pipes["events"][1], pipes["stacks"][1]]
    # A watched script may use jaxlat itself, whose workers' compiles are not the script's.
    unwatched = {name: value for name, value in os.environ.items() if not name.startswith(WATCH_VARIABLE)}
    try:
        popen = subprocess.Popen(
            [launch.python, "-u", BOOT, "fork_server", *map(str, ends), *launch.preload],
            stdin=subprocess.DEVNULL,
            stdout=pipes["output"][1],
            stderr=subprocess.STDOUT,
            pass_fds=ends,
            env=unwatched | dict(launch.variables),
            cwd=launch.folder,
            start_new_session=True,  # The terminal's Ctrl-C is for the parent alone.
        )
    except OSError as error:
        raise InputError(f"cannot start {launch.python}: {error.strerror}.") from None
    finally:
        for end in (*ends, pipes["output"][1]):
            os.close(end)
    return ServerProcess(popen, requests[1], {name: pipe[0] for name, pipe in pipes.items()})
