"""The loop that an unfinished trace is in. There is no jaxpr yet, so all the evidence is from its stack."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case
from jaxlat.analysis.findings.profiles.plain_python import COMPUTE_OUTSIDE
from jaxlat.host.cells import format_location
from jaxlat.protocol.records import place_of
from jaxlat.schema.report import Finding

_MANY_ROUNDS = 8


def check(case: Case) -> Iterator[Finding]:
    loop = case.shares.profile.open_loop
    if loop is None or (loop.calls_jax and loop.rounds_seen < _MANY_ROUNDS):
        return
    case.explained.update(case.sites)
    if not loop.calls_jax:
        yield Finding(
            code="tracing-python",
            message=f"Tracing has not left the loop at {format_location(loop.at.file, loop.at.line)}, and spends its "
            "time in plain Python or NumPy at this line, with JAX idle.",
            advice=COMPUTE_OUTSIDE,
            seconds=loop.seconds,
            **place_of(loop.busiest),
        )
        return
    message = "Tracing has not left this loop, and traces its body anew in every round."
    advice = "If its rounds are alike, jax.lax.scan or jax.lax.while_loop traces the body once."
    if loop.around is not None:
        message += f" The rounds may be its own, or those of the loop around it at line {loop.around}."
        advice = f"Take whichever of them has the many rounds. {advice}"
    yield Finding(code="unrolled-loop", message=message, advice=advice, seconds=loop.seconds, **place_of(loop.at))
