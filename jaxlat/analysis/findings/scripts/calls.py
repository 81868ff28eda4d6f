"""Calls of a compiled function that cost more in Python than their program is worth."""

from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.host.libraries import library
from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Finding

_PLAIN = (
    "Each call of a jitted function flattens and checks its arguments",
    "Make fewer calls: move the loop into the jitted function, with jax.lax.scan or jax.vmap.",
)


def check(case: ScriptCase) -> Iterator[Finding]:
    for busy in case.dispatch().values():
        if busy.how == "call" and busy.library is None:
            cause, advice = _PLAIN
        elif busy.how == "wrapper" and (overhead := library(busy.library).call_overhead):
            cause, advice = overhead
        else:
            continue
        yield Finding(
            code="call-overhead",
            message=f"{cause}. Over the whole run that takes about {format_seconds(busy.seconds)} at this line, none "
            "of it compiling.",
            advice=advice,
            seconds=busy.seconds,
            file=busy.file,
            line=busy.line,
        )
