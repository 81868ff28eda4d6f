"""The loop that an unfinished trace is in. There is no jaxpr yet, so all the evidence is from its stack."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case
from jaxlat.protocol.records import place_of
from jaxlat.schema.report import Finding

_MANY_ROUNDS = 8


def check(case: Case) -> Iterator[Finding]:
    loop = case.shares.profile.open_loop
    if loop is None or (loop.calls_jax and loop.rounds_seen < _MANY_ROUNDS):
        return
    case.explained.update(case.sites)
    if loop.calls_jax:
        yield Finding(
            code="unrolled-loop",
            message="Tracing has not left this loop, and traces its body anew in every round.",
            advice="If its rounds are alike, jax.lax.scan or jax.lax.while_loop traces the body once.",
            seconds=loop.seconds,
            **place_of(loop.at),
        )
    else:
        yield Finding(
            code="tracing-python",
            message="Tracing has not left this loop, which runs plain Python or NumPy, with JAX idle.",
            advice="Compute this once outside the traced function, and pass the result in.",
            seconds=loop.seconds,
            **place_of(loop.at),
        )
