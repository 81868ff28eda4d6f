"""What workers and watched scripts both report."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Location:
    file: str
    line: int


@dataclass(frozen=True)
class Surroundings:
    """Where a process finds itself. The platform and what follows it are known once the backend has started."""

    python: str
    packages: dict[str, str]
    os: str
    cpu: str
    cores: float
    variables: dict[str, str]
    platform: str | None = None
    device: str | None = None
    device_count: int | None = None
    runtime: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    compile_only: str | None = None
    unavailable: dict[str, str] = field(default_factory=dict)
    substituted: str | None = None
    processes: int | None = None


@dataclass(frozen=True)
class ModuleFiles:
    """Where each loaded module came from, with links resolved, but for Python's own."""

    by_name: dict[str, str]
