"""The half of a profile that needs the user's process: equations, tracing and lowering, by site."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jaxlat.jax_compat import internals
from jaxlat.protocol.profile import Capture, Inputs, Profile, SiteFigures
from jaxlat.worker.profiling import constants
from jaxlat.worker.profiling.call_tree import CallTree
from jaxlat.worker.profiling.equations import Equations, Tally
from jaxlat.worker.profiling.sites import NNX_MARK, Caller, Site, Sites
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.profiling.stack_sampler import StackSampler
from jaxlat.worker.profiling.steps import Steps
from jaxlat.worker.profiling.tables import Tables


@dataclass
class _Seconds:
    trace: float = 0.0
    import_seconds: float = 0.0
    lower: float = 0.0


class PythonSide:
    def __init__(self, tree: CallTree, text: Callable[[str], SourceText]) -> None:
        self.steps = Steps()
        self.arrays: dict[int, Any] = {}
        """The arrays that the program captures."""
        self._tree, self._tables = tree, Tables(text)
        self._equations: Equations | None = None
        self._seconds: dict[Site, _Seconds] = defaultdict(_Seconds)
        self._tallies: dict[Site, Tally] = {}
        self._constants: dict[Site, tuple[float, int | None]] = {}
        self._captures: tuple[Capture, ...] = ()
        self._inputs = Inputs()
        self._lock = threading.Lock()
        """In a script, the sampling thread may ask for the profile just as lowering ends."""

    def add_tracing(self, sampler: StackSampler) -> None:
        for (position, backward), seconds in list(sampler.seconds.items()):
            spent = self._seconds[Site(self.steps.of(position), backward=backward)]
            spent.trace += seconds
            if position.function and position.function.importer:
                spent.import_seconds += seconds

    def add_lowering(self, sampler: StackSampler) -> None:
        with self._lock:
            for (position, _), seconds in list(sampler.seconds.items()):
                self._seconds[Site(self.steps.of(position))].lower += seconds

    def read(self, jaxpr: Any, variables: constants.Variables) -> Equations:
        equations = self._equations = Equations(jaxpr, Sites(self._tree, self.steps))
        followed = constants.Constants(equations)
        self._captures, numbers = variables.captures(followed.arrays)
        self._tallies, self.arrays = equations.by_site, followed.arrays
        self._constants = {s: (n, numbers.get(followed.sources[s])) for s, n in followed.foldable.items()}
        shapes = [getattr(variable.aval, "shape", ()) for variable in internals.open_jaxpr(jaxpr).invars]
        self._inputs = Inputs(leaves=len(shapes), scalars=shapes.count(()), shapes=len(set(shapes)))
        return equations

    def profile(self) -> Profile:
        with self._lock:
            return self._profile()

    def _profile(self) -> Profile:
        ranked = sorted(self._seconds.keys() | self._tallies.keys(), key=self._weight, reverse=True)
        sites = tuple(map(self._figures, ranked))
        return Profile(
            frames=tuple(self._tables.frames),
            steps=tuple(self._tables.steps),
            sites=sites,
            inputs=self._inputs,
            captures=self._captures,
            sources=self._tables.excerpts(),
            derivative_loops=self._tables.derivative_loops(),
            checkify=self._tables.checkify(),
            routes=tuple(self._routes({site: number for number, site in enumerate(ranked)})),
        )

    def _routes(self, places: dict[Site, int]) -> Iterator[tuple[int, int, int, int]]:
        if self._equations is None:
            return
        callers: dict[Caller | None, int] = {self._equations.sites.top: 0}
        for caller, origin, site, inner in self._equations.routes:
            outer, following = (callers.setdefault(one, len(callers)) for one in (caller, inner))
            yield outer, self._equations.tags[origin], places[site], following

    def _weight(self, site: Site) -> float:
        tally = self._tallies.get(site)
        return self._seconds[site].trace + (1e-4 * tally.operations if tally else 0.0)

    def _figures(self, site: Site) -> SiteFigures:
        tally = self._tallies.get(site) or Tally()
        foldable, capture = self._constants.get(site, (0.0, None))
        return SiteFigures(
            step=self._tables.number(site.node),
            module=site.module.removeprefix(NNX_MARK),
            backward=site.backward,
            derivatives=site.derivatives,
            equations=tally.equations,
            operations=tally.operations,
            pieces=tally.pieces,
            convolution=tally.convolution,
            depths_from=tuple(tally.depths_from.items()),
            check=site.check,
            foldable=foldable,
            capture=capture,
            **tally.repeats._asdict(),
            **vars(self._seconds[site]),
        )


def of_unfinished_trace(tree: CallTree, text: Callable[[str], SourceText], sampler: StackSampler) -> Profile:
    """Returns the profile of a trace as far as it has got. It has seconds, but no equations."""
    python = PythonSide(tree, text)
    python.add_tracing(sampler)
    return python.profile()
