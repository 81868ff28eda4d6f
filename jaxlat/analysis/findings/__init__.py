"""Every rule that makes a finding, grouped by the evidence that it needs.

A rule is a plain function from that evidence to findings. Each package here lists its rules in `RULES`.
"""

from collections.abc import Iterable
from typing import Protocol

from jaxlat.host.cells import format_location
from jaxlat.schema.report import Finding

_MOST_NAMED = 6


class Placed(Protocol):
    @property
    def file(self) -> str | None: ...
    @property
    def line(self) -> int | None: ...


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Puts the largest saving first. Findings without one come last, in their own order."""
    return sorted(findings, key=lambda finding: -(finding.seconds or 0.0))


def one_for_each_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Merges the findings of one code that name the same `remedy`, or give the same advice at one line. Ranks them."""
    groups: dict[object, list[Finding]] = {}
    for finding in ranked(findings):
        cause = finding.remedy or (finding.file, finding.line, finding.advice)
        groups.setdefault((finding.code, cause), []).append(finding)
    return ranked(map(_merged, groups.values()))


def _merged(group: list[Finding]) -> Finding:
    first, *others = group
    if not others:
        return first
    elsewhere = [one for one in others if one.file and (one.file, one.line) != (first.file, first.line)]
    if elsewhere:
        also = f"The same goes for {name_lines(elsewhere, first.file)}."
    else:
        also = f"The same goes for {'another program' if len(others) == 1 else f'{len(others):,} other programs'}."
    return first.model_copy(
        update={
            "message": f"{first.message.removesuffix('.')}. {also}",
            "seconds": sum(one.seconds or 0.0 for one in group) or None,
            "points": list(dict.fromkeys(point for one in group for point in one.points)),
        }
    )


def name_lines(lines: Iterable[Placed], home: str | None) -> str:
    """Returns a text such as `lines 3, 9 and other.py:4`, for a finding in the file `home`."""
    places = sorted({(one.file != home, one.file, one.line) for one in lines})
    names = [format_location(file, line) if away else str(line) for away, file, line in places]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    if not places or places[0][0]:
        return listed
    return f"lines {listed}" if len(names) > 1 else f"line {listed}"
