"""`jaxlat cache`."""

from typing import Annotated

import typer

from jaxlat.cli import streams
from jaxlat.errors import JaxlatError


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete them, and all else that jaxlat keeps there.")] = False,
) -> None:
    """Show the environments that jaxlat has installed, and the size of its cache."""
    from jaxlat.files.folders import cache_folder
    from jaxlat.measure.environments import releases
    from jaxlat.notation.units import format_bytes, plural

    environments, size = releases.cached(), releases.cache_bytes()
    if clear:
        try:
            releases.clear_cache()
        except OSError as error:
            raise JaxlatError(f"cannot delete {error.filename}: {error.strerror}.") from None
        streams.write_result(f"Freed {format_bytes(size - releases.cache_bytes())} in {cache_folder()}.\n")
        return
    summary = f"{cache_folder()}: {plural(len(environments), 'environment')}, {format_bytes(size)}."
    streams.write_result("\n  ".join([summary, *environments]) + "\n")
