"""The kinds of report."""

from importlib import import_module

from jaxlat.schema.report import Report

# Each kind's module and class, imported only when such a report is opened.
KINDS = {
    "sweep": ("report", "SweepReport"),
    "explain": ("explain", "ExplainReport"),
    "watch": ("watch", "WatchReport"),
    "compare": ("compare", "CompareReport"),
    "check": ("compare", "CheckReport"),
    "tune": ("tune", "TuneReport"),
    "fix": ("fix", "FixReport"),
    "bisect": ("tune", "BisectReport"),
}


def model_of(kind: str) -> type[Report]:
    module, name = KINDS[kind]
    return getattr(import_module(f"jaxlat.schema.{module}"), name)  # type: ignore[no-any-return]
