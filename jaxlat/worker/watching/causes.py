"""Why a program was compiled again: the nearest earlier call, and what differs from it."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from typing import Any

from jaxlat.worker.watching.signature import Entry

Entries = dict[str, Entry]

_COMPARED = 8
"""Earlier calls kept whole. Of the rest only a hash is kept, so that the cost stays linear."""
# Where several things differ, the first of these is named: it tends to bring the later ones with it.
_ORDER = ("context", "structure", "new-function", "static-value", "shape", "dtype", "weak-type", "placement")
_OF_KIND = {"context": "context", "node": "structure"}


class History:
    """One program's compiles in this process."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Hashable, Entries]] = deque(maxlen=_COMPARED)
        self._functions: dict[Hashable, int] = {}
        self._generations: dict[int, int] = {}

    def add(self, function: Hashable, entries: Entries, generation: int) -> dict[str, Any] | None:
        """The cause, unless this is the first compile. `generation` counts the clearings of JAX's caches."""
        digest = hash((function, *((path, entry.token) for path, entry in entries.items())))
        alike = [earlier for owner, earlier in reversed(self._recent) if owner == function]
        count = len(self._functions)
        cause: dict[str, Any] | None
        if not count:
            cause = None
        elif function not in self._functions:
            cause = {"cause": "new-function", "before": f"object {count}", "after": f"object {count + 1}"}
        elif digest in self._generations:
            cause = {"cause": "cache-cleared" if self._generations[digest] < generation else "unknown"}
        else:
            nearest = min((differences(earlier, entries) for earlier in alike), key=_distance, default=[])
            cause = nearest[0] | {"others": len(nearest) - 1} if nearest else {"cause": "unknown"}
            cause.pop("aspects", None)
        self._functions.setdefault(function, count)
        self._generations[digest] = generation
        self._recent.append((function, entries))
        return cause


def _distance(found: list[dict[str, Any]]) -> int:
    return sum(difference["aspects"] for difference in found)


def differences(before: Entries, after: Entries) -> list[dict[str, Any]]:
    changed = [
        (path, old, new)
        for path, new in after.items()
        if (old := before.get(path, new)) is not new and (old.kind, old.token) != (new.kind, new.token)
    ]
    named = [change for change in changed if change[2].kind != "metadata"]
    found = [_difference(*change) for change in named or changed]
    return sorted(found, key=lambda difference: _ORDER.index(difference["cause"]))


def _difference(path: str, old: Entry, new: Entry) -> dict[str, Any]:
    before, after, aspects = old.text, new.text, []
    if old.kind != new.kind:
        cause = "structure" if {old.kind, new.kind} & {"node", "array"} else "static-value"
    elif new.kind == "function":
        cause = "new-function" if before.partition(" #")[0] == after.partition(" #")[0] else "static-value"
    elif new.kind != "array":
        cause = _OF_KIND.get(new.kind, "static-value")
    else:
        aspects = [aspect for aspect in zip(_ORDER[-4:], old.token, new.token, strict=True) if aspect[1] != aspect[2]]
        cause, was, now = aspects[0]
        if cause == "weak-type":
            before, after = before + " weak" * was, after + " weak" * now
        elif cause == "placement":
            before, after = was or "uncommitted", now or "uncommitted"
    argument = path.removesuffix(" (metadata)")
    return {"cause": cause, "argument": argument, "before": before, "after": after, "aspects": len(aspects) or 1}
