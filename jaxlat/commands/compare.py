"""`compare`: say what changed between two saved reports, or two captures."""

from pathlib import Path

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.comparison.reports import compare_reports
from jaxlat.errors import InputError
from jaxlat.files.captures import is_capture, read_index
from jaxlat.files.reports import read_report
from jaxlat.schema.compare import CompareReport
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import Report


@redacts
def run(base: str, new: str, threshold: float = THRESHOLD) -> CompareReport:
    if base == new == "-":
        raise InputError("only one of the reports can come from standard input.")
    return compare_reports(base, _read(base), new, _read(new), threshold)


def _read(name: str) -> Report:
    """A capture is compared by the report of the run that made it."""
    return read_index(Path(name)).run if is_capture(Path(name)) else read_report(name)
