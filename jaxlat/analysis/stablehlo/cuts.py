"""Make a smaller program of a larger one. Every result is a valid module, though it computes something else.

Two rules keep it valid, and keep XLA from throwing away what is left. A value that has lost the operation that
computed it becomes an input of the program. A value that has lost its last user becomes an output.
"""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable

from jaxlat.analysis.stablehlo.program import (
    BROADCAST,
    CALL,
    CONSTANT,
    CONTROL_FLOW,
    SHARD_MAP,
    WHILE,
    Block,
    Operation,
    Program,
    Value,
)

_BETWEEN_DEVICES = (
    "sdy.",
    *(f"stablehlo.{name}" for name in ("all_", "collective_", "reduce_scatter", "partition_id", "replica_id")),
)
_SHARDING_TARGETS = ('"Sharding"', '"SPMDFullToShardShape"', '"SPMDShardToFullShape"')
_DEPTH_OF_A_CONSTANT = -(10**9)
"""A value's depth is its distance from the inputs. This ranks all that comes from constants below any other value."""


def keeping(program: Program, kept: Collection[Operation]) -> Program:
    """Keeps only these operations, and the calls, loops and branches that are needed to reach them."""
    return tidied(dataclasses.replace(program, main=_Keeper(kept).block(program.main)))


class _Keeper:
    def __init__(self, kept: Collection[Operation]) -> None:
        self._kept = kept
        self._still_called = {operation.regions[0] for operation in kept if operation.name == CALL}
        self._blocks: dict[Block, Block] = {}
        self._replaced: dict[Value, Value] = {}
        self._depths: dict[Value, int] = {}

    def block(self, block: Block) -> Block:
        if block not in self._blocks:
            operations = tuple(filter(None, map(self._operation, block.operations)))
            self._blocks[block] = Block(block.arguments, operations, self._now(block.returned))
        return self._blocks[block]

    def _now(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(self._replaced.get(value, value) for value in values)

    def _operation(self, operation: Operation) -> Operation | None:
        operands, regions = self._now(operation.operands), operation.regions
        if operation.name in CONTROL_FLOW:
            regions = tuple(map(self.block, regions))
        elif any(region.free for region in regions):
            regions = tuple(map(self._whole, regions))
        holds_any = operation.name in CONTROL_FLOW and any(region.operations for region in regions)
        is_needed = holds_any and operation.regions[0] not in self._still_called
        if operation not in self._kept and not is_needed:
            self._bypass(operation.results, operands)
            return None
        depth = 1 + max((self._depths.get(value, 0) for value in operands), default=_DEPTH_OF_A_CONSTANT)
        self._depths.update(dict.fromkeys(operation.results, depth))
        if operation.name == WHILE:
            regions = regions[0], self._with_idle_carries(regions[1], operands, operation.results)
        return dataclasses.replace(operation, operands=operands, regions=regions)

    def _whole(self, block: Block) -> Block:
        """Keeps all of a region that uses a value from outside, which may have been replaced."""
        inner = _Keeper(set(Program(block).operations()))
        inner._replaced = self._replaced
        return inner.block(block)

    def _bypass(self, results: tuple[Value, ...], operands: tuple[Value, ...]) -> None:
        """Joins the ends of a chain that loses a link: the operand with the most work behind it takes a result's place.

        An input would cut the chain, and XLA could then neither fuse it nor fold it.
        """
        deepest = {value.type: value for value in sorted(operands, key=lambda value: self._depths.get(value, 0))}
        self._replaced.update((result, deepest[result.type]) for result in results if result.type in deepest)

    def _with_idle_carries(self, body: Block, operands: tuple[Value, ...], results: tuple[Value, ...]) -> Block:
        """Hands on unchanged each carry that the loop's body no longer computes."""
        defined = body.computed.union(body.arguments)
        returned = tuple(
            value if value in defined else argument
            for argument, value in zip(body.arguments, body.returned, strict=True)
        )
        for argument, value, operand, result in zip(body.arguments, returned, operands, results, strict=True):
            if value is argument:
                self._replaced[result] = operand
        return Block(body.arguments, body.operations, returned)


def without_dead_code(program: Program) -> Program:
    """Removes what nothing uses, as XLA would."""
    return dataclasses.replace(program, main=_Tidier(returns_unused=False).block(program.main))


def tidied(program: Program) -> Program:
    """Makes an output of each result that nothing uses. An output that is only an input or a constant is dropped."""
    main = program.main
    computed = main.computed - _plain_constants(main)
    outputs = tuple(dict.fromkeys(value for value in main.returned if value in computed))
    return dataclasses.replace(program, main=_Tidier(returns_unused=True).block(Block((), main.operations, outputs)))


def _plain_constants(block: Block) -> set[Value]:
    found: set[Value] = set()
    for operation in block.operations:
        if operation.name == CONSTANT or (operation.name == BROADCAST and operation.operands[0] in found):
            found.add(operation.results[0])
    return found


class _Tidier:
    """Deals with each operation whose results nothing uses: it either goes, or its block returns them as extras."""

    def __init__(self, returns_unused: bool) -> None:
        self._returns_unused = returns_unused
        self.block = functools.cache(self._block)

    def _block(self, block: Block) -> Block:
        used, plain = set(block.returned), _plain_constants(block)
        operations: list[Operation] = []
        extras: list[Value] = []
        seen: set[tuple[Block, ...]] = set()
        for before in reversed(block.operations):
            operation = self._inside(before, used) if before.name in CONTROL_FLOW else before
            own = set(before.results)
            # One call keeps a function's extras alive. If each did, nested calls would double them at every level.
            unused = [] if before.regions in seen else [result for result in operation.results if result not in own]
            if used.isdisjoint(own):
                unused += (result for result in operation.results if result in own and result not in plain)
                # In the original, an operation without results, such as a print, is there for its effect.
                stays = bool(unused) if self._returns_unused else not own
                if not stays:
                    continue
            seen.add(before.regions)
            extras += unused
            used.update(operation.inputs())
            operations.append(operation)
        return Block(block.arguments, tuple(reversed(operations)), (*block.returned, *extras))

    def _inside(self, operation: Operation, used: set[Value]) -> Operation:
        """Tidies an operation's regions, and gives it a result for each of their extras."""
        if operation.name == WHILE:
            return self._loop(operation, used)
        regions, count = tuple(map(self.block, operation.regions)), len(operation.results)
        extras = [value for region in regions for value in region.returned[count:]]
        if len(regions) > 1:  # All branches must return the same types, so each returns an input for another's extra.
            regions = tuple(_returning(region, count, extras) for region in regions)
        return dataclasses.replace(operation, results=operation.results + _new_values(extras), regions=regions)

    def _loop(self, loop: Operation, used: set[Value]) -> Operation:
        """Adds a carry for each of the body's extras, and drops the carries that nothing reads."""
        test, body = _Tidier(returns_unused=False).block(loop.regions[0]), self.block(loop.regions[1])
        extras = body.returned[len(body.arguments) :]
        read = set(test.returned).union(*(one.inputs() for one in (*test.operations, *body.operations)))
        read.update(new for old, new in zip(body.arguments, body.returned, strict=False) if new is not old)
        places = [
            place
            for place, argument in enumerate(body.arguments)
            if body.returned[place] is not argument
            or loop.results[place] in used
            or read & {argument, test.arguments[place]}
        ]

        def carried(values: tuple[Value, ...], more: tuple[Value, ...] | None = None) -> tuple[Value, ...]:
            return tuple(values[place] for place in places) + (more or _new_values(extras))

        regions = (
            Block(carried(test.arguments), test.operations, test.returned),
            Block(carried(body.arguments), body.operations, carried(body.returned, extras)),
        )
        operands, results = carried(loop.operands), carried(loop.results)
        return dataclasses.replace(loop, operands=operands, results=results, regions=regions)


def _returning(branch: Block, count: int, extras: list[Value]) -> Block:
    more = tuple(value if value in branch.computed else Value(value.type) for value in extras)
    return Block(branch.arguments, branch.operations, branch.returned[:count] + more)


def _new_values(values: Iterable[Value]) -> tuple[Value, ...]:
    """Returns other values of the same types."""
    return tuple(Value(value.type) for value in values)


def opened(program: Program, operation: Operation, region: Block) -> Program:
    """Puts one round of a loop, one branch of a conditional or the body of a call in the place of that operation."""
    return _spliced(program, lambda one: region if one is operation else None)


def inlined(program: Program) -> Program:
    return _spliced(program, lambda one: one.regions[0] if one.name == CALL else None)


def size_inlined(program: Program) -> int:
    """Counts the operations that `inlined` would give, which can be exponentially many."""

    @functools.cache
    def size(block: Block) -> int:
        return sum(1 + sum(map(size, operation.regions)) for operation in block.operations)

    return size(program.main)


def on_one_device(program: Program) -> Program:
    """Removes the shardings and the collectives. The body of a `shard_map` stays, with one shard's shapes."""
    flat = _spliced(program, lambda one: one.regions[0] if one.name == SHARD_MAP else None, keeps_shardings=False)
    kept = {
        one
        for one in flat.operations()
        if not one.name.startswith(_BETWEEN_DEVICES) and one.attributes.get("call_target_name") not in _SHARDING_TARGETS
    }
    return Program(keeping(flat, kept).main, revealed=program.revealed)


def _spliced(program: Program, choose: Callable[[Operation], Block | None], keeps_shardings: bool = True) -> Program:
    """Copies a program. Where `choose` picks a region of an operation, that region's operations take its place."""
    functions: dict[Block, Block] = {}

    def copy_block(block: Block, values: dict[Value, Value], tags: str) -> Block:
        arguments = _new_values(block.arguments)
        values.update(zip(block.arguments, arguments, strict=True))
        operations = copy_operations(block, values, tags)
        return Block(arguments, tuple(operations), tuple(values.get(value, value) for value in block.returned))

    def copy_region(operation: Operation, region: Block, values: dict[Value, Value], tags: str) -> Block:
        if operation.name != CALL:
            return copy_block(region, values, tags)
        if region not in functions:
            functions[region] = copy_block(region, {}, "")
        return functions[region]

    def copy_operations(block: Block, values: dict[Value, Value], tags: str) -> list[Operation]:
        copies = []
        for one in block.operations:
            operands = tuple(values.get(value, value) for value in one.operands)
            if (region := choose(one)) is not None:
                inner = {} if one.name == CALL else values
                inner.update(_matching(region.arguments, operands))
                # The names in a function are relative to its caller's. Those in any other region are whole.
                copies += copy_operations(region, inner, tags + one.tags if one.name == CALL else tags)
                values.update(_matching(one.results, [inner.get(value, value) for value in region.returned]))
                continue
            regions = tuple(copy_region(one, region, values, tags) for region in one.regions)
            results = _new_values(one.results)
            values.update(zip(one.results, results, strict=True))
            attributes = {k: v for k, v in one.attributes.items() if keeps_shardings or not k.endswith(".sharding")}
            copies.append(Operation(one.name, operands, results, attributes, regions, one.constant, tags + one.tags))
        return copies

    return tidied(dataclasses.replace(program, main=copy_block(program.main, {}, "")))


def _matching(old: Iterable[Value], new: Iterable[Value]) -> dict[Value, Value]:
    """Pairs the values whose types agree. At the edge of a `shard_map` they may not: that makes an input."""
    return {one: other if one.type == other.type else Value(one.type) for one, other in zip(old, new, strict=False)}
