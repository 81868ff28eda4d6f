"""Numbers as a table's column shows them: one unit and one precision for all."""

from collections.abc import Sequence

from jaxlat.notation.units import three_figures

UNKNOWN = "–"


def _fixed(values: Sequence[float | None], scale: float, decimals: int, unit: str) -> list[str]:
    least = 10.0**-decimals

    def show(value: float) -> str:
        too_small = 0 < value / scale < least / 2
        return f"{'<' if too_small else ''}{least if too_small else value / scale:,.{decimals}f}{unit}"

    return [UNKNOWN if value is None else show(value) for value in values]


def _decimals(value: float, from_each_size: dict[float, int]) -> int:
    return next(decimals for size, decimals in from_each_size.items() if abs(value) >= size)


def seconds(values: Sequence[float | None]) -> list[str]:
    known = [value for value in values if value] or [1.0]
    least, most = min(known), max(known)
    if most >= 1 or least >= 0.05:
        return _fixed(values, 1, _decimals(least, {100: 1, 0.02: 2, 0: 3}), "s")
    if most >= 0.001:
        return _fixed(values, 1e-3, _decimals(least, {0.01: 0, 0.001: 1, 0: 2}), "ms")
    return _fixed(values, 1e-6, 0, "µs")


def sizes(values: Sequence[float | None]) -> list[str]:
    most = max((value for value in values if value), default=0)
    scale, unit = next(((s, u) for s, u in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if most >= s), (1, "B"))
    return _fixed(values, scale, 0 if scale == 1 else _decimals(most / scale, {10: 1, 0: 2}), unit)


def counts(values: Sequence[float | None]) -> list[str]:
    return [UNKNOWN if value is None else f"{value:,.0f}" for value in values]


def ratio(value: float | None) -> str:
    return UNKNOWN if value is None else f"{three_figures(value)}×"


def share(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def quotient(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def rough_seconds(values: Sequence[float | None]) -> list[str]:
    """Formats the parts of a whole, where the largest sets the precision."""
    most = max((value for value in values if value), default=0.0)
    return _fixed(values, 1, 2 if most < 100 else 0, "s") if most >= 0.1 else _fixed(values, 1e-3, 0, "ms")
