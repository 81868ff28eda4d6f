"""Where a command's report goes: standard output and the `-o` files."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from jaxlat.cli import streams
from jaxlat.cli.options import Reporting
from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.writing import DiskFull, ReportFile
from jaxlat.render import formats

if TYPE_CHECKING:
    from jaxlat.schema.report import Report


class Output:
    """Create it first: it refuses a bad format or path before anything is measured."""

    def __init__(self, kind: str, options: Reporting, inputs: Sequence[str | Path] = ()) -> None:
        """No output may replace one of `inputs`."""
        if options.json and options.format not in (None, "json"):
            raise InputError(f"--json and --format {options.format} contradict each other.")
        self.format = formats.by_name("json" if options.json else options.format or "table")
        self.details, self.quiet = options.details, options.quiet
        wanted = [(path, formats.by_extension(path)) for path in options.save or ()]
        if options.trace:
            wanted.append((options.trace, "trace"))
        for name in (self.format, *(name for _, name in wanted)):
            formats.require_for(kind, name)
        files: dict[Path, ReportFile] = {}
        for file in (ReportFile(path, name, inputs) for path, name in wanted):
            if files.setdefault(file.path, file).kind != file.kind:
                raise InputError(f"{file.given} is asked for in two formats.")
        self.files = list(files.values())
        self.writable = self._try_out()

    def _try_out(self) -> list[ReportFile]:
        """Returns the files that can be written. A full disk stops the command only if it leaves none."""
        writable, full = [], []
        for file in self.files:
            try:
                file.try_out()
                writable.append(file)
            except DiskFull as error:
                full.append(error)
        if full and not writable:
            raise full[0]
        for refusal in full:
            streams.write_note(f"warning: {refusal}")
        return writable

    def save(self, report: "Report", succeeded: bool = False) -> None:
        """Saves the report in each file. One file that fails does not stop the others."""
        problems = []
        for file in self.files:
            try:
                file.save(formats.FORMATS[file.kind](report, self.details), succeeded)
            except JaxlatError as error:
                problems.append(str(error))
        if problems:
            raise JaxlatError("\n".join(problems))

    def print(self, report: "Report", stream: TextIO | None = None) -> None:
        stream = stream or sys.stdout
        if self.format == "table":
            from jaxlat.render import terminal

            document = formats.document_of(report, self.details)
            streams.write_text(stream, terminal.render(document, streams.console(stream)))
            if stream.isatty():
                _show_private_values(report)
        else:
            streams.write(
                stream, formats.FORMATS[self.format](report, self.details).encode("utf-8", "backslashreplace")
            )

    def finish(self, report: "Report", succeeded: bool = True, stream: TextIO | None = None) -> None:
        """Save and print, so that a failure of one does not lose the other."""
        try:
            self.save(report, succeeded)
        finally:
            self.print(report, stream)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            from jaxlat.render import annotations

            streams.write_text(sys.stderr, annotations.render(report, os.environ.get("GITHUB_WORKSPACE", os.curdir)))
        if self.format in formats.FIGURES_ONLY:
            for problem in report.problems():
                streams.write_error(problem)
        for file in self.files:
            if file.backup is not None:
                streams.write_note(f"The earlier report is kept as {file.backup}.")
            if file.kept is not None:
                streams.write_note(f"{file.given} was edited or written elsewhere, so it is kept as {file.kept}.")

    def undo(self) -> None:
        for file in self.files:
            file.undo()


def _show_private_values(report: "Report") -> None:
    """Prints the static strings that changed. The report hides them, but the user's own terminal need not."""
    changes = [
        (one.name, again) for one in getattr(report, "programs", ()) for again in (*one.recompiles, *one.reloads)
    ]
    for name, again in [(name, again) for name, again in changes if again.private][:5]:
        streams.write_note(f"Shown here only: {again.argument} of {name} went from {' to '.join(again.private)}.")
