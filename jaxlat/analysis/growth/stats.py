"""Small statistics. SciPy takes longer to import than `show` may take in all, so it is only the tests' oracle."""

import statistics
from collections.abc import Sequence


def spread(values: Sequence[float]) -> float | None:
    """Returns half the range, as a share of the median: the table's ±. Unknown for a single value."""
    if len(values) < 2 or (middle := statistics.median(values)) <= 0:
        return None
    return (max(values) - min(values)) / 2 / middle


def relative_deviation(values: Sequence[float]) -> float | None:
    if len(values) < 2 or (middle := statistics.median(values)) <= 0:
        return None
    return statistics.stdev(values) / middle


def weighted_fit(
    columns: Sequence[Sequence[float]], ys: Sequence[float], sigmas: Sequence[float]
) -> tuple[list[float], float] | None:
    """Fits `y = a + b·columns[0] + …` by least squares.

    Returns the coefficients and χ², or `None` if it is singular.
    """
    rows = [
        [1 / s, *(column[i] / s for column in columns), y / s] for i, (y, s) in enumerate(zip(ys, sigmas, strict=True))
    ]
    size = len(columns) + 1
    system = [[sum(row[i] * row[j] for row in rows) for j in range(size + 1)] for i in range(size)]
    scale = [system[i][i] for i in range(size)]
    for i in range(size):
        if system[i][i] <= 1e-12 * scale[i]:
            return None
        system[i] = [value / system[i][i] for value in system[i]]
        for k in range(size):
            if k != i:
                system[k] = [a - system[k][i] * b for a, b in zip(system[k], system[i], strict=True)]
    fit = [row[-1] for row in system]
    return fit, sum((row[-1] - sum(c * v for c, v in zip(fit, row, strict=False))) ** 2 for row in rows)
