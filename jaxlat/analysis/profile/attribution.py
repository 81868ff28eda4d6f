"""Divide a program's measured seconds among its sites.

A site is one chain of calls that leads to some equations. The profile has each site's times as the profilers sampled
them. Here they are scaled, so that they add up to the times of the whole stages.
"""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from jaxlat.host.libraries import BUILT_ON_JAX
from jaxlat.jax_compat import frame_names
from jaxlat.protocol.profile import (
    AUTOTUNING,
    EMISSION,
    FOLDING,
    LLVM,
    PTXAS,
    CompileProfile,
    Profile,
    RunProfile,
    SiteFigures,
    SourceFrame,
    Step,
)
from jaxlat.protocol.records import Kernel
from jaxlat.schema.explain import UNATTRIBUTED, Cost, Pass
from jaxlat.schema.report import Point

KERNEL_STAGES = (EMISSION, LLVM, PTXAS, AUTOTUNING)


@dataclasses.dataclass(frozen=True, eq=False)
class Link:
    """A step of a site's chain of calls, with its frame."""

    step: Step
    frame: SourceFrame


@dataclasses.dataclass(frozen=True, eq=False)
class PricedSite(SiteFigures):
    """A site whose seconds have been scaled to add up to the measured stages."""

    path: tuple[Link, ...] = ()
    """The calls that lead to it, outermost first."""
    compile: float = 0.0

    __eq__, __hash__ = object.__eq__, object.__hash__

    @functools.cached_property
    def frames(self) -> tuple[SourceFrame, ...]:
        """The frames that are in the user's own code."""
        return tuple(link.frame for link in self.path if not link.frame.package)

    @functools.cached_property
    def innermost(self) -> SourceFrame | None:
        """The innermost frame that is not JAX's."""
        return next((link.frame for link in reversed(self.path) if link.frame.package != "jax"), None)

    @property
    def shown(self) -> SourceFrame | None:
        """The line to name: the user's, if there is one."""
        return self.frames[-1] if self.frames else self.innermost

    @property
    def library(self) -> str:
        """The package that the innermost line of the user's calls here, unless that is JAX."""
        called = ""
        for link in self.path:
            called = (called or link.frame.package) if link.frame.package else ""
        return "" if called == "jax" else called

    def entry(self, depth: int | None = None) -> str:
        """Returns the function of JAX's that was last called from outside it, within the first `depth` links."""
        name, inside = "", False
        for link in self.path[:depth]:
            name = link.frame.function if link.frame.package == "jax" and not inside else name
            inside = link.frame.package == "jax"
        return name if name[:1].isalpha() and name not in frame_names.WRAPPERS else ""

    @property
    def python_seconds(self) -> float:
        """The tracing time that went to code which was not building the program."""
        plain = self.path and not self.equations and self.path[-1].frame.package not in BUILT_ON_JAX
        return self.trace - self.import_seconds if plain else 0.0


class Attribution:
    def __init__(self, point: Point, profile: Profile) -> None:
        self.point, self.profile = point, profile
        self._stages = point.ready_stages()
        self.equations = sum(site.equations for site in profile.sites)
        self.operations = sum(site.operations for site in profile.sites)
        self.paths: list[tuple[Link, ...]] = []
        for step in profile.steps:
            outer = self.paths[step.parent] if step.parent >= 0 else ()
            self.paths.append((*outer, Link(step, profile.frames[step.frame])))
        self._scale_passes_and_kernels()
        self.has_trace = any(site.trace for site in profile.sites)
        self.has_lower = any(site.lower for site in profile.sites)
        # A line's compile time is known if XLA logged its kernels, or if most of the compile was folding.
        self.has_compile = bool(self.kernels) or self.passes.get(FOLDING, 0.0) > self._stages["compile"] / 2
        constant_seconds = sum(array.bytes for array in profile.captures) * (profile.seconds_a_byte or 0.0)
        self.sites = self._priced_sites(constant_seconds)
        self._unplaced = self._seconds_without_a_site(constant_seconds)

    def _scale_passes_and_kernels(self) -> None:
        seconds = self.point.seconds
        compiled = self.profile.compile or CompileProfile(0.0, {})
        ran = self.profile.run or RunProfile(0.0)
        self._compile_scale = _factor(self._stages["compile"], max(compiled.wall, sum(compiled.passes.values())))
        self.passes = {name: profiled * self._compile_scale for name, profiled in compiled.passes.items()}
        self.kernels = _scaled(compiled.kernels, self._compile_scale)
        self.tuned = _scaled(compiled.tuned, self._compile_scale)
        self.run_kernels = _scaled(ran.kernels, (seconds.run or 0.0) / (ran.total or 1.0))

    def _priced_sites(self, constant_seconds: float) -> list[PricedSite]:
        """Replaces each site's profiled times by its share of the measured ones."""
        by_stage = self._tracing(), self._lowering(constant_seconds), self._compiling(self._compile_scale)
        sites = []
        for site, trace_fields, lower_fields, compile_fields in zip(self.profile.sites, *by_stage, strict=True):
            fields = vars(site) | trace_fields | lower_fields | compile_fields
            sites.append(PricedSite(**fields, path=self.paths[site.step] if site.step >= 0 else ()))
        return sites

    def _seconds_without_a_site(self, constant_seconds: float) -> dict[str, float]:
        """Returns what no site has been given of each stage. It grows with the program, and so goes by operations."""
        explained = constant_seconds + sum(map(self._placed_compile, self.sites)) + self.passes.get(AUTOTUNING, 0.0)
        return {
            "trace": 0.0 if self.has_trace else self._stages["trace"],
            "lower": 0.0 if self.has_lower else self._stages["lower"],
            "compile": max(self._stages["compile"] - explained, 0.0),
        }

    def _tracing(self) -> list[dict[str, Any]]:
        """Scales each site's sampled tracing time to the measured total. A trace that never finished is not scaled."""
        sampled = sum(site.trace for site in self.profile.sites)
        factor = _factor(self.point.seconds.trace or sampled, sampled)
        return [{"trace": s.trace * factor, "import_seconds": s.import_seconds * factor} for s in self.profile.sites]

    def _lowering(self, constant_seconds: float) -> list[dict[str, Any]]:
        """Divides the lowering time among the sites. Time with no known line goes by size, less `constant_seconds`."""
        sites = self.profile.sites
        factor = _factor(self.point.seconds.lower or 0.0, sum(site.lower for site in sites))
        lineless = {-1, *(n for n, path in enumerate(self.paths) if all(x.frame.package == "jax" for x in path))}
        general = factor * sum(site.lower for site in sites if site.step in lineless)
        shared = max(general - constant_seconds, 0.0) if self.equations else 0.0
        left = 1 - _factor(shared, general)
        each = _factor(shared, self.equations)
        return [{"lower": s.lower * factor * (left if s.step in lineless else 1) + each * s.equations} for s in sites]

    def _compiling(self, factor: float) -> list[dict[str, Any]]:
        sites, folding = self.profile.sites, self.passes.get(FOLDING, 0.0)
        # Where XLA does not log what it folds, the amount of constant work stands in.
        logged = sum(site.folding for site in sites) * factor >= folding / 4
        folds = [site.folding if logged else site.foldable for site in sites]
        each_fold = _factor(folding, sum(folds))
        # A pass walks the whole program, so the rest of them go by each site's share of it.
        passes = sum(seconds for name, seconds in self.passes.items() if name not in KERNEL_STAGES)
        each = _factor(passes - each_fold * sum(folds), self.operations)
        return [
            {
                "folding": fold * each_fold,
                "autotuning": site.autotuning * factor,
                "compile": (site.kernels + site.autotuning) * factor + fold * each_fold + each * site.operations,
            }
            for site, fold in zip(sites, folds, strict=True)
        ]

    def figures(self, sites: Iterable[PricedSite]) -> dict[str, Any]:
        """Returns the fields of a `Cost`."""
        equations, operations, trace, lower, compile = 0, 0, 0.0, 0.0, 0.0
        for site in sites:
            equations = equations + site.equations
            operations = operations + site.operations
            trace = trace + site.trace
            lower = lower + site.lower
            compile = compile + site.compile
        return {
            "equations": equations if self.equations else None,
            "operations": operations if self.equations else None,
            "trace_seconds": trace if self.has_trace else None,
            "lower_seconds": lower if self.has_lower else None,
            "compile_seconds": compile if self.has_compile else None,
        }

    def cost(self, sites: Iterable[PricedSite]) -> Cost:
        return Cost(**self.figures(sites))

    def in_stage(self, site: PricedSite, stage: str) -> float:
        """Returns a site's seconds in one stage.

        Where a stage has no figures by line, it goes by share of operations.
        """
        if stage == "trace":
            return site.trace
        if stage == "compile" and self.has_compile:
            return site.compile
        return self._by_size(site, stage) + (site.lower if stage == "lower" else 0.0)

    def _placed_compile(self, site: PricedSite) -> float:
        return site.compile - site.autotuning if self.has_compile else 0.0

    def _by_size(self, site: PricedSite, stage: str) -> float:
        return self._unplaced[stage] * site.operations / (self.operations or 1)

    def price(self, site: PricedSite) -> float:
        """Returns what a site costs before the first run.

        Autotuning is left out, as fewer repeats would not spare any.
        """
        compiling = self._placed_compile(site) + self._by_size(site, "compile")
        return site.trace + self._by_size(site, "trace") + self.in_stage(site, "lower") + compiling

    def seconds(self, sites: Iterable[PricedSite]) -> float:
        return sum(map(self.price, sites))

    def pass_list(self) -> list[Pass]:
        """Returns XLA's passes, the costliest first, with a remainder that makes them add up to the compile time."""
        if self.point.seconds.compile is None and not self.passes:
            return []
        rest = max(self._stages["compile"] - sum(self.passes.values()), 0.0)
        ranked = sorted({**self.passes, UNATTRIBUTED: rest}.items(), key=lambda item: -item[1])
        return [Pass(name=name, seconds=seconds) for name, seconds in ranked]


def _factor(wanted: float, whole: float) -> float:
    return wanted / whole if whole else 0.0


def _scaled(kernels: Iterable[Kernel], factor: float) -> list[Kernel]:
    return [dataclasses.replace(kernel, seconds=kernel.seconds * factor) for kernel in kernels if factor]
