"""Measure a point beside its rewrites, then the winners together."""

import dataclasses
import tempfile
from collections.abc import Sequence

from jaxlat import rewrites
from jaxlat.analysis import racing, remedies, tuning
from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.findings.profiles.case import QUICK_SECONDS, ready_seconds
from jaxlat.experiments.explain import profiled
from jaxlat.experiments.planning.entrants import Entrants
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.replaying import Replaying
from jaxlat.experiments.sampling.sampler import Sampler
from jaxlat.experiments.tune import offered_options
from jaxlat.protocol.jobs import CompilerOptions, OutputCheck, TakeSample
from jaxlat.schema.fix import SETTINGS, FixAdvice, FixReport, Remedy
from jaxlat.schema.report import Finding, Point, SweepReport
from jaxlat.schema.tune import TOLERANCE

_WORTH_TUNING = 0.25
"""Seconds of compiling."""


class Fixing:
    def __init__(
        self,
        lab: Lab,
        original: Planned,
        calls: int | None,
        entrants: Entrants,
        own_function: bool = True,
        policy: Replaying | None = None,
    ) -> None:
        """`own_function` is false if a library jits the program, so that the user cannot restructure it."""
        self._lab, self._planned, self._calls, self._own_function = lab, original, calls, own_function
        folder = tempfile.mkdtemp(dir=lab.scratch)
        check = OutputCheck(f"{folder}/outputs.npz", TOLERANCE, across_rewrites=True)
        # A setting's first sample is a replay. Its others trace, since the time until it is ready is what counts.
        self._replaying = policy or Replaying(original, f"{folder}/program", lambda task: task.count)
        self._entrants = entrants
        self._sampler = Sampler(lab, [original], task=TakeSample(check=check), always_run=True, policy=self._replaying)
        self._findings: list[Finding] = []
        self._untried: list[Remedy] = []
        self._entered: list[int] = []
        """The points that are candidates. The others only served to choose a setting."""

    def run(self) -> FixReport:
        self._sample_once()
        if not self._lab.stop and self._original.status in ("ok", "timeout", "out-of-memory"):
            self._findings = profiled(self._lab, self._planned, self._sampler.report()).findings
            self._entered = [self._add([rewrite.name]) for rewrite in self._applicable()]
            self._sample_once()
            self._combine(self._winners())
            self._sample_again()
        return self._report()

    @property
    def _original(self) -> Point:
        return self._sampler.ledger.point(0)

    @property
    def _is_slow(self) -> bool:
        return ready_seconds(self._original) >= QUICK_SECONDS

    @property
    def _choosing(self) -> remedies.Choosing:
        return remedies.Choosing(self._original, self._calls)

    def _assess(self, index: int) -> Remedy:
        return remedies.assess(self._original, self._sampler.ledger.point(index), self._findings)

    def _snapshot(self) -> SweepReport:
        return self._sampler.ledger.report(complete=False)

    def _sample_once(self) -> None:
        self._sampler.run(self._snapshot, [1] * len(self._sampler.points))

    def _sample_again(self) -> None:
        """A setting is sampled again only if it looks sooner, and a rewrite until it has lost."""
        request = self._planned.sweep.request

        def goes_on(index: int) -> bool:
            remedy, times = self._assess(index), self._sampler.ledger.point(index).times("ready")
            if remedy.status != "ok" or request.exact_samples:
                return remedy.status == "ok"
            if remedy.rewrite == SETTINGS or self._original.status != "ok":
                return (remedy.ready_ratio or 0) < 1 - THRESHOLD
            to_beat = remedies.WORTH_A_CHANGE * ready_seconds(self._original)
            return remedy.outputs_match is not False and not racing.has_lost(times, to_beat)

        def settled(index: int) -> bool:
            return not any(map(goes_on, self._entered if index == 0 else {index} & set(self._entered)))

        self._sampler.run(self._snapshot, [request.samples] * len(self._sampler.points), settled)

    def _add(self, names: Sequence[str], options: CompilerOptions | None = None) -> int:
        base = self._planned.settings
        settings = base.model_copy(update={"rewrite": "+".join(names) or None, "xla": base.xla | (options or {})})
        return self._sampler.include(dataclasses.replace(self._planned, settings=settings))

    def _applicable(self) -> list[rewrites.Rewrite]:
        """A finding needs a fifth of the cost, so a slow program gets every rewrite that finds something to change."""
        chosen, codes = [], {finding.code for finding in self._findings}
        for rewrite in rewrites.every().values():
            if not self._entrants.has(rewrite.name):
                continue
            if rewrite.by_hand and not self._own_function:
                self._untried.append(remedies.not_applicable(rewrite.name, "a library makes this function, not you"))
            elif self._is_slow or self._entrants.names or codes & set(rewrite.codes):
                chosen.append(rewrite)
            else:
                self._untried.append(remedies.not_applicable(rewrite.name, "explain finds no such cost"))
        return chosen

    def _winners(self) -> list[str]:
        left = list(map(self._assess, self._entered))
        chosen: list[str] = []
        while best := self._choosing.best(left):
            left.remove(best)
            chosen = rewrites.combined([*chosen, best.rewrite]) or chosen
        return chosen

    def _combine(self, winners: list[str]) -> None:
        """Settings are chosen for the rewritten program, which is what they would apply to, and compiles sooner."""
        index = self._add(winners)
        self._sample_once()
        base = self._sampler.ledger.point(index)
        tuned = self._tuned(winners, base)
        options = tuned.settings.xla if tuned else {}
        if options and self._original.status == "ok":
            self._entered.append(self._add([], options))
        elif options:
            self._untried.append(remedies.not_applicable(SETTINGS, "the original does not finish"))
        helps = tuned is not None and self._choosing.helps(base, tuned)
        if len(winners) + helps > 1:
            self._entered.append(self._add(winners, options if helps else None))
        self._sample_once()

    def _tuned(self, winners: list[str], base: Point) -> Point | None:
        """Under the best of the settings, or the two soonest together."""
        little = base.seconds.compile is not None and base.seconds.compile < _WORTH_TUNING
        if self._lab.stop or not self._lab.seconds_left or not any(self._entrants.options().values()):
            return None
        if self._entrants.names is None and (little or not (winners or self._is_slow)):
            self._untried.append(remedies.not_applicable(SETTINGS, "too little compiling is left to save on"))
            return None

        def tried(each: list[CompilerOptions]) -> list[Point]:
            indices = [self._add(winners, options) for options in each]
            self._sample_once()
            points = map(self._sampler.ledger.point, indices)
            return [p for p in points if p.status == "ok" and tuning.outputs_match(self._original, p) is not False]

        own = self._planned.settings.xla.keys()
        offered = offered_options(self._lab, self._planned, self._entrants, self._replaying.kept(self._planned))
        points = tried([xla for xla in offered.accepted if not xla.keys() & own])
        sooner = sorted((point for point in points if remedies.is_sooner(base, point)), key=ready_seconds)
        if winners and len(sooner) > 1:
            points += tried([sooner[1].settings.xla | sooner[0].settings.xla])
        if not points and self._lab.seconds_left:
            self._untried.append(remedies.not_applicable(SETTINGS, "under none does it finish with the same outputs"))
        return min(
            points, key=lambda point: (not self._choosing.helps(base, point), ready_seconds(point)), default=None
        )

    def _report(self) -> FixReport:
        measured = self._sampler.report()
        hurried = not self._lab.seconds_left
        candidates, advice = self._choosing.ranked([*map(self._assess, self._entered), *self._untried], hurried)
        if self._lab.stop or (self._original.status != "ok" and advice.paste is None):
            advice = FixAdvice(message=tuning.UNFINISHED)
        points = [point for point in measured.points if not point.evidence.not_applicable]
        elsewhere = (self._planned.settings.python or self._planned.settings.jax) and "jaxlat" in (advice.paste or "")
        return FixReport(
            **measured.model_copy(update={"points": points}).measurements(),
            findings=[*measured.findings, *(_without_pointer(f) for f in self._findings if f not in measured.findings)],
            calls=self._calls,
            out_of_time=hurried,
            candidates=candidates,
            recommendation=advice,
            notes=["That needs jaxlat installed beside your own JAX."] if elsewhere else [],
        )


def _without_pointer(finding: Finding) -> Finding:
    return finding.model_copy(update={"advice": finding.advice.removesuffix(rewrites.pointer(finding.code))})
