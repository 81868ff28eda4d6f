"""How a report shows and saves itself in Python."""

import os
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.files.writing import ReportFile
from jaxlat.render import formats
from jaxlat.schema.report import Presenter, Report


class _Formats(Presenter):
    def text_of(self, report: Report, name: str, details: bool) -> str:
        formats.require_for(report.kind, formats.by_name(str(name)))
        return formats.FORMATS[name](report, details)

    def save(self, report: Report, path: object, name: str | None, details: bool) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise InputError(f"save takes a path, and got {type(path).__name__}. render() gives the text.")
        name = name or formats.by_extension(Path(path))
        text = self.text_of(report, name, details)
        ReportFile(Path(path), name).save(text, succeeded=True)

    def fragment_of(self, report: Report) -> str:
        from jaxlat.render import html

        return html.fragment(formats.document_of(report))

    def for_rich(self, report: Report) -> object:
        from jaxlat.render import terminal

        return terminal.Styled(formats.document_of(report))


_presenter = _Formats()
