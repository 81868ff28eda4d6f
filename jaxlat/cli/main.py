"""The `jaxlat` command. A sweep's fork server imports JAX on one core while the rest of jaxlat loads on another."""

import gc
import sys
from contextlib import AbstractContextManager, nullcontext

from jaxlat.cli import streams

_NOTHING_MEASURED_HERE = {"-h", "--help", "--executor"}


def main() -> None:
    streams.reopen_closed()
    with _start_early(sys.argv[1:]):
        from jaxlat.cli.app import run

        status = run(sys.argv[1:])
    gc.freeze()  # Or Python would spend its last 50 ms collecting what it is about to drop.
    sys.exit(status)


def _start_early(arguments: list[str]) -> AbstractContextManager[None]:
    match arguments:
        case ["sweep", target, *rest] if not _NOTHING_MEASURED_HERE & {word.partition("=")[0] for word in rest}:
            from jaxlat.measure import early_start

            return early_start.towards(target)
    return nullcontext()
