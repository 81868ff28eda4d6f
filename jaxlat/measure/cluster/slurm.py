"""A Slurm job array, submitted through submitit.

submitit learns a job's state from `sacct`, which a cluster without accounting lacks. So this asks `squeue`.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.folders import cache_folder, scratch_folder
from jaxlat.measure.cluster.options import variables_for_sbatch

_COMMANDS = ("sbatch", "squeue", "scancel", "srun")
_ENDED = {
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was preempted",
    "TIMEOUT": "reached its time limit (--slurm time=MINUTES)",
    "OUT_OF_MEMORY": "ran out of memory",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "lost its node",
    "DEADLINE": "missed its deadline",
    "FAILED": "failed",
    "COMPLETED": "ended without a result",
    "": "vanished from the queue",
}
_SOONEST_POLL, _LATEST_POLL, _COMMAND_WAIT = 2.0, 30.0, 60.0
_FILE_DELAY = 60.0
"""A shared disk may show a finished job's files this late."""
_SUBMITIT_INFO = re.compile(r"(?m)^submitit INFO .*\n")
"""submitit's own log lines, which are left out because they call even a cancelled job a success."""


@dataclass(frozen=True)
class Queued:
    state: str
    reason: str = ""


@dataclass(frozen=True)
class Lost:
    message: str
    log: str = ""


def require_slurm() -> None:
    if missing := [name for name in _COMMANDS if shutil.which(name) is None]:
        raise InputError(f"--executor slurm needs Slurm, and there is no {missing[0]} on PATH. Run it on a login node.")
    if find_spec("submitit") is None:
        raise InputError("--executor slurm needs submitit. Install jaxlat with its extra: jaxlat[slurm].")


@contextlib.contextmanager
def shared_folder() -> Iterator[Path]:
    """Makes a folder in jaxlat's cache, which the nodes must see anyway for the environments of `--jax`."""
    parent = cache_folder() / "slurm"
    if set(str(parent)) & set("%\\\n"):
        raise InputError(f"Slurm would read the % or \\ in {parent} as a pattern. Set JAXLAT_CACHE_DIR.")
    try:
        parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JaxlatError(f"cannot use {parent}: {error.strerror}. Set JAXLAT_CACHE_DIR.") from None
    with scratch_folder(parent) as folder:
        yield folder


class JobArray:
    def __init__(
        self, folder: Path, options: dict[str, str | bool], work: Callable[[Any], Any], parts: Sequence[Any]
    ) -> None:
        """Submits a job for `work(part)` of each part. `work` returns `None` if it was stopped."""
        import submitit
        from submitit.core.utils import FailedJobError

        executor = submitit.SlurmExecutor(folder)
        # submitit's default time limit is five minutes, and srun may give a step less of the node than its job has.
        executor.update_parameters(
            time=None, wckey=None, use_srun=False, stderr_to_stdout=True, additional_parameters=options
        )
        cluster = variables_for_sbatch(os.environ, options)
        try:
            # The variables of a job that this runs in must not reach the new ones. sbatch's refusal is said below.
            with submitit.helpers.clean_env(), contextlib.redirect_stderr(io.StringIO()):
                os.environ.update(cluster)
                self._jobs = executor.map_array(work, parts)
        except FailedJobError as error:
            raise InputError(f"Slurm refused the jobs.\n{str(error).strip()}") from None
        self.id = self._jobs[0].job_id.partition("_")[0]
        self._folder = folder
        self.queue = dict.fromkeys(range(len(parts)), Queued("PENDING"))
        """The jobs that have not been given out by `ended` yet."""
        self._began = self._next_poll = time.monotonic()
        self._left_at: dict[int, float] = {}

    def name(self, index: int) -> str:
        return f"Slurm job {self._jobs[index].job_id}"

    def ended(self) -> Iterator[tuple[int, Any]]:
        """Yields each job once, with what it returned, or else `Lost`."""
        if (now := time.monotonic()) >= self._next_poll:
            self._next_poll = now + min(max(_SOONEST_POLL, (now - self._began) / 20), _LATEST_POLL)
            self._poll()
        for index, queued in list(self.queue.items()):
            result = self._result(index)
            if result is None and queued.state in _ENDED:
                waited = now - self._left_at.setdefault(index, now)
                if queued.state not in ("COMPLETED", "") or waited >= _FILE_DELAY:
                    result = self._lost(index, _ENDED[queued.state])
            if result is not None:
                del self.queue[index]
                yield index, result

    def cancel(self) -> str | None:
        """Returns what went wrong, if anything did."""
        if not self.queue:
            return None
        status, output = _run("scancel", self.id)
        return f"The jobs may still run ({output.strip()}). End them with: scancel {self.id}" if status else None

    def _poll(self) -> None:
        status, output = _run("squeue", "--noheader", "--array", "--states=all", "--format=%i|%T|%r", "--jobs", self.id)
        if status and "Invalid job id" not in output:
            return  # A controller that does not answer has not lost the jobs.
        rows = {name: Queued(*rest) for name, *rest in (line.split("|", 2) for line in output.splitlines()) if rest}
        # Those of an array's jobs that end before they start are listed together, under the array's own id.
        together = rows.get(self.id, Queued(""))
        self.queue = {index: rows.get(self._jobs[index].job_id, together) for index in self.queue}

    def _result(self, index: int) -> Any:
        from submitit.core.utils import FailedJobError

        if not self._jobs[index].paths.result_pickle.exists():
            return None
        try:
            return self._jobs[index].result()
        except FailedJobError:
            return self._lost(index, "failed")

    def _lost(self, index: int, how: str) -> Lost:
        log = self._jobs[index].paths.stdout
        message = f"{self.name(index)} {how}."
        if log.exists():
            return Lost(message, _SUBMITIT_INFO.sub("", log.read_text(errors="replace")))
        if how == _ENDED["FAILED"]:
            message += f" It left no log in {self._folder.parent}: set JAXLAT_CACHE_DIR to a folder that nodes share."
        return Lost(message)


def _run(*command: str) -> tuple[int, str]:
    """Runs a Slurm command out of Ctrl-C's reach, and without the user's default filters."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_WAIT,
            env=variables,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, done.stderr if done.returncode else done.stdout
