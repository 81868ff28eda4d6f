"""A command whose target's parameters are options too."""

import time
from typing import Any

import typer
from typer.core import TyperOption

from jaxlat import api
from jaxlat.cli.helping import Command
from jaxlat.cli.options import Measuring
from jaxlat.errors import InputError
from jaxlat.models.catalog import WORKLOADS, Workload

_EVERYWHERE = (
    "-h --help --mode --device --xla --with --set --samples --runs --no-run --timeout --max-memory "
    "--json --format -o --output --details -q --quiet"
)
FIRST_OPTIONS = {
    "sweep": f"{_EVERYWHERE} --cache --python --jax --no-skip --resume --shard".split(),
    "explain": f"{_EVERYWHERE} --cache --python --jax --trace --dump".split(),
    "tune": f"{_EVERYWHERE} --python --jax --calls".split(),
    "fix": f"{_EVERYWHERE} --python --jax --calls".split(),
    "bisect": f"{_EVERYWHERE} --cache --good --bad --metric --fail-over".split(),
}
"""The options that each command was first released with. Never add to these: any other option gives way to a
target's parameter of its name, or a new release would change what an old command line measures."""
READING = "reading"
"""In a context's `meta`: the seconds that it took to load the target and see its parameters."""


class TargetCommand(Command):
    """Rewrites each unknown `--NAME VALUES` as `--set NAME=VALUES`, for the target to judge."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            name: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, TyperOption)
            for name in option.opts
        }
        if args[:1] == ["-m"]:
            raise InputError(
                f"{self.name} takes a file, and no -m. Run jaxlat watch --capture DIR -m MODULE, and then give it DIR."
            )
        later = takes_value.keys() - FIRST_OPTIONS.get(str(self.name), takes_value)
        contested = later & {word.partition("=")[0] for word in args}
        rewritten, positional = _rewrite(args, takes_value, contested)
        if contested and not ctx.resilient_parsing and not {"-h", "--help"} & set(rewritten):
            began = time.monotonic()
            rewritten, positional = _rewrite(args, takes_value, self._taken(ctx, rewritten, contested))
            ctx.meta[READING] = time.monotonic() - began
        workload = WORKLOADS.get(positional[0]) if positional else None
        if workload and (ctx.resilient_parsing or {"-h", "--help"} & set(rewritten)):
            self._declare(workload)
            rewritten = args if ctx.resilient_parsing else ["--help"]
        return super().parse_args(ctx, rewritten)

    def _taken(self, ctx: Any, rewritten: list[str], options: set[str]) -> set[str]:
        """Those of `options` that are the target's parameters."""
        given = self.make_parser(ctx).parse_args(list(rewritten))[0]
        if not isinstance(given.get("target"), str):
            return set()
        where = Measuring(
            python=given.get("python"), jax=given.get("jax", given.get("good")), packages=given.get("packages")
        )
        names = api.parameters_among({option[2:] for option in options}, *where.requests(given["target"]))
        return {f"--{name}" for name in names}

    def _declare(self, workload: Workload) -> None:
        """Add a built-in's parameters as real options, for help and shell completion."""
        self.help = "\n\n".join(filter(None, [self.help, f"{workload.name}: {workload.question}", workload.note]))
        declared = []
        for parameter in workload.parameters:
            words = ["false", "true"] if parameter.kind == "bool" else [str(choice) for choice in parameter.choices]
            listed = f"Values: {', '.join(words)}. " if words else ""
            option = typer.Option(
                None,
                f"--{parameter.name}",
                metavar="VALUES",
                help=f"{parameter.help} {listed}Default: {str(parameter.default).lower()}.",
                rich_help_panel=f"Parameters of {workload.name}",
                autocompletion=_offering(words),
            )
            declared.append(_as_option(parameter.name, option))
        self.params = [*declared, *self.params]


def _rewrite(args: list[str], options: dict[str, bool], taken: set[str]) -> tuple[list[str], list[str]]:
    """The words for Typer, and the positional ones. `options` says of each whether it takes a value."""
    rewritten, positional, rest = [], [], list(args)
    while rest:
        word = rest.pop(0)
        name, equals, _ = word.partition("=")
        if word == "--":
            rewritten += [word, *rest]
            break
        if name in options and name not in taken:
            rewritten += [word, rest.pop(0)] if options[name] and not equals and rest else [word]
        elif word.startswith("--"):
            has_value = not equals and rest and rest[0].partition("=")[0] not in options and rest[0][:2] != "--"
            rewritten += ["--set", f"{word[2:]}={rest.pop(0)}" if has_value else word[2:]]
        else:
            rewritten.append(word)
            positional.append(word)
    return rewritten, positional


def _offering(words: list[str]) -> Any:
    def complete(incomplete: str) -> list[str]:
        return [word for word in words if word.startswith(incomplete)]

    return complete


def _as_option(name: str, option: Any) -> Any:
    """Typer builds options only from functions' signatures, so give it one."""

    def holder(value: str | None = option) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    built = typer.main.get_command(app).params[0]
    built.name = name
    return built
