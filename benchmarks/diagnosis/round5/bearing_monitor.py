"""Replay a day of accelerometer messages and flag the ones whose spectrum has drifted."""

import collections
import sys

import jax
import jax.numpy as jnp
import numpy as np

MESSAGES = 500
WINDOW = 48
SAMPLES = 128


def feed():
    rng = np.random.default_rng(4)
    phase = np.arange(SAMPLES) * 2 * np.pi / SAMPLES
    for i in range(MESSAGES):
        wear = 0.8 * (i > 400) * np.sin(37 * phase)
        yield {"sequence": i, "samples": (np.sin(9 * phase) + wear + rng.normal(0, 0.2, SAMPLES)).tolist()}


@jax.jit
def drift(frames):
    power = jnp.abs(jnp.fft.rfft(frames * jnp.hanning(SAMPLES))) ** 2
    level = jnp.log1p(power)
    usual, spread = level[:-1].mean(0), level[:-1].std(0)
    return jnp.max((level[-1] - usual) / (spread + 0.1))


def main(fixed):
    recent = collections.deque(maxlen=WINDOW)
    alarms = []
    for message in feed():
        recent.append(message["samples"])
        if len(recent) < WINDOW:
            continue
        rows = np.array(recent, np.float32) if fixed else list(recent)
        frames = jnp.array(rows)
        if drift(frames) > 6.0:
            alarms.append(message["sequence"])
    print("alarms at", alarms)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
