"""Constants that cost time: XLA computes with them while it compiles, or they are large to carry."""

from collections.abc import Iterator

from jaxlat.analysis.findings.points import LEAST_BYTES
from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import PricedSite
from jaxlat.host.cells import format_location
from jaxlat.host.libraries import library
from jaxlat.jax_compat import frame_names
from jaxlat.notation.units import format_bytes
from jaxlat.protocol.profile import FOLDING, Capture
from jaxlat.protocol.records import place_of
from jaxlat.protocol.rewrites import CONSTANTS_OPTION_SINCE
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
    site = max(here, key=lambda site: (site.capture is not None, site.folding), default=None)
    capture = None if site is None or site.capture is None else case.shares.profile.captures[site.capture]
    source = ""
    if capture is not None:
        is_elsewhere = capture.at is not None and (capture.at.file, capture.at.line) != (file, line)
        at = f" at {format_location(capture.at.file, capture.at.line)}" if capture.at and is_elsewhere else ""
        source = f": the function closes over {_described(capture)}{at}"
    elif site is not None and site.library:
        source = f", inside {site.library}"
    yield Finding(
        code="folded-constant",
        message=f"XLA computes this line from constants while it compiles, slowly{source}.",
        advice=_against_folding(case, site, capture),
        seconds=seconds,
        file=file,
        line=line,
    )


def _against_folding(case: Case, site: PricedSite | None, capture: Capture | None) -> str:
    name = capture.name if capture else None
    if site is not None and not site.library and _needs_values(site):
        index = f"index = np.repeat(np.arange(len(x)), {name or 'counts'})"
        return f"jnp.repeat needs its counts to be constant. Compute {index} once, and write x[index] in its place."
    if site is not None and site.library and (name is None or case.jitted_by):
        return (
            "Start Python with XLA_FLAGS=--xla_disable_hlo_passes=constant_folding, and measure the run, which then "
            "does that work."
        )
    if capture is None:
        return "Compute the value once with NumPy, outside the jitted function."
    if case.jitted_by:
        return f"Compute what depends only on {name or 'that array'} once, with NumPy, outside the jitted function."
    if site is not None and site.library:
        return _with_fix(case, "folded-constant", f"Pass {name} as an argument. The work then moves to every run.")
    advice = f"Compute what depends only on {name or 'that array'} once, outside the jitted function, and pass the "
    return f"{advice}result as an argument."


def _needs_values(site: PricedSite) -> bool:
    """Whether the shape of this site's result follows from its constant's values. JAX would refuse an argument."""
    return site.entry() == frame_names.REPEAT


def _with_fix(case: Case, code: str, advice: str) -> str:
    """Mentions `fix` only where it can pass the arrays: for a builder, on a release that has the option for that."""
    has_option = case.environment.jax_before(0, 12) and not case.environment.jax_before(*CONSTANTS_OPTION_SINCE)
    return case.with_fix(code, advice) if has_option and case.in_script is None else advice


def _carried(case: Case, even_if_cheap: bool) -> Iterator[Finding]:
    needed = {site.capture for site in case.shares.sites if site.capture is not None and _needs_values(site)}
    captures = [capture for number, capture in enumerate(case.shares.profile.captures) if number not in needed]
    total = sum(capture.bytes for capture in captures)
    if total < LEAST_BYTES:
        return
    seconds = _cost_of_carrying(case, total)
    # The smallest program that holds them gives a floor, not the whole cost.
    costly = total >= WORTH_PRICING_BYTES if seconds is None else case.matters(2 * seconds)
    if (not even_if_cheap and (seconds is None or not costly)) or (case.in_script is not None and not costly):
        return
    largest = captures[0]
    others = f", of {format_bytes(total)} in all" if total > 1.1 * largest.bytes else ""
    remedy = f"{largest.name or 'it'} as an argument of the jitted function."
    if case.jitted_by:
        advice = library(case.jitted_by).constants_advice
    elif costly:
        advice = _with_fix(case, "captured-constants", f"Pass {remedy}")
    else:
        advice = f"{'' if seconds is None else 'Carrying it costs little here. '}If it grows, pass {remedy}"
    if advice:
        yield Finding(
            code="captured-constants",
            message=f"The function closes over {_described(largest)}{others}. That is copied into the program while "
            "it is lowered and compiled.",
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
