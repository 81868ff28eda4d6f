"""Find an interpreter in which the built-in workloads run.

They need Flax and Optax. jaxlat does not depend on those, because pip would replace a project's JAX to satisfy them.
And the newest Flax does not always import on the newest JAX, whatever its metadata says.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlat.errors import Unavailable
from jaxlat.measure.control import Observer, Stop
from jaxlat.measure.processes import probes
from jaxlat.protocol.features import Probed

if TYPE_CHECKING:
    from jaxlat.measure.environments.releases import Releases

_TESTED = Path(__file__).with_name("tested.txt")
_ISOLATED = (("PYTHONPATH", ""),)


@dataclass(frozen=True)
class WorkloadPython:
    python: str
    substitution: str | None = None
    """What to tell the user, if its JAX is not the release that they have installed."""


def tested_versions() -> dict[str, str]:
    """Returns the version of each package that is known to work with the others on this Python."""
    from packaging.requirements import Requirement

    pins = [Requirement(line) for line in _TESTED.read_text().splitlines() if not line.startswith("#")]
    return {pin.name: next(iter(pin.specifier)).version for pin in pins if not pin.marker or pin.marker.evaluate()}


class Workloads:
    def __init__(
        self, releases: Callable[[], "Releases"], observer: Observer, stop: Stop, note: Callable[[str], None]
    ) -> None:
        self._releases, self._stop, self._note = releases, stop, note
        self._keep_waiting = probes.shown(observer, stop)
        self._found: dict[str | None, WorkloadPython | Unavailable] = {}
        self._problems: dict[str, str | None] = {}

    def interpreter(self, device: str | None) -> WorkloadPython:
        """Returns jaxlat's own Python, or else a cached one with the same JAX or, failing that, a tested JAX."""
        if device not in self._found:
            try:
                self._found[device] = self._search(device)
            except Unavailable as error:
                self._found[device] = error
        if isinstance(found := self._found[device], Unavailable):
            raise found
        return found

    def require(self, python: str) -> None:
        """Checks an interpreter that the user chose, and that is therefore never replaced."""
        if python not in self._problems:
            probed = probes.probe("workloads", python, keep_waiting=self._keep_waiting)
            self._problems[python] = _problem(probed) if probed else None
        if problem := self._problems[python]:
            raise Unavailable(f"The built-in workloads cannot run there: {problem}.")

    def _search(self, device: str | None) -> WorkloadPython:
        own = probes.probe("workloads", sys.executable, keep_waiting=self._keep_waiting)
        if own is None or not own.failed:  # If JAX itself does not import, a worker will say why.
            return WorkloadPython(sys.executable)
        installed, reason = own.versions["jax"], _problem(own)
        for jax, packages in self._environments(installed):
            try:
                python = self._releases().python(jax, device, packages)
            except Unavailable as error:
                failure = str(error)
                continue
            probed = probes.probe("workloads", python, _ISOLATED, keep_waiting=self._keep_waiting)
            if probed is not None and not probed.failed:
                if jax == installed:
                    return WorkloadPython(python)
                substitution = f"This was measured on JAX {jax}, not on the installed {installed}, because {reason}."
                self._note(substitution.replace("This was measured", "The workloads run"))
                return WorkloadPython(python, substitution)
            failure = f"{_problem(probed)}." if probed else "The run was stopped."
            reason = _problem(probed) if probed and jax == installed else reason
        tested = " ".join(f"{name}=={version}" for name, version in tested_versions().items())
        raise Unavailable(
            f"The built-in workloads cannot run here: {reason}. No other environment could be made for them. "
            f"{failure}\nThey run in any environment that has {tested}. Name it with --python."
        )

    def _environments(self, installed: str) -> Iterator[tuple[str, list[str]]]:
        yield installed, [self._releases().flax_for(installed), "optax"]
        tested = tested_versions()
        yield tested.pop("jax"), [f"{name}=={version}" for name, version in tested.items()]


def _problem(probed: Probed) -> str | None:
    if not probed.failed:
        return None
    if absent := [name.title() for name in ("flax", "optax") if name not in probed.versions]:
        return f"{' and '.join(absent)} must be installed"
    flax, jax = probed.versions["flax"], probed.versions["jax"]
    error = probed.failed["workloads"].partition(" (/")[0]  # An ImportError ends in a path.
    return f"Flax {flax} does not work with JAX {jax} ({error})"
