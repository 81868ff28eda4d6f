"""`jaxlat watch`."""

import importlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxlat.cli import options, streams
from jaxlat.cli.groups import Except
from jaxlat.cli.measuring import catching_signals
from jaxlat.cli.output import Output
from jaxlat.cli.progress import Quiet, Saving
from jaxlat.errors import BAD_INPUT, BUDGET_FAILED, MEASUREMENT_FAILED, OK, InputError
from jaxlat.measure.progress import Control
from jaxlat.notation.units import parse_bytes, parse_seconds

if TYPE_CHECKING:
    from jaxlat.schema.watch import WatchReport

_QUIET = Annotated[bool, options.output(None, "Say nothing while the script runs.", "-q", "--quiet")]


class _Announcing(Quiet):
    def announce(self, message: str) -> None:
        self.note(streams.wrapped_for_a_terminal(message))


class _Silent(Quiet):
    def note(self, message: str) -> None: ...


class _Preloading(Saving):
    def begin(self, label: str, done: int = 0, total: int = 0, seconds_left: float | None = None) -> None:
        """Imports the code that shows the report while the script runs, so that nobody waits for that afterwards."""
        importlib.import_module("jaxlat.render.views.watch")
        importlib.import_module("jaxlat.render.terminal")


def watch(
    command: Annotated[list[str], typer.Argument(metavar="SCRIPT [ARGS]...", help="The script, and its own options.")],
    reporting: Annotated[options.Reporting, Except(quiet=_QUIET)],
    module: Annotated[bool, options.setting(None, "SCRIPT is a module, as in python -m.", "-m")] = False,
    python: Annotated[str | None, options.setting("PATH", "The interpreter or virtual environment to use.")] = None,
    focus: Annotated[str | None, options.measuring("NAME", "Also explain this function's first compile.")] = None,
    capture: Annotated[
        Path | None, options.output("DIR", "Save the programs there, as a target for explain, tune, sweep and bisect.")
    ] = None,
    max_capture: Annotated[str | None, options.output("SIZE", "The most that a capture holds. Default: 1GiB.")] = None,
    max_programs: Annotated[
        list[str] | None,
        options.measuring(
            "[NAME=]N", "Exit 1 after more programs, compiled or loaded from the cache: in all or of one."
        ),
    ] = None,
    max_compiles: Annotated[
        list[str] | None, options.measuring("[NAME=]N", "The same, but a load from the cache does not count.")
    ] = None,
    max_compile_time: Annotated[
        str | None, options.measuring("TIME", "Exit 1 if tracing, lowering and compiling take longer.")
    ] = None,
    timeout: Annotated[
        str | None, options.measuring("TIME", "Kill the script after this long. Default: never.")
    ] = None,
    until_quiet: options.UntilQuiet = None,
) -> int:
    """Run an unmodified script; list what it compiles, and why again.

    jaxlat's options come before the script, and the script's own after it.
    """
    from jaxlat.commands.watch import run
    from jaxlat.targets.script import MOST_CAPTURED, ScriptRequest

    _refuse_misplaced_limit(command)
    output = Output("watch", reporting, command)
    request = ScriptRequest(
        tuple(command),
        module=module,
        python=python,
        focus=focus,
        max_compiles=_limits(max_compiles, "--max-compiles"),
        max_programs=_limits(max_programs, "--max-programs"),
        max_compile_seconds=None if max_compile_time is None else parse_seconds(max_compile_time),
        timeout=None if timeout is None else parse_seconds(timeout),
        until_quiet=None if until_quiet is None else parse_seconds(until_quiet),
        capture=capture,
        max_capture=MOST_CAPTURED if max_capture is None else parse_bytes(max_capture),
        output_aside=output.format != "table",
    )
    focusing = None
    if focus:
        from jaxlat.cli import display

        focusing = display.choose(output.quiet)
    with catching_signals(for_script=True) as stop:
        control = Control(_Preloading(_Silent() if output.quiet else _Announcing(), output), stop)
        report = run(request, control=control, focusing=focusing)
        status = _status(report, stop.signal, focus_refused=bool(focus) and report.focus is None)
        output.finish(report, status <= BUDGET_FAILED, sys.stderr if output.format == "table" else sys.stdout)
    return status


def _status(report: "WatchReport", signal: int | None, focus_refused: bool) -> int:
    if report.timed_out:
        return MEASUREMENT_FAILED
    code = report.exit_code or OK
    if signal is not None and not 0 < code < 128:  # JAX may segfault on its way out of an interrupted compile.
        return 128 + signal
    if code or focus_refused:
        return code or BAD_INPUT
    if report.problems() or (report.focus and report.focus.points[0].status != "ok"):
        return MEASUREMENT_FAILED
    return OK if all(budget.passed for budget in report.budgets) else BUDGET_FAILED


def _refuse_misplaced_limit(command: list[str]) -> None:
    """Refuses a limit after the script's name. It would go to the script, which may ignore it in silence.

    If the script's source mentions the option, it may be the script's own, and is allowed.
    """
    for option in {word.partition("=")[0] for word in command[1:]} & {
        "--max-programs",
        "--max-compiles",
        "--max-compile-time",
    }:
        if not (Path(command[0]).is_file() and option.encode() in Path(command[0]).read_bytes()):
            raise InputError(f"{option} would go to {command[0]}, and limit nothing. Put it before the script's name.")


def _limits(given: list[str] | None, option: str) -> dict[str | None, int]:
    limits: dict[str | None, int] = {}
    for text in given or ():
        name, _, number = text.rpartition("=")
        if not re.fullmatch(r"[0-9]{1,12}", number):
            raise InputError(f"{option} takes a number, or NAME=NUMBER like train_step=1, not {text!r}.")
        limits[name or None] = min(int(number), limits.get(name or None, int(number)))
    return limits
