"""The little that jaxlat asks of git."""

import functools
import os
import subprocess
from pathlib import Path

from jaxlat.errors import JaxlatError
from jaxlat.protocol.records import Git

# Git sets these for its hooks. They name one repository, and would make any folder pass for its root.
_PINNING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(JaxlatError):
    """A failure of git's, in git's own words."""


def run(folder: Path, *arguments: str, timeout: float | None = None, **variables: str) -> str:
    """Runs git in the repository that holds `folder`, and returns its output. It never changes that one's index."""
    inherited = {name: value for name, value in os.environ.items() if name not in _PINNING}
    if not any((parent / ".git").exists() for parent in (folder.absolute(), *folder.absolute().parents)):
        # Its repository lies elsewhere, and only these can say where.
        inherited |= {name: os.path.abspath(os.environ[name]) for name in _PINNING[:2] if os.environ.get(name)}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            env=inherited | variables,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git could not be run: {error}") from None
    if done.returncode != 0:
        raise GitError(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str, **variables: str) -> str | None:
    """Runs git for a question that may have no answer."""
    try:
        return run(folder, *arguments, timeout=20, **variables)
    except GitError:
        return None


@functools.cache
def state(folder: Path) -> Git | None:
    revision = ask(folder, "rev-parse", "HEAD")
    if revision is None:
        return None
    changes = ask(folder, "status", "--porcelain", "--untracked-files=no")
    return Git(revision=revision, dirty=None if changes is None else bool(changes))
