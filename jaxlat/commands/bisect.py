"""`bisect`: search JAX's releases for the one that made a figure worse."""

import dataclasses
import math
import shlex
from typing import Any, Literal

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.comparison.points import Times, compare_count, compare_time, timed, times_of
from jaxlat.analysis.differences import releases as between_releases
from jaxlat.analysis.differences import runs
from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.errors import InputError, did_you_mean
from jaxlat.measure.progress import Control
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.notation.values import format_value
from jaxlat.protocol.jobs import TakeProfile
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.records import Environment
from jaxlat.schema.compare import Comparison
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.environments import gather, placed
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import CUT_SHORT, METRICS, STAGES, Point
from jaxlat.schema.tune import BisectReport, Trial
from jaxlat.targets import planner
from jaxlat.targets.grid import PlannedPoint, require_release

MORE_SAMPLES = 4
_OF_THE_COMPILE = ("compile", "first_call")


@redacts
def run(
    request: SweepRequest,
    good: str,
    bad: str,
    *,
    metric: str = "compile",
    threshold: float = THRESHOLD,
    control: Control | None = None,
) -> BisectReport:
    request = _request_for(request, good, bad, metric)
    with open_runner(control) as runner:
        return _Search(runner, planner.only(runner.plan([request]), "bisect"), metric, threshold).run(good, bad)


class _Search:
    def __init__(self, runner: Runner, planned: PlannedPoint, metric: str, threshold: float) -> None:
        self.runner, self.planned, self.metric, self.threshold = runner, planned, metric, threshold
        self.points: dict[str, Point] = {}
        self.environments: dict[str, Environment | None] = {}
        self._ends: dict[str, Any] = {}
        self.verdicts: dict[str, Literal["good", "bad", "broken"]] = {}

    def run(self, good: str, bad: str) -> BisectReport:
        fields = self._ends = {"good": good, "bad": bad}
        ends = self._pair(good, bad)
        self.verdicts[good] = "broken" if self._broken(good) else "good"
        self.verdicts[bad] = "broken" if self._broken(bad) else "bad"
        if self.runner.stop or "broken" in self.verdicts.values():
            broken = [point.error for point in self.points.values() if point.error and point.error.usage]
            if len(broken) == 2:
                raise InputError(broken[0].message)
            return self._report(fields, "An end of the range could not be measured, so there is nothing to search.")
        if ends is None or ends.verdict != "regressed":
            message = (
                f"{self.metric} is not worse on {bad} than on {good}, beyond noise, so there is nothing to search."
            )
            return self._report(fields | {"comparison": ends}, message)
        self.runner.progress.begin("listing JAX's releases")
        releases = self.runner.launcher.releases.between(good, bad)
        before, after = ends.before or 0.0, ends.after or 0.0
        # Half way between the ends, by ratio. A timeout has no figure, so then it is three times the good end's.
        cut = math.sqrt(before * after) if before else after / 2
        if ends.after is None:
            cut = 3 * before
        low, high = self._narrow(releases, cut)
        if self.runner.stop:
            return self._report(fields, f"The change is between {releases[low]} and {releases[high]}.")
        last = releases[low]
        first = releases[high]
        skipped = releases[low + 1 : high]
        final = self._pair(last, first)
        confirmed = final is not None and final.verdict == "regressed"
        message = f"{first} is the first bad release, and {last} the last good one."
        if skipped:
            message += f" {', '.join(skipped)} could not be measured, and may have it already."
        if not confirmed:
            message += " Fresh samples of the two do not confirm it: the change may be gradual, or the machine noisy."
        found: dict[str, Any] = {
            "last_good": last,
            "first_bad": first,
            "skipped": skipped,
            "confirmed": confirmed,
            "comparison": final,
        }
        if confirmed and not self.runner.stop:
            found |= self._what_changed(last, first)
        return self._report(fields | found | {"command": self._command(last, first)}, message)

    def _what_changed(self, last: str, first: str) -> dict[str, Any]:
        """Compares the two releases' programs and, if the compile is what has become slower, XLA's profiles."""
        before, now = self.points[last], self.points[first]
        sentences = [between_releases.of_lowering(before, now)]
        if self.metric in _OF_THE_COMPILE and before.status == now.status == "ok":
            sentences.append(
                between_releases.of_xla(*(Attribution(self.points[v], self._profile(v)) for v in (last, first)))
            )
        in_the_program = [found for found in runs.of_points(before, now) if found.file is not None]
        found: dict[str, Any] = {"changed": " ".join(sentences), "differences": in_the_program}
        if self.metric in _OF_THE_COMPILE and between_releases.may_be_inside_xla(before, now):
            words = ["jaxlat", "shrink", *self._arguments(first), "--good", last, "--to", "bug-report"]
            found["shrink_command"] = shlex.join(words)
        return found

    def _profile(self, version: str) -> Profile:
        self.runner.progress.begin(f"profiling JAX {version}")
        task = TakeProfile(str(self.runner.scratch), count=False)
        return self.runner.run(self._planned_on(version), task, muted=True).fact(Profile) or Profile()

    def _planned_on(self, version: str) -> PlannedPoint:
        return dataclasses.replace(self.planned, settings=self.planned.settings.model_copy(update={"jax": version}))

    def _narrow(self, releases: list[str], cut: float) -> tuple[int, int]:
        low, high = 0, len(releases) - 1
        while not self.runner.stop and (open_ := [i for i in range(low + 1, high) if releases[i] not in self.verdicts]):
            middle = min(open_, key=lambda index: abs(2 * index - low - high))
            verdict = self._classify(releases[middle], cut)
            if not self.runner.stop:
                self.verdicts[releases[middle]] = verdict
                self.runner.progress.note(f"JAX {releases[middle]} is {verdict}.")
                if verdict == "good":
                    low = middle
                elif verdict == "bad":
                    high = middle
        return low, high

    def _classify(self, version: str, cut: float) -> Literal["good", "bad", "broken"]:
        sampler = self._measure([version])
        if len({time > cut for time in self.points[version].times(self.metric)}) > 1:
            self._measure([version], sampler)
        if self._broken(version):
            return "broken"
        value = self.points[version].figure(self.metric)
        return "bad" if value is None or value > cut else "good"

    def _broken(self, version: str) -> bool:
        point = self.points[version]
        return point.figure(self.metric) is None and point.status not in CUT_SHORT

    def _pair(self, good: str, bad: str) -> Comparison | None:
        sampler = self._measure([good, bad])
        if (found := self._compare(good, bad)) is not None and found.verdict == "inconclusive":
            self._measure([good, bad], sampler)
        return self._compare(good, bad)

    def _compare(self, good: str, bad: str) -> Comparison | None:
        old, new = self.points[good], self.points[bad]
        before, after = old.figure(self.metric), new.figure(self.metric)
        if before is None or self._broken(bad):
            return None
        if after is None:  # It timed out, which is bad, at some unknown figure.
            return Comparison(point=new.id, metric=self.metric, before=before, verdict="regressed")
        if METRICS[self.metric][0] != "seconds":
            return compare_count(new.id, self.metric, before, after, self.threshold)
        times = timed(old, new).get(self.metric) or Times(times_of(old, self.metric), times_of(new, self.metric))
        return compare_time(new.id, self.metric, times, self.threshold)

    def _measure(self, versions: list[str], earlier: Sampler | None = None) -> Sampler:
        """Takes fresh samples of these releases in turn, or adds more to those of `earlier`."""
        points = list(map(self._planned_on, versions))
        sampler = earlier or Sampler(self.runner, points, to_and_fro=True, always_run=True, refusing=False)
        sampler.run(samples=[self.planned.sweep.request.samples + (MORE_SAMPLES if earlier else 0)] * len(points))
        measured = sampler.report()
        for version, pair in zip(versions, placed(measured.points, measured.environments), strict=True):
            self.points[version], self.environments[version] = pair
        self.runner.progress.offer(self._snapshot)
        return sampler

    def _snapshot(self) -> BisectReport:
        return self._report(self._ends, "The search has not finished.").model_copy(update={"complete": False})

    def _command(self, last: str, first: str) -> str:
        request = self.planned.sweep.request
        cache = ["--cache", str(request.cache)] if request.cache else []
        words = ["jaxlat", "sweep", *self._arguments(f"{last},{first}"), *cache]
        return shlex.join([*words, "--no-run"] if request.no_run else words)

    def _arguments(self, releases: str) -> list[str]:
        """Returns the words that give another command this same program, on these releases."""
        point, request = self.planned, self.planned.sweep.request
        words = [request.target, "--jax", releases]
        words += [word for name in point.given for word in ("--set", f"{name}={format_value(point.params[name])}")]
        words += [
            word for name, value in point.settings.xla.items() for word in ("--xla", f"{name}={format_value(value)}")
        ]
        if request.program:
            words += ["--program", request.program]
        words += [word for package in request.packages for word in ("--with", package)]
        for name in ("mode", "device", "compile_for", "devices"):
            if value := getattr(request, name):
                words += [f"--{name.replace('_', '-')}", str(value)]
        return words

    def _report(self, fields: dict[str, Any], message: str) -> BisectReport:
        environments, points = gather((point, self.environments[version]) for version, point in self.points.items())
        trials = [
            Trial(version=v, point=self.points[v].id, value=self.points[v].figure(self.metric), verdict=verdict)
            for v, verdict in self.verdicts.items()
        ]
        return BisectReport(
            **fields,
            created=self.runner.start.created,
            complete=not self.runner.stop,
            environments=environments,
            points=points,
            metric=self.metric,
            trials=trials,
            message=message,
        )


def _request_for(request: SweepRequest, good: str, bad: str, metric: str) -> SweepRequest:
    """Returns the request for the good end, which executes the program only if there is a reason to."""
    if metric not in METRICS:
        raise InputError(
            f"there is no metric {metric!r}.{did_you_mean(metric, METRICS)} Metrics: {', '.join(METRICS)}."
        )
    if require_release(good, "--good") == require_release(bad, "--bad"):
        raise InputError("--good and --bad are the same release.")
    needs_a_run = metric in (STAGES[-1], "first_call", "run", "peak_device", "peak_rss")
    if request.no_run and needs_a_run:
        raise InputError(f"--no-run and --metric {metric} contradict each other.")
    if request.compile_for and needs_a_run and metric != "peak_rss":
        raise InputError(f"Nothing runs under --compile-for, so there is no {metric}.")
    return request.model_copy(update={"jax": good, "no_run": request.no_run or not (request.runs or needs_a_run)})
