"""Every rule that makes a finding, grouped by the evidence that it needs.

A rule is a plain function from that evidence to findings. Each package here lists its rules in `RULES`.
"""

from collections.abc import Iterable

from jaxlat.schema.report import Finding


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Puts the costliest first. Findings without a cost come last, in their own order."""
    return sorted(findings, key=lambda finding: -(finding.seconds or 0.0))
