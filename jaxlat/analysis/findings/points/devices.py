"""A program that is too large for its accelerator, or that leaves devices idle."""

from jaxlat.notation.units import format_bytes
from jaxlat.schema.report import Finding, Point

_MOST_USABLE = 0.95
"""Of a card: CUDA's context and libraries need the rest."""


def check_memory(point: Point) -> Finding | None:
    memory, usable, whole = point.memory, point.evidence.usable_memory, point.evidence.device_memory
    if memory.needed is None or usable is None or point.fits():
        return None
    held, temporaries = memory.needed - (memory.temporaries or 0), memory.temporaries or 0
    if whole is not None and memory.needed <= _MOST_USABLE * whole:
        advice = f"The card has {format_bytes(whole)}. XLA_CLIENT_MEM_FRACTION={_MOST_USABLE} lets JAX use enough"
        advice += ", with XLA_PYTHON_CLIENT_MEM_FRACTION unset: JAX refuses to have both."
    elif temporaries > held:
        advice = f"Temporaries take {format_bytes(temporaries)}. Try a smaller batch, or jax.checkpoint in a gradient."
    elif point.mode != "forward":
        advice = (
            f"Arguments and outputs take {format_bytes(held)}, and --mode {point.mode} donates none. To measure a step "
            "that does, have build return your own jitted step, in forward mode."
        )
    else:
        advice = f"Arguments and outputs take {format_bytes(held)}. Shard them, or donate those that it replaces."
    return Finding(
        code="does-not-fit",
        message=f"The program needs {format_bytes(memory.needed)} on one device, where JAX may use "
        f"{format_bytes(usable)}.",
        advice=advice,
    )


def check_use(point: Point) -> Finding | None:
    used, given = point.evidence.devices_used, point.settings.devices
    if used is None or given is None or used >= given:
        return None
    return Finding(
        code="unused-devices",
        message=f"The program uses {used} of the {given} devices.",
        advice="Only a program that is sharded over jax.devices() changes with --devices.",
    )
