"""Measure a point under each compiler setting that may start it sooner."""

import dataclasses

from jaxlat.analysis import tuning
from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.errors import InputError
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.protocol.facts import OptionsTried
from jaxlat.protocol.jobs import CompilerOptions, OutputCheck, TakeSample, TryOptions
from jaxlat.schema.report import SweepReport
from jaxlat.schema.tune import TOLERANCE, Recommendation, TuneReport

_LLVM: tuple[CompilerOptions, ...] = (
    {"xla_backend_optimization_level": 1},
    {"xla_backend_optimization_level": 0},
    {"xla_llvm_disable_expensive_passes": True},
)
CANDIDATES: dict[str, tuple[CompilerOptions, ...]] = {
    "cpu": (*_LLVM, {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}, {"xla_cpu_use_fusion_emitters": False}),
    "gpu": (
        {"xla_gpu_autotune_level": 0},
        {"xla_gpu_autotune_level": 1},
        {"xla_gpu_enable_triton_gemm": False},
        {"xla_gpu_disable_gpuasm_optimizations": True},
        *_LLVM,
    ),
}
MORE_SAMPLES = 4
"""For the default and whatever looks sooner: three samples leave wide bounds."""


def tune(lab: Lab, default: Planned, calls: int | None, refine: bool) -> TuneReport:
    offered = offered_options(lab, default)
    points = under_each_setting(default, offered)
    check = OutputCheck(f"{lab.scratch}/outputs.npz", default.settings.xla, TOLERANCE)
    sampler = Sampler(lab, points, task=TakeSample(check=check), always_run=True)

    def snapshot() -> SweepReport:
        return sampler.ledger.report(complete=False)

    sampler.run(snapshot)
    if refine and sampler.ledger.point(0).status == "ok":
        ratios = [
            tuning.assess(sampler.ledger.point(0), sampler.ledger.point(i)).compile_ratio for i in range(len(points))
        ]
        promising = [
            p.settings.cache == "cold" and (r or 1) < 1 / (1 + THRESHOLD) for p, r in zip(points, ratios, strict=True)
        ]
        promising[0] = any(promising)
        sampler.run(snapshot, [default.sweep.request.samples + (MORE_SAMPLES if more else 0) for more in promising])
    measured = sampler.report()
    base, *others = measured.points
    candidates = [tuning.assess(base, point) for point in others]
    recommendation = tuning.recommend(base, candidates, calls)
    if lab.stop or (base.status != "ok" and recommendation.settings is None):
        recommendation = Recommendation(message="No recommendation: the measurements did not finish.")
    return TuneReport(
        **measured.measurements(),
        findings=measured.findings,
        calls=calls,
        candidates=candidates,
        unavailable=list(offered.refused),
        recommendation=recommendation,
        cache_recommendation=tuning.recommend_cache(candidates),
    )


def under_each_setting(default: Planned, offered: OptionsTried) -> list[Planned]:
    """The default comes first, and the warm cache last."""
    base = default.settings
    changes = [{"xla": base.xla | options} for options in offered.accepted if not options.keys() & base.xla.keys()]
    settings = [
        base,
        *(base.model_copy(update=change) for change in changes),
        *([] if base.compile_for else [base.model_copy(update={"cache": "warm"})]),
    ]
    return [dataclasses.replace(default, settings=chosen) for chosen in settings]


def offered_options(lab: Lab, default: Planned) -> OptionsTried:
    lab.progress.begin("finding the settings that this XLA has")
    candidates = CANDIDATES
    if default.settings.compile_for:  # Nothing is autotuned there, at any level.
        candidates = {"gpu": tuple(one for one in CANDIDATES["gpu"] if "xla_gpu_autotune_level" not in one)}
    outcome = lab.run(default, TryOptions(candidates))
    if outcome.error is not None and (outcome.error.usage or lab.stop):
        raise InputError(outcome.error.spelled())
    return outcome.fact(OptionsTried) or OptionsTried((), ())
