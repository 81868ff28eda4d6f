"""Failures that are the request's or the target's, and not the measurement's."""

from typing import NoReturn

from jaxlat.protocol.contract import EXAMPLE


class UsageError(Exception):
    """Its message is shown as it is."""


class ContractError(UsageError):
    """The target breaks its contract; the message ends with one that keeps it."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}\n\n{EXAMPLE}")


class Absent(ContractError):
    """The file, module, function or parameter that was asked for does not exist."""


class CannotReplay(Exception):
    """Its message says why, and completes "It cannot be replayed: …"."""


class FeatureUnavailable(Exception):
    """The job needs a feature whose probe fails on this JAX. Its message is shown as it is."""


class OwnFault(Exception):
    """jaxlat's own code failed, as its cause shows. Neither XLA nor the user is to blame."""


class NeedsLibrary(Exception):
    """Of CUDA's, which a GPU that is only described does not have."""


class NotApplicable(Exception):
    """A rewrite finds nothing to change. Its message completes "It does not apply: …"."""


def unhandled(case: NoReturn) -> NoReturn:
    """As `typing.assert_never`, which Python 3.10 lacks: a forgotten case is a type error."""
    raise TypeError(f"this worker cannot handle {case!r}")
