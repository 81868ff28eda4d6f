"""The little that jaxlat asks of git."""

import functools
import subprocess
from pathlib import Path

from jaxlat.schema.report import Git


def ask(folder: Path, *arguments: str) -> str | None:
    """Git's answer, or `None` without git, a repository or an answer. It takes no lock and writes nothing."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


@functools.cache
def state(folder: Path) -> Git | None:
    revision = ask(folder, "rev-parse", "HEAD")
    if revision is None:
        return None
    changes = ask(folder, "status", "--porcelain", "--untracked-files=no")
    return Git(revision=revision, dirty=None if changes is None else bool(changes))
