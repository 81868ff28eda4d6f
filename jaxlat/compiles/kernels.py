"""Take XLA's kernels back to the sites whose equations they compute."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from jaxlat.compiles import hlo
from jaxlat.compiles.site_index import SiteIndex
from jaxlat.compiles.spans import Interval, wall_shares
from jaxlat.jax_compat import xla_output
from jaxlat.protocol.profile import EMISSION, LLVM, PTXAS
from jaxlat.protocol.records import Kernel, Location, place_of

_OPERAND = re.compile(r"%([\w.\-]+)")
_FURTHEST, _MOST_DESCRIBED = 4, 200


class Kernels:
    def __init__(self, module: hlo.HloModule, index: SiteIndex) -> None:
        self._module, self._index = module, index
        self.instructions = {i.name: i for body in module.computations.values() for i in body}
        self.names = [kernel.name for kernel in module.kernels()]
        self._in_computation: dict[str, list[int]] = {}
        self._counts: dict[str, Counter[int]] = {}
        self._sizes: dict[str, int] = {}
        self._callers: dict[str, str] = {}
        for instruction in module.kernels(everything=True):
            self._callers.update(dict.fromkeys(instruction.called, instruction.name))
        # XLA copies a cheap shared value into every kernel that reads it. Its line must not pay for them all.
        reach = Counter(site for kernel in module.kernels() for site in self._count(kernel))
        self._weights = {site: min(index.operations(site) / kernels, 1.0) for site, kernels in reach.items()}

    @property
    def has_loop(self) -> bool:
        return any(instruction.opcode == "while" for instruction in self.instructions.values())

    @functools.cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        """The operands and the users of each instruction."""
        neighbours: dict[str, list[str]] = defaultdict(list)
        for instruction in self._module.kernels(everything=True):
            for operand in _OPERAND.findall(instruction.text.partition(" = ")[2]):
                if operand in self.instructions:
                    neighbours[operand].append(instruction.name)
                    neighbours[instruction.name].append(operand)
        return neighbours

    def compile_seconds(self, parts: dict[str, float], logged: list[Interval]) -> dict[str, float]:
        """Returns each kernel's seconds. A stage that the profiler missed is added to `parts`, from the log."""
        seconds: dict[str, float] = defaultdict(float)
        for stage in (EMISSION, LLVM, PTXAS):
            shares = wall_shares([span for span in logged if span.track.startswith(stage)])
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
        return 1 + sum(map(self._size_of_computation, self.instructions[name].called))

    def _size_of_computation(self, name: str) -> int:
        if name not in self._sizes:
            inside = self._module.computations.get(name, ())
            self._sizes[name] = len(inside) + sum(self._size_of_computation(c) for one in inside for c in one.called)
        return self._sizes[name]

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
        """Counts the instructions that each site has put into this one, itself included."""
        if instruction.name not in self._counts:
            self._counts[instruction.name] = Counter(self._sites_in([instruction]))
        return self._counts[instruction.name]

    def _sites_in(self, instructions: Iterable[hlo.Instruction]) -> list[int]:
        sites: list[int] = []
        for instruction in instructions:
            if instruction.opcode != "constant" and (found := xla_output.OP_NAME.search(instruction.text)):
                sites += self._index.sites_of(found[1])
            if instruction.opcode in ("fusion", "call", "while", "conditional"):
                for called in instruction.called:
                    if called not in self._in_computation:
                        self._in_computation[called] = self._sites_in(self._module.computations.get(called, ()))
                    sites += self._in_computation[called]
        return sites
