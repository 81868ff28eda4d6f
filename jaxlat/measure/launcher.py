"""Choose the interpreter for a point, and install it if it is a release's."""

import contextlib
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlat.errors import Unavailable
from jaxlat.host import system
from jaxlat.measure.control import Stop
from jaxlat.measure.processes.launching import Launch
from jaxlat.measure.progress import Progress
from jaxlat.protocol.entry import PRELOAD, REPLAY_PRELOAD
from jaxlat.protocol.jobs import HOST_DEVICES, SKIP_CUDA_CHECK, Trees
from jaxlat.targets import leading_imports
from jaxlat.targets.grid import PlannedPoint
from jaxlat.targets.interpreters import find_python
from jaxlat.targets.resolving import Target

if TYPE_CHECKING:
    from jaxlat.measure.environments.releases import Releases
    from jaxlat.measure.environments.workloads import WorkloadPython, Workloads


class Launcher:
    def __init__(self, stop: Stop, progress: Progress, scratch: Path) -> None:
        self._stop, self._progress, self._scratch = stop, progress, scratch
        self._preload_for = functools.cache(leading_imports.preload_for)

    @functools.cached_property
    def releases(self) -> "Releases":
        from jaxlat.measure.environments.releases import Releases

        return Releases(self._stop, self._progress.tick, self._progress.note, self._scratch)

    def install(self, points: Sequence[PlannedPoint]) -> None:
        """Install what `points` ask for, so that no download runs between their samples."""
        for point in points:
            if point.settings.jax or point.settings.compile_for or _is_left_to_jaxlat(point):
                with contextlib.suppress(Unavailable):
                    self.launch(point, {})

    def note_disk_use(self) -> None:
        if "releases" in vars(self) and (note := self.releases.disk_note()):
            self._progress.note(note)

    def launch(self, point: PlannedPoint, variables: dict[str, str], replaying: bool = False) -> Launch:
        # A fork server that is started for one worker's own variables would gain nothing by importing first.
        forks = not variables and system.can_fork_after_imports()
        preload = self._preload(point.sweep.target) or (REPLAY_PRELOAD if replaying else ())
        chosen, python = point.settings, self.python(point)
        settings = {"JAX_PLATFORMS": "cpu"} if chosen.device == "cpu" or chosen.virtual else {}
        if (devices := chosen.devices or chosen.xla.get(HOST_DEVICES)) is not None:
            settings["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --{HOST_DEVICES}={devices}".strip()
        if _is_left_to_jaxlat(point) and python != sys.executable:
            settings["PYTHONPATH"] = ""  # It may hold the very JAX or Flax that does not work.
        elif point.sweep.target.builtin and python != sys.executable:
            self._workloads.require(python)
        if chosen.compile_for:  # Older plugins do not load unless they find all of CUDA's libraries.
            settings[SKIP_CUDA_CHECK] = "1"
        if chosen.compile_for and chosen.python is None and (compiler := self._cuda_compiler(python)):
            path = settings.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
            settings["PYTHONPATH"] = os.pathsep.join(filter(None, [path, compiler]))
        return Launch(
            python=python,
            preload=preload if forks else (),
            variables=tuple((settings | variables).items()),
            folder=_working_folder(point.sweep.trees),
        )

    def _preload(self, target: Target) -> tuple[str, ...]:
        if target.builtin:
            return PRELOAD
        if target.kind == "capture":
            return REPLAY_PRELOAD
        return self._preload_for(Path(target.location)) if target.kind == "builder" and target.is_file else ()

    def _cuda_compiler(self, python: str) -> str | None:
        self._progress.phase("install")
        return self.releases.cuda_compiler(python)

    def python(self, point: PlannedPoint) -> str:
        settings = point.settings
        if settings.python is not None:
            return find_python(settings.python, point.sweep.base)
        if settings.jax is None:
            return self._for_workloads(point).python if point.sweep.target.builtin else sys.executable
        self._progress.phase("install")
        needed = list(point.sweep.request.packages)
        if point.sweep.target.builtin:
            needed += [self.releases.flax_for(settings.jax), "optax"]
        elif point.mode == "step":
            needed.append("optax")
        return self.releases.python(settings.jax, _device(point), needed)

    def substitution(self, point: PlannedPoint) -> str | None:
        """Returns what to tell the user, if this point is measured on another JAX than the one installed."""
        return self._for_workloads(point).substitution if _is_left_to_jaxlat(point) else None

    def _for_workloads(self, point: PlannedPoint) -> "WorkloadPython":
        return self._workloads.interpreter(_device(point))

    @functools.cached_property
    def _workloads(self) -> "Workloads":
        from jaxlat.measure.environments.workloads import Workloads

        return Workloads(lambda: self.releases, self._progress, self._stop, self._progress.note)


def _device(point: PlannedPoint) -> str | None:
    return "cpu" if point.settings.virtual else point.settings.device


def _is_left_to_jaxlat(point: PlannedPoint) -> bool:
    """Whether it is a built-in workload for which the user has chosen no interpreter."""
    return point.sweep.target.builtin and point.settings.python is None and point.settings.jax is None


def _working_folder(trees: Trees | None) -> str | None:
    if trees is None or trees.tree == trees.root or not Path.cwd().is_relative_to(trees.root):
        return None
    return str(trees.tree / Path.cwd().relative_to(trees.root))
