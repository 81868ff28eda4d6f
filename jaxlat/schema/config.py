"""A request for a sweep, as a config file or the command line makes it."""

from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, StrictBool, ValidationInfo, field_validator
from pydantic_core import PydanticKnownError

from jaxlat.protocol.contract import Value
from jaxlat.schema.base import StrictModel
from jaxlat.schema.budget import BUDGET_KEYS

NO_TIMEOUT = "1000h"
Values = Value | list[Value]
Assignment = Annotated[str, Field(pattern="=")]
Positive = Annotated[int, Field(strict=True, gt=0)]


class SweepRequest(StrictModel):
    script: str | None = None
    """A sweep has either a script or a target."""
    target: Annotated[str, Field(validate_default=True)] = ""
    args: list[str] = []
    program: str | None = None
    until_quiet: str | float | None = None
    params: dict[str, Values] = {}
    mode: Values = None
    samples: Positive = 3
    runs: Positive | None = None
    no_run: StrictBool = False
    no_skip: StrictBool = False
    timeout: str | float = "10m"
    max_memory: str | int | None = None
    device: Values = None
    compile_for: Values = None
    devices: Values = None
    cache: Values = None
    xla: dict[str, Values] = {}
    jax: Values = None
    python: Values = None
    packages: Annotated[list[str], Field(alias="with")] = []
    budget: Annotated[
        dict[str, Value | dict[str, Value]], Field(json_schema_extra={"propertyNames": {"enum": [*BUDGET_KEYS]}})
    ] = {}

    _exact_samples: bool = PrivateAttr(default=False)

    @field_validator("target")
    @classmethod
    def _name_one_thing(cls, target: str, info: ValidationInfo) -> str:
        if target and info.data.get("script"):
            raise ValueError("this sweep has a script too. Give each a [[sweep]] of its own")
        if not target and not info.data.get("script"):
            raise PydanticKnownError("missing")
        return target

    @property
    def named(self) -> str:
        return self.script or self.target

    @property
    def exact_samples(self) -> bool:
        """Whether the caller chose the number, so that no command may add to it."""
        return self._exact_samples

    def with_exact_samples(self, samples: int) -> Self:
        request = self.model_copy(update={"samples": samples})
        request._exact_samples = True
        return request

    @field_validator("xla", mode="before", json_schema_input_type=dict[str, Values] | Assignment | list[Assignment])
    @classmethod
    def _read_assignments(cls, given: Any) -> Any:
        """Take the command line's `NAME=VALUES` as well as a table."""
        given = [given] if isinstance(given, str) else given
        if isinstance(given, list) and all(isinstance(item, str) and "=" in item for item in given):
            return dict(item.split("=", 1) for item in given)
        return given

    @field_validator("packages", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _read_one_package(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


Sweeps = Annotated[list[SweepRequest], Field(min_length=1)]


class Config(StrictModel):
    sweep: Sweeps

    @field_validator("sweep", mode="before", json_schema_input_type=Sweeps | SweepRequest)
    @classmethod
    def _read_one_sweep(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given
