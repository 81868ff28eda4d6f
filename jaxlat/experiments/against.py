"""`check --against`: a revision and the working tree in one job, sample by sample."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from jaxlat.analysis.comparison.points import Thresholds, changes, compare_points, environment_changes
from jaxlat.analysis.comparison.sides import Repository
from jaxlat.analysis.summary import analysed
from jaxlat.errors import InputError, JaxlatError
from jaxlat.experiments.check import checked
from jaxlat.experiments.planning.grid import Planned, Sweep
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.protocol.common import ModuleFiles
from jaxlat.protocol.jobs import TakeSample, Trees
from jaxlat.runner.environments.checkout import Checkout
from jaxlat.runner.executors.outcome import Outcome
from jaxlat.schema.compare import CheckReport
from jaxlat.schema.report import TIMES, Point, SweepReport

FIRST_BATCH, SECOND_BATCH = 5, 10


class Against:
    """Its samplers hold each point twice: at the revision, and then in the working tree."""

    def __init__(
        self, lab: Lab, config: str, planned: Sequence[Planned], reference: str, checkout: Checkout, threshold: float
    ) -> None:
        self.lab, self.config, self.planned, self.reference, self.checkout = lab, config, planned, reference, checkout
        self.thresholds = Thresholds(threshold, threshold)
        self._repository = Repository(str(checkout.root), checkout.files, checkout.changed)

    def run(self) -> CheckReport:
        pairs = self._pairs()
        first = self._sampler(pairs)
        counts = [_first_batch(point) for point in first.points]
        first.run(lambda: self._report(first.ledger.report(complete=False), []), counts)
        measured = first.report()
        points = list(measured.points)
        doubtful = [i for i in range(len(pairs)) if _not_cleared(points[2 * i], points[2 * i + 1], self.thresholds)]
        if self.lab.stop or not doubtful:
            return self._final(measured, [])
        # The verdict rests on the fresh samples alone: the first batch chose these points, so it is biased.
        again = self._sampler([pairs[index] for index in doubtful])
        places = [2 * index + side for index in doubtful for side in (0, 1)]

        def with_fresh(complete: bool) -> SweepReport:
            for position, place in enumerate(places):
                fresh = again.ledger.point(position)
                if complete or len(fresh.samples) >= len(measured.points[place].samples):
                    points[place] = fresh.model_copy(update={"environment": points[place].environment})
            findings = [*measured.findings, *again.report().findings]
            return measured.model_copy(update={"points": list(points), "complete": complete, "findings": findings})

        again.run(lambda: self._report(with_fresh(False), []), [SECOND_BATCH] * len(places))
        note = f"{len(doubtful):,} of {len(pairs):,} points were not cleared, and got {SECOND_BATCH} fresh samples."
        return self._final(with_fresh(not self.lab.stop), [note])

    def _final(self, both: SweepReport, notes: list[str]) -> CheckReport:
        absent = [point.error for point in both.points[0::2] if point.error and _cannot_be_built(point)]
        if absent:
            reason = absent[0].spelled()
            if len(absent) == len(self.planned) and all(point.status == "ok" for point in both.points[1::2]):
                raise InputError(f"no point can be built at {self.reference}, so nothing was compared: {reason}")
            notes.append(f"{len(absent):,} points cannot be built at {self.reference}: {reason.splitlines()[0]}")
        return self._report(both, notes)

    def _report(self, both: SweepReport, notes: list[str]) -> CheckReport:
        new = both.points[1::2]
        # A default that the change altered must not make the two sides strangers.
        base = [old.model_copy(update={"id": now.id}) for old, now in zip(both.points[0::2], new, strict=True)]
        found = changes([old for old in base if not _cannot_be_built(old)], new, self.thresholds, both.complete)
        sides = [[both.environment_of(p) for p in points if p.status == "ok"] for points in (base, new)]
        compared = found.model_copy(
            update={
                "base": f"{self.reference} ({self.checkout.revision[:12]})",
                "environment_changes": [change for change in environment_changes(*sides) if change.name != "git"],
                "notes": [*notes, *found.notes],
            },
        )
        measured = analysed(both.model_copy(update={"points": new}))
        return checked(self.config, self.planned, measured, compared).model_copy(update={"base_points": base})

    def _pairs(self) -> list[tuple[Planned, Planned]]:
        sides: dict[int, tuple[Sweep, Sweep]] = {}
        checkout, root = self.checkout, str(self.checkout.root)
        for sweep in {point.sweep.index: point.sweep for point in self.planned}.values():
            target = sweep.target
            if target.is_file:
                target = dataclasses.replace(target, location=str(checkout.moved(Path(target.location))))
            sides[sweep.index] = (
                dataclasses.replace(sweep, target=target, trees=Trees(root, str(checkout.copy)), side=self.reference),
                dataclasses.replace(sweep, trees=Trees(root, root)),
            )
        checkout.moved(Path.cwd()).mkdir(parents=True, exist_ok=True)
        return [
            (
                dataclasses.replace(point, sweep=sides[point.sweep.index][0]),
                dataclasses.replace(point, sweep=sides[point.sweep.index][1]),
            )
            for point in self.planned
        ]

    def _sampler(self, pairs: list[tuple[Planned, Planned]]) -> Sampler:
        """Even a slow program runs in every sample: one run decides nothing."""
        points = [point for pair in pairs for point in pair]
        return Sampler(self.lab, points, to_and_fro=True, always_run=True, verify=self._require_own_code)

    def _require_own_code(self, point: Planned, task: TakeSample, outcome: Outcome) -> None:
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
            f"PYTHONPATH={self.checkout.root / folder}"
        )


def _is_instrument(module: str) -> bool:
    return module == "__main__" or (module.partition(".")[0] == "jaxlat" and not module.startswith("jaxlat.models"))


def _first_batch(point: Planned) -> int:
    request = point.sweep.request
    return request.samples if request.exact_samples else max(request.samples, FIRST_BATCH)


def _cannot_be_built(point: Point) -> bool:
    return point.status == "error" and point.seconds.build is None


def _not_cleared(base: Point, new: Point, thresholds: Thresholds) -> bool:
    return base.status == new.status == "ok" and any(
        found.verdict in ("regressed", "inconclusive")
        for found in compare_points(base, new, thresholds)
        if found.metric in TIMES
    )
