import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.analysis.growth.stats import relative_deviation, spread, weighted_fit


@given(st.lists(st.tuples(st.floats(0.1, 100), st.floats(0.1, 10)), min_size=3, max_size=12))
def test_the_weighted_fit_agrees_with_numpy(points):
    ys, sigmas = map(np.array, zip(*points, strict=True))
    xs = np.arange(len(ys), dtype=float)
    coefficients, _ = weighted_fit([xs], ys, sigmas)
    assert coefficients == pytest.approx(np.polyfit(xs, ys, 1, w=1 / sigmas)[::-1], abs=1e-6)


def test_spread():
    assert (spread([9, 10, 13]), spread([1.0])) == (0.2, None)


def test_relative_deviation():
    assert (relative_deviation([8, 10, 12]), relative_deviation([1.0])) == (0.2, None)
