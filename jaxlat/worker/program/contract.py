"""Hold what a `build` returns to its contract."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from jaxlat.errors import did_you_mean
from jaxlat.protocol.contract import MODES
from jaxlat.protocol.errors import ContractError


@dataclass
class Built:
    """What `build` returned."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    has_aux: bool = False
    optimizer: Any = None
    mode: str = "forward"
    batch: tuple[int, ...] | None = None


def check(returned: Any, name: str) -> Built:
    if isinstance(returned, (tuple, list)) and len(returned) == 2:
        returned = {"fn": returned[0], "args": returned[1]}
    if not isinstance(returned, dict):
        raise ContractError(f"{name} returned {kind_of(returned)}, not (fn, args) or a dict with fn and args.")
    known = [entry.name for entry in fields(Built)]
    for key in returned:
        if key not in known:
            raise ContractError(
                f"{name} returned the unknown key {key!r}.{did_you_mean(str(key), known)} Keys: {', '.join(known)}."
            )
    for key in ("fn", "args"):
        if key not in returned:
            raise ContractError(f"The dict that {name} returned has no {key!r}.")
    built = Built(**{key: value for key, value in returned.items() if value is not None or key in known[:2]})
    if not callable(built.fn):
        raise ContractError(f"{name} returned {kind_of(built.fn)} as fn, which cannot be called.")
    if type(built.args) not in (tuple, list):
        raise ContractError(f"{name} returned {kind_of(built.args)} as args, not a tuple. For one, write (x,).")
    built.args = tuple(built.args)
    _check_options(built, name)
    return built


def _check_options(built: Built, name: str) -> None:
    if not isinstance(built.kwargs, dict):
        raise ContractError(f"{name} returned {kind_of(built.kwargs)} as kwargs, not a dict.")
    if built.mode not in MODES:
        raise ContractError(f"{name} returned the mode {built.mode!r}. Modes: {', '.join(MODES)}.")
    if built.optimizer is not None and not all(hasattr(built.optimizer, m) for m in ("init", "update")):
        raise ContractError(f"{name} returned {kind_of(built.optimizer)} as optimizer, not one from Optax.")
    if built.batch is not None:
        given: Any = built.batch
        count = len(built.args)
        positions = given if isinstance(given, (tuple, list, range)) else [given]
        if not all(isinstance(p, int) and -count <= p < count for p in positions):
            raise ContractError(f"{name} returned a batch that is not a list of positions in its {count} args.")
        built.batch = tuple(p % count for p in positions)


def kind_of(value: Any) -> str:
    if value is None:
        return "None"
    size = f" of {len(value)}" if isinstance(value, (tuple, list)) else ""
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}{size}"
