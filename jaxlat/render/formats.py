"""Every format, by name and by file extension. Each is imported only when it is used."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxlat.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from jaxlat.render.document import Document
    from jaxlat.schema.report import Report


def _module(name: str) -> Any:
    return import_module(f"jaxlat.render.{name}")


def document_of(report: "Report", details: bool = False) -> "Document":
    """Makes a report's document, with the module in `views` that is named after its kind."""
    document: Document = _module(f"views.{report.kind}").document(report, details)
    parts = _module("views.parts")
    absent_gpus = _module("views.devices").compile_only(report.environments)
    return replace(
        document, blocks=[*parts.substituted(report), *absent_gpus, *parts.unavailable(report), *document.blocks]
    )


FORMATS: dict[str, Callable[["Report", bool], str]] = {
    "table": lambda report, details: _module("terminal").render(document_of(report, details)),
    "json": lambda report, _: report.dumps(),
    "markdown": lambda report, details: _module("markdown").render(document_of(report, details)),
    "csv": lambda report, _: _module("spreadsheet").render(_module(f"views.{report.kind}").records(report)),
    "html": lambda report, _: _module("html").render(document_of(report, details=True)),
    "junit": lambda report, _: _module("junit").render(report),
    "benchmark": lambda report, _: _module("benchmark").render(report),
    "trace": lambda report, _: _module("trace_events").render(
        [*getattr(report, "timeline", []), *getattr(report, "gaps", [])]
    ),
}

# The formats that only some kinds of report have.
_KINDS = {"trace": ("explain", "watch"), "junit": ("check", "compare", "watch", "sweep")}

FIGURES_ONLY = ("csv", "benchmark", "trace")
"""These have no place to say why a run failed."""

EXTENSIONS = {".json": "json", ".html": "html", ".md": "markdown", ".csv": "csv", ".txt": "table", ".xml": "junit"}


def by_name(name: str) -> str:
    if name not in FORMATS:
        known = f"Formats: {', '.join(FORMATS)}."
        hint = f" Did you mean {EXTENSIONS['.' + name]}?" if "." + name in EXTENSIONS else did_you_mean(name, FORMATS)
        raise InputError(f"there is no format {name!r}.{hint} {known}")
    return name


def by_extension(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(f"cannot tell the format of {path} from its extension. Use one of: {', '.join(EXTENSIONS)}.")
    return EXTENSIONS[path.suffix.lower()]


def require_for(kind: str, name: str) -> None:
    if kind not in _KINDS.get(name, (kind,)):
        raise InputError(f"the {name} format is for reports of {' or '.join(_KINDS[name])}, not of {kind}.")
