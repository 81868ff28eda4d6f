"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jaxlat.errors import InputError
from jaxlat.models.catalog import WORKLOADS
from jaxlat.render.formats import FORMATS
from jaxlat.worker.job import MODES

if TYPE_CHECKING:
    import typer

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


Target = Annotated[
    str,
    Argument(
        metavar="TARGET",
        help=f"{', '.join(WORKLOADS)}, path/to/file.py:build or package.module:build.",
        autocompletion=_complete_target,
    ),
]
Set = Annotated[
    list[str] | None,
    setting("NAME=VALUES", "A parameter of the target whose name clashes with an option.", "--set"),
]
Mode = Annotated[
    str | None,
    setting("MODES", f"{', '.join(MODES)}. Default: pullback for built-ins, else forward.", offers=MODES),
]
Device = Annotated[
    str | None, setting("DEVICES", "cpu, gpu or tpu. Default: JAX's choice.", offers=("cpu", "gpu", "tpu"))
]
Cache = Annotated[
    str | None, setting("STATES", "cold (default), or warm from a private cache.", offers=("cold", "warm"))
]
Xla = Annotated[list[str] | None, setting("NAME=VALUES", "An XLA compiler option. Repeat it for more.")]
Python = Annotated[
    str | None, setting("PATHS", "Your own interpreter or virtual environment. It needs JAX, not jaxlat.")
]
Jax = Annotated[str | None, setting("VERSIONS", "JAX releases, each installed in a cached environment of its own.")]
With = Annotated[
    list[str] | None, setting("PACKAGE", "Add a package to those environments. Repeat it for more.", "--with")
]
FailOver = Annotated[str, comparing("PERCENT", "The rise that counts as a regression. Default: 10%.")]
Samples = Annotated[int | None, measuring("N", "Cold processes a point. Default: 3.", min=1)]
Runs = Annotated[int | None, measuring("N", "Steady executions a sample. Default: a time budget.", min=1)]
NoRun = Annotated[bool, measuring(None, "Stop after compiling.", "--no-run")]
Timeout = Annotated[str | None, measuring("TIME", "The limit for one sample, like 90s. Default: 10m.")]
MaxMemory = Annotated[str | None, measuring("SIZE", "Like 8GiB. Default: most of what is free.")]
Json = Annotated[bool, output(None, "Short for --format json.", "--json")]
Format = Annotated[str | None, output("FORMAT", f"{', '.join(FORMATS)}.", "--format", offers=tuple(FORMATS))]
Save = Annotated[
    list[Path] | None,
    output("FILE", "Also save the report, in the format of the extension. Repeat it for more.", "-o", "--output"),
]
Trace = Annotated[Path | None, output("FILE", "Save a timeline as Chrome trace events, for Perfetto.")]
Details = Annotated[bool, output(None, "Show everything: counts, memory and the environment.", "--details")]
Quiet = Annotated[bool, output(None, "Show no progress.", "-q", "--quiet")]


def assignments(given: list[str] | None, option: str) -> dict[str, str | None]:
    """`NAME=VALUES` pairs. A name alone has the value `None`."""
    pairs: dict[str, str | None] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not name or (option == "--xla" and not equals):
            raise InputError(f"{option} takes NAME=VALUES, not {text!r}.")
        if name in pairs:
            raise InputError(f"{name} is given twice. List its values once, with commas between them.")
        pairs[name] = value if equals else None
    return pairs


def given_options(context: "typer.Context") -> dict[str, Any]:
    """The fields of a `SweepRequest` that this command line sets."""
    from jaxlat.schema.config import SweepRequest

    given = dict(context.params)
    given["params"] = assignments(given.get("assign"), "--set")
    given["xla"] = assignments(given.get("xla"), "--xla")
    given["packages"] = list(given.get("packages") or ())
    return {
        name: value
        for name, value in given.items()
        if name in SweepRequest.model_fields and name != "target" and (value or value == "")
    }


def request_of(context: "typer.Context", **defaults: Any) -> "SweepRequest":
    from jaxlat.schema.config import SweepRequest

    return SweepRequest(target=context.params["target"], **defaults | given_options(context))


def requests_of_config(context: "typer.Context", path: Path) -> list["SweepRequest"]:
    """A config's sweeps, with the command line's options over each one's own."""
    from jaxlat.schema.config import read_config

    given = given_options(context)
    return [
        request.model_copy(
            update=given | {name: getattr(request, name) | given.get(name, {}) for name in ("params", "xla")}
        )
        for request in read_config(path).sweep
    ]
