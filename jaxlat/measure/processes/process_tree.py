"""Look at a process and its descendants from outside."""

import contextlib
import os
import re
import signal
from collections.abc import Callable, Iterable, Iterator

import psutil

from jaxlat.host import system

_INTERPRETER = re.compile(r"python|^(ba|da|z|k|c|tc|fi)?sh$")


def tree_of(pid: int) -> list[psutil.Process]:
    """Returns a process's descendants, and then the process itself."""
    try:
        root = psutil.Process(pid)
        return [*root.children(recursive=True), root]
    except psutil.Error:
        return []


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


@contextlib.contextmanager
def paused(processes: list[psutil.Process]) -> Iterator[None]:
    send(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


def is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def use_more_than(processes: Iterable[psutil.Process], limit: int) -> bool:
    """Whether these processes together use more memory than `limit`. Pages that they share count once."""
    processes = list(processes)

    def sizes(read: Callable[[psutil.Process], int]) -> Iterator[int]:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                yield read(process)

    resident = list(sizes(lambda process: process.memory_info().rss))
    if sum(resident) <= limit or max(resident) > limit:
        return sum(resident) > limit
    # PSS is slow to read, so read it only now. Outside Linux there is only each process's unshared memory.
    return sum(sizes(lambda process: getattr(info := process.memory_full_info(), "pss", info.uss))) > limit


def resident_bytes(pid: int) -> int | None:
    with contextlib.suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return None


def free_memory() -> int:
    """Returns the bytes that the machine has left, or the container if that has fewer."""
    free, in_container = int(psutil.virtual_memory().available), system.container_memory_left()
    return free if in_container is None else min(free, in_container)


def files_being_written(processes: Iterable[psutil.Process]) -> set[str]:
    """Returns the files that ending these processes could spoil. Standard streams and appended files are safe."""
    found: set[str] = set()
    for process in processes:
        with contextlib.suppress(psutil.Error, KeyError):
            opened = (file for file in process.open_files() if file.fd > 2)
            found.update(file.path for file in opened if getattr(file, "mode", "r") in ("w", "r+"))
    return found


def has_loaded(process: psutil.Process, library: str) -> bool:
    """Whether a process has loaded this library. Only Linux tells that, so elsewhere the answer is no."""
    with contextlib.suppress(psutil.Error, AttributeError):
        return any(f"/{library}/" in region.path for region in process.memory_maps())
    return False


def interpreters_with(variable: str, value: str) -> list[psutil.Process]:
    """Finds Pythons and shells by their environment, which they keep when they lose their parent."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if _INTERPRETER.search(os.path.basename(process.exe())) and process.environ().get(variable) == value:
                found.append(process)
    return found
