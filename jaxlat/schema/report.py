"""What every report holds. Seconds and bytes; what was not measured is `None`, never 0."""

import os
import re
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from jaxlat import __version__
from jaxlat.host.cells import spell_place
from jaxlat.protocol.contract import Value
from jaxlat.protocol.features import NAMING, Feature, missing_among, say_unavailable
from jaxlat.schema.base import Model

FORMAT_VERSION = 1
STAGES = ("trace", "lower", "compile", "first_run")
"""The phases that make up a first call."""

Status = Literal["ok", "timeout", "out-of-memory", "crashed", "error", "interrupted", "skipped"]
FAILED = ("timeout", "out-of-memory", "crashed", "error")
Shape = Literal["constant", "sublinear", "linear", "superlinear", "cliff", "unclear"]

_IF_ANY = Field(exclude_if=lambda value: value in (None, {}))
"""For what only some points have: a reader may go through all of a point's fields, and expect figures."""


class Startup(Model):
    """What any process pays before its first real gradient, whatever the model."""

    imports: float | None = None
    backend: float | None = None
    first_gradient: float | None = None


class Git(Model):
    revision: str
    dirty: bool | None = None


class Environment(Model):
    python: str | None = None
    packages: dict[str, str] = {}
    platform: str | None = None
    device: str | None = None
    device_count: int | None = None
    runtime: dict[str, str] = {}
    os: str | None = None
    cpu: str | None = None
    cores: float | None = None
    variables: dict[str, str] = {}
    config: dict[str, str] = {}
    load: float | None = None
    git: Git | None = None
    startup: Startup | None = None
    compile_only: Annotated[str | None, _IF_ANY] = None
    """If the device is only described: what that means for the figures."""
    unavailable: Annotated[dict[str, str], _IF_ANY] = {}
    """The features of jaxlat whose probes fail on this JAX, and how each fails."""
    substituted: Annotated[str | None, _IF_ANY] = None
    """If a built-in workload was measured on another JAX than the one installed: which, and why."""
    processes: Annotated[int | None, _IF_ANY] = None
    """How many processes JAX has, if it has several."""

    def lacks(self, *features: Feature) -> list[str]:
        """A sentence for each of these features that is unavailable."""
        jax = self.packages.get("jax")
        return [say_unavailable(feature, jax) for feature in missing_among(self.unavailable, *features)]

    def facts(self) -> dict[str, str]:
        """What makes this environment the one it is, flattened. Load and the code's revision do not."""
        flat: dict[str, str] = {}
        for name, value in self:
            if value is None or name in ("load", "git", "startup", "unavailable", "substituted"):
                continue
            if isinstance(value, dict):
                flat.update(value)
            else:
                flat[name] = f"{value:g}" if isinstance(value, float) else str(value)
        return flat

    def facts_and_revision(self) -> dict[str, str]:
        return self.facts() | ({"git": self.git.revision[:12]} if self.git else {})

    def flags(self) -> dict[str, str]:
        """The settings that decide what is compiled, and how. Where XLA dumps its files decides neither."""
        flags = [flag for flag in self.variables.get("XLA_FLAGS", "").split() if not flag.startswith("--xla_dump_")]
        given = {"XLA_FLAGS": " ".join(flags), "LIBTPU_INIT_ARGS": self.variables.get("LIBTPU_INIT_ARGS", "")}
        return self.config | {name: value for name, value in given.items() if value}

    def jax_before(self, *version: int) -> bool:
        numbers = tuple(map(int, re.findall(r"\d+", self.packages.get("jax", ""))))
        return bool(numbers) and numbers < version

    def differences(self, other: "Environment") -> dict[str, tuple[str | None, str | None]]:
        mine, theirs = self.facts(), other.facts()
        return {k: (mine.get(k), theirs.get(k)) for k in {**mine, **theirs} if mine.get(k) != theirs.get(k)}


class Settings(Model):
    """What was chosen for a point. `None` is whatever the environment gives."""

    cache: Literal["cold", "warm"] = "cold"
    xla: dict[str, Value] = {}
    device: str | None = None
    jax: str | None = None
    python: str | None = None
    rewrite: Annotated[str | None, _IF_ANY] = None
    """Under `fix`. Several are joined by `+`."""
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


class Frame(Model):
    file: str
    line: int
    function: str
    code: str = ""


class Failure(Model):
    phase: str | None = None
    message: str
    seconds: float | None = None
    """How long the phase had been going: a lower bound on what it needs."""
    file: str | None = None
    line: int | None = None
    traceback: list[Frame] = []
    output: str | None = None
    """What Python, XLA or Slurm said of a process that died. What the user's code printed is left out."""
    usage: bool = False
    """Whether the request was at fault, and not the measurement."""
    absent: Annotated[bool | None, _IF_ANY] = None
    """Whether the target's file, function or parameter does not exist, as at a revision before it was added."""

    def spelled(self) -> str:
        frames = [f"  {spell_place(f.file, f.line)} in {f.function}\n    {f.code}".rstrip() for f in self.traceback]
        first, _, rest = self.message.partition("\n")
        return "\n".join(filter(None, [first, *frames, rest]))


class ProgramSample(Model):
    compile: NonNegativeFloat | None = None
    run: NonNegativeFloat | None = None
    refusal: str | None = None


class Sample(Model):
    """One cold process. `run` and `transfer` are medians of their repeats."""

    status: Status = "ok"
    wall: dict[str, NonNegativeFloat] = {}
    cpu: dict[str, NonNegativeFloat] = {}
    peak_rss: dict[str, int] = {}
    runs: int | None = None
    cache_hits: int | None = None
    outputs_match: bool | None = None
    """Under `tune`: whether they are the default's."""
    programs: Annotated[dict[str, ProgramSample], _IF_ANY] = {}
    """Those of a capture that were replayed, by their `stem`."""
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
    """Of a whole script, until its last compile had ended."""


class Counts(Model):
    equations: int | None = None
    hlo_instructions: int | None = None
    kernels: int | None = None
    flops: float | None = None
    flops_is_lower_bound: bool | None = None
    parameters: int | None = None
    constant_bytes: int | None = None
    argument_leaves: int | None = None
    compiles: Annotated[int | None, _IF_ANY] = None
    """Of a whole script, loads from the persistent cache included."""
    collectives: Annotated[int | None, _IF_ANY] = None


class Memory(Model):
    peak_rss: int | None = None
    peak_device: int | None = None
    arguments: int | None = None
    outputs: int | None = None
    temporaries: int | None = None
    transfer: int | None = None
    needed: Annotated[int | None, _IF_ANY] = None
    """On one device: those three and the program's constants. A donated argument that is reused counts once."""


class Result(Model):
    loss: float | None = None
    loss_is_finite: bool | None = None
    gradient_norm: float | None = None
    gradient: Literal["ok", "empty", "zero", "not-finite"] | None = None


class Constant(Model):
    type: str
    bytes: int
    file: str | None = None
    line: int | None = None


class Import(Model):
    module: str
    seconds: float
    file: str | None = None
    line: int | None = None


class Edit(Model):
    paste: str
    file: str | None = None
    line: int | None = None


class Evidence(Model):
    """What a worker noticed on the way, for findings to quote."""

    abstract: bool = False
    build_first: bool = False
    largest_constant: Constant | None = None
    trace_imports: list[Import] = []
    leaves_by_argument: dict[str, int] = {}
    compiles_by_program: Annotated[dict[str, int], _IF_ANY] = {}
    """Of a whole script. All that runs op by op is one."""
    ended_quiet: Annotated[bool | None, _IF_ANY] = None
    """Whether `until_quiet` ended the script."""
    changes: Annotated[dict[str, Edit], _IF_ANY] = {}
    """By rewrite: how to make it in the code."""
    not_applicable: Annotated[str | None, _IF_ANY] = None
    mesh: Annotated[dict[str, int], _IF_ANY] = {}
    devices_used: Annotated[int | None, _IF_ANY] = None
    collectives: Annotated[dict[str, int], _IF_ANY] = {}
    filled_batch: Annotated[int | None, _IF_ANY] = None
    """Its rows, if some were repeated so that it divides among the devices."""
    usable_memory: Annotated[int | None, _IF_ANY] = None
    """What JAX's allocator may take of one accelerator."""
    device_memory: Annotated[int | None, _IF_ANY] = None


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
    """Under `check --against`: its compile and run are the other side's too, and were measured once for both."""

    def times(self, metric: str) -> list[float]:
        """Each sample's wall seconds for a phase, for `first_call`, or until it was `lowered` or `ready` for that."""
        phases = {"first_call": STAGES, "ready": STAGES[:3], "lowered": STAGES[:2]}.get(metric, (metric,))
        return [sum(map(s.wall.__getitem__, phases)) for s in self.samples if s.wall.keys() >= set(phases)]

    def figure(self, metric: str) -> float | None:
        """Any of `METRICS`, by name."""
        section, field = METRICS[metric]
        return getattr(getattr(self, section), field)  # type: ignore[no-any-return]

    def fits(self) -> bool | None:
        """Whether JAX's share of one accelerator holds the program. Unknown on a CPU."""
        needed, usable = self.memory.needed, self.evidence.usable_memory
        return None if needed is None or usable is None else needed <= usable

    def coordinates(self) -> dict[str, Value]:
        """Everything that can tell this point from another of its sweep. Settings start with `--`."""
        settings: dict[str, Value] = {name: value for name, value in self.settings if name != "xla"}
        return {
            **self.params,
            **{f"--{k}": v for k, v in {"mode": self.mode, **settings, **self.settings.xla}.items()},
        }


METRICS: dict[str, tuple[str, str]] = {
    **{name: ("seconds", name) for name in Seconds.model_fields},
    **{name: ("counts", name) for name in Counts.model_fields if name != "flops_is_lower_bound"},
    **{"transfer_bytes" if name == "transfer" else name: ("memory", name) for name in Memory.model_fields},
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
"""In the order in which they end a CSV's rows."""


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
    file: str | None = None
    line: int | None = None
    points: list[str] = []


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


class Span(Model):
    """A stretch of a timeline."""

    name: str
    track: str
    start: float
    seconds: NonNegativeFloat
    stage: str | None = None


class Measurements(TypedDict):
    created: str | None
    complete: bool
    environments: list[Environment]
    points: list[Point]
    files: dict[str, str]


def _presenting() -> Any:
    from jaxlat.render import presenting

    return presenting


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
        """Why no gate may pass on this report, whatever its figures say."""
        edited = [f"{f.file} was edited during the run." for f in self.findings if f.code == "code-changed"]
        return edited if self.complete else ["This run did not finish.", *edited]

    def lacks(self, *features: Feature) -> list[str]:
        """A sentence for each of these features that is unavailable in any of its environments."""
        return list(dict.fromkeys(line for environment in self.environments for line in environment.lacks(*features)))

    def lacks_to_compare(self) -> list[str]:
        """A comparison takes in every count and time, so it needs all the features that give them."""
        lacking = (line for point in self.points for line in self.lacks_to_measure(point, *TIMES, *COUNTS, "compiles."))
        return list(dict.fromkeys(lacking))

    def lacks_to_measure(self, point: Point, *metrics: str) -> list[str]:
        """`compiles.` stands for the compiles of any one of a script's programs."""
        needs = _SCRIPT_NEEDS if point.mode == "script" else _PROGRAM_NEEDS
        return self.environment_of(point).lacks(*(feature for metric in metrics for feature in needs.get(metric, ())))

    def measurements(self) -> Measurements:
        """What a report of another kind takes over from this one."""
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
        """As `--format` would print it."""
        return _presenting().text_of(self, format, details)  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str], format: str | None = None, *, details: bool = False) -> None:
        """As `-o` would: in the format of the extension, and never over a file that is not an earlier report."""
        _presenting().save(self, path, format, details)

    def __str__(self) -> str:
        return self.render().removesuffix("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return _presenting().fragment_of(self)  # type: ignore[no-any-return]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def __rich__(self) -> object:
        return _presenting().Styled(self)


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
