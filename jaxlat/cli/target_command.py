"""A command whose target's parameters are options too."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from jaxlat.models.catalog import WORKLOADS, Workload


class TargetCommand(TyperCommand):
    """Rewrites each unknown `--NAME VALUES` as `--set NAME=VALUES`, for the target to judge."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            name: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, TyperOption)
            for name in option.opts
        }
        rewritten, positional, rest = [], [], list(args)
        while rest:
            word = rest.pop(0)
            name, equals, _ = word.partition("=")
            if word == "--":
                rewritten += [word, *rest]
                break
            if name in takes_value:
                rewritten += [word, rest.pop(0)] if takes_value[name] and not equals and rest else [word]
            elif word.startswith("--"):
                has_value = not equals and rest and rest[0].partition("=")[0] not in takes_value and rest[0][:2] != "--"
                rewritten += ["--set", f"{word[2:]}={rest.pop(0)}" if has_value else word[2:]]
            else:
                rewritten.append(word)
                positional.append(word)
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
