"""From a request to the points that it asks for."""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError
from jaxlat.host import redaction
from jaxlat.notation import values
from jaxlat.notation.units import parse_bytes, parse_seconds
from jaxlat.protocol.contract import MODES, Parameter, Value
from jaxlat.protocol.jobs import HOST_DEVICES, Limits, Trees
from jaxlat.schema.config import SweepRequest, Values
from jaxlat.schema.report import Settings
from jaxlat.targets import cards
from jaxlat.targets.interpreters import find_python
from jaxlat.targets.resolving import Target

MOST_DEVICES = 1024
_SETTINGS = {
    "mode": Parameter("mode", "choice", choices=MODES),
    "device": Parameter("device", "choice", choices=("cpu", "gpu", "tpu")),
    "compile_for": Parameter("compile_for", "str"),
    "devices": Parameter("devices", "int", minimum=1),
    "cache": Parameter("cache", "choice", choices=("cold", "warm")),
    "jax": Parameter("jax", "str"),
    "python": Parameter("python", "str"),
}
_FIXED_MODES = {"script": "script", "capture": "replay"}
_OPTIONS = (
    *(
        name.replace("_", "-")
        for name in SweepRequest.model_fields
        if name not in ("target", "params", "budget", "packages", "args")
    ),
    *("json", "format", "output", "resume", "quiet", "set", "with", "trace", "dump", "into", "details"),
    *("calls", "try", "time-limit", "good", "bad", "metric", "fail-over", "shard", "executor", "jobs", "slurm"),
    *("to", "keep-constants"),
)


@dataclass(frozen=True)
class Sweep:
    """What the points of one request share."""

    index: int
    request: SweepRequest
    target: Target
    limits: Limits
    base: Path
    swept: tuple[str, ...] = ()
    """The names of the parameters and settings that have several values."""
    trees: Trees | None = None
    side: str = ""
    """The revision, unless it is the working tree."""
    aliases: dict[tuple[str, Value], str] = field(default_factory=dict)
    """How each parameter's value is shown, where it cannot be shown as it is."""
    cards: dict[str, str] = field(default_factory=dict)
    """The target config for each value of `compile_for`."""


@dataclass(frozen=True)
class PlannedPoint:
    sweep: Sweep
    given: dict[str, Value]
    """The parameters that were asked for; the rest keep their defaults."""
    mode: str | None
    """If it is `None`, the target chooses when it is built."""
    settings: Settings

    @property
    def params(self) -> dict[str, Value]:
        """All the parameters as a report gives them, with secrets hidden."""
        values = {p.name: p.default for p in self.sweep.target.parameters} | self.given
        return {name: self.sweep.aliases.get((name, value), value) for name, value in values.items()}

    def id(self, mode: str | None) -> str:
        chosen = self.settings.chosen()
        if "python" not in self.sweep.swept:
            chosen.pop("python", None)  # A path on this machine.
        params = [f"{name}={values.format_value(value)}" for name, value in sorted(self.params.items())]
        settings = [f"--{name}={values.format_value(value)}" for name, value in sorted(chosen.items())]
        return " ".join([self.sweep.target.name, mode or "default", *params, *settings])

    @property
    def label(self) -> str:
        """What tells it from the others of its sweep."""
        name = self.sweep.target.name + (f" at {self.sweep.side}" if self.sweep.side else "")
        known = {**self.params, "mode": self.mode, **dict(self.settings), **self.settings.xla}
        if not self.sweep.swept:
            chosen = {key: value for key, value in self.settings.chosen().items() if key != "python"}
            return " ".join([name, *(f"{key}={values.format_value(value)}" for key, value in chosen.items())])
        return " ".join([name, *(f"{k}={values.format_value(known.get(k, 'default'))}" for k in self.sweep.swept)])


def limits_of(request: SweepRequest) -> Limits:
    memory = None if request.max_memory is None else parse_bytes(request.max_memory)
    limits = Limits(parse_seconds(request.timeout), memory)
    if limits.timeout <= 0:
        raise InputError("--timeout must be more than 0. For a long wait, write it like 24h.")
    if memory is not None and memory < 1_000_000:
        raise InputError(f"--max-memory {request.max_memory} is under a megabyte. Write it like 8GiB.")
    return limits


def require_release(version: str, option: str) -> str:
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){2,3}((a|b|rc|\.post|\.dev)[0-9]{1,9})?", version):
        raise InputError(f"{option} {version} is not a release. Write all three numbers, like 0.10.2.")
    return version


def setting_axes(request: SweepRequest, base: Path) -> dict[str, list[Value]]:
    axes = {
        name: values.parse_saved(given, parameter, f"--{name.replace('_', '-')}")
        for name, parameter in _SETTINGS.items()
        if (given := getattr(request, name)) is not None
    }
    if "jax" in axes and "python" in axes:
        raise InputError("--jax and --python both choose the interpreter. Give one of them.")
    for python in axes.get("python", ()):
        find_python(str(python), base)
    for version in axes.get("jax", ()):
        require_release(str(version), "--jax")
    if request.packages and "jax" not in axes:
        raise InputError("--with adds packages to the environments that --jax makes, so it needs --jax.")
    _check_devices(request, axes)
    return axes


def _check_devices(request: SweepRequest, axes: dict[str, list[Value]]) -> None:
    absent = "compile_for" in axes
    counts = [count for count in axes.get("devices", ()) if isinstance(count, int)]
    if max(counts, default=0) > MOST_DEVICES:
        raise InputError(f"--devices takes at most {MOST_DEVICES:,}.")
    if counts and any(name.removeprefix("--") == HOST_DEVICES for name in request.xla):
        raise InputError(f"--devices and --xla {HOST_DEVICES} both set the number of devices. Give one of them.")
    if absent and "device" in axes:
        raise InputError("--compile-for and --device both choose the device. Give one of them.")
    if counts and set(axes.get("device", ())) - {"cpu"}:
        raise InputError("--devices counts virtual CPUs, or the cards of --compile-for, and not real accelerators.")
    if absent and request.runs:
        raise InputError("Nothing runs under --compile-for, so it takes no --runs.")
    if absent and "warm" in axes.get("cache", ()):
        raise InputError("Only a real GPU can load a program from the cache, so --compile-for takes no --cache warm.")


def _cards(settings: dict[str, list[Value]], base: Path) -> dict[str, str]:
    return {str(card): cards.target_config(str(card), base) for card in settings.get("compile_for", ())}


def xla_axes(given: dict[str, Values], option: str = "--xla") -> dict[str, list[Value]]:
    axes: dict[str, list[Value]] = {}
    for written, text in given.items():
        name = written.removeprefix("--")
        axes[name] = values.parse_saved(text, Parameter(name, "any"), f"{option} {name}")
        # XLA takes any number here without a word.
        if name == "xla_backend_optimization_level" and not set(axes[name]) <= {0, 1, 2, 3, "default"}:
            raise InputError(f"{option} {name} takes 0, 1, 2 or 3.")
        if name == HOST_DEVICES and not all(n == "default" or (type(n) is int and n > 0) for n in axes[name]):
            raise InputError(f"{option} {name} takes a number of devices, from 1.")
    return axes


def _parameter_axes(request: SweepRequest, target: Target) -> dict[str, list[Value]]:
    axes: dict[str, list[Value]] = {}
    for name, given in request.params.items():
        parameter = target.parameter(name, _OPTIONS)
        if parameter.name in axes:
            raise InputError(f"--{name} is given twice. List its values once, as in --{name} 1,2.")
        if given is None and parameter.kind not in ("bool", "any"):
            raise InputError(f"--{name} needs a value.")
        axes[parameter.name] = values.parse_saved(True if given is None else given, parameter, f"--{name}")
    for parameter in target.parameters:
        if parameter.required and parameter.name not in axes:
            hint = " If the file is a script, add --script." if target.given.endswith(".py") else ""
            how = f"--set {parameter.name}=" if parameter.name.replace("_", "-") in _OPTIONS else f"--{parameter.name} "
            raise InputError(f"{target.name} has no default for {parameter.name}. Give it with {how}VALUE.{hint}")
    return axes


def _refuse_what_does_not_apply(request: SweepRequest, target: Target) -> None:
    what = {"builder": "has a build function", "script": "is a script", "capture": "is a capture"}[target.kind]
    for given, name, kinds in (
        (request.args, "arguments", ("script",)),
        (request.until_quiet is not None, "--until-quiet", ("script",)),
        (request.program is not None, "--program", ("script", "capture")),
        (request.mode is not None, "--mode", ("builder",)),
        (request.compile_for is not None, "--compile-for", ("builder",)),
        (request.devices is not None, "--devices", ("builder",)),
    ):
        if given and target.kind not in kinds:
            hint = " To run it as a script, add --script." if target.kind == "builder" and target.is_file else ""
            if target.kind == "builder" and name.startswith("--"):
                hint += f" For a parameter of that name, use --set {name[2:]}=VALUE."
            raise InputError(f"{target.given} {what}, so it takes no {name}.{hint}")
    if request.until_quiet is not None:
        parse_seconds(request.until_quiet)


def axes_of(request: SweepRequest, target: Target, base: Path) -> list[dict[str, list[Value]]]:
    """Returns the parameters', settings' and XLA options' values, refused if their grid is too large."""
    _refuse_what_does_not_apply(request, target)
    groups = [_parameter_axes(request, target), setting_axes(request, base), xla_axes(request.xla)]
    count = size_of(groups)
    if count > values.MOST_POINTS:
        raise values.TooManyPoints(f"this grid has {count:,} points")
    if request.no_run and request.runs:
        raise InputError("--no-run and --runs contradict each other.")
    return groups


def _grid(axes: dict[str, list[Value]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*axes.values())]


def _aliases(target: Target, axes: dict[str, list[Value]]) -> dict[tuple[str, Value], str]:
    """Returns what a report shows for each secret value.

    Values that are hidden alike are numbered, to keep them apart.
    """
    aliases: dict[tuple[str, Value], str] = {}
    for name, axis in ({p.name: [p.default] for p in target.parameters} | axes).items():
        uses: Counter[str] = Counter()
        for value in (value for value in axis if isinstance(value, str)):
            redaction.learn({name: value})
            # A default is a string in the user's source, which nobody chose to show.
            is_private = name not in axes and not redaction.is_plain(value)
            if (shown := redaction.HIDDEN if is_private else redaction.public_value(name, value)) != value:
                uses[shown] += 1
                aliases[name, value] = shown if uses[shown] == 1 else f"{shown}#{uses[shown]}"
    return aliases


def size_of(groups: list[dict[str, list[Value]]]) -> int:
    return math.prod(len(axis) for group in groups for axis in group.values())


def expand(index: int, request: SweepRequest, target: Target, base: Path) -> list[PlannedPoint]:
    params, settings, xla = groups = axes_of(request, target, base)
    swept = tuple(name for group in groups for name, axis in group.items() if len(axis) > 1)
    aliases, configs = _aliases(target, params), _cards(settings, base)
    sweep = Sweep(index, request, target, limits_of(request), base, swept, aliases=aliases, cards=configs)
    variants = []
    for chosen, options in itertools.product(_grid(settings), _grid(xla)):
        fields = {name: value for name, value in chosen.items() if name != "mode"}
        mode = chosen.get("mode", "pullback" if target.builtin else _FIXED_MODES.get(target.kind))
        variants.append((mode, Settings(**fields, xla={k: v for k, v in options.items() if v != "default"})))
    return [PlannedPoint(sweep, given, *variant) for given in _grid(params) for variant in variants]
