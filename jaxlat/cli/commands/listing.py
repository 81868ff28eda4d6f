"""`jaxlat list`."""

import sys

from jaxlat.cli import options, streams
from jaxlat.models.catalog import WORKLOADS
from jaxlat.protocol.contract import Parameter


def _values(parameter: Parameter) -> str:
    if parameter.kind == "bool":
        return "false, true"
    return ", ".join(map(str, parameter.choices)) if parameter.choices else str(parameter.default)


def list_workloads(json: options.Json = False) -> None:
    """List the built-in workloads and their parameters."""
    if json:
        import dataclasses
        from json import dumps

        workloads = [dataclasses.asdict(workload) for workload in WORKLOADS.values()]
        streams.write_result(dumps({"schema": 1, "kind": "list", "workloads": workloads}, indent=2) + "\n")
        return
    from jaxlat.render import terminal
    from jaxlat.render.document import Block, Column, Document, Heading, Paragraph, Row, Table

    blocks: list[Block] = [Paragraph(["The first value of each parameter is its default."], "quiet")]
    for workload in WORKLOADS.values():
        rows = [Row([f"--{p.name}", _values(p)], p.help) for p in workload.parameters]
        table = Table([Column("", left=True), Column("", left=True)], rows, labels=0)
        blocks += [Heading(f"{workload.name}: {workload.question}"), table]
        if workload.note:
            blocks.append(Paragraph([workload.note], "quiet"))
    streams.write_result(terminal.render(Document("Built-in workloads", blocks), streams.console(sys.stdout)))
