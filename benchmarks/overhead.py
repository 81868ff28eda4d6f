"""A sample's time outside the measured stages, after one import."""

from collections.abc import Iterator

from benchmarks.harness import Figure, jaxlat

SAMPLES = 8
MEASURED = ("build", "trace", "lower", "compile", "first_run")


def run() -> Iterator[Figure]:
    for name, most in (("srgan", 1.0), ("drift", 0.6)):
        total, report = jaxlat(f"sweep {name} --samples {SAMPLES}")
        measured = sum(
            sum(sample["wall"].get(phase, 0) for phase in MEASURED)
            + sample["wall"].get("run", 0) * (sample["runs"] or 0)
            for sample in report["points"][0]["samples"]
        )
        outside = total - measured - report["environments"][0]["startup"]["imports"]
        yield Figure(f"{name}, seconds a sample outside the stages", outside / SAMPLES, most=most)
