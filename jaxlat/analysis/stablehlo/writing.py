"""Write a program in MLIR's generic form. Functions and values are numbered, and there are no locations."""

import functools
import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator

from jaxlat.analysis.stablehlo.program import CALL, SHARD_MAP, Block, Operation, Program, Value

_INTEGER = re.compile(r"[su]?i(\d+)")
_DIFFERENT_ELEMENTS = 7


def write(program: Program) -> str:
    writer = _Writer(program)
    writer.function("main", program.main)
    meshes = (
        f'"sdy.mesh"() {{mesh = {mesh}, sym_name = "{name}"}} : () -> ()' for name, mesh in program.meshes.items()
    )
    counts = f"mhlo.num_partitions = {program.devices} : i32, mhlo.num_replicas = 1 : i32"
    return "\n".join([f"module @reproducer attributes {{{counts}}} {{", *meshes, *reversed(writer.functions), "}\n"])


class _Writer:
    def __init__(self, program: Program) -> None:
        self.functions: list[str] = []
        self._program = program
        self._callees: dict[Block, str] = {}
        self._numbers = itertools.count()

    def function(self, name: str, body: Block) -> None:
        """Writes a function. A value that a cut has left undefined in it becomes one more parameter."""
        names: dict[Value, str] = {}
        parameters = [
            self._declared(value, names) + _dictionary(self._program.shardings.get(value, {}) if name == "main" else {})
            for value in (*body.arguments, *body.free)
        ]
        visibility = "public" if name == "main" else "private"
        head = f"func.func {visibility} @{name}({', '.join(parameters)}) -> ({_types(body.returned)}) {{"
        self.functions.append("\n".join([head, *self._lines(body, "func.return", names), "}"]))

    def _declared(self, value: Value, names: dict[Value, str]) -> str:
        names[value] = f"%v{next(self._numbers)}"
        return f"{names[value]}: {value.type}"

    def _lines(self, block: Block, terminator: str, names: dict[Value, str]) -> Iterator[str]:
        for operation in (*block.operations, Operation(terminator, block.returned)):
            yield self._operation(operation, names)

    def _operation(self, operation: Operation, names: dict[Value, str]) -> str:
        operands, attributes, regions = operation.operands, operation.attributes, ""
        if operation.name == CALL:
            operands += operation.regions[0].free
            attributes = {"callee": f"@{self._callee(operation.regions[0])}"}
        elif operation.regions:
            terminator = "sdy.return" if operation.name == SHARD_MAP else "stablehlo.return"
            regions = f" ({', '.join(self._region(block, terminator, names) for block in operation.regions)})"
        elif operation.constant is not None:
            attributes = {"value": f"dense<{self._elements(operation)}> : {operation.results[0].type}"}
        used = ", ".join(names[value] for value in operands)
        names.update({value: f"%v{next(self._numbers)}" for value in operation.results})
        defined = f"{', '.join(names[value] for value in operation.results)} = " if operation.results else ""
        signature = f"({_types(operands)}) -> ({_types(operation.results)})"
        return f'{defined}"{operation.name}"({used}){regions}{_dictionary(attributes)} : {signature}'

    def _region(self, block: Block, terminator: str, names: dict[Value, str]) -> str:
        head = f"^bb0({', '.join(self._declared(value, names) for value in block.arguments)}):"
        return "\n".join(["{", head, *self._lines(block, terminator, names), "}"])

    def _callee(self, body: Block) -> str:
        if body not in self._callees:
            self._callees[body] = f"f{len(self._callees)}"
            self.function(self._callees[body], body)
        return self._callees[body]

    def _elements(self, operation: Operation) -> str:
        constant, (result,) = operation.constant, operation.results
        assert constant is not None
        if constant.number is None or constant.number in self._program.revealed:
            return constant.elements
        if constant.is_splat:
            return _made_up_element(result.element, constant.number)
        return _made_up_array(result.element, result.shape, constant.number)


def _types(values: Iterable[Value]) -> str:
    return ", ".join(value.type for value in values)


def _dictionary(attributes: dict[str, str]) -> str:
    entries = ", ".join(f"{name} = {value}" if value else name for name, value in attributes.items())
    return f" {{{entries}}}" if entries else ""


def _made_up_element(element: str, number: int) -> str:
    """Returns a small positive number. It is not 0 or 1, which XLA would simplify away."""
    if element == "i1":
        return ("true", "false")[number % 2]
    if integer := _INTEGER.fullmatch(element):
        return str((2 + number) % 2 ** (int(integer[1]) - 1))
    real = f"{1.125 + number / 4:.3f}"
    return f"({real},{real})" if element.startswith("complex") else real


@functools.lru_cache(32)
def _made_up_array(element: str, shape: tuple[int, ...], number: int) -> str:
    choices = [_made_up_element(element, choice) for choice in range(_DIFFERENT_ELEMENTS)]
    rows = random.Random(number).choices(choices, k=math.prod(shape))
    for size in reversed(shape):
        rows = [f"[{','.join(rows[start : start + size])}]" for start in range(0, len(rows), size)]
    return rows[0]
