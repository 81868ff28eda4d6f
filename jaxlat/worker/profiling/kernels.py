"""Take XLA's kernels back to the sites whose equations they compute."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from jaxlat.jax_compat import xla_output
from jaxlat.protocol.profile import EMISSION, LLVM, PTXAS
from jaxlat.protocol.records import Kernel, Location, place_of
from jaxlat.protocol.site_index import SiteIndex
from jaxlat.worker.profiling import xla
from jaxlat.worker.program import hlo

_OPERAND = re.compile(r"%([\w.\-]+)")
_FURTHEST, _MOST_DESCRIBED = 4, 200


class Kernels:
    def __init__(self, module: hlo.HloModule, index: SiteIndex) -> None:
        self._module, self._index = module, index
        self.instructions = {i.name: i for body in module.computations.values() for i in body}
        self.names = [kernel.name for kernel in module.kernels()]
        self._neighbours: dict[str, list[str]] = defaultdict(list)
        self._in_computation: dict[str, Counter[int]] = {}
        self._callers: dict[str, str] = {}
        for instruction in module.kernels(everything=True):
            self._callers.update(dict.fromkeys(instruction.called, instruction.name))
            for operand in _OPERAND.findall(instruction.text.partition(" = ")[2]):
                if operand in self.instructions:
                    self._neighbours[operand].append(instruction.name)
                    self._neighbours[instruction.name].append(operand)
        # XLA copies a cheap shared value into every kernel that reads it. Its line must not pay for them all.
        reach = Counter(site for kernel in module.kernels() for site in self._count(kernel))
        self._weights = {site: min(index.operations(site) / kernels, 1.0) for site, kernels in reach.items()}

    def compile_seconds(self, parts: dict[str, float], logged: list[xla.Interval]) -> dict[str, float]:
        """Returns each kernel's seconds. A stage that the profiler missed is added to `parts`, from the log."""
        seconds: dict[str, float] = defaultdict(float)
        for stage in (EMISSION, LLVM, PTXAS):
            shares = xla.wall_shares([span for span in logged if span.track.startswith(stage)])
            covered = sum(shares.values())
            if covered:
                parts.setdefault(stage, covered)
            wall = parts.get(stage, 0.0) if logged else 0.0
            for name, share in shares.items():
                seconds[name] += share * min(wall / covered, 1.0)
            if stage == EMISSION and wall > covered:
                # Building each kernel's MLIR is not logged, and takes time in proportion to its size.
                sizes = {name: self.size(name) for name in self.names if self.instructions[name].opcode == "fusion"}
                each = (wall - covered) / max(sum(sizes.values()), 1)
                for name, size in sizes.items():
                    seconds[name] += each * size
        return seconds

    def spread(
        self, seconds: dict[str, float], op_names: dict[str, str] | None = None
    ) -> tuple[dict[int, float], tuple[Kernel, ...]]:
        """Returns the kernels' seconds by site, and the costliest kernels.

        `op_names` are for those that XLA renames later.
        """
        by_site: dict[int, float] = defaultdict(float)
        costliest: list[Kernel] = []
        for name, cost in sorted(seconds.items(), key=lambda item: -item[1]):
            named = self._index.sites_of(op_names[name]) if op_names else ()
            shares = {site: 1 / len(named) for site in named} or self.shares(name)
            for site, share in shares.items():
                by_site[site] += cost * share
            if len(costliest) < _MOST_DESCRIBED:
                costliest.append(self._describe(name, cost, shares))
        return by_site, tuple(costliest)

    def _describe(self, name: str, seconds: float, shares: dict[int, float]) -> Kernel:
        lines: dict[Location, float] = defaultdict(float)
        for site, share in shares.items():
            if line := self._index.line(site):
                lines[line] += share
        at = place_of(max(lines, key=lines.__getitem__, default=None))
        if name not in self.instructions:
            return Kernel(name, seconds, **at)
        return Kernel(name, seconds, **at, instructions=self.size(name), in_loop=self.in_loop(name))

    def size(self, name: str) -> int:
        return 1 + sum(self.size(inner.name) for inner in self._inside(name))

    def _inside(self, name: str) -> list[hlo.Instruction]:
        return [i for called in self.instructions[name].called for i in self._module.computations.get(called, ())]

    def in_loop(self, name: str) -> bool:
        found = xla_output.OP_NAME.search(self.instructions[name].text)
        return bool(found and "while/body" in found[1]) or any(i.opcode == "while" for i in self._inside(name))

    def shares(self, name: str) -> dict[int, float]:
        """Returns each site's share of a kernel, by the instructions that it put there."""
        name = self._callers.get(name, name)  # A sort's comparator is compiled under its own name.
        if name not in self.instructions:
            return {}
        # An instruction that XLA added, such as a copy, has no name. Use that of the nearest one that has.
        ring, seen = [name], {name}
        for _ in range(_FURTHEST):
            for candidate in ring:
                if counts := self._count(self.instructions[candidate]):
                    weights = {site: count * self._weights.get(site, 1.0) for site, count in counts.items()}
                    total = sum(weights.values())
                    return {site: weight / total for site, weight in weights.items()}
            ring = [other for near in ring for other in self._neighbours[near][:8] if other not in seen]
            seen.update(ring)
        return {}

    def _count(self, instruction: hlo.Instruction) -> Counter[int]:
        found = xla_output.OP_NAME.search(instruction.text)
        counts = Counter(self._index.sites_of(found[1]) if found and instruction.opcode != "constant" else ())
        if instruction.opcode in ("fusion", "call", "while", "conditional"):
            for called in instruction.called:
                if called not in self._in_computation:
                    inside = self._in_computation[called] = Counter()
                    for inner in self._module.computations.get(called, ()):
                        inside.update(self._count(inner))
                counts.update(self._in_computation[called])
        return counts
