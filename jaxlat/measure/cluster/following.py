"""Pass on what the jobs are doing."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence

from jaxlat.measure.cluster.part import Part, SampleTaken
from jaxlat.measure.cluster.slurm import Queued
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.progress import Progress


class Following:
    def __init__(self, progress: Progress, name: str, parts: Sequence[Part]) -> None:
        self._progress, self._name, self._parts = progress, name, parts
        self._read = [0] * len(parts)
        self._samples_left = [
            sum(p.sweep.request.samples for p in part.points) * (2 if part.gate else 1) for part in parts
        ]
        self._done, self._last_status = 0, ""

    def relay_new_samples(self, index: int) -> None:
        with contextlib.suppress(OSError), self._parts[index].progress.open("rb") as file:
            file.seek(self._read[index])
            for line in (line for line in file if line.endswith(b"\n")):
                self._read[index] += len(line)
                with contextlib.suppress(ValueError):  # A shared disk can show a line before all its bytes.
                    self._tell(index, SampleTaken.model_validate_json(line))

    def _tell(self, index: int, taken: SampleTaken) -> None:
        self._samples_left[index] = taken.left
        self._progress.begin(taken.label, self._done, self._done + 1 + sum(self._samples_left))
        self._progress.end(Outcome(taken.status, taken.error, wall=taken.wall))
        self._done += 1

    def show(self, queue: Mapping[int, Queued]) -> None:
        self._samples_left = [left if index in queue else 0 for index, left in enumerate(self._samples_left)]
        for index in queue:
            self.relay_new_samples(index)
        states = Counter(map(_state, queue.values()))
        states["done"] = len(self._parts) - len(queue)
        status = f"{self._name}: {', '.join(f'{count:,} {state}' for state, count in sorted(states.items()) if count)}"
        if status != self._last_status:
            self._last_status = status
            self._progress.note(f"{status}.")
            self._progress.phase("running" if states["running"] else "waiting")
        self._progress.begin(self._name, self._done, self._done + max(sum(self._samples_left), 1))
        self._progress.tick()


def _state(queued: Queued) -> str:
    if queued.state != "PENDING":
        return "running" if queued.state == "RUNNING" else queued.state.lower() or "gone"
    return "waiting" if queued.reason in ("", "None") else f"waiting ({queued.reason})"
