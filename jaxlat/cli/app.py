"""The commands, and how their errors become exit statuses."""

import os
from typing import Annotated

import typer

from jaxlat import __version__
from jaxlat.cli import streams
from jaxlat.cli.commands import (
    bisect,
    cache,
    check,
    compare,
    explain,
    fix,
    listing,
    schema,
    show,
    shrink,
    sweep,
    tune,
    watch,
)
from jaxlat.cli.groups import Command, CommandGroup, with_groups
from jaxlat.cli.target_command import TargetCommand
from jaxlat.errors import BAD_INPUT, MEASUREMENT_FAILED, JaxlatError

app = typer.Typer(
    cls=CommandGroup,
    help="See why a JAX program is slow to start: tracing, lowering, XLA compilation and execution, timed apart.",
    epilog="Start with: jaxlat sweep srgan --blocks 0..5",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
app.command(cls=TargetCommand)(with_groups(sweep.sweep))
app.command(cls=TargetCommand)(with_groups(explain.explain))
app.command(cls=Command, context_settings={"allow_interspersed_args": False})(with_groups(watch.watch))
app.command(cls=TargetCommand)(with_groups(fix.fix))
app.command(cls=TargetCommand)(with_groups(tune.tune))
app.command(cls=TargetCommand)(with_groups(bisect.bisect))
app.command(cls=TargetCommand)(with_groups(shrink.shrink))
app.command(cls=Command)(with_groups(check.check))
app.command(cls=Command)(with_groups(compare.compare))
app.command(cls=Command)(with_groups(show.show))
app.command("list", cls=Command)(listing.list_workloads)
app.command(cls=Command)(schema.schema)
app.command(cls=Command)(cache.cache)


def _print_version(asked: bool) -> None:
    if asked:
        streams.write_result(f"jaxlat {__version__}\n")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        return app(arguments or ["--help"], prog_name="jaxlat", standalone_mode=False) or 0
    except typer.TyperException as error:
        streams.write_error(error.format_message())
        return BAD_INPUT
    except JaxlatError as error:
        streams.write_error(str(error))
        return error.status
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("JAXLAT_DEBUG"):
            raise
        streams.write_error(f"jaxlat itself failed: {type(error).__name__}: {error}\nJAXLAT_DEBUG=1 shows where.")
        return MEASUREMENT_FAILED
