"""What a candidate gains and costs against the original. A candidate is a compiler setting, a rewrite, or both."""

import json
import math
from dataclasses import dataclass
from typing import Any, Literal

from jaxlat.analysis.comparison import ranks
from jaxlat.notation.values import format_value
from jaxlat.schema.compare import Verdict
from jaxlat.schema.report import Point, Settings
from jaxlat.schema.tune import Bounds

Metric = Literal["compile", "ready"]
"""The time to shorten. `tune` looks at the compile, and `fix` at tracing, lowering and compiling together."""

_BEATS_A_TIMEOUT = 2 / 3
"""A candidate is sooner than an original that never finished if it takes less than this share of the wait."""


@dataclass(frozen=True)
class Effect:
    original: Point
    point: Point
    metric: Metric

    @property
    def rewrites(self) -> list[str]:
        return [name for name in self.point.settings.rewrites() if name not in self.original.settings.rewrites()]

    @property
    def changes_options(self) -> bool:
        return self.point.settings.xla != self.original.settings.xla

    @property
    def is_warm_cache(self) -> bool:
        return self.point.settings.cache == "warm"

    @property
    def before(self) -> float:
        """The original's seconds. If it did not finish, this is how long it was waited for."""
        return self._seconds(self.original)

    @property
    def after(self) -> float:
        return self._seconds(self.point)

    def _seconds(self, point: Point) -> float:
        return point.ready_seconds() if self.metric == "ready" else point.ready_stages()["compile"]

    def ratio_of(self, metric: str) -> ranks.Ratio | None:
        return ranks.ratio_of(self.original.times(metric), self.point.times(metric))

    @property
    def ratio(self) -> float | None:
        """The candidate's time over the original's. If the original did not finish, this is an upper bound."""
        if measured := self.ratio_of(self.metric):
            return measured.value
        times, error = self.point.times(self.metric), self.original.error
        return max(times) / self.before if times and self.before and error and error.seconds else None

    @property
    def is_only_a_bound(self) -> bool:
        return self.ratio is not None and self.ratio_of(self.metric) is None

    @property
    def bounds(self) -> Bounds | None:
        return (0.0, self.ratio or 0.0) if self.is_only_a_bound else bounds_of(self.ratio_of(self.metric))

    @property
    def saved(self) -> float | None:
        return None if self.ratio is None else self.before - self.after

    @property
    def verdict(self) -> Verdict:
        if self.is_only_a_bound and (self.ratio or 1) < _BEATS_A_TIMEOUT:
            return "improved"
        return ranks.judge(self.ratio_of(self.metric), self.after - self.before)

    @property
    def run_ratio(self) -> float | None:
        return ratio.value if (ratio := self.ratio_of("run")) else None

    @property
    def run_bounds(self) -> Bounds | None:
        return bounds_of(self.ratio_of("run"))

    @property
    def was_run(self) -> bool:
        return self.point.seconds.run is not None

    @property
    def break_even_calls(self) -> int | None:
        """After this many calls the original wins. It is `None` unless the candidate runs slower beyond noise."""
        return self._calls_until_lost(self.run_ratio or 1) if self.run_bounds and self.run_bounds[0] > 1 else None

    @property
    def safe_calls(self) -> int | None:
        """Up to this many calls the candidate wins even at its run time's upper bound."""
        return self._calls_until_lost(self.run_bounds[1]) if self.run_bounds else None

    def _calls_until_lost(self, run_ratio: float) -> int | None:
        # A cached program is the original's own, so any difference in its runs is noise.
        if self.verdict != "improved" or self.is_warm_cache or run_ratio <= 1 or not self.original.seconds.run:
            return None
        return math.ceil((self.saved or 0.0) / ((run_ratio - 1) * self.original.seconds.run))

    @property
    def outputs_match(self) -> bool | None:
        """Whether the outputs equal the original's.

        It is `None` if the original does not match itself, as with unseeded data.
        """
        own = {sample.outputs_match for sample in self.point.samples}
        if False in (sample.outputs_match for sample in self.original.samples):
            return None
        if False in own:
            return False
        return True if own == {True} else None

    def report_fields(self) -> dict[str, Any]:
        """Returns the fields that a candidate has in the reports of both `tune` and `fix`."""
        compiling = self.ratio_of("compile")
        return {
            "compile_ratio": compiling and compiling.value,
            "compile_bounds": bounds_of(compiling),
            "run_ratio": self.run_ratio,
            "run_bounds": self.run_bounds,
            "saved_seconds": self.saved,
            "break_even_calls": self.break_even_calls,
            "safe_calls": self.safe_calls,
            "outputs_match": self.outputs_match,
            "was_run": self.was_run,
        }


def bounds_of(ratio: ranks.Ratio | None) -> Bounds | None:
    if ratio is None or ratio.lower is None or ratio.upper is None:
        return None
    return ratio.lower, ratio.upper


def title(settings: Settings, original: Point) -> str:
    changed = {name: value for name, value in settings.xla.items() if original.settings.xla.get(name) != value}
    return " ".join(f"{name}={format_value(value)}" for name, value in changed.items()) or "a warm cache"


def as_flags(settings: Settings) -> str:
    """Returns the compiler options as XLA_FLAGS takes them."""
    return " ".join(f"--{name}={format_value(value)}" for name, value in settings.xla.items())


def as_options(settings: Settings) -> str:
    """Returns the compiler options as Python code for `jax.jit`."""
    values = {name: json.dumps(value) if isinstance(value, str) else value for name, value in settings.xla.items()}
    return "{" + ", ".join(f'"{name}": {value}' for name, value in values.items()) + "}"
