"""Which Python a release of JAX is installed under. Run as a module, it prints the one for a release."""

import os
import subprocess
import sys
from pathlib import Path

import uv
from packaging.version import Version

PREFERRED = 12
"""Python 3.12 has wheels for every release from 0.4.30 to 0.12.1, so a sweep over them changes only JAX."""


_SUPPORTED = {"0.11": (12, 14), "0.7.1": (11, 14), "0.7": (11, 13), "0.4.34": (10, 13), "0": (10, 12)}
"""The oldest and the newest Python 3 that JAX has wheels for, from each of these releases on."""


def suitable(jax: str) -> list[int]:
    """Returns the minor versions of Python 3 that suit a release of JAX, the best first."""
    version = Version(jax)
    oldest, newest = next(minors for since, minors in _SUPPORTED.items() if version >= Version(since))
    return [minor for minor in dict.fromkeys((PREFERRED, sys.version_info.minor, 13, 11)) if oldest <= minor <= newest]


def choose(minors: list[int]) -> str:
    """Returns an interpreter's path, or a version for uv to download."""
    # pyenv's shims fail unless their version is selected, so its own folders go first.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for minor in minors:
        folders = [Path(sys.base_prefix, "bin"), *sorted(pyenv.glob(f"versions/3.{minor}.*/bin"))]
        found = subprocess.run(
            [uv.find_uv_bin(), "python", "find", "--no-config", "--no-cache", "--no-project", "--system", f"3.{minor}"],
            env=os.environ | {"PATH": os.pathsep.join([*map(str, folders), *os.get_exec_path()])},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if found.returncode == 0:
            return os.fsdecode(found.stdout.strip())
    return f"3.{minors[0]}"


if __name__ == "__main__":
    print(choose(suitable(sys.argv[1])))
