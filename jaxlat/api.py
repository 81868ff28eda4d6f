"""What jaxlat can do, as functions from requests to reports. The command line is one caller of these.

They print nothing, install no signal handler and work on any thread. A caller follows a run through a `Progress`,
and ends it early through a `Stop`. Each imports what it needs when it is called, so that loading this is quick.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.errors import InputError
from jaxlat.experiments.progress import Progress
from jaxlat.experiments.publishing import published, publishes
from jaxlat.runner.environments.interpreters import own_jax_warning
from jaxlat.runner.stop import Stop

if TYPE_CHECKING:
    from jaxlat.experiments.planning.script import ScriptRequest
    from jaxlat.experiments.sampling.journal import Journal
    from jaxlat.experiments.sampling.lab import Lab
    from jaxlat.experiments.venue import Venue
    from jaxlat.runner.executors.slurm_options import Cluster
    from jaxlat.schema.compare import CheckReport, CompareReport
    from jaxlat.schema.config import SweepRequest
    from jaxlat.schema.explain import ExplainReport
    from jaxlat.schema.fix import FixReport
    from jaxlat.schema.report import Report, SweepReport
    from jaxlat.schema.tune import BisectReport, TuneReport
    from jaxlat.schema.watch import WatchReport


@dataclass(frozen=True)
class Control:
    """A caller's hold on a run. By default nobody is told anything, and nothing stops it."""

    progress: Progress = field(default_factory=Progress)
    stop: Stop = field(default_factory=Stop)
    spent: float = 0.0
    """Seconds of a time limit that have gone already."""


def _lab(control: Control | None, time_limit: str | float | None = None) -> AbstractContextManager[Lab]:
    from jaxlat.experiments.planning.entrants import parse_time_limit
    from jaxlat.experiments.sampling.lab import open_lab

    control = control or Control()
    seconds = math.inf if time_limit is None else parse_time_limit(time_limit)
    return open_lab(control.progress, control.stop, seconds - control.spent)


def _venue(lab: Lab, cluster: Cluster | None, journal: Journal | None) -> AbstractContextManager[Venue]:
    from jaxlat.experiments.venue import Venue

    if cluster is None:
        return nullcontext(Venue(lab, lab.scratch, journal))
    from jaxlat.experiments.cluster.on_slurm import on_slurm

    return on_slurm(lab, cluster, journal)


@publishes
def sweep(
    requests: Sequence[SweepRequest],
    base: Path = Path(),
    *,
    shard: tuple[int, int] | None = None,
    journal: Journal | None = None,
    cluster: Cluster | None = None,
    control: Control | None = None,
) -> SweepReport:
    """`base` is the folder that the requests' paths start from. `shard` is a part, and the number of parts."""
    from jaxlat.experiments.planning import shards
    from jaxlat.experiments.sampling import identity

    with _lab(control) as lab, _venue(lab, cluster, journal) as venue:
        points, part = lab.plan(requests, base), None
        if shard is not None:
            reference = identity.reference(lab, points[0])
            points, part = shards.take_shard(points, *shard, reference)
        return venue.sweep(points, part)


@publishes
def explain(
    request: SweepRequest, *, dump: Path | None = None, into: Sequence[str] = (), control: Control | None = None
) -> ExplainReport:
    from jaxlat.experiments import explain as experiment
    from jaxlat.experiments.planning import planner
    from jaxlat.experiments.scripts import explain as scripts
    from jaxlat.experiments.scripts import opening

    experiment.refuse_jax(into)
    with _lab(control) as lab:
        if capture := opening.capture_of(lab, request, "explain", into=tuple(into), jaxprs=dump is not None):
            return scripts.explain(lab, request, capture, dump)
        return experiment.explain(lab, planner.only(lab.plan([request]), "explain"), dump, into)


@publishes
def tune(
    request: SweepRequest,
    *,
    calls: int | None = None,
    only: Sequence[str] = (),
    time_limit: str | float | None = None,
    control: Control | None = None,
) -> TuneReport:
    from jaxlat.experiments import tune as experiment
    from jaxlat.experiments.planning import entrants, planner
    from jaxlat.experiments.scripts import opening
    from jaxlat.experiments.scripts import tune as scripts

    entered = entrants.parse_entrants(only, [entrants.CACHE])
    with _lab(control, time_limit) as lab:
        if capture := opening.capture_of(lab, request, "tune"):
            return scripts.tune(lab, request, capture, calls, entered)
        point = planner.only(lab.plan([request]), "tune")
        return experiment.tune(lab, point, calls, entered)


@publishes
def fix(
    request: SweepRequest,
    *,
    calls: int | None = None,
    only: Sequence[str] = (),
    time_limit: str | float | None = None,
    control: Control | None = None,
) -> FixReport:
    from jaxlat import rewrites
    from jaxlat.experiments.fix import Fixing
    from jaxlat.experiments.planning import entrants, planner
    from jaxlat.experiments.scripts import fix as scripts
    from jaxlat.experiments.scripts import opening

    scripts.refuse_capture(request)
    entered = entrants.parse_entrants(only, rewrites.every())
    with _lab(control, time_limit) as lab:
        names = rewrites.every_combination(list(filter(entered.has, rewrites.every())))
        if capture := opening.capture_of(lab, request, "fix", rewrites=names, program=request.program):
            return scripts.fix(lab, request, capture, calls, entered)
        return Fixing(lab, planner.only(lab.plan([request]), "fix"), calls, entered).run()


@publishes
def bisect(
    request: SweepRequest,
    good: str,
    bad: str,
    *,
    metric: str = "compile",
    threshold: float = THRESHOLD,
    control: Control | None = None,
) -> BisectReport:
    from jaxlat.experiments.bisect import Search, request_for
    from jaxlat.experiments.planning import planner

    request = request_for(request, good, bad, metric)
    with _lab(control) as lab:
        return Search(lab, planner.only(lab.plan([request]), "bisect"), metric, threshold).run(good, bad)


@publishes
def check(
    requests: Sequence[SweepRequest],
    config: Path,
    *,
    baseline: str | None = None,
    against: str | None = None,
    journal: Journal | None = None,
    cluster: Cluster | None = None,
    threshold: float = THRESHOLD,
    control: Control | None = None,
) -> CheckReport:
    """`requests` are the sweeps of `config`. `baseline` is a report's path, and `against` a git revision."""
    from jaxlat.experiments import check as experiment
    from jaxlat.experiments.against import verdict
    from jaxlat.experiments.against.measuring import Gate
    from jaxlat.runner.environments.checkout import export

    if baseline is not None and against is not None:
        raise InputError("--baseline and --against both say what to compare with. Give one of them.")
    saved = None if baseline is None else load(baseline)
    with _lab(control) as lab, _venue(lab, cluster, journal) as venue:
        checkout = None if against is None else export(against, config.parent, venue.folder / "revision")
        points = lab.plan(requests, config.parent)
        if checkout is not None:
            return verdict.check_against(venue, str(config), points, Gate(str(against), checkout, threshold))
        if saved is not None:
            return experiment.check_baseline(venue, str(config), points, str(baseline), saved, threshold)
        return experiment.check(venue, str(config), points)


@publishes
def watch(request: ScriptRequest, *, control: Control | None = None, focusing: Progress | None = None) -> WatchReport:
    """The script has this process's streams. `focusing` follows the workers of `request.focus`."""
    from jaxlat.experiments.scripts import running
    from jaxlat.files.scratch import scratch_folder

    control = control or Control()
    request.command_line()  # It refuses a script that is not there.
    if request.runs_own_python and (warning := own_jax_warning()):
        control.progress.warn(warning)
    with scratch_folder() as scratch:
        if request.capture is None and request.focus is None:
            return running.watch(request, scratch, control.progress, control.stop)
        from jaxlat.experiments.scripts.keeping import watch_and_keep

        return watch_and_keep(request, scratch, control.progress, control.stop, focusing or Progress())


def load(*paths: str) -> Report:
    """A saved report, the run of a capture, or several sweeps as one. `-` is standard input."""
    from jaxlat.analysis.merge import merge
    from jaxlat.files.captures import is_capture, read_index
    from jaxlat.files.reports import read_report

    report = merge(
        [(path, read_index(Path(path)).run if is_capture(Path(path)) else read_report(path)) for path in paths]
    )
    return report if len(paths) == 1 else published(report)


@publishes
def compare(base: str, new: str, threshold: float = THRESHOLD) -> CompareReport:
    """Of two saved reports."""
    from jaxlat.analysis.comparison.reports import compare_reports
    from jaxlat.files.reports import read_report

    if base == new == "-":
        raise InputError("only one of the reports can come from standard input.")
    return compare_reports(base, read_report(base), new, read_report(new), threshold)


def parameters_among(names: set[str], requests: Sequence[SweepRequest], base: Path = Path()) -> set[str]:
    """Those of `names` that a target of the requests takes. A user's target is loaded to find out."""
    from jaxlat.experiments.planning import bindings, planner, targets

    requests = [request for request in requests if targets.kind_of(request, base) == "builder"]
    if "script" in names:  # It says not to import the file, which would run it.
        files = {r.target for r in requests if r.target.endswith(".py") or (base / r.target).is_file()}
        requests = [r for r in requests if r.target not in files or bindings.may_take(base / r.target, "script")]
    with _lab(None) as lab:
        try:
            found = planner.described(requests, base, lab.read)
        except InputError:
            if "devices" not in names:
                raise
            return set()  # Its file may make a mesh, and so load only with those devices.

    return {name for name in names if any(target.takes(name) for _, target in found)}
