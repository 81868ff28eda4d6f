"""A report's main list as CSV, with numbers unrounded."""

import csv
import io
from collections.abc import Iterable, Mapping

from jaxlat.notation.values import format_value
from jaxlat.render.document import one_line

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, (bool, int, float)):
        return format_value(value)
    text = one_line(str(value))
    # A leading apostrophe is how spreadsheets are told that a cell is text.
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def render(records: Iterable[Mapping[str, object]]) -> str:
    rows = list(records)
    names = list(dict.fromkeys(name for row in rows for name in row))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return buffer.getvalue()
