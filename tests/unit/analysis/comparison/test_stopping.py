"""Stopping early, simulated against the fixed batches that it stands for."""

import random

import pytest

from jaxlat.analysis.comparison import stopping
from jaxlat.analysis.comparison.points import Times, compare_time

THRESHOLD, GATES = 0.1, 600
SECONDS = (0.4, 2.0)
"""Two stages: the 50 ms floor matters to the first, and the second is the one that may slow down."""


def batch(rng, size, noise, slowdown):
    def draw(seconds):
        burst = 1.5 if rng.random() < noise / 2 else 1
        return seconds * rng.lognormvariate(0, noise) * burst

    return [
        Times([draw(seconds) for _ in range(size)], [draw(seconds * factor) for _ in range(size)])
        for seconds, factor in zip(SECONDS, (1, slowdown), strict=True)
    ]


def verdicts(metrics):
    return {compare_time("", "", times, THRESHOLD).verdict for times in metrics}


def fixed(first, second):
    return "regressed" in verdicts(second) if verdicts(first) & {"regressed", "inconclusive"} else False


def until_decided(metrics, least):
    size = len(metrics[0][0])
    looks = ([Times(old[:n], new[:n]) for old, new, _ in metrics] for n in range(least, size))
    return next((seen for seen in looks if stopping.is_decided(seen, THRESHOLD)), metrics)


def early(first, second):
    """Whether it raises the alarm, and after how many pairs."""
    seen, pairs = until_decided(first, 3), 0
    if stopping.needs_fresh_samples(seen, THRESHOLD):
        seen, pairs = until_decided(second, 1), len(seen[0][0])
    return "regressed" in verdicts(seen), pairs + len(seen[0][0])


def simulate(noise, slowdown, gates=GATES):
    """The shares of gates that raise the alarm with fixed batches and with early stops, and the latter's mean pairs."""
    rng = random.Random(0)
    sizes = stopping.FIRST_BATCH, stopping.SECOND_BATCH
    runs = [[batch(rng, size, noise, slowdown) for size in sizes] for _ in range(gates)]
    alarms, pairs = zip(*(early(*run) for run in runs), strict=True)
    return sum(fixed(*run) for run in runs) / gates, sum(alarms) / gates, sum(pairs) / gates


@pytest.mark.parametrize("noise", [0.02, 0.05, 0.1, 0.2])
def test_the_false_alarm_rate_is_kept(noise):
    fixed_rate, early_rate, _ = simulate(noise, 1)
    assert early_rate <= fixed_rate


@pytest.mark.parametrize("noise", [0.02, 0.05, 0.1, 0.2])
def test_a_slowdown_is_caught_as_often(noise):
    fixed_rate, early_rate, _ = simulate(noise, 1.25)
    assert early_rate >= fixed_rate - 0.02


def test_a_quiet_machine_needs_few_samples():
    assert simulate(0.02, 1)[2] < 3.5 and simulate(0.02, 1.25)[2] < 6
