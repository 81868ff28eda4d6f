"""Take all that is the user's own out of a program. Only what is known to be safe stays.

What stays is the operations, with their types, shapes and indices. Locations and functions' names were never read.
"""

import dataclasses
import re

from jaxlat.analysis.stablehlo import cuts
from jaxlat.analysis.stablehlo.program import CALL, CONSTANT, SHARD_MAP, Block, Constant, Operation, Program, Value
from jaxlat.analysis.stablehlo.reading import STRING

_DIALECTS = ("stablehlo.", "chlo.", "sdy.", CALL)
_TALK_TO_THE_HOST = ("stablehlo.send", "stablehlo.recv", "stablehlo.infeed", "stablehlo.outfeed")
_OWN_TARGETS = re.compile(
    r'"(lapack_[sdcz](potrf|getrf|geqrf|geqp3|orgqr|ungqr|gesdd|gesvd|syevd|heevd|geev|gees|gehrd|sytrd|hetrd|trsm|gtsv)'
    r"_ffi|(cu|hip)solver_(getrf|geqrf|orgqr|potrf|syevd|syrk|gesvd|gesvdj|sytrd)_ffi|cu_lu_pivots_to_permutation"
    r'|cu_threefry2x32_ffi|Sharding|SPMDFullToShardShape|SPMDShardToFullShape|mhlo\.(topk|erf|tan))"'
)
"""These are the custom calls that any installation of JAX has. Any other may be a kernel of the user's."""
_SHARDINGS = ("sdy.sharding", "mhlo.sharding")
_ABOUT_MESHES = ("#sdy", "#stablehlo.replica_group_mesh_axes<")
"""The only names in an attribute that starts so are those of meshes and their axes."""
_KEPT_EXTRAS = (*_SHARDINGS, "mhlo.backend_config", "mhlo.attributes")
"""An attribute with a dot in its name is an optional remark, and any but these is dropped."""
_NUMBERS_AND_KEYWORDS = re.compile(r'""|(?!.*\d\.\d)[\w\s#.,:=<>\[\](){}-]*')
"""This has no quotes, symbols or fractions, so it is MLIR's own words and whole numbers."""
_PLAIN_SHARDING = re.compile(r'"(devices?|replicated|manual|maximal|last_tile_dims?|_replicate|[\d\s{}\[\](),=<T])*"')
_NAME = re.compile(rf"(@?)({STRING}|(?<=@)[\w$.]+)")
_PLAIN_NUMBERS = {"", "true", "false", "0", "1", "-1", "0.000000e+00", "-0.000000e+00", "1.000000e+00", "-1.000000e+00"}
_LIMITS = {
    "f16": ("0x7C00", "0xFC00", "0x7E00"),
    "bf16": ("0x7F80", "0xFF80", "0x7FC0"),
    "f32": ("0x7F800000", "0xFF800000", "0x7FC00000"),
    "f64": ("0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"),
    **{f"i{bits}": (str(2 ** (bits - 1) - 1), str(-(2 ** (bits - 1)))) for bits in (32, 64)},
    **{f"ui{bits}": (str(2**bits - 1),) for bits in (32, 64)},
}
"""Infinities, NaN and the ends of an integer's range, as MLIR prints them."""


def anonymous(program: Program) -> tuple[Program, list[Operation]]:
    """Returns the program as it may be posted, and the operations that had to go. Their results become inputs."""
    cleaner = _Cleaner()
    main = cleaner.block(cuts.without_dead_code(program).main)
    shardings = {
        value: {name: cleaner.renamed(name, text) for name, text in attributes.items() if _is_sharding(name, text)}
        for value, attributes in program.shardings.items()
    }
    meshes = {cleaner.alias("@", name): cleaner.renamed("", mesh) for name, mesh in program.meshes.items()}
    cleaned = cuts.tidied(Program(main, program.devices, meshes, shardings))
    # The body of a `shard_map` cannot use an input of the program, which is what a removed operation's result is.
    can_stay_sharded = not any(one.name == SHARD_MAP and one.regions[0].free for one in cleaned.operations())
    return cleaned if program.devices > 1 and can_stay_sharded else cuts.on_one_device(cleaned), cleaner.removed


def _is_sharding(name: str, text: str) -> bool:
    return name == "sdy.sharding" or (name == "mhlo.sharding" and bool(_PLAIN_SHARDING.fullmatch(text)))


class _Cleaner:
    def __init__(self) -> None:
        self.removed: list[Operation] = []
        self._blocks: dict[Block, Block] = {}
        self._aliases: dict[tuple[str, str], str] = {}
        self._numbers: dict[tuple[str, str], int] = {}

    def block(self, block: Block) -> Block:
        if block not in self._blocks:
            operations = tuple(filter(None, map(self._operation, block.operations)))
            self._blocks[block] = Block(block.arguments, operations, block.returned)
        return self._blocks[block]

    def _operation(self, operation: Operation) -> Operation | None:
        attributes = self._attributes(operation)
        if attributes is None:
            self.removed.append(operation)
            return None
        constant = operation.constant and self._numbered(operation.constant, operation.results[0])
        regions = tuple(map(self.block, operation.regions))
        return dataclasses.replace(operation, attributes=attributes, regions=regions, constant=constant)

    def _attributes(self, operation: Operation) -> dict[str, str] | None:
        """Returns the attributes that may be posted, or `None` if the operation needs one that may not."""
        if not operation.name.startswith(_DIALECTS) or operation.name in _TALK_TO_THE_HOST:
            return None
        if operation.name == CONSTANT:
            return {} if operation.constant else None  # A very large one was not written out.
        kept = {}
        for name, text in operation.attributes.items():
            if name == "result_accuracy" or ("." in name and name not in _KEPT_EXTRAS):
                continue
            if _is_sharding(name, text) or text.startswith(_ABOUT_MESHES):
                kept[name] = self.renamed(name, text)
            elif (_OWN_TARGETS if name == "call_target_name" else _NUMBERS_AND_KEYWORDS).fullmatch(text):
                kept[name] = text
            else:
                return None
        return kept

    def renamed(self, attribute: str, text: str) -> str:
        """Renames the meshes and axes in a sharding."""
        if attribute == "mhlo.sharding":
            return text

        def replacement(found: re.Match[str]) -> str:
            alias = self.alias(found[1], found[2].strip('"'))
            return f"@{alias}" if found[1] else f'"{alias}"'

        return _NAME.sub(replacement, text)

    def alias(self, sigil: str, name: str) -> str:
        return self._aliases.setdefault((sigil, name), f"{'mesh' if sigil else 'axis'}{len(self._aliases)}")

    def _numbered(self, constant: Constant, result: Value) -> Constant:
        """Numbers the constants in the order in which they appear, so that a number says nothing of a value."""
        parts = constant.elements.strip("()").split(",") if constant.is_splat else None
        if parts and all(part in _PLAIN_NUMBERS or part in _LIMITS.get(result.element, ()) for part in parts):
            return constant
        key = result.element, constant.elements
        return Constant(constant.elements, self._numbers.setdefault(key, len(self._numbers)))
