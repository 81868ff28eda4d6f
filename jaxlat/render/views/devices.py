"""What is particular to accelerators and to several devices."""

from collections.abc import Sequence

from jaxlat.notation.units import format_bytes
from jaxlat.protocol.records import Environment
from jaxlat.render import columns
from jaxlat.render.document import Block, Heading, Paragraph
from jaxlat.render.views.latency import table_of
from jaxlat.render.views.parts import Labels
from jaxlat.schema.report import Point

_FITS = {True: "yes", False: "no", None: columns.UNKNOWN}


def compile_only(environments: Sequence[Environment]) -> list[Block]:
    absent = [environment for environment in environments if environment.compile_only]
    cards = " and ".join(dict.fromkeys(environment.device or "a GPU" for environment in absent))
    return [Paragraph([f"Compiled for {cards}, without the card. {absent[0].compile_only}"], "warn")] if absent else []


def table(points: Sequence[Point]) -> list[Block]:
    labels = Labels(points)
    points = [point for point in points if point.memory.needed is not None]
    sharded = any((point.evidence.devices_used or 1) > 1 for point in points)
    if not sharded and all(point.fits() is None for point in points):
        return []
    if not sharded and all(point.fits() for point in points):
        fullest = max(points, key=lambda point: (point.memory.needed or 0) / (point.evidence.usable_memory or 1))
        needed, usable = (format_bytes(size or 0) for size in (fullest.memory.needed, fullest.evidence.usable_memory))
        opening = "It fits the card: it" if len(points) == 1 else "Every point fits its card. The tightest"
        return [
            Paragraph([f"{opening} needs {needed} of the {usable} that JAX may use.", *_notes(fullest, alone=False)])
        ]
    texts = {
        "mesh": [_mesh(point) for point in points],
        "collectives": columns.counts([point.counts.collectives if sharded else None for point in points]),
        "needs": columns.sizes([point.memory.needed for point in points]),
        "usable": columns.sizes([point.evidence.usable_memory for point in points]),
        "fits": [_FITS[point.fits()] for point in points],
    }
    title = "Sharding, and the memory of one device" if sharded else "Memory of the device"
    notes = list(dict.fromkeys(note for point in points for note in _notes(point, alone=len(points) == 1)))
    return [Heading(title), table_of(points, labels, texts), *([Paragraph(notes, "quiet")] if notes else [])]


def _mesh(point: Point) -> str:
    return " ".join(f"{name}={size}" for name, size in point.evidence.mesh.items()) or columns.UNKNOWN


def _notes(point: Point, alone: bool) -> list[str]:
    evidence, notes = point.evidence, []
    if alone and evidence.collectives:
        notes.append(f"Collectives: {', '.join(f'{n:,} {kind}' for kind, n in evidence.collectives.items())}.")
    if evidence.filled_batch:
        notes.append(f"For {point.settings.devices} devices, the batch was filled up to {evidence.filled_batch} rows.")
    if point.settings.compile_for:
        notes.append("A real card may pick kernels that need more scratch space.")
    return notes
