"""What a report does for itself in Python."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError
from jaxlat.files.writing import ReportFile
from jaxlat.render import formats
from jaxlat.schema.report import Report


def text_of(report: Report, name: str, details: bool) -> str:
    formats.require_for(report.kind, formats.by_name(str(name)))
    return formats.FORMATS[name](report, details)


def save(report: Report, path: object, name: str | None, details: bool) -> None:
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"save takes a path, and got {type(path).__name__}. render() gives the text.")
    name = name or formats.by_extension(Path(path))
    text = text_of(report, name, details)
    ReportFile(Path(path), name).save(text, succeeded=True)


def fragment_of(report: Report) -> str:
    from jaxlat.render import html

    return html.fragment(formats.document_of(report))


@dataclass(frozen=True)
class Styled:
    """For Rich."""

    report: Report

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from jaxlat.render import terminal

        return terminal.lines(formats.document_of(self.report), options.max_width)
