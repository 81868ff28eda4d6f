"""`jaxlat schema`."""

from typing import Annotated

import typer

from jaxlat.cli import streams


def schema(
    kind: Annotated[
        str | None, typer.Argument(metavar="[KIND]", help="A kind of report, or config. Default: any report.")
    ] = None,
) -> None:
    """Print the JSON Schema of reports or of configs."""
    import json

    from jaxlat.schema.kinds import schema_of

    streams.write_result(json.dumps(schema_of(kind), indent=2) + "\n")
