"""Each sample of a gate: held to its own side's code, and cut short where both sides do the same work."""

import dataclasses
import os
from collections import Counter

from jaxlat.analysis.comparison.sides import Repository
from jaxlat.errors import InputError, JaxlatError
from jaxlat.measure.environments.checkout import Checkout
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.sampling.sampler import Policy, Take
from jaxlat.protocol.events import ModuleFiles, WorkDigest
from jaxlat.protocol.jobs import TakeSample
from jaxlat.targets.grid import PlannedPoint

_NEED_SAMPLES = {"compile", "first_run", "first_call", "run", "transfer", "growth", "compile_growth"}
"""These budgets need more than one sample of the compile."""


class Sides(Policy):
    """Decides how each side of a gate is sampled. The working tree's first sample must come before the revision's."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._repository = Repository(str(checkout.root), checkout.files, checkout.changed)
        self._work: dict[str, str] = {}
        self._same: set[str] = set()
        self._taken: Counter[tuple[str, str]] = Counter()

    def do_the_same_work(self, point: PlannedPoint) -> bool:
        return _key(point) in self._same

    def sample(self, point: PlannedPoint, task: TakeSample, take: Take) -> Outcome:
        key = _key(point)
        side = point.sweep.side
        request = point.sweep.request
        taken = self._taken[key, side]
        self._taken[key, side] += 1
        for_budget = not side and taken < request.samples and _NEED_SAMPLES & request.budget.keys()
        if not taken or (key in self._same and not for_budget):
            task = dataclasses.replace(task, identify=True, known_work=self._work.get(key))
        outcome = take(task)
        self._require_own_code(point, task, outcome)
        if not taken and outcome.status == "ok" and (work := outcome.fact(WorkDigest)):
            if not side:
                self._work[key] = work.sha256
            elif work.sha256 == task.known_work:
                self._same.add(key)
        return outcome

    def _require_own_code(self, point: PlannedPoint, task: TakeSample, outcome: Outcome) -> None:
        if outcome.status != "ok" or not task.count or point.sweep.trees is None:
            return
        side = f"the side of {point.sweep.side or 'the working tree'}"
        loaded = outcome.fact(ModuleFiles)
        if loaded is None:
            raise JaxlatError(f"{side} did not say which files it loaded, so it cannot be compared.")
        modules = {path: os.path.realpath(path) for path in outcome.sources} | loaded.by_name
        # jaxlat's own modules are the measuring instrument, even in a project that keeps a copy of them.
        modules = {name: file for name, file in modules.items() if not _is_instrument(name)}
        strays = sorted(
            self._repository.strays(point.sweep.trees.tree, modules), key=lambda stray: stray.folder is None
        )
        if not strays:
            return
        module, file, folder = strays[0]
        if folder is None:
            raise JaxlatError(f"{side} loaded {file} from the working tree, so it cannot be compared.")
        raise InputError(
            f"the two sides cannot be told apart in the module {module}. It has changed in this repository, but "
            f"{side} loaded it from {file}. Put the repository's own copy first: "
            f"PYTHONPATH={self._checkout.root / folder}"
        )


def _is_instrument(module: str) -> bool:
    return module == "__main__" or (module.partition(".")[0] == "jaxlat" and not module.startswith("jaxlat.models"))


def _key(point: PlannedPoint) -> str:
    return f"{point.sweep.index} {point.id(point.mode)}"
