"""What every measuring command does around its call of the API: progress, snapshots, signals, the exit status."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import typer

from jaxlat.api import Control
from jaxlat.cli.output import Output
from jaxlat.cli.saving import Saving
from jaxlat.cli.signals import catching_signals
from jaxlat.errors import MEASUREMENT_FAILED, OK, InputError, Stopped

if TYPE_CHECKING:
    from jaxlat.schema.report import Report

R = TypeVar("R", bound="Report")


def status_of(report: Report) -> int:
    return MEASUREMENT_FAILED if report.failed_points else OK


def measure(
    run: Callable[[Control], R], output: Output, judge: Callable[[R], int] = status_of, spent: float = 0.0
) -> int:
    """Call `run`, deliver its report, and return the exit status."""
    from jaxlat.cli import display

    with catching_signals() as stop:
        try:
            report = run(Control(Saving(display.choose(output.quiet), output), stop, spent))
        except (InputError, Stopped):
            output.undo()
            if stop.signal is None:
                raise
            raise typer.Exit(128 + stop.signal) from None
        status = judge(report) if stop.signal is None else 128 + stop.signal
        output.finish(report, succeeded=status < MEASUREMENT_FAILED)
    return status
