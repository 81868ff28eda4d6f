import math
import random
from collections import Counter

import pytest

from jaxlat.analysis.growth.curves import growth_of
from jaxlat.protocol.records import Counts
from jaxlat.schema.report import Sample, Seconds
from support.evidence import point


def of_counts(xs, ys):
    points = [point(id=f"m n={x}", params={"n": x}, counts=Counts(equations=y)) for x, y in zip(xs, ys, strict=True)]
    return growth_of(points)[-1]


def of_times(xs, samples):
    points = [
        point(
            id=f"m n={x}",
            params={"n": x},
            seconds=Seconds(trace=sorted(times)[len(times) // 2]),
            samples=[Sample(wall={"trace": time}) for time in times],
        )
        for x, times in zip(xs, samples, strict=True)
    ]
    return growth_of(points)[0]


@pytest.mark.parametrize(
    ("xs", "ys"),
    [
        ([2, 8, 32, 128], [3, 9, 15, 21]),
        ([1, 4, 9, 16, 25], [10, 20, 30, 40, 50]),
        ([1, 2, 3, 4], [400, 300, 200, 100]),
        ([1, 2, 4, 8], [800, 400, 200, 100]),
        ([1, 2, 3, 4, 5, 6], [100, 150, 200, 200, 200, 200]),
        ([1, 2, 3, 4], [5, 120, 120, 120]),
        ([1, 2, 3], [100, 150, 150]),
        (range(1, 9), [20 + 10 * math.ceil(math.log2(n)) for n in range(1, 9)]),
    ],
)
def test_counts_that_flatten_or_fall_are_sublinear(xs, ys):
    assert of_counts(xs, ys).shape == "sublinear"


def test_a_first_point_that_lacks_whole_parts_is_no_cliff():
    growth = of_counts(range(6), [5, 120, 160, 200, 240, 280])
    assert (growth.shape, growth.slope, growth.after) == ("linear", pytest.approx(40), 0)
    assert of_counts(range(6), [5, 120, 160, 280, 480, 760]).shape == "superlinear"
    assert of_counts(range(6), [100, 100, 500, 500, 500, 500]).between == (1, 2)


def shapes(curve, xs, samples, noise, outliers=0.0):
    rng = random.Random(0)

    def sample(x):
        return curve(x) * rng.lognormvariate(0, noise) * (rng.uniform(1.5, 2.5) if rng.random() < outliers else 1)

    return Counter(of_times(xs, [[sample(x) for _ in range(samples)] for x in xs]).shape for _ in range(200))


@pytest.mark.parametrize("count", [3, 4, 6, 10])
def test_one_noisy_sample_a_point_states_no_law(count):
    found = shapes(lambda x: 0.6, range(1, count + 1), samples=1, noise=0.2, outliers=0.1)
    assert found["constant"] + found["unclear"] >= 196


@pytest.mark.parametrize(
    ("shape", "curve"),
    [
        ("constant", lambda x: 2.0),
        ("sublinear", lambda x: 0.2 + math.log(x)),
        ("sublinear", lambda x: math.sqrt(x)),
        ("linear", lambda x: 0.3 + 0.1 * x),
        ("superlinear", lambda x: 0.3 + 0.01 * x * x),
        ("cliff", lambda x: 1 + 20 * (x > 16)),
    ],
)
def test_three_noisy_samples_a_point_find_the_shape(shape, curve):
    found = shapes(curve, [1, 2, 4, 8, 16, 32, 64], samples=3, noise=0.08)
    assert found[shape] >= 170 and found[shape] + found["unclear"] >= 194


def test_a_clear_rise_shows_even_in_single_samples():
    assert shapes(lambda x: 0.1 + 0.1 * x, [1, 4, 16, 64, 256], samples=1, noise=0.1)["linear"] >= 190
