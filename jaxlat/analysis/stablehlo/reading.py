"""Read a module from MLIR's generic form.

An operation has a line to itself, unless it has regions. Then their lines come between its head and its tail:

    %3:2 = "stablehlo.while"(%1, %2) <{properties}> ({
    ^bb0(%arg0: tensor<i32> loc(#loc1), …):
      …
    }, {
      …
    }) {attributes} : (operand types) -> (result types) loc(#loc2)
"""

import re
from collections.abc import Iterator

from jaxlat.analysis.stablehlo.program import CALL, CONSTANT, Block, Constant, Operation, Program, Value
from jaxlat.compiles.site_index import TAG

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_PUNCTUATION = re.compile(STRING + r"|->|[][(){}<>, ]")
_HEAD = re.compile(r'(?:(%[\w$.-]+)(?::\d+)? = )?"([\w.]+)"\(([^)]*)\) ')
_ALIAS = re.compile(rf"#(loc\d*) = loc\(({STRING})\(#(loc\d*)\)\)")
_LAST_ALIAS = re.compile(r"loc\(#(loc\d*)\)$")
_FUNCTION, _MESH, _COMPOSITE = "func.func", "sdy.mesh", "stablehlo.composite"


def read(text: str) -> Program:
    lines = [line.strip() for line in text.split("\n")]
    (module,) = _Reader(lines).block().operations
    members = module.regions[0].operations
    functions = {_symbol(one.attributes["sym_name"]): one for one in members if one.name == _FUNCTION}
    main = _Linker(functions).function("main")
    given = split(functions["main"].attributes.get("arg_attrs", "[]")[1:-1])
    return Program(
        Block((), main.operations, main.returned),
        devices=int(module.attributes.get("mhlo.num_partitions", "1").partition(" ")[0]),
        meshes={_symbol(one.attributes["sym_name"]): one.attributes["mesh"] for one in members if one.name == _MESH},
        shardings={value: _entries(text) for value, text in zip(main.arguments, given, strict=False)},
    )


def split(text: str, at: str = ",") -> list[str]:
    """Splits a text wherever `at` stands outside all brackets and strings."""
    parts, depth, start = [], 0, 0
    for found in _PUNCTUATION.finditer(text):
        if found[0] in "([{<":
            depth += 1
        elif found[0] in ")]}>":
            depth -= 1
        elif found[0] == at and not depth:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _entries(dictionary: str) -> dict[str, str]:
    """Reads `{name = value, flag}`."""
    pairs = (split(entry, " ") for entry in split(dictionary[1:-1]))
    return {name: " ".join(rest[1:]) for name, *rest in pairs}


def _symbol(text: str) -> str:
    return text.removeprefix("@").strip('"')


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self._names = {found[1]: (found[2], found[3]) for found in map(_ALIAS.fullmatch, lines) if found}
        self._lines: Iterator[str] = (line for line in lines if line and not line.startswith("#"))
        self._values: dict[str, Value] = {}
        self._closing = ""

    def block(self) -> Block:
        """Reads up to the line that closes the block, and leaves that line in `_closing`."""
        arguments: list[Value] = []
        operations: list[Operation] = []
        for line in self._lines:
            if line.startswith("}"):
                self._closing = line
                break
            if line.startswith("^"):
                declared = (split(one, " ") for one in split(line.partition("(")[2][:-2]))
                arguments = [self._define(name[:-1], kind) for name, kind, *_ in declared]
            else:
                operations.append(self._operation(line))
        returned = operations.pop().operands if operations and operations[-1].name.endswith(".return") else ()
        return Block(tuple(arguments), tuple(operations), returned)

    def _operation(self, line: str) -> Operation:
        head = _HEAD.match(line)
        if head is None:
            raise ValueError("a line of the module is not in MLIR's generic form")
        operands = tuple(self._values[name] for name in split(head[3]))
        rest, regions = line[head.end() :], []
        if rest.endswith("({"):
            regions.append(self.block())
            while self._closing == "}, {":
                regions.append(self.block())
            rest = rest.removesuffix("({") + self._closing.removeprefix("})")
        words = split(rest, " ")
        attributes: dict[str, str] = {}
        for dictionary in words[: words.index(":")]:
            attributes |= _entries(dictionary[1:-1] if dictionary.startswith("<") else dictionary)
        returns = words[words.index("->") + 1]
        kinds = split(returns[1:-1]) if returns.startswith("(") else [returns]
        names = [head[1]] if len(kinds) == 1 else [f"{head[1]}#{place}" for place in range(len(kinds))]
        results = tuple(map(self._define, names, kinds))
        constant = None
        if head[2] == CONSTANT and attributes["value"].startswith("dense<"):
            constant = Constant(attributes.pop("value").rpartition("> : ")[0].removeprefix("dense<"))
        return Operation(head[2], operands, results, attributes, tuple(regions), constant, self._tags(words[-1]))

    def _define(self, name: str, kind: str) -> Value:
        self._values[name] = Value(kind)
        return self._values[name]

    def _tags(self, location: str) -> str:
        """Returns the tags in an operation's name. JAX may wrap that name in another, which gives its primitive."""
        found = _LAST_ALIAS.match(location)
        alias, tags = found[1] if found else "", ""
        while alias in self._names and not tags:
            name, alias = self._names[alias]
            tags = "".join(tag[0] for tag in TAG.finditer(name))
        return tags


class _Linker:
    """Puts each function's body into the operations that call it."""

    def __init__(self, functions: dict[str, Operation]) -> None:
        self._functions = functions
        self._linked: dict[str, Block] = {}

    def function(self, name: str) -> Block:
        if name not in self._linked:
            self._linked[name] = self._block(self._functions[name].regions[0])
        return self._linked[name]

    def _block(self, block: Block) -> Block:
        return Block(block.arguments, tuple(map(self._operation, block.operations)), block.returned)

    def _operation(self, one: Operation) -> Operation:
        if one.name in (CALL, _COMPOSITE):  # XLA compiles a composite as a call of its decomposition.
            callee = self.function(_symbol(one.attributes["callee" if one.name == CALL else "decomposition"]))
            return Operation(CALL, one.operands, one.results, regions=(callee,), tags=one.tags)
        regions = tuple(map(self._block, one.regions))
        return Operation(one.name, one.operands, one.results, one.attributes, regions, one.constant, one.tags)
