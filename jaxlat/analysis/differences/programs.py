"""Compare two outlines of one program."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from jaxlat.analysis.differences.sources import Edit, Matching, Source
from jaxlat.host.cells import format_location
from jaxlat.notation.units import format_bytes, plural
from jaxlat.protocol.outline import Chain, ConstantOutline, ProgramOutline, name_digest
from jaxlat.protocol.records import Location

Kind = Literal["size", "types", "constant", "number", "order", "names", "setting", "compiles"]
Path = tuple[int, ...]
"""A chain of statements of the new side. One that only the old side has is given a negative index."""
_BYTES_AN_OPERATION = 50_000
"""A constant of this size takes about as long to carry as an operation takes to compile."""
_SHARE_FOR_TYPES = 0.1
"""Other shapes make an operation cost this much more, as a rule."""


@dataclass(frozen=True)
class Change:
    kind: Kind
    message: str
    at: Location | None = None
    is_edit: bool = False
    """Whether `at` is an edit that explains it."""
    weight: float = 0.0
    """The work that it adds, in operations."""
    subject: str | None = None
    """The variable or the setting that has changed."""
    unordered: Location | None = None
    """For a change of order, this is a line that makes a set or the like."""


@dataclass
class _Work:
    """All the chains of one program that go through the same statements."""

    at: Location | None
    chains: list[Chain] = field(default_factory=list)

    @property
    def operations(self) -> int:
        return sum(chain.operations for chain in self.chains)

    @property
    def unroll(self) -> int:
        return max(chain.unroll for chain in self.chains)

    def digests(self, name: str) -> set[int]:
        return {getattr(chain, name) for chain in self.chains}


def changes(old: ProgramOutline, new: ProgramOutline, matching: Matching) -> list[Change]:
    """Returns the differences, with the one that adds the most work first."""
    found = list(_Comparison(old, new, matching).changes())
    return sorted(found, key=lambda change: -change.weight)


def _path(program: ProgramOutline, chain: Chain, source: Source) -> list[int]:
    """Returns a chain's statements. A comprehension or a lambda would repeat the statement that holds it."""
    statements = [index for place in chain.places if (index := source.at(program.places[place])) is not None]
    return [index for number, index in enumerate(statements) if statements[number - 1 : number] != [index]]


class _Comparison:
    def __init__(self, old: ProgramOutline, new: ProgramOutline, matching: Matching) -> None:
        self._old, self._new, self._matching, self._source = old, new, matching, matching.new
        self._paths = [tuple(_path(new, chain, matching.new)) for chain in new.chains]
        earlier = (
            [matching.new_of_old.get(i, -1 - i) for i in _path(old, chain, matching.old)] for chain in old.chains
        )
        self._before, self._now = _by_path(old, list(map(tuple, earlier))), _by_path(new, self._paths)
        self._known = {path[:length] for path in self._before for length in range(len(path) + 1)}
        self._call = [index] if (index := self._source.at(new.call)) is not None else []

    def changes(self) -> Iterator[Change]:
        settings = list(self._settings())
        yield from settings
        found = [*self._sizes(), *self._constants(), *self._types()]
        found += self._numbers(only_if_edited=bool(found))
        # The order of everything shifts with any other change, so it says something only by itself.
        yield from found or ([] if settings else list(self._order()) or self._names())

    # Which statement to blame

    def _statements(self, path: Path) -> list[int]:
        """Returns all that decides what a chain does, innermost first: its statements, and what is around them."""
        every = [index for step in path if step >= 0 for index in (*self._source.around(step), step)]
        return [*reversed(every), *self._call]

    def _loops(self, path: Path) -> list[int]:
        return [index for index in self._statements(path) if self._source.statements[index].kind == "loop"]

    def _edit_behind(self, least: Edit, *candidates: list[int]) -> int | None:
        found = (self._matching.nearest_edit(starts, least) for starts in candidates)
        return next((index for index in found if index is not None), None)

    def _place(self, index: int) -> Location:
        statement = self._source.statements[index]
        return Location(statement.file, statement.line)

    def _blamed(self, change: Change, edit: int | None) -> Change:
        """Moves a change to the edit behind it, and names the line at which it shows."""
        if edit is None:
            return change
        at = self._matching.place(edit)
        if change.at is None or self._source.at(change.at) == edit:
            return dataclasses.replace(change, at=at, is_edit=True)
        there = format_location(change.at.file, change.at.line)
        message = change.message.replace("this loop", f"the loop at {there}").replace("this line", there)
        return dataclasses.replace(change, message=f"after this edit, {message}", at=at, is_edit=True)

    # Operations added and gone

    def _sizes(self) -> Iterator[Change]:
        groups: dict[tuple[int | None, int | None], list[Path]] = defaultdict(list)
        for path in self._now | self._before:
            before, now = self._before.get(path), self._now.get(path)
            differs = not before or not now or before.operations != now.operations
            if differs or (before and now and before.digests("kinds") != now.digests("kinds")):
                anchor, edit = self._cause_of_size(path)
                groups[edit, anchor if edit is None else None].append(path)
        for (edit, _), paths in groups.items():
            yield self._blamed(self._size(paths), edit)

    def _unrolled(self, path: Path) -> Path | None:
        """Returns the start of the path up to a scan whose `unroll` has changed, if it has one."""
        for start in (path[:length] for length in range(1, len(path) + 1)):
            if start in self._before and start in self._now and self._before[start].unroll != self._now[start].unroll:
                return start
        return None

    def _is_repeated(self, path: Path) -> bool:
        """Whether the same operations as before are made another number of times."""
        before, now = self._before.get(path), self._now.get(path)
        return bool(before and now and before.digests("kinds") == now.digests("kinds"))

    def _cause_of_size(self, path: Path) -> tuple[int | None, int | None]:
        """Returns the statement at which a chain's change of size shows, and the edit behind it."""
        living, everything = [step for step in path if step >= 0], self._statements(path)
        if scan := self._unrolled(path):
            return scan[-1], self._edit_behind(Edit.SUBSTANTIAL, [scan[-1]])
        if path not in self._before and path:
            return self._cause_of_new_work(path)
        if self._is_repeated(path):
            loops = self._loops(path)
            anchor = loops[0] if loops else next(iter(living[-1:]), None)
            return anchor, self._edit_behind(Edit.SUBSTANTIAL, loops, everything)
        edit = self._edit_behind(Edit.SUBSTANTIAL, everything)
        if edit is None:
            edit = next((index for index in everything if self._matching.edit(index)), None)
        return next(iter(living[-1:]), None), edit

    def _cause_of_new_work(self, path: Path) -> tuple[int, int | None]:
        """Finds the first statement at which this chain differs from every old chain, and the edit behind that."""
        first = next((n for n in range(len(path)) if path[: n + 1] not in self._known), len(path) - 1)
        around = [index for index in self._source.around(path[first]) if self._matching.edit(index) == Edit.SUBSTANTIAL]
        # If the function that holds the statement is new too, the edit is the line that now calls it.
        is_in_new_function = bool(around) and around[0] not in self._matching.old_of_new
        is_in_new_function &= bool(around) and self._source.statements[around[0]].kind == "definition"
        if is_in_new_function and first and self._matching.edit(path[first - 1]):
            return path[first - 1], path[first - 1]
        starts = [*(index for index in around if self._source.statements[index].kind != "definition"), path[first]]
        edit = next((index for index in starts if self._matching.edit(index) == Edit.SUBSTANTIAL), None)
        if edit is None:
            edit = self._edit_behind(Edit.SUBSTANTIAL, starts, self._statements(path[: first + 1]))
        if edit is None:
            edit = next((step for step in reversed(path[: first + 1]) if self._matching.edit(step)), None)
        return starts[0], edit

    def _size(self, paths: list[Path]) -> Change:
        def operations(side: dict[Path, _Work], path: Path) -> int:
            return side[path].operations if path in side else 0

        before, now = (sum(operations(side, path) for path in paths) for side in (self._before, self._now))
        chief = max(paths, key=lambda path: abs(operations(self._now, path) - operations(self._before, path)))
        anchor, _ = self._cause_of_size(chief)
        at = self._new.call if anchor is None else self._place(anchor)
        counts = f"{plural(now, 'operation')}, in place of {before:,}"
        if scan := self._unrolled(chief):
            copies = self._now[scan].unroll
            how = f"now unrolled {copies:,} times" if copies > 1 else "no longer unrolled"
            message = f"this loop is {how}, which makes {counts}"
        elif anchor is not None and self._source.statements[anchor].kind == "loop":
            message = f"this loop traces {counts}" if before else f"this loop adds {plural(now, 'operation')}"
        elif not before:
            message = f"this line adds {plural(now, 'operation')}"
        elif not now:
            where = "under this line" if anchor is not None else "in this program"
            message = f"{plural(before, 'operation')} {where} {'is' if before == 1 else 'are'} gone"
        else:
            message = f"this line leads to {counts}" if now != before else "this line leads to other operations"
        return Change("size", message, at, weight=now - before)

    # Chains of the same size

    def _differing(self, digest: str) -> list[Path]:
        """Returns the chains that do the same work as before, but differ in this digest, in the program's order."""
        same = (path for path, now in self._now.items() if self._is_repeated(path))
        alike = (path for path in same if self._before[path].operations == self._now[path].operations)
        return [path for path in alike if self._before[path].digests(digest) != self._now[path].digests(digest)]

    def _types(self) -> Iterator[Change]:
        paths = self._differing("types")
        weight = _SHARE_FOR_TYPES * sum(self._now[path].operations for path in paths)
        before, now = self._old.arguments, self._new.arguments
        renamed = len(before) == len(now) and list(before.values()) == list(now.values())
        names = [] if renamed else [name for name in now | before if before.get(name) != now.get(name)]
        if names:
            types = [side.get(names[0], "absent") for side in (before, now)]
            if any("#" in text for text in types):
                types = [text.partition(" #")[0] for text in types]
            how = "has other shapes or types" if types[0] == types[1] else f"is {types[1]}, and was {types[0]}"
            more = f", and {plural(len(names) - 1, 'other argument')} changed too" if names[1:] else ""
            subject = f"the argument `{names[0]}`" if names[0] else "the list of arguments"
            change = Change("types", f"{subject} {how}{more}", self._new.call, weight=weight)
            first = [*self._call, *(self._statements(paths[0]) if paths else ())]
            yield self._blamed(change, self._edit_of_a_type(self._call, first))
        elif paths:  # The later lines only inherit the first one's shapes.
            change = Change("types", "the arrays at this line have other shapes or types", self._now[paths[0]].at)
            edit = self._edit_of_a_type(self._statements(paths[0]))
            yield self._blamed(dataclasses.replace(change, weight=weight), edit)

    def _edit_of_a_type(self, *candidates: list[int]) -> int | None:
        """A size is an integer, but a dtype may be written as a string."""
        edit = self._edit_behind(Edit.SUBSTANTIAL, *candidates)
        return self._edit_behind(Edit.VALUES, *candidates) if edit is None else edit

    def _numbers(self, only_if_edited: bool) -> Iterator[Change]:
        """Beside a change of size or shape, other numbers are to be expected, so one must have its own explanation."""
        changed = [name for name, value in self._new.numbers.items() if self._old.numbers.get(name, value) != value]
        by_digest = {name_digest(form): name for name in changed for form in _forms(name)}
        said: set[object] = set()
        for path in self._differing("values"):
            starts = self._statements(path)
            reads = (
                name for index in self._source.reached_from(starts) for name in self._source.statements[index].reads
            )
            name = next((by_digest[read] for read in reads if read in by_digest), None) if changed else None
            assigning = (
                [index for form in _forms(name) for index in self._source.assignments_to(name_digest(form))]
                if name
                else []
            )
            edit = self._edit_behind(Edit.VALUES, assigning or starts)
            if only_if_edited and (edit is None or self._matching.edit(edit) != Edit.VALUES):
                continue
            if (name, edit) not in said:
                said.add((name, edit))
                message = f"{f'`{name}`' if name else 'a number'} has changed, and this line makes it a constant"
                yield self._blamed(Change("number", message, self._now[path].at, subject=name), edit)

    def _constants(self) -> Iterator[Change]:
        left = Counter((constant.type, constant.digest) for constant in self._old.constants)
        fresh = []
        for constant in self._new.constants:
            left[constant.type, constant.digest] -= 1
            if left[constant.type, constant.digest] < 0:
                fresh.append(constant)
        gone = [constant for constant in self._old.constants if left[constant.type, constant.digest] > 0]
        by_name, by_type = {one.name: one for one in gone if one.name}, {one.type: one for one in gone}
        groups: dict[object, list[tuple[ConstantOutline, ConstantOutline | None]]] = defaultdict(list)
        for constant in fresh:
            before = by_name.get(constant.name or "") or by_type.get(constant.type)
            groups[_root(constant.name) or constant.chain, before is None].append((constant, before))
        for group in groups.values():
            yield self._constant(*group[0], added=sum(now.bytes - (old.bytes if old else 0) for now, old in group))

    def _constant(self, now: ConstantOutline, before: ConstantOutline | None, added: int) -> Change:
        path = self._paths[now.chain] if now.chain < len(self._paths) else ()
        name = f"the constant `{now.name}`" if now.name else f"a constant of type {now.type}"
        if before is None:
            message = f"this line brings {name} into the program, with {format_bytes(added)}"
        elif before.type != now.type:
            message = f"{name}, which this line reads, is {now.type}, and was {before.type}"
        else:
            message = f"{name}, which this line reads, has other values"
        at = self._now[path].at if path in self._now else None
        change = Change("constant", message, at, weight=added / _BYTES_AN_OPERATION, subject=now.name)
        assigning = self._source.assignments_to(name_digest(_root(now.name))) if now.name else []
        least = Edit.SUBSTANTIAL if added else Edit.VALUES
        starts = [assigning] if assigning and before else [assigning, self._statements(path)]
        return self._blamed(change, self._edit_behind(least, *starts))

    def _order(self) -> Iterator[Change]:
        paths = self._differing("order")
        if not paths and list(self._before) != list(self._now):
            paths = [next(now for before, now in zip(self._before, self._now, strict=True) if before != now)]
        for path in paths:
            reached = self._source.reached_from(self._loops(path))
            if (making := next((i for i in reached if self._source.statements[i].unordered), None)) is not None:
                message, at = "this loop makes the same operations in another order", self._place(self._loops(path)[0])
                yield Change("order", message, at, unordered=self._place(making))
                return
        for path in paths[:1]:
            change = Change(
                "order", "the operations at this line, or their operands, are in another order", self._now[path].at
            )
            yield self._blamed(change, self._edit_behind(Edit.NAMES, self._statements(path)))

    def _names(self) -> list[Change]:
        if self._old.name != self._new.name:
            return [Change("names", f"its name is {self._new.name}, and was {self._old.name}", self._new.call)]
        if self._old.results != self._new.results:
            return [Change("names", "its results have other names or keys", self._new.call)]
        return []

    def _settings(self) -> Iterator[Change]:
        before, now = self._old.settings, self._new.settings
        other_release = before.get("jaxlib") != now.get("jaxlib")
        for name in now | before:
            old, new = before.get(name), now.get(name)
            # Another release has other options and defaults, and its version says all of that.
            if (old and new and old.digest == new.digest) or (other_release and name.startswith(("jax_", "JAX"))):
                continue
            if old and new and new.shown is not None:
                message = f"{name} {'are' if name.endswith('devices') else 'is'} {new.shown}, not {old.shown}"
            else:
                message = f"{name} has changed" if old and new else f"{name} is {'now' if new else 'no longer'} given"
            at = new.at if new else None
            statement = self._source.at(at)
            is_edit = statement is not None and self._matching.edit(statement) != Edit.NONE
            yield Change("setting", message, at, is_edit, subject=name)


def _by_path(program: ProgramOutline, paths: list[Path]) -> dict[Path, _Work]:
    found: dict[Path, _Work] = {}
    for chain, path in zip(program.chains, paths, strict=True):
        at = program.places[chain.places[-1]] if chain.places else program.call
        found.setdefault(path, _Work(at)).chains.append(chain)
    return found


def _root(name: str | None) -> str:
    """Returns the variable that holds a part such as `model.layers[0]`."""
    return (name or "").partition("[")[0].partition(".")[0]


def _forms(name: str) -> list[str]:
    """Returns the names by which a statement can read `rate`, `args.rate` or `config['rate']`."""
    last = name.replace("['", ".").removesuffix("']").rpartition(".")[2]
    return [name, f".{last}"] if last == name else [f".{last}"]
