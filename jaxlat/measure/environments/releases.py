"""Releases of JAX: which there are, and a cached environment for each, made with uv."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from jaxlat.errors import JaxlatError, Unavailable
from jaxlat.files.folders import OWN_MARKER, cache_folder, cache_part
from jaxlat.measure.control import Stop
from jaxlat.measure.environments import pythons
from jaxlat.measure.environments.uv_command import Uv
from jaxlat.notation.units import format_bytes
from jaxlat.protocol.entry import RELEASE_MARKER
from jaxlat.protocol.jobs import cuda_compiler

OLDEST = "0.4.30"
"""The first with `jit(f).trace`."""
_SITE = "lib/*/site-packages"
_PARTS = ("environments", "uv", "python", "probes", "programs")


def cached() -> list[str]:
    return sorted(marker.read_text() for marker in cache_folder().glob(f"environments/*/{RELEASE_MARKER}"))


def cache_bytes() -> int:
    """Returns the size of the cache. Environments share their files by hard links, which count once."""
    sizes = {}
    for part in _PARTS:
        for folder, _, names in os.walk(cache_folder() / part):
            for name in names:
                with suppress(OSError):
                    status = os.lstat(os.path.join(folder, name))
                    sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())


def clear_cache() -> None:
    """Deletes only what jaxlat put there. The user may keep other things in that folder."""
    for part in _PARTS:
        folder = cache_folder() / part
        if (folder / OWN_MARKER).exists():
            shutil.rmtree(folder)


def cuda_extra(version: str, device: str | None) -> str:
    """Returns the extra of JAX's to install for a device.

    For a GPU, it is the CUDA generation in use here, if possible.
    """
    here = []
    for name in ("cuda13", "cuda12"):
        with suppress(metadata.PackageNotFoundError):
            here.append(metadata.version(f"jax-{name}-plugin") and name)
    if device == "tpu":
        return "[tpu]"
    if device == "cpu" or (device is None and not here):
        return ""
    return "[cuda13]" if "cuda13" in here and Version(version) >= Version("0.7.1") else "[cuda12]"


@functools.cache
def _version_in(path: tuple[str, ...], name: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=name, path=list(path))), None)


class Releases:
    def __init__(self, stop: Stop, tick: Callable[[], None], note: Callable[[str], None], scratch: Path) -> None:
        self._stop, self._tick, self._note = stop, tick, note
        self._known: dict[tuple[str, ...], str | Unavailable] = {}
        self._grown = False
        self._scratch = scratch

    @functools.cached_property
    def _uv(self) -> Uv:
        folders = {"UV_CACHE_DIR": str(cache_part("uv")), "UV_PYTHON_INSTALL_DIR": str(cache_part("python"))}
        return Uv(self._stop, self._tick, self._scratch / "project", folders)

    def python(self, version: str, device: str | None, packages: Sequence[str]) -> str:
        """Returns the interpreter of an environment with this release. One that failed is not tried again."""
        extra = cuda_extra(version, device)
        # This release takes nvcc's folder from a package's `__file__`, which later nvcc wheels do not have.
        nvcc = ["nvidia-cuda-nvcc-cu12<12.9"] if "cuda" in extra and version == "0.4.35" else []
        wanted = (f"jax{extra}=={version}", *sorted({*packages, *nvcc}))
        return self._once(wanted, f"JAX {version}", lambda: self._release(version, wanted))

    def cuda_compiler(self, python: str) -> str | None:
        """Returns a folder with the CUDA compiler, for this interpreter's path, unless the interpreter has one.

        It holds the compiler alone, so that a target keeps all the packages of its interpreter.
        """
        path = tuple(sys.path if python == sys.executable else map(str, Path(python).parents[1].glob(_SITE)))
        if any(_version_in(path, f"jax-cuda{generation}-plugin") for generation in (12, 13)):
            return None
        if (jaxlib := _version_in(path, "jaxlib")) is None:
            raise Unavailable(f"jaxlib is not installed for {python}, so no CUDA compiler can be chosen for it.")
        # The plugin is built for one version of Python.
        tag = "python{}.{}".format(*sys.version_info) if python == sys.executable else Path(path[0]).parent.name
        wanted = cuda_compiler(jaxlib)
        return self._once((*wanted, tag), "The CUDA compiler", lambda: self._compiler(python, jaxlib, wanted, tag))

    def _once(self, wanted: tuple[str, ...], name: str, make: Callable[[], str]) -> str:
        if wanted not in self._known:
            try:
                self._known[wanted] = make()
            except Unavailable as error:
                self._known[wanted] = Unavailable(f"{name} cannot be installed: {error}")
            except OSError as error:
                raise JaxlatError(f"cannot use {cache_folder()}: {error.strerror}. Set JAXLAT_CACHE_DIR.") from None
        if isinstance(found := self._known[wanted], Unavailable):
            raise found
        return found

    @staticmethod
    def flax_for(version: str) -> str:
        """Returns the requirement for Flax. Flax 0.10 claims to work with older releases of JAX than it can import."""
        return "flax<0.10.1" if Version(version) < Version("0.4.35") else "flax"

    def disk_note(self) -> str | None:
        if not self._grown:
            return None
        return f"{cache_folder()} now holds {format_bytes(cache_bytes())}. jaxlat cache --clear deletes it."

    def _compiler(self, python: str, jaxlib: str, wanted: tuple[str, ...], tag: str) -> str:
        if sys.platform != "linux":
            raise Unavailable("NVIDIA makes it for Linux only.")
        folder = cache_part("environments") / f"cuda-{jaxlib}-{tag}"
        site = folder / "site-packages"

        def install() -> None:
            self._note(f"Installing the CUDA compiler, about 1.1 GB, in {folder}.")
            shutil.rmtree(folder, ignore_errors=True)
            self._uv.run("pip", "install", "--compile-bytecode", "--python", python, "--target", str(site), *wanted)

        return self._ensure(folder, site, wanted, install)

    def _release(self, version: str, wanted: tuple[str, ...]) -> str:
        if Version(version) < Version(OLDEST):
            raise Unavailable(f"jaxlat measures releases from {OLDEST} on.")
        folder = cache_part("environments") / f"{version}-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:10]}"

        def install() -> None:
            self._note(f"Installing {' '.join(wanted)}.")
            try:
                self._install(folder, version, pythons.suitable(version), wanted)
            except Unavailable as error:
                # A release that is newer than this code may need a newer Python.
                if not (needed := re.search(r"depends on\s+Python>=3\.(\d+)", str(error))):
                    raise
                self._install(folder, version, [int(needed[1])], wanted)

        return self._ensure(folder, folder / "bin" / "python", wanted, install)

    def _ensure(self, folder: Path, product: Path, wanted: Sequence[str], install: Callable[[], None]) -> str:
        marker = folder / RELEASE_MARKER
        with self._locked(folder.with_name(folder.name + ".lock")):
            if not (marker.exists() and product.exists()):
                install()
                marker.write_text(" ".join(wanted))
                self._grown = True
        return str(product)

    def _install(self, folder: Path, version: str, minors: list[int], wanted: Sequence[str]) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        try:
            self._uv.run("venv", "--no-project", "--python", pythons.choose(minors), str(folder))
            # Without bytecode, every worker would compile JAX's sources, and lowering would look slow.
            self._uv.run("pip", "install", "--compile-bytecode", "--python", str(folder), "--", *wanted)
            found = [path.name[4:-10] for path in folder.glob("lib/*/site-packages/jax-[0-9]*.dist-info")]
            if list(map(Version, found)) != [Version(version)]:
                raise Unavailable(f"uv installed {', '.join(found) or 'none'} instead. Do its settings override JAX?")
        except Unavailable:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def between(self, one: str, other: str) -> list[str]:
        """Lists the releases from `one` to `other`. uv lists no versions, but it resolves the latest below each."""
        low, high = sorted((one, other), key=Version)
        found = [high]
        while True:
            resolving = ("pip", "compile", "-", "--no-deps", "--python", sys.executable, "--python-version", "3.99")
            try:
                pinned = self._uv.run(*resolving, given=f"jax>{low},<{found[-1]}")
            except Unavailable as error:
                if "No solution found" not in str(error):
                    raise Unavailable(f"cannot list JAX's releases: {error}") from None
                return [*found, low] if high == one else [low, *reversed(found)]
            found.append(re.findall(r"(?m)^jax==(\S+)", pinned)[0])

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        """Locks a file, and waits if another process has it. The shards of a sweep may share one cache."""
        with path.open("w") as file:
            while not self._stop:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._tick()
                time.sleep(0.1)
            if self._stop:
                raise Unavailable("The run was stopped.")
            yield
