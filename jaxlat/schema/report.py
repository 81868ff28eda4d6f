"""What every report holds. Seconds and bytes; what was not measured is `None`, never 0."""

import os
from typing import Annotated, Any, Literal, Protocol, Self, TypedDict, cast

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

import jaxlat
from jaxlat import __version__
from jaxlat.protocol.contract import Value
from jaxlat.protocol.features import NAMING, Feature
from jaxlat.protocol.records import (
    OMITTED_IF_EMPTY,
    Counts,
    Environment,
    Evidence,
    Failure,
    Memory,
    ProgramSample,
    Result,
)
from jaxlat.schema.base import Model

FORMAT_VERSION = 1
STAGES = ("trace", "lower", "compile", "first_run")
"""The phases that make up a first call."""

Status = Literal["ok", "timeout", "out-of-memory", "crashed", "error", "interrupted", "skipped"]
CUT_SHORT = ("timeout", "out-of-memory")
"""These statuses mean that the program needed more time or memory than it was given."""
FAILED = (*CUT_SHORT, "crashed", "error")
Shape = Literal["constant", "sublinear", "linear", "superlinear", "cliff", "unclear"]

_IF_ANY = Field(exclude_if=OMITTED_IF_EMPTY["exclude_if"])


class Settings(Model):
    """What was chosen for a point. `None` is whatever the environment gives."""

    cache: Literal["cold", "warm"] = "cold"
    xla: dict[str, Value] = {}
    device: str | None = None
    jax: str | None = None
    python: str | None = None
    rewrite: Annotated[str | None, _IF_ANY] = None
    """The rewrites of `fix` that were applied, joined by `+`."""
    compile_for: Annotated[str | None, _IF_ANY] = None
    devices: Annotated[int | None, _IF_ANY] = None

    @property
    def virtual(self) -> bool:
        """Whether its devices are made up, so that the user's code runs on CPUs."""
        return bool(self.compile_for or self.devices)

    def rewrites(self) -> list[str]:
        return self.rewrite.split("+") if self.rewrite else []

    def chosen(self) -> dict[str, Value]:
        named: dict[str, Value] = {k: v for k, v in self if k != "xla" and v not in (None, "cold")}
        return named | self.xla


class Sample(Model):
    """The figures of one cold process. `run` and `transfer` are medians of their repeats."""

    status: Status = "ok"
    wall: dict[str, NonNegativeFloat] = {}
    cpu: dict[str, NonNegativeFloat] = {}
    peak_rss: dict[str, int] = {}
    runs: int | None = None
    cache_hits: int | None = None
    outputs_match: bool | None = None
    """Under `tune` and `fix`, whether the outputs are the original's."""
    programs: Annotated[dict[str, ProgramSample], _IF_ANY] = {}
    """The programs of a capture that were compiled again, by their `stem`."""
    replayed: Annotated[bool | None, _IF_ANY] = None
    """It compiled what an earlier sample had lowered, and has that one's figures for the phases that it skipped."""


class Seconds(Model):
    build: NonNegativeFloat | None = None
    transfer: NonNegativeFloat | None = None
    trace: NonNegativeFloat | None = None
    lower: NonNegativeFloat | None = None
    compile: NonNegativeFloat | None = None
    first_run: NonNegativeFloat | None = None
    first_call: NonNegativeFloat | None = None
    run: NonNegativeFloat | None = None
    startup: Annotated[NonNegativeFloat | None, _IF_ANY] = None
    """The time from a whole script's launch until its last compile had ended."""


class Identity(Model):
    """Points with equal identities gave the same compiler the same work."""

    program: str
    """The SHA-256 of the lowered program."""
    compiler: str
    """A digest of the versions, the device and the flags."""


class Point(Model):
    id: str
    target: str
    mode: str
    params: dict[str, Value] = {}
    given: list[str] | None = None
    """The parameters that were asked for, as opposed to left at their defaults; with `--mode` if that was."""
    settings: Settings = Field(default_factory=Settings)
    sweep: int = 0
    """Which of a config's sweeps planned it."""
    environment: int | None = None
    status: Status
    error: Failure | None = None
    seconds: Seconds = Field(default_factory=Seconds)
    samples: list[Sample] = []
    counts: Counts = Field(default_factory=Counts)
    memory: Memory = Field(default_factory=Memory)
    result: Result = Field(default_factory=Result)
    evidence: Evidence = Field(default_factory=Evidence)
    identity: Identity | None = None
    same_work: Annotated[bool | None, _IF_ANY] = None
    """Whether both sides of `check --against` share its compile and run, which were then measured once."""
    outline: Annotated[str | None, _IF_ANY] = None
    """This is for `compare` and `check` to say how two programs differ. Its form is not public."""

    def times(self, metric: str) -> list[float]:
        """Returns each sample's seconds for a phase, or for a sum of phases: `lowered`, `ready` or `first_call`."""
        phases = {"first_call": STAGES, "ready": STAGES[:3], "lowered": STAGES[:2]}.get(metric, (metric,))
        return [sum(map(s.wall.__getitem__, phases)) for s in self.samples if s.wall.keys() >= set(phases)]

    def figure(self, metric: str) -> float | None:
        """Returns any of `METRICS`, by name."""
        section, field = METRICS[metric]
        return getattr(getattr(self, section), field)  # type: ignore[no-any-return]

    def ready_stages(self) -> dict[str, float]:
        """Returns the seconds of tracing, lowering and compiling. An unfinished stage counts as far as it got."""
        stages = {stage: self.figure(stage) or 0.0 for stage in STAGES[:3]}
        if self.error and self.error.phase in stages:
            stages[self.error.phase] += self.error.seconds or 0.0
        return stages

    def ready_seconds(self) -> float:
        return sum(self.ready_stages().values())

    def fits(self) -> bool | None:
        """Whether JAX's share of one accelerator holds the program. Unknown on a CPU."""
        needed, usable = self.memory.needed, self.evidence.usable_memory
        return None if needed is None or usable is None else needed <= usable

    def coordinates(self) -> dict[str, Value]:
        """Returns everything that can tell this point from another of its sweep. Settings start with `--`."""
        settings: dict[str, Value] = {name: value for name, value in self.settings if name != "xla"}
        return {
            **self.params,
            **{f"--{k}": v for k, v in {"mode": self.mode, **settings, **self.settings.xla}.items()},
        }


METRICS: dict[str, tuple[str, str]] = {
    **{name: ("seconds", name) for name in Seconds.model_fields},
    **{name: ("counts", name) for name in vars(Counts()) if name != "flops_is_lower_bound"},
    **{"transfer_bytes" if name == "transfer" else name: ("memory", name) for name in vars(Memory())},
}
TIMES = (*STAGES, "first_call", "run", "startup")
COUNTS = tuple(name for name, (section, _) in METRICS.items() if section == "counts")
"""These two are the metrics that are compared."""
_PROGRAM_NEEDS: dict[str, tuple[Feature, ...]] = {
    **dict.fromkeys(("equations", "constant_bytes", "growth", "equations_growth"), (Feature.EQUATIONS,)),
    **dict.fromkeys(("hlo_instructions", "kernels", "flops", "collectives"), (Feature.INSTRUCTIONS,)),
    **dict.fromkeys(("arguments", "outputs", "temporaries", "needed"), (Feature.INSTRUCTIONS,)),
    "fits": (Feature.INSTRUCTIONS, Feature.CARD_MEMORY),
}
_SCRIPT_NEEDS: dict[str, tuple[Feature, ...]] = {"trace": (Feature.LOOP_TRACING,), "compiles.": NAMING}
"""These two give the features that a figure needs, beyond those without which there is no sample at all."""
LATER_METRICS = ("startup", "compiles", "collectives", "needed")
"""These columns end a CSV's rows, in this order."""


class Growth(Model):
    param: str
    metric: str
    shape: Shape
    points: list[str] = []
    slope: float | None = None
    """If linear: the fitted cost of one more."""
    after: float | None = None
    """If the shape is that of the points after the first, which lies well below it: the first one's value."""
    between: tuple[float, float] | None = None
    """If a cliff: the values on either side."""
    lower_bound: bool = False
    """Whether a timeout decided the shape."""


class Finding(Model):
    code: str
    message: str
    advice: str
    seconds: float | None = None
    """The most that following the advice would save. It is an estimate."""
    file: str | None = None
    line: int | None = None
    points: list[str] = []
    remedy: SkipJsonSchema[str] = Field(default="", exclude=True)
    """Findings of one code are merged only if they share this. It is not saved."""


class Budget(Model):
    """A limit, and whether it held. One on something that was not measured has no `value`, and fails."""

    metric: str
    point: str | None = None
    program: str | None = None
    limit: float | str
    value: float | str | None = None
    passed: bool
    message: str
    unavailable: Annotated[bool | None, _IF_ANY] = None
    """Whether it could not be judged, because a feature that it needs is unavailable or the counts are not whole."""
    file: Annotated[str | None, _IF_ANY] = None
    line: Annotated[int | None, _IF_ANY] = None
    """If it failed, these two give the line that accounts for the most."""


class Measurements(TypedDict):
    created: str | None
    complete: bool
    environments: list[Environment]
    points: list[Point]
    files: dict[str, str]


class Presenter(Protocol):
    """What shows and saves a report. The package supplies one, so that the models need not import the formats."""

    def text_of(self, report: "Report", name: str, details: bool) -> str: ...
    def save(self, report: "Report", path: object, name: str | None, details: bool) -> None: ...
    def fragment_of(self, report: "Report") -> str: ...
    def for_rich(self, report: "Report") -> object: ...


def _presenter() -> Presenter:
    return cast(Presenter, getattr(jaxlat, "_presenter"))  # noqa: B009


class Report(Model):
    version: Annotated[Literal[1], Field(alias="schema")] = 1
    kind: str
    jaxlat: str = __version__
    created: str | None = None
    complete: bool = True
    """False in the snapshots of a run that is going on, or that was stopped."""
    environments: list[Environment] = []
    points: list[Point] = []
    growth: list[Growth] = []
    findings: list[Finding] = []
    files: dict[str, str] = {}
    """A digest of each of the user's files that was loaded."""

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for point in self.points:
            if point.environment is not None and not 0 <= point.environment < len(self.environments):
                raise ValueError(f"point {point.id} names environment {point.environment}, which is not there")
        return self

    @property
    def failed_points(self) -> list[Point]:
        return [point for point in self.points if point.status in FAILED]

    def problems(self) -> list[str]:
        """Returns the reasons why no gate may pass on this report, whatever its figures say."""
        edited = [f"{f.file} was edited during the run." for f in self.findings if f.code == "code-changed"]
        return edited if self.complete else ["This run did not finish.", *edited]

    def lacks(self, *features: Feature) -> list[str]:
        """Returns a sentence for each of these features that is unavailable in any of its environments."""
        return list(dict.fromkeys(line for environment in self.environments for line in environment.lacks(*features)))

    def lacks_to_compare(self) -> list[str]:
        """Returns a sentence for each unavailable feature that a comparison of all counts and times would need."""
        lacking = (line for point in self.points for line in self.lacks_to_measure(point, *TIMES, *COUNTS, "compiles."))
        return list(dict.fromkeys(lacking))

    def lacks_to_measure(self, point: Point, *metrics: str) -> list[str]:
        """Returns a sentence for each unavailable feature that these metrics need.

        `compiles.` means any one program's.
        """
        needs = _SCRIPT_NEEDS if point.mode == "script" else _PROGRAM_NEEDS
        return self.environment_of(point).lacks(*(feature for metric in metrics for feature in needs.get(metric, ())))

    def measurements(self) -> Measurements:
        """Returns what a report of another kind takes over from this one."""
        return Measurements(
            created=self.created,
            complete=self.complete,
            environments=self.environments,
            points=self.points,
            files=self.files,
        )

    def environment_of(self, point: Point) -> Environment:
        return Environment() if point.environment is None else self.environments[point.environment]

    def dumps(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def render(self, format: str = "table", *, details: bool = False) -> str:
        """Returns the report as `--format` would print it."""
        return _presenter().text_of(self, format, details)

    def save(self, path: str | os.PathLike[str], format: str | None = None, *, details: bool = False) -> None:
        """Saves the report as `-o` would. The extension gives the format, and only an earlier report is replaced."""
        _presenter().save(self, path, format, details)

    def __str__(self) -> str:
        return self.render().removesuffix("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return _presenter().fragment_of(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def __rich__(self) -> object:
        return _presenter().for_rich(self)


class Shard(Model):
    part: PositiveInt
    parts: Annotated[int, Field(gt=0, le=10_000)]
    plan: str
    """A digest of the whole sweep's ids."""
    reference: str | None = None
    """The hash of the whole sweep's first program, as this part found it."""


class SweepReport(Report):
    kind: Literal["sweep"] = "sweep"
    shard: Shard | None = None
