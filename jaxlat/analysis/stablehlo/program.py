"""Operations, blocks and programs. None is ever changed: a cut makes new ones."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

CALL, WHILE, CASE, IF = "func.call", "stablehlo.while", "stablehlo.case", "stablehlo.if"
CONSTANT, BROADCAST, SHARD_MAP = "stablehlo.constant", "stablehlo.broadcast_in_dim", "sdy.manual_computation"
CONTROL_FLOW = (CALL, WHILE, CASE, IF)
"""A cut can go inside these. The regions of any other operation, such as a reduction's body, stay whole."""

_TENSOR = re.compile(r"tensor<((?:\d+x)*)(.*)>")


@dataclass(frozen=True, eq=False)
class Value:
    type: str

    @property
    def shape(self) -> tuple[int, ...]:
        found = _TENSOR.fullmatch(self.type)
        return tuple(map(int, found[1].split("x")[:-1])) if found else ()

    @property
    def element(self) -> str:
        """The type of its elements, such as `f32`. What is not an array, such as a token, gives its whole type."""
        found = _TENSOR.fullmatch(self.type)
        return found[2] if found else self.type

    def reshaped(self, shape: tuple[int, ...]) -> "Value":
        if not shape:
            return Value(self.type)
        return Value(f"tensor<{''.join(f'{size}x' for size in shape)}{self.element}>")


@dataclass(frozen=True)
class Constant:
    elements: str = field(repr=False)
    """The text between the brackets of `dense<…>`. It may be the user's data."""
    number: int | None = None
    """Equal constants share a number, which picks the made-up values that stand in. A plain 0 or 1 needs none."""

    @property
    def is_splat(self) -> bool:
        return not self.elements.startswith(("[", '"'))


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)
    """Each attribute's value, as MLIR prints it. One that is only a flag has an empty value."""
    regions: tuple["Block", ...] = ()
    """A call has the body of its function here. Calls of one function share that block."""
    constant: Constant | None = None
    tags: str = ""
    """The tags that the profiler has put in its name, which lead to a line of the user's. They are never written."""

    def inputs(self) -> Iterator[Value]:
        """Yields its operands, and the values from outside that its regions use."""
        yield from self.operands
        for region in self.regions:
            yield from region.free


@dataclass(frozen=True, eq=False)
class Block:
    arguments: tuple[Value, ...]
    operations: tuple[Operation, ...]
    returned: tuple[Value, ...]

    @functools.cached_property
    def computed(self) -> frozenset[Value]:
        return frozenset(result for operation in self.operations for result in operation.results)

    @functools.cached_property
    def free(self) -> tuple[Value, ...]:
        """The values that it uses and does not define, in the order of their first use."""
        used = [*(value for operation in self.operations for value in operation.inputs()), *self.returned]
        defined = self.computed.union(self.arguments)
        return tuple(dict.fromkeys(value for value in used if value not in defined))


@dataclass(frozen=True)
class Program:
    main: Block
    """It has no arguments of its own. Any value that no operation computes is an input of the program."""
    devices: int = 1
    meshes: dict[str, str] = field(default_factory=dict)
    shardings: dict[Value, dict[str, str]] = field(default_factory=dict)
    """The attributes of each input that is sharded."""
    revealed: frozenset[int] = frozenset()
    """The numbers of the constants that are written with their own values."""

    def operations(self, inside: tuple[str, ...] | None = None) -> list[Operation]:
        """Lists the operations as the text has them, each after those that it holds. A function's are listed once.

        With `inside`, only the regions of those kinds of operation are entered.
        """
        found: list[Operation] = []
        seen: set[Block] = set()

        def visit(block: Block) -> None:
            if block not in seen:
                seen.add(block)
                for operation in block.operations:
                    for region in operation.regions if inside is None or operation.name in inside else ():
                        visit(region)
                    found.append(operation)

        visit(self.main)
        return found

    @functools.cached_property
    def size(self) -> int:
        return len(self.operations())

    def private_constants(self) -> dict[int, Operation]:
        """Returns the first use of each constant that may be the user's, by its number."""
        numbered = ((one.constant.number, one) for one in reversed(self.operations()) if one.constant)
        return {number: operation for number, operation in numbered if number is not None}
