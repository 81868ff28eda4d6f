"""Open and save a capture: a folder with `capture.json`, and in `programs/` the files that it lists."""

import contextlib
import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from jaxlat.errors import InputError, JaxlatError
from jaxlat.files import text
from jaxlat.files.writing import Destination, digest, free_name_beside
from jaxlat.protocol.saved import DETAILS, INPUTS, NATIVE, PORTABLE, TOO_LARGE
from jaxlat.schema.base import explain_invalid
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.watch import CAPTURE_VERSION, CaptureIndex

INDEX, PROGRAMS = "capture.json", "programs"
_LARGEST_INDEX = 200_000_000


@dataclass(frozen=True)
class OpenCapture:
    name: str
    """The folder as the user gave it, or the script that has just run."""
    folder: Path
    """The folder that holds the programs' files."""
    index: CaptureIndex

    def has_inputs(self, program: CapturedProgram) -> bool:
        """Says whether the call's arguments were kept. A saved capture never has them."""
        return not self.index.files and (self.folder / f"{program.stem}{INPUTS}").exists()


def is_capture(path: Path) -> bool:
    return os.path.lexists(path / INDEX) or os.path.isdir(path / PROGRAMS)


def read_index(path: Path) -> CaptureIndex:
    if not (path / INDEX).is_file():
        raise InputError(f"{path} is not a whole capture: it has no {INDEX}.")
    try:
        data = json.loads(text.read(str(path / INDEX), _LARGEST_INDEX))
        version = data.get("capture") if isinstance(data, dict) else None
        if type(version) is int and version > CAPTURE_VERSION:
            raise InputError(
                f"{path} is a capture of version {version}, and this jaxlat reads up to {CAPTURE_VERSION}. "
                "Upgrade jaxlat."
            )
        if version is None:
            raise InputError(f"{path / INDEX} is not the index of a capture of jaxlat's.")
        return CaptureIndex.model_validate(data)
    except ValidationError as error:
        raise InputError(f"the capture {path} is damaged: in {INDEX}, {explain_invalid(error, CaptureIndex)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the capture {path} is damaged: {INDEX} is not valid JSON ({error}).") from None


def read_capture(path: Path, name: str) -> OpenCapture:
    index = read_index(path)
    needed = (f"{program.stem}{suffix}" for program in index.programs if program.stem for suffix in (DETAILS, NATIVE))
    for file in dict.fromkeys([*needed, *index.files]):
        if not (path / PROGRAMS / file).is_file():
            raise InputError(f"the capture {name} is damaged: {PROGRAMS}/{file} is missing.")
        if (found := digest(path / PROGRAMS / file)) is None:
            raise InputError(f"cannot read {path / PROGRAMS / file}.")
        if found != index.files.get(file):
            raise InputError(f"the capture {name} is damaged: {PROGRAMS}/{file} is not the file that was saved.")
    return OpenCapture(name, (path / PROGRAMS).absolute(), index)


class CaptureFolder:
    """Create it before the script runs: it refuses a folder that holds anything but an earlier capture."""

    def __init__(self, path: Path) -> None:
        self._path, self._made = path, not os.path.lexists(path)
        try:
            path.mkdir(exist_ok=True)
            used = any(path.iterdir())
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {error.strerror}.") from None
        if used and not (path / INDEX).is_file():
            raise InputError(f"{path} holds other files, and no earlier capture. Choose another folder.")
        try:
            earlier = read_index(path) if used else None
        except InputError as error:
            raise InputError(f"{error}\nDelete that folder, or choose another.") from None
        self._earlier = earlier.files if earlier else {}
        self._earlier_ended_well = earlier is not None and not earlier.run.problems()
        self._index = Destination(path / INDEX, "capture")
        self._index.try_out()

    def abandon(self) -> None:
        """Leave things as they were."""
        with contextlib.suppress(OSError):
            if self._made:
                self._path.rmdir()

    def keep_earlier(self) -> str | None:
        """Copies the capture of a run that ended well to a folder beside this one, and returns that folder's name."""
        if not self._earlier_ended_well:
            return None
        aside = free_name_beside(self._path.resolve())
        try:
            shutil.copytree(self._path, aside, symlinks=True)
        except OSError as error:
            shutil.rmtree(aside, ignore_errors=True)
            raise JaxlatError(f"cannot keep the earlier capture {self._path}, so it stays: {error}") from None
        return os.path.relpath(aside)

    def save(self, capture: OpenCapture, most_bytes: int) -> CaptureIndex:
        """Copies the capture here.

        Files are named by content, so an earlier one stays whole until the index is replaced.
        """
        target, kept = self._path / PROGRAMS, {}
        files: dict[str, str] = {}
        try:
            target.mkdir(exist_ok=True)
            # Each of the script's processes has kept to the limit by itself. Together they may not have.
            for program in sorted(capture.index.programs, key=lambda program: -program.seconds):
                paths = [capture.folder / f"{program.stem}{suffix}" for suffix in (DETAILS, NATIVE, PORTABLE)]
                paths = [path for path in paths if program.stem and path.exists()]
                if paths and (size := sum(path.stat().st_size for path in paths)) <= most_bytes:
                    most_bytes -= size
                    kept[program.id] = self._copy(paths, target, files)
            programs = [_renamed(program, kept.get(program.id)) for program in capture.index.programs]
            index = capture.index.model_copy(update={"programs": programs, "files": files})
            self._index.write(index.model_dump_json(indent=1).encode() + b"\n")
        except (OSError, JaxlatError) as error:
            _remove(target, files.keys() - self._earlier.keys())
            raise JaxlatError(f"cannot save the capture {self._path}: {getattr(error, 'strerror', error)}") from None
        _remove(
            target,
            {name for name in self._earlier.keys() - files.keys() if digest(target / name) == self._earlier[name]},
        )
        return index

    def _copy(self, paths: list[Path], target: Path, files: dict[str, str]) -> str:
        digests = [str(digest(path)) for path in paths]
        stem = hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
        while stem + DETAILS in files:  # The same program was compiled twice.
            stem = hashlib.sha256(stem.encode()).hexdigest()[:16]
        for path, wanted in zip(paths, digests, strict=True):
            files[stem + path.suffix] = wanted
            copy = target / (stem + path.suffix)
            if digest(copy) != wanted:
                shutil.copyfile(path, copy)
        return stem


def _renamed(program: CapturedProgram, stem: str | None) -> CapturedProgram:
    return program.model_copy(update={"stem": stem, "refusal": None if stem else program.refusal or TOO_LARGE})


def _remove(folder: Path, names: set[str]) -> None:
    for name in names:
        with contextlib.suppress(OSError):
            (folder / name).unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()
