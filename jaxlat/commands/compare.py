"""`compare`: say what changed between two saved reports."""

from jaxlat.analysis.comparison import THRESHOLD
from jaxlat.analysis.comparison.reports import compare_reports
from jaxlat.errors import InputError
from jaxlat.files.reports import read_report
from jaxlat.schema.compare import CompareReport
from jaxlat.schema.redacting import redacts


@redacts
def run(base: str, new: str, threshold: float = THRESHOLD) -> CompareReport:
    if base == new == "-":
        raise InputError("only one of the reports can come from standard input.")
    return compare_reports(base, read_report(base), new, read_report(new), threshold)
