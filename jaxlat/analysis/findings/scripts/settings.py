"""A debugging option of JAX's that has been left on."""

from collections.abc import Iterator

from jaxlat.analysis.findings.scripts.case import LEAST_SECONDS, ScriptCase
from jaxlat.protocol.records import relative_place_of
from jaxlat.protocol.script_events import DISABLE_JIT
from jaxlat.schema.report import Finding

_LEAKS = "jax_check_tracer_leaks"
_EFFECTS = {
    DISABLE_JIT: "every jitted function runs op by op, and each operation is compiled by itself",
    "jax_debug_nans": "the results of every call are copied to the host and searched for NaN",
    "jax_debug_infs": "the results of every call are copied to the host and searched for infinities",
    "jax_enable_checks": "JAX checks every jaxpr that it makes",
    _LEAKS: "JAX searches for leaked tracers, and compiles an eager operation again each time that it runs",
    "jax_debug_key_reuse": "JAX follows every random key through every call",
}


def check(case: ScriptCase) -> Iterator[Finding]:
    for name, cost in case.settings.items():
        seconds = cost.seconds + (_repeated_operations(case) if name == _LEAKS else 0.0)
        if seconds >= LEAST_SECONDS:
            source = "" if cost.at else f" No line of yours sets it, so look for {name.upper()} in the environment."
            yield Finding(
                code="costly-setting",
                message=f"{name} is on, so {_EFFECTS[name]}.",
                advice=f"Turn it off, except while you debug.{source}",
                seconds=seconds,
                remedy=name,
                **relative_place_of(cost.at),
            )


def _repeated_operations(case: ScriptCase) -> float:
    """Returns the seconds of compiling eager operations for shapes that they had met before."""
    operations = (one for program in case.programs for one in program.operations if one.compiles and one.shapes)
    return sum(one.seconds * (1 - (one.shapes or 0) / one.compiles) for one in operations)
