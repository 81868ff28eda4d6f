"""Measure a point under each compiler setting that may start it sooner."""

import dataclasses
from collections.abc import Callable

from jaxlat.analysis import racing, tuning
from jaxlat.errors import InputError
from jaxlat.experiments.planning.entrants import CACHE, Entrants
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.replaying import Replaying
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.protocol.facts import OptionsTried
from jaxlat.protocol.jobs import Kept, OutputCheck, TakeSample, TryOptions
from jaxlat.runner import probes
from jaxlat.schema.report import Settings, SweepReport
from jaxlat.schema.tune import TOLERANCE, Recommendation, TuneReport

MORE_SAMPLES = 4
"""For a candidate that three samples leave undecided, and then for the default too."""


def tune(lab: Lab, default: Planned, calls: int | None, entrants: Entrants) -> TuneReport:
    check = OutputCheck(f"{lab.scratch}/outputs.npz", TOLERANCE)
    replaying, request = Replaying(default, f"{lab.scratch}/program"), default.sweep.request
    sampler = Sampler(lab, [default], task=TakeSample(check=check), always_run=True, policy=replaying)

    def snapshot() -> SweepReport:
        return sampler.ledger.report(complete=False)

    def settled(index: int) -> bool:
        first, *others = map(sampler.ledger.point, range(len(sampler.points)))
        return racing.settled(first, others, calls)[index]

    sampler.run(snapshot, [1])
    offered = offered_options(lab, default, entrants, replaying.kept(default))
    for point in under_each_setting(default, offered, entrants):
        sampler.include(point)
    if request.exact_samples:
        sampler.run(snapshot)
    else:
        for most in (request.samples, request.samples + MORE_SAMPLES):
            sampler.run(snapshot, [most] * len(sampler.points), settled)
    measured, hurried = sampler.report(), not lab.seconds_left
    base, *others = measured.points
    candidates = [
        tuning.assess(base, point).model_copy(
            update={"dropped": not request.exact_samples and 0 < len(point.samples) < request.samples and settled(i)}
        )
        for i, point in enumerate(others, 1)
    ]
    recommendation = tuning.recommend(base, candidates, calls, hurried, flag_tester(lab, default))
    if lab.stop or (base.status != "ok" and recommendation.settings is None):
        recommendation = Recommendation(message=tuning.UNFINISHED)
    return TuneReport(
        **measured.measurements(),
        findings=measured.findings,
        calls=calls,
        candidates=candidates,
        unavailable=list(offered.refused),
        recommendation=recommendation,
        cache_recommendation=tuning.recommend_cache(candidates, hurried),
        out_of_time=hurried,
    )


def flag_tester(lab: Lab, default: Planned) -> Callable[[Settings], bool]:
    """Tells whether some options also work in XLA_FLAGS. XLA knows options that are no flags, and dies of those."""

    def run_as_flags(settings: Settings) -> bool:
        python, waiting = lab.launcher.python(default), probes.shown(lab.progress, lab.stop)
        probed = probes.probe("flags", python, flags=tuning.as_flags(settings), keep_waiting=waiting)
        return probed is not None and not probed.failed

    return run_as_flags


def under_each_setting(default: Planned, offered: OptionsTried, entrants: Entrants) -> list[Planned]:
    """The default comes first, and the warm cache last."""
    base = default.settings
    changes = [{"xla": base.xla | options} for options in offered.accepted if not options.keys() & base.xla.keys()]
    settings = [
        base,
        *(base.model_copy(update=change) for change in changes),
        *([] if base.compile_for or not entrants.has(CACHE) else [base.model_copy(update={"cache": "warm"})]),
    ]
    return [dataclasses.replace(default, settings=chosen) for chosen in settings]


def offered_options(lab: Lab, default: Planned, entrants: Entrants, kept: Kept | None = None) -> OptionsTried:
    candidates = entrants.options(autotuned=not default.settings.compile_for)
    if lab.stop or not any(candidates.values()):
        return OptionsTried((), ())
    lab.progress.begin("finding the settings that this XLA has")
    outcome = lab.run(default, TryOptions(candidates), kept=kept)
    if outcome.error is not None and kept is not None:
        return offered_options(lab, default, entrants)
    if outcome.error is not None and outcome.error.usage:
        raise InputError(outcome.error.spelled())
    return outcome.fact(OptionsTried) or OptionsTried((), ())
