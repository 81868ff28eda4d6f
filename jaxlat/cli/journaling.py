"""The journal beside a command's `-o` file, for `--resume`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from jaxlat.cli.output import Output
from jaxlat.errors import BUDGET_FAILED, OK, InputError

if TYPE_CHECKING:
    from jaxlat.experiments.sampling.journal import Journal


def with_journal(output: Output, resume: bool, command: Callable[[Journal | None], int]) -> int:
    """Returns the command's exit status. The journal stays if there is anything left to measure."""
    from jaxlat.experiments.sampling.journal import Journal

    if not output.files:
        if resume:
            raise InputError("--resume needs the -o FILE of the run to go on with.")
        return command(None)
    journal, status = Journal([file.path for file in (*output.writable, *output.files)], resume), None
    try:
        status = command(journal)
    finally:
        journal.close(keep=status not in (OK, BUDGET_FAILED))
    return status
