"""The options that several commands share, each declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.errors import InputError
from jaxlat.measure.cluster.options import EXECUTORS, USUAL_JOBS, Cluster, parse_cluster
from jaxlat.models.catalog import WORKLOADS
from jaxlat.notation.units import parse_percentage
from jaxlat.protocol.contract import MODES
from jaxlat.render.formats import FORMATS
from jaxlat.targets.cards import CARDS

if TYPE_CHECKING:
    from jaxlat.schema.config import SweepRequest


def _option(panel: str, metavar: str | None, help: str, *names: str, offers: Any = (), **more: Any) -> Any:
    def complete(incomplete: str) -> list[str]:
        return [word for word in offers if word.startswith(incomplete)]

    completion = complete if offers else None
    return Option(
        *names,
        metavar=metavar,
        help=help,
        rich_help_panel=panel,
        autocompletion=completion,
        show_default=False,
        **more,
    )


def measuring(metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return _option("Measuring", metavar, help, *names, **more)


def setting(metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return _option("Settings", metavar, help, *names, **more)


def comparing(metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return _option("Comparing", metavar, help, *names, **more)


def output(metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return _option("Output", metavar, help, *names, **more)


def _complete_target(incomplete: str) -> list[str]:
    files = (f"{path}:build" for path in Path(incomplete).parent.glob("*.py"))
    return [name for name in (*WORKLOADS, *files) if name.startswith(incomplete)]


def _countable(number: int | None) -> int | None:
    """Refuses a huge number. Typer's own maximum would take half the width of the help."""
    if number is not None and number > 10**15:
        raise BadParameter("it is over 10**15.")
    return number


Target = Annotated[
    str,
    Argument(
        metavar="TARGET",
        help=f"{', '.join(WORKLOADS)}, path/to/file.py:build, package.module:build, or a capture.",
        autocompletion=_complete_target,
    ),
]
Arguments = Annotated[list[str] | None, Argument(metavar="-- ARGS", help="A script's own.", show_default=False)]
FailOver = Annotated[str | None, comparing("PERCENT", "The rise that counts as a regression. Default: 10%.")]
UntilQuiet = Annotated[
    str | None, measuring("TIME", "End the script, with SIGTERM, once it has compiled nothing for this long.")
]
Calls = Annotated[int | None, measuring("N", "How many calls your job makes.", min=1, callback=_countable)]
TimeLimit = Annotated[str | None, measuring("TIME", "End after this long, with the best answer so far.")]
Json = Annotated[bool, output(None, "Short for --format json.", "--json")]


def threshold(fail_over: str | None) -> float:
    return THRESHOLD if fail_over is None else parse_percentage(fail_over)


def candidates(names: str) -> Any:
    help = f"Try only these: {names}, settings, or any xla_NAME=VALUES. Repeat it for more."
    return Annotated[list[str] | None, measuring("CANDIDATES", help, "--try")]


def samples(help: str) -> Any:
    return Annotated[int | None, measuring("N", help, min=1)]


@dataclass(frozen=True)
class Reporting:
    """Where the report goes, and what is shown on the way."""

    json: Json = False
    format: Annotated[str | None, output("FORMAT", f"{', '.join(FORMATS)}.", "--format", offers=tuple(FORMATS))] = None
    save: Annotated[
        list[Path] | None,
        output("FILE", "Also save the report, in the format of the extension. Repeat it for more.", "-o", "--output"),
    ] = None
    trace: Annotated[Path | None, output("FILE", "Save a timeline as Chrome trace events, for Perfetto.")] = None
    details: Annotated[bool, output(None, "Show everything: counts, memory and the environment.", "--details")] = False
    quiet: Annotated[bool, output(None, "Show no progress.", "-q", "--quiet")] = False


@dataclass(frozen=True)
class Executing:
    """Where the samples are taken."""

    executor: Annotated[str, _option("Cluster", "NAME", "local (default), or slurm.", offers=EXECUTORS)] = "local"
    jobs: Annotated[int | None, _option("Cluster", "N", f"How many jobs share the points. Default: {USUAL_JOBS}.")] = (
        None
    )
    slurm: Annotated[list[str] | None, _option("Cluster", "NAME=VALUE", "An option of sbatch. Repeat it for more.")] = (
        None
    )

    def cluster(self) -> Cluster | None:
        return parse_cluster(self.executor, self.jobs, self.slurm or ())


@dataclass(frozen=True)
class Measuring:
    """What to measure a target under. Each but `assign` and `script` is a field of `SweepRequest`."""

    mode: Annotated[
        str | None,
        setting("MODES", f"{', '.join(MODES)}. Default: pullback for built-ins, else forward.", offers=MODES),
    ] = None
    device: Annotated[
        str | None, setting("DEVICES", "cpu, gpu or tpu. Default: JAX's choice.", offers=("cpu", "gpu", "tpu"))
    ] = None
    compile_for: Annotated[
        str | None,
        setting("CARDS", f"Compile for a GPU that is not here: {', '.join(CARDS)}, or a target config.", offers=CARDS),
    ] = None
    devices: Annotated[str | None, setting("NUMBERS", "How many devices: virtual CPUs, or cards of --compile-for.")] = (
        None
    )
    cache: Annotated[
        str | None, setting("STATES", "cold (default), or warm from a private cache.", offers=("cold", "warm"))
    ] = None
    xla: Annotated[list[str] | None, setting("NAME=VALUES", "An XLA compiler option. Repeat it for more.")] = None
    python: Annotated[
        str | None, setting("PATHS", "Your own interpreter or virtual environment. It needs JAX, not jaxlat.")
    ] = None
    jax: Annotated[
        str | None, setting("VERSIONS", "JAX releases, each installed in a cached environment of its own.")
    ] = None
    packages: Annotated[
        list[str] | None, setting("PACKAGE", "Add a package to those environments. Repeat it for more.", "--with")
    ] = None
    assign: Annotated[
        list[str] | None,
        setting("NAME=VALUES", "A parameter of the target whose name clashes with an option.", "--set"),
    ] = None
    samples: Annotated[int | None, measuring("N", "Cold processes a point. Default: 3.", min=1)] = None
    runs: Annotated[int | None, measuring("N", "Steady executions a sample. Default: a time budget.", min=1)] = None
    no_run: Annotated[bool, measuring(None, "Stop after compiling.", "--no-run")] = False
    timeout: Annotated[str | None, measuring("TIME", "The limit for one sample, like 90s. Default: 10m.")] = None
    max_memory: Annotated[str | None, measuring("SIZE", "Like 8GiB. Default: most of what is free.")] = None
    no_skip: Annotated[bool, measuring(None, "After a timeout, still measure larger values.", "--no-skip")] = False
    script: Annotated[bool, setting(None, "TARGET is a script, although it has a build.", "--script")] = False
    program: Annotated[str | None, setting("NAME", "Which program of a script or a capture.")] = None
    until_quiet: UntilQuiet = None

    def _given(self) -> dict[str, Any]:
        given = {
            name: value
            for name, value in vars(self).items()
            if name not in ("assign", "script") and (value or value == "")
        }
        return given | {"params": assignments(self.assign, "--set"), "xla": assignments(self.xla, "--xla")}

    def request(self, target: str, samples: int = 3, args: list[str] | None = None) -> "SweepRequest":
        from jaxlat.targets import requests

        return requests.of_target(target, self._given(), self.script, samples=samples, args=args or [])

    def config(self, path: Path) -> list["SweepRequest"]:
        from jaxlat.targets import requests

        return requests.of_config(path, self._given())

    def requests(self, target: str) -> tuple[list["SweepRequest"], Path]:
        from jaxlat.targets import requests

        return requests.of_either(target, self._given(), self.script)


def assignments(given: list[str] | None, option: str) -> dict[str, str | None]:
    """Parses `NAME=VALUES` pairs. A name alone has the value `None`."""
    pairs: dict[str, str | None] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not name or (option == "--xla" and not equals):
            raise InputError(f"{option} takes NAME=VALUES, not {text!r}.")
        if name in pairs:
            raise InputError(f"{name} is given twice. List its values once, with commas between them.")
        pairs[name] = value if equals else None
    return pairs
