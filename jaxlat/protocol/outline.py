"""An outline holds what is needed to say how two programs differ, in the user's terms.

It has names, lines, counts and short digests, and never a value or a source text. Reports save it, so a field may be
added, with a default, but never changed.
"""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass, field
from typing import Literal

from jaxlat.protocol import wire
from jaxlat.protocol.records import Location

StatementKind = Literal["", "loop", "branch", "definition", "inert"]
"""An inert statement, such as a `print` or an `assert`, cannot change a program."""
_LARGEST = 50_000_000


@dataclass(frozen=True)
class Statement:
    """One statement of the user's source. A compound statement stands for its header alone."""

    file: str
    line: int
    scope: str
    """The functions and classes around it, joined by dots."""
    kind: StatementKind
    text: int
    """This digest ignores only comments and layout."""
    form: int
    """This digest also ignores names, floats and strings. An edit of those alone seldom changes a program's size."""
    literals: int = 0
    """This digests only its numbers and strings."""
    row_texts: tuple[int, ...] = ()
    row_forms: tuple[int, ...] = ()
    """If it has several lines, these are the `text` and the `form` of each."""
    around: tuple[int, ...] = ()
    """The first lines of the loops, branches and definitions that hold it, outermost first."""
    sets: tuple[int, ...] = ()
    reads: tuple[int, ...] = ()
    """These two hold the digests of variables, as `name_digest` gives them."""
    local: tuple[int, ...] = ()
    """These are the parameters, and the variables of a function, among `sets`. No other function can read them."""
    known_as: tuple[int, ...] = ()
    """For a definition, these are the names by which other statements use it."""
    unordered: bool = False
    """Whether it makes a collection whose order can change from run to run, such as a set."""


@dataclass(frozen=True)
class Chain:
    """The equations to which one chain of the user's lines leads."""

    places: tuple[int, ...]
    """Its lines, outermost first, as indices into `ProgramOutline.places`."""
    operations: int
    unroll: int
    """How many copies of its body a scan at its innermost line gives XLA."""
    kinds: int
    types: int
    values: int
    """These three digest the sets of its primitives, of its results' types, and of its numbers and parameters."""
    order: int
    """This digests the equations in their order, with what each one reads."""


@dataclass(frozen=True)
class ConstantOutline:
    name: str | None
    type: str
    bytes: int
    digest: int
    chain: int
    """The first chain that reads it."""


@dataclass(frozen=True)
class Setting:
    """Something outside the program that decides what XLA makes of it: a version, a flag, an option or the devices."""

    digest: int
    shown: str | None = None
    """Its value, if that cannot be the user's data."""
    at: Location | None = None


@dataclass(frozen=True)
class ProgramOutline:
    name: str
    function: str | None = None
    call: Location | None = None
    places: tuple[Location, ...] = ()
    chains: tuple[Chain, ...] = ()
    """They are in the order of their first equations."""
    constants: tuple[ConstantOutline, ...] = ()
    numbers: dict[str, int] = field(default_factory=dict)
    """A digest of each variable that holds a number, and that the function could see."""
    arguments: dict[str, str] = field(default_factory=dict)
    """The type of each argument. A pytree has the number of its leaves, and a digest of their types."""
    results: int = 0
    """A digest of the results' names."""
    settings: dict[str, Setting] = field(default_factory=dict)
    cache: str | None = None
    """This is `hit`, `stored`, or the reason why the persistent cache did not store it."""
    cache_key: str = ""
    cache_folder: int = 0
    seconds: float = 0.0
    """The time of its compile."""

    @property
    def operations(self) -> int:
        return sum(chain.operations for chain in self.chains)


@dataclass(frozen=True)
class Cost:
    """What one function of a script, or one line that runs op by op, cost in the whole run."""

    name: str
    at: Location | None
    eager: bool
    compiles: int
    seconds: float
    repeat: str | None = None
    repeat_at: Location | None = None
    """These two give the costliest cause of its recompiles, and the line of those calls."""


@dataclass(frozen=True)
class Outline:
    """The outline of a builder's one program, or of a script's run."""

    programs: tuple[ProgramOutline, ...] = ()
    statements: tuple[Statement, ...] = ()
    costs: tuple[Cost, ...] = ()


def digest(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"))


def name_digest(name: str) -> int:
    """Digests the name of a variable. That of an attribute, a keyword or a key is given with a dot before it."""
    return digest(name) & 0xFFFFFF


def pack(outline: Outline) -> str:
    """Returns the outline as a report holds it: one string, so that it does not crowd the report's own fields."""
    return base64.b32encode(zlib.compress(wire.dumps(outline).encode())).decode()


def unpack(text: str | None) -> Outline | None:
    """Returns `None` if there is no outline, or if it is damaged."""
    try:
        return wire.loads(Outline, zlib.decompressobj().decompress(base64.b32decode(text or ""), _LARGEST))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error):
        return None
