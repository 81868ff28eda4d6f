"""Take operations to the user's lines: to choose the first cuts from what `explain` knows, and to say what is left."""

from collections import Counter
from collections.abc import Iterator

from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.analysis.profile.slow_part import SlowPart
from jaxlat.analysis.stablehlo import cuts
from jaxlat.analysis.stablehlo.program import CONTROL_FLOW, Operation, Program, Value
from jaxlat.compiles.site_index import SiteIndex
from jaxlat.protocol.profile import FOLDING, Profile
from jaxlat.protocol.records import Location, place_of
from jaxlat.schema.shrink import LineLeft, NeededConstant

_NEAR = 3
"""XLA may have fused the suspects with the operations that are this many steps away."""
_LEAST_SHARE, _NOTABLE_SHARE = 0.05, 0.25


def first_cuts(program: Program, profile: Profile, part: SlowPart) -> Iterator[Program]:
    """Yields the suspects alone, and then with their neighbours. XLA does not say what most passes are slow on."""
    index, operations = SiteIndex(profile), program.operations(CONTROL_FLOW)
    sites = _sites(profile, index, part)
    chosen = {operation for operation in operations if sites.intersection(index.sites_of(operation.tags))}
    if not chosen:
        return
    yield cuts.keeping(program, _with_constants(operations, chosen))
    for _ in range(_NEAR):
        values = {value for one in chosen for value in (*one.operands, *one.results)}
        # A constant may be shared with the whole program, and so makes no neighbours.
        values -= {value for one in operations if one.constant for value in one.results}
        chosen |= {one for one in operations if values.intersection((*one.operands, *one.results))}
    yield cuts.keeping(program, _with_constants(operations, chosen))


def _sites(profile: Profile, index: SiteIndex, part: SlowPart) -> set[int]:
    if part.name == FOLDING:
        # What XLA folds may be an instruction of its own making, which has no site.
        has_times = sum(site.folding for site in profile.sites) > part.seconds / 2
        weights = [site.folding if has_times else site.foldable for site in profile.sites]
    else:
        lines = {Location(kernel.file, kernel.line) for kernel in part.kernels if kernel.file and kernel.line}
        weights = [site.kernels if index.line(number) in lines else 0.0 for number, site in enumerate(profile.sites)]
    least = _LEAST_SHARE * sum(weights)
    return {number for number, weight in enumerate(weights) if weight and weight >= least}


def _with_constants(operations: list[Operation], chosen: set[Operation]) -> set[Operation]:
    """Adds whatever computes the chosen operations' inputs from constants. XLA cannot fold an argument."""
    constant: set[Value] = set()
    for operation in operations:
        if constant.issuperset(operation.inputs()):
            constant.update(operation.results)
    kept = set(chosen)
    needed: set[Value] = set()
    for operation in reversed(operations):
        if operation in chosen or (needed.intersection(operation.results) and constant.issuperset(operation.results)):
            kept.add(operation)
            needed.update(operation.inputs())
    return kept


def lines_left(program: Program, profile: Profile) -> list[LineLeft]:
    """Counts the operations that each line has left. A constant is left out, because many lines may share it."""
    index = SiteIndex(profile)
    counts = Counter(filter(None, (_line_of(one, index) for one in program.operations() if not one.constant)))
    return [LineLeft(file=at.file, line=at.line, operations=count) for at, count in counts.most_common()]


def jax_functions(program: Program, shares: Attribution) -> list[str]:
    """Returns the functions of JAX's that most of the operations come from. Those names are safe to post."""
    index = SiteIndex(shares.profile)
    sites = [site for one in program.operations() for site in index.sites_of(one.tags)]
    counts = Counter(shares.sites[site].entry() for site in sites)
    return [name for name, count in counts.most_common() if name and count >= _NOTABLE_SHARE * len(sites)]


def needed_constants(program: Program, profile: Profile) -> list[NeededConstant]:
    """Describes the constants that the program has with their own values."""
    index, operations, found = SiteIndex(profile), program.operations(), []
    first_users = {value: one for one in reversed(operations) for value in one.operands}
    for number, constant in sorted(program.private_constants().items()):
        if number in program.revealed:
            (value,) = constant.results
            line = _line_of(first_users.get(value, constant), index)
            found.append(NeededConstant(type=f"{value.element}[{','.join(map(str, value.shape))}]", **place_of(line)))
    return found


def _line_of(operation: Operation, index: SiteIndex) -> Location | None:
    return next(map(index.line, index.sites_of(operation.tags)), None)
