"""Constants that cost time: XLA computes with them while it compiles, or they are large to carry."""

from collections.abc import Iterator

from jaxlat.analysis.findings.points import LEAST_BYTES
from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_bytes
from jaxlat.protocol.profile import FOLDING, Capture
from jaxlat.protocol.records import place_of
from jaxlat.schema.report import Finding

WORTH_PRICING_BYTES = 4_000_000
"""Smaller arrays are carried in hundredths of a second, so no process is started only to measure that."""
_MEASURABLE = 0.01


def check(case: Case) -> Iterator[Finding]:
    folded = list(_folded(case))
    yield from folded
    yield from _carried(case, even_if_cheap=not folded)


def _described(capture: Capture) -> str:
    what = capture.type if capture.arrays == 1 else f"{capture.arrays:,} arrays"
    size = f"{what}, {format_bytes(capture.bytes)}"
    return f"{capture.name} ({size})" if capture.name else f"an array ({size})"


def _folded(case: Case) -> Iterator[Finding]:
    seconds = case.shares.passes.get(FOLDING, 0.0)
    sites = [site for site in case.sites if site.folding]
    if not case.matters(seconds):
        return
    case.explained.update(site for site in sites if site.folding > site.compile / 2)
    file, line = heaviest_line(sites, lambda site: site.folding)
    here = [site for site in sites if site.shown and (site.shown.file, site.shown.line) == (file, line)]
    number = max(here, key=lambda site: (site.capture is not None, site.folding)).capture if here else None
    message, advice = "", "Compute the value once outside, and pass it as an argument."
    if number is None and (library := max(here, key=lambda site: site.folding).library if here else ""):
        message = f", inside {library}"
        advice = 'Give the jit compiler_options={"xla_disable_hlo_passes": "constant_folding"}, and measure the run, '
        advice += "which then does that work."
    elif number is not None:
        capture = case.shares.profile.captures[number]
        message = f": the function closes over {_described(capture)}"
        if capture.at:
            message += f" at {format_location(capture.at.file, capture.at.line)}"
        advice = f"Pass {capture.name or 'that array'} as an argument. The work then moves to every run, so do once "
        advice += "beforehand what you can."
        if case.environment.jax_before(0, 12):
            advice = case.with_fix("folded-constant", f"{advice} JAX 0.12 no longer folds captured arrays.")
    yield Finding(
        code="folded-constant",
        message=f"XLA computes this line from constants while it compiles, slowly{message}.",
        advice=advice,
        seconds=seconds,
        file=file,
        line=line,
    )


def _carried(case: Case, even_if_cheap: bool) -> Iterator[Finding]:
    profile = case.shares.profile
    total = sum(capture.bytes for capture in profile.captures)
    if total < LEAST_BYTES:
        return
    seconds = _cost_of_carrying(case, total)
    # The smallest program that holds them gives a floor, not the whole cost.
    costly = total >= WORTH_PRICING_BYTES if seconds is None else case.matters(2 * seconds)
    if not even_if_cheap and (seconds is None or not costly):
        return
    largest = profile.captures[0]
    others = f", of {format_bytes(total)} in all" if total > 1.1 * largest.bytes else ""
    remedy = f"{largest.name or 'it'} as an argument of the jitted function."
    advice = case.with_fix("captured-constants", f"Pass {remedy}")
    if not costly:
        advice = f"If it grows, pass {remedy}"
    if not costly and seconds is not None:
        advice = f"Carrying it costs little here. {advice}"
    yield Finding(
        code="captured-constants",
        message=f"The function closes over {_described(largest)}{others}. That is copied into the program while it is "
        "lowered and compiled.",
        advice=advice,
        seconds=seconds if seconds is not None and seconds >= _MEASURABLE else None,
        **place_of(largest.at),
    )


def _cost_of_carrying(case: Case, size: int) -> float | None:
    price, stages = case.shares.profile.seconds_a_byte, case.point.ready_stages()
    if price is None:
        return None
    working = sum(site.compile for site in case.shares.sites if site.kernels or site.folding)
    return min(size * price, stages["lower"] + max(stages["compile"] - working / 2, 0))
