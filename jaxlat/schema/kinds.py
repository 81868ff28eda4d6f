"""The kinds of report, and their JSON Schemas."""

from importlib import import_module
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from jaxlat.errors import InputError, did_you_mean
from jaxlat.schema.config import Config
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
    "shrink": ("shrink", "ShrinkReport"),
}


def model_of(kind: str) -> type[Report]:
    module, name = KINDS[kind]
    return getattr(import_module(f"jaxlat.schema.{module}"), name)  # type: ignore[no-any-return]


def schema_of(kind: str | None) -> dict[str, Any]:
    dialect = {"$schema": GenerateJsonSchema.schema_dialect}
    if kind == "config":
        schema = Config.model_json_schema()
        keys = schema["$defs"]["SweepRequest"]["properties"]
        keys["packages"] = keys["with"]  # A field's own name is taken as well as its alias.
        return dialect | schema
    if kind is not None and kind not in KINDS:
        known = [*KINDS, "config"]
        raise InputError(f"there is no kind {kind!r}.{did_you_mean(kind, known)} Kinds: {', '.join(known)}.")
    models = [model_of(name) for name in KINDS if kind in (None, name)]
    references, shared = models_json_schema([(model, "validation") for model in models], title="jaxlat report")
    return dialect | shared | {"type": "object", "required": ["schema", "kind"], "oneOf": list(references.values())}
