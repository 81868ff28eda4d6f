"""A command whose target's parameters are options too."""

from typing import Any

import typer
from typer.core import TyperOption

from jaxlat.cli.groups import Command
from jaxlat.cli.measuring import OPTIONS_GIVEN
from jaxlat.errors import InputError
from jaxlat.models.catalog import WORKLOADS, Workload


class TargetCommand(Command):
    """jaxlat's options are jaxlat's. Any other `--NAME VALUES` becomes `--set NAME=VALUES`, for the target to judge."""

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
        rewritten, positional, given = _rewrite(args, takes_value)
        ctx.meta[OPTIONS_GIVEN] = {name[2:].replace("-", "_"): f"--set {name[2:]}=VALUES" for name in given}
        workload = WORKLOADS.get(positional[0]) if positional else None
        if workload and (ctx.resilient_parsing or {"-h", "--help"} & set(rewritten)):
            self._declare(workload)
            rewritten = args if ctx.resilient_parsing else ["--help"]
        return super().parse_args(ctx, rewritten)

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


def _rewrite(args: list[str], options: dict[str, bool]) -> tuple[list[str], list[str], list[str]]:
    """Returns the words for Typer, the positional ones, and the options. `options` says which take a value."""
    rewritten, positional, given, rest = [], [], [], list(args)
    while rest:
        word = rest.pop(0)
        name, equals, _ = word.partition("=")
        if word == "--":
            rewritten += [word, *rest]
            break
        if name in options:
            given.append(name)
            rewritten += [word, rest.pop(0)] if options[name] and not equals and rest else [word]
        elif word.startswith("--"):
            has_value = not equals and rest and rest[0].partition("=")[0] not in options and rest[0][:2] != "--"
            rewritten += ["--set", f"{word[2:]}={rest.pop(0)}" if has_value else word[2:]]
        else:
            rewritten.append(word)
            positional.append(word)
    return rewritten, positional, given


def _offering(words: list[str]) -> Any:
    def complete(incomplete: str) -> list[str]:
        return [word for word in words if word.startswith(incomplete)]

    return complete


def _as_option(name: str, option: Any) -> Any:
    """Builds one of Typer's options. Typer does that only from a function's signature, so this makes up a function."""

    def holder(value: str | None = option) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    built = typer.main.get_command(app).params[0]
    built.name = name
    return built
