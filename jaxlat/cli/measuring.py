"""What surrounds every measuring command: its progress, its journal, signals and the exit status."""

from __future__ import annotations

import functools
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import typer

from jaxlat.cli.output import Output
from jaxlat.cli.progress import Saving
from jaxlat.errors import BUDGET_FAILED, MEASUREMENT_FAILED, OK, InputError, Stopped
from jaxlat.measure.control import RELAYED, Stop
from jaxlat.measure.progress import Control

if TYPE_CHECKING:
    from jaxlat.schema.report import Report

R = TypeVar("R", bound="Report")
OPTIONS_GIVEN = "options given"
"""The key, in a context's `meta`, of the options that the command line names."""


def status_of(report: Report) -> int:
    return MEASUREMENT_FAILED if report.failed_points else OK


def measure(ctx: typer.Context, run: Callable[..., R], output: Output, judge: Callable[[R], int] = status_of) -> int:
    """Call `run`, deliver its report, and return the exit status."""
    from jaxlat.cli import display

    progress = Saving(display.choose(output.quiet), output)
    with catching_signals() as stop:
        try:
            report = run(control=Control(progress, stop, ctx.meta.get(OPTIONS_GIVEN, {})))
        except (InputError, Stopped):
            output.undo()
            if stop.signal is None:
                raise
            raise typer.Exit(128 + stop.signal) from None
        status = judge(report) if stop.signal is None else 128 + stop.signal
        output.finish(report, succeeded=status < MEASUREMENT_FAILED)
    return status


def measure_with_journal(
    ctx: typer.Context, run: Callable[..., R], output: Output, resume: bool, judge: Callable[[R], int] = status_of
) -> int:
    """Keeps a journal beside the `-o` file, for `--resume`. It stays if there is anything left to measure."""
    from jaxlat.measure.sampling.journal import Journal

    if not output.files:
        if resume:
            raise InputError("--resume needs the -o FILE of the run to go on with.")
        return measure(ctx, run, output, judge)
    journal = Journal([file.path for file in (*output.writable, *output.files)], resume)
    status = None
    try:
        status = measure(ctx, functools.partial(run, journal=journal), output, judge)
    finally:
        journal.close(keep=status not in (OK, BUDGET_FAILED))
    return status


@contextmanager
def catching_signals(for_script: bool = False) -> Iterator[Stop]:
    """Turns signals into a `Stop`.

    With `for_script`, other signals are passed on too, and ignored ones stay ignored.
    """
    stop = Stop()

    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # nohup asks for SIGHUP to be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN or not (for_script or number == signal.SIGHUP)
    ]
    previous = {number: signal.signal(number, lambda number, _: stop.request(number)) for number in numbers}
    for number in RELAYED:
        if for_script and signal.getsignal(number) is not signal.SIG_IGN:
            previous[number] = signal.signal(number, lambda number, _: stop.pending.append(number))
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
