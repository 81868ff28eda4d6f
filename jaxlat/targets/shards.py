"""`--shard K/N`: one machine's part of a sweep."""

import hashlib
import re
from collections.abc import Sequence

from jaxlat.errors import InputError
from jaxlat.notation.values import MOST_POINTS
from jaxlat.schema.report import Shard
from jaxlat.targets.grid import PlannedPoint


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})/([0-9]{1,9})\s*", text)
    if found is None or not 1 <= int(found[1]) <= int(found[2]) <= MOST_POINTS:
        raise InputError(f"--shard takes K/N, with K from 1 to N and N up to {MOST_POINTS:,}, like 2/4; not {text!r}.")
    return int(found[1]), int(found[2])


def take_shard(
    points: Sequence[PlannedPoint], part: int, parts: int, reference: str | None
) -> tuple[list[PlannedPoint], Shard]:
    """Points are dealt in turn, so that each part gets some of the slow end."""
    plan = hashlib.sha256("\n".join(point.id(point.mode) for point in points).encode()).hexdigest()[:16]
    return list(points[part - 1 :: parts]), Shard(part=part, parts=parts, plan=plan, reference=reference)
