"""The exceptions of a worker. Each says whose fault a failure is."""

from typing import NoReturn

from jaxlat.protocol.contract import EXAMPLE
from jaxlat.protocol.jobs import Job


class UsageError(Exception):
    """The request is at fault. The message is shown as it is."""


class ContractError(UsageError):
    """The target breaks its contract; the message ends with one that keeps it."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}\n\n{EXAMPLE}")


class Absent(ContractError):
    """The file, module, function or parameter that was asked for does not exist."""


class CannotReplay(Exception):
    """The message completes the sentence "It cannot be replayed: …"."""


class FeatureUnavailable(Exception):
    """The job needs a feature whose probe fails on this JAX. Its message is shown as it is."""


class OwnFault(Exception):
    """jaxlat's own code failed, as its cause shows. Neither XLA nor the user is to blame."""


class NeedsLibrary(Exception):
    """The program needs a CUDA library, which a GPU that is only described does not have."""


class NotApplicable(Exception):
    """A rewrite finds nothing to change. Its message completes "It does not apply: …"."""


class Restart(BaseException):
    """The worker is to do this job instead, in a fresh interpreter."""

    def __init__(self, job: Job) -> None:
        self.job = job


def unhandled(case: NoReturn) -> NoReturn:
    """Makes a forgotten case a type error, like `typing.assert_never`, which Python 3.10 lacks."""
    raise TypeError(f"this worker cannot handle {case!r}")
