"""Take XLA's kernels back to the sites whose equations they compute."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from jaxlat.worker import hlo
from jaxlat.worker.anatomy.sites import Site

_OP_NAME = re.compile(r'op_name="([^"]*)"')
_OPERAND = re.compile(r"%([\w.\-]+)")
_FURTHEST = 4


class Kernels:
    def __init__(self, module: hlo.Module, sites_of: Callable[[str], list[Site]]) -> None:
        self._module, self._sites_of = module, sites_of
        self.instructions = {i.name: i for body in module.computations.values() for i in body}
        self._neighbours: dict[str, list[str]] = defaultdict(list)
        self._in_computation: dict[str, Counter[Site]] = {}
        self._callers: dict[str, str] = {}
        for instruction in module.kernels(everything=True):
            self._callers.update(dict.fromkeys(instruction.called, instruction.name))
            for operand in _OPERAND.findall(instruction.text.partition(" = ")[2]):
                if operand in self.instructions:
                    self._neighbours[operand].append(instruction.name)
                    self._neighbours[instruction.name].append(operand)

    def size(self, name: str) -> int:
        return 1 + sum(len(self._module.computations.get(called, ())) for called in self.instructions[name].called)

    def in_loop(self, name: str) -> bool:
        found = _OP_NAME.search(self.instructions[name].text)
        return found is not None and "while/body" in found[1]

    def shares(self, name: str) -> dict[Site, float]:
        """Each site's share of a kernel, by the instructions that it put there."""
        name = self._callers.get(name, name)  # A sort's comparator is compiled under its own name.
        if name not in self.instructions:
            return {}
        # What XLA added itself, a copy for one, has no name: it serves the nearest instruction that has.
        ring, seen = [name], {name}
        for _ in range(_FURTHEST):
            for candidate in ring:
                if counts := self._count(self.instructions[candidate]):
                    total = sum(counts.values())
                    return {site: count / total for site, count in counts.items()}
            ring = [other for near in ring for other in self._neighbours[near][:8] if other not in seen]
            seen.update(ring)
        return {}

    def _count(self, instruction: hlo.Instruction) -> Counter[Site]:
        found = _OP_NAME.search(instruction.text)
        counts = Counter(self._sites_of(found[1]) if found and instruction.opcode != "constant" else ())
        if instruction.opcode in ("fusion", "call", "while", "conditional"):
            for called in instruction.called:
                if called not in self._in_computation:
                    inside = self._in_computation[called] = Counter()
                    for inner in _without_generated(self._module.computations.get(called, [])):
                        inside.update(self._count(inner))
                counts.update(self._in_computation[called])
        return counts


def _without_generated(body: list[hlo.Instruction]) -> list[hlo.Instruction]:
    """Less the masks and indices that XLA copies into every fusion: the first line to make one would pay for all."""
    generated: set[str] = set()
    for instruction in body:
        operands = _OPERAND.findall(instruction.text.partition(" = ")[2])
        if instruction.opcode != "parameter" and generated.issuperset(operands):
            generated.add(instruction.name)
    return body if body and body[-1].name in generated else [i for i in body if i.name not in generated]
