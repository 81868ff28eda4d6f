"""The `issue.md` that `shrink` writes.

It is to be posted, so it is made only of figures, versions, and the names that XLA has given to the anonymous program.
"""

import shlex

from jaxlat.analysis.shrinking.wording import seconds_of
from jaxlat.jax_compat.reproducer import PROGRAM
from jaxlat.notation.units import format_seconds, plural
from jaxlat.protocol.jobs import cuda_compiler
from jaxlat.protocol.records import Environment
from jaxlat.protocol.saved import CompileSettings
from jaxlat.schema.shrink import ShrinkReport

_LONGEST_INLINE = 40_000
"""GitHub takes an issue of at most 65,536 characters."""


def issue_for(report: ShrinkReport, settings: CompileSettings, script: str, program: str) -> str:
    assert report.shrunk is not None
    here, size = report.environments[0], plural(report.shrunk.operations or 0, "operation")
    where = f"for {here.device}" if here.compile_only else f"on {str(here.platform).upper()}"
    if report.shrunk.compile_seconds is None:
        title = f"Slow compile {where} in JAX {_jax(here)}"
    elif report.good is None:
        title = f"Slow compile {where}: {seconds_of(report.shrunk)} for {size}"
    else:
        title = f"Compile-time regression {where} from JAX {report.good} to {_jax(here)}, in {size}"
    sections = [
        f"# {title}",
        "## Description",
        *_description(report),
        "## To reproduce",
        *_steps(report, script, program),
        "## System info",
        "\n".join(f"- {line}" for line in _system(here, settings)),
    ]
    return "\n\n".join(sections) + "\n"


def _jax(environment: Environment) -> str:
    """Returns the release. What follows a plus sign is a private build's own label."""
    return environment.packages.get("jax", "unknown").partition("+")[0]


def _description(report: ShrinkReport) -> list[str]:
    original, shrunk, here = report.original, report.shrunk, report.environments[0]
    assert shrunk is not None
    source = f"a program of {plural(original.operations or 0, 'operation')} that takes {seconds_of(original)}"
    needed = f", but for {len(report.constants)} that the slowness needs" if report.constants else ""
    names = " and ".join(f"`{name}`" for name in report.jax_functions)
    origin = f" Much of it comes from JAX's {names}." if names else ""
    made = (
        f"`jaxlat shrink` made it from {source}.{origin} Its constants are made up{needed}. "
        "It is only meant to be compiled: its results mean nothing, and a loop in it may never end."
    )
    if shrunk.compile_seconds is None:
        return [f"The original is slow in {report.slow_part}. It is unknown whether the program below still is.", made]
    rows = [f"| {_jax(here)} | {seconds_of(shrunk)} |"]
    symptom = f"XLA takes {seconds_of(shrunk)} to compile a program of {plural(shrunk.operations or 0, 'operation')}"
    if shrunk.good_compile_seconds is not None:
        rows.insert(0, f"| {report.good} | {format_seconds(shrunk.good_compile_seconds)} |")
        ratio = f"{'' if shrunk.finished else 'over '}{shrunk.compile_seconds / shrunk.good_compile_seconds:.1f}"
        symptom += f", which is {ratio} times as long as the same StableHLO takes on JAX {report.good}"
    share = (shrunk.slow_part_seconds or 0.0) / shrunk.compile_seconds
    ended = "" if shrunk.finished else " The compile was killed then, so it may take far longer."
    part = f"By XLA's profiler and log, {share:.0%} of the time goes to {report.slow_part}."
    method = "`repro.py` in a fresh process" if report.checked else "the search, since `repro.py` was not timed"
    table = "\n".join(["| JAX | compile |", "|---|--:|", *rows])
    return [f"{symptom}.{ended} {part}", table, f"The figures are from {method}.", made]


def _steps(report: ShrinkReport, script: str, program: str) -> list[str]:
    here, commands = report.environments[0], []
    for release in filter(None, [_jax(here), report.good]):
        extra = {"gpu": "[cuda12]", "tpu": "[tpu]"}.get(str(here.platform), "")
        packages = [f"jax=={release}", *cuda_compiler(release)] if here.compile_only else [f"jax{extra}=={release}"]
        commands += [shlex.join(["pip", "install", *packages]), "python repro.py"]
    no_card = " It needs no GPU: the card is only described, so autotuning is left out." if here.compile_only else ""
    is_short = len(program) <= _LONGEST_INLINE
    return [
        f"Put `repro.py` and `{PROGRAM}` in one folder. The script only compiles the program.{no_card}",
        "\n".join(["```sh", *commands, "```"]),
        _folded("repro.py", "python", script),
        _folded(PROGRAM, "mlir", program) if is_short else f"`{PROGRAM}` is too long to paste, so it is attached.",
    ]


def _folded(name: str, language: str, text: str) -> str:
    return f"<details><summary>{name}</summary>\n\n```{language}\n{text.rstrip()}\n```\n\n</details>"


def _system(here: Environment, settings: CompileSettings) -> list[str]:
    system = (here.os or "unknown").split()  # The kernel's release, in the middle, can carry a company's name.
    jaxlib = here.packages.get("jaxlib", "unknown").partition("+")[0]
    chosen = [
        *(f"--{flag}" for flag in settings.flags),
        *(f"{k}={v}" for k, v in (settings.options | settings.config).items()),
    ]
    return [
        f"jax {_jax(here)}, jaxlib {jaxlib}, Python {here.python}",
        f"{system[0]} {system[-1]}, {here.cpu}, cores: {here.cores or 0:g}",
        *([f"Devices: {settings.devices} × {here.device}"] if here.platform != "cpu" or settings.devices > 1 else []),
        *(f"{name}: {version}" for name, version in here.runtime.items()),
        *([f"Settings, which `repro.py` makes itself: `{' '.join(chosen)}`"] if chosen else []),
    ]
