"""The four stages' sum against a plain first call of `jax.jit`, in interleaved fresh processes."""

from collections.abc import Iterator
from statistics import median

from benchmarks.harness import Figure, jaxlat, script

SAMPLES = {"srgan": 5, "drift": 11, "recurrent": 7, "split": 11}


def run() -> Iterator[Figure]:
    for name, samples in SAMPLES.items():
        staged, plain = [], []
        for _ in range(samples):
            staged.append(jaxlat(f"sweep {name} --samples 1 --runs 1")[1]["points"][0]["seconds"]["first_call"])
            plain.append(float(script("plain_call.py", name)[1]))
        ours, theirs = median(staged), median(plain)
        yield Figure(f"{name}, stages / plain call", ours / theirs, 0.95, 1.05, f"{ours:.2f} s, {theirs:.2f} s")
