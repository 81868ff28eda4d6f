"""`show`: open saved reports."""

from pathlib import Path

from jaxlat.analysis.reports.merge import merge
from jaxlat.files.captures import is_capture, read_index
from jaxlat.files.reports import read_report
from jaxlat.schema.redacting import redacted
from jaxlat.schema.report import Report


def load(*paths: str) -> Report:
    """Opens a saved report, the run of a capture, or several sweeps as one. `-` is standard input."""
    named = [(path, read_index(Path(path)).run if is_capture(Path(path)) else read_report(path)) for path in paths]
    return merge(named) if len(paths) == 1 else redacted(merge(named))
