"""A revision's files in a folder of their own. The user's checkout, index and repository are only read."""

import filecmp
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxlat.errors import InputError, JaxlatError
from jaxlat.measure.environments import git, ignored_files
from jaxlat.protocol.entry import BEGAN_SUFFIX

_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Checkout:
    root: Path
    """The root of the working tree."""
    copy: Path
    revision: str
    files: frozenset[str]
    """The files of either side that git does not ignore, relative to the root."""
    changed: frozenset[str]

    def moved(self, path: Path) -> Path:
        """Returns the path in the copy that corresponds to `path`. A path outside the repository is unchanged."""
        real = Path(os.path.realpath(path))
        return self.copy / real.relative_to(self.root) if real.is_relative_to(self.root) else path


def export(reference: str, inside: Path, copy: Path) -> Checkout:
    try:
        root = Path(git.run(inside, "rev-parse", "--show-toplevel"))
    except git.GitError as error:
        raise InputError(f"--against needs {inside.absolute()} in a repository that git will read.\n{error}") from None
    revision = git.ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}")
    if revision is None:
        raise InputError(f"git has no revision {reference!r}. In a shallow clone, fetch it first (fetch-depth: 0).")
    copy = Path(os.path.realpath(copy))
    try:
        _write_tree(git.run(root, "rev-parse", "--absolute-git-dir"), revision, copy, root)
        files = {str(path.relative_to(copy)) for path in copy.rglob("*") if not path.is_dir()} | set(_listed(root))
    except git.GitError as error:
        raise JaxlatError(f"git could not write out {reference}.\n{error}") from None
    changed = frozenset(name for name in files if not _same(root / name, copy / name))
    checkout = Checkout(root, copy, revision, frozenset(files), changed)
    _add_repository(root, copy, revision)
    ignored_files.share(root, copy)
    Path(f"{copy}{BEGAN_SUFFIX}").touch()
    return checkout


def _add_repository(root: Path, copy: Path, revision: str) -> None:
    """Gives the copy a clone of the repository, for scripts that ask git for their commit. The clone has no remote."""
    clone = copy.with_name(f"{copy.name}.clone")
    if (
        git.ask(root, "clone", "--quiet", "--shared", "--no-checkout", "--origin", "origin", ".", str(clone))
        is not None
    ):
        (clone / ".git").rename(copy / ".git")
        git.ask(copy, "remote", "remove", "origin")
        git.ask(copy, "reset", "--quiet", revision)


def _same(one: Path, other: Path) -> bool:
    if one.is_symlink() and other.is_symlink():
        return one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _listed(folder: Path) -> Iterator[str]:
    """Yields a working tree's files, with its submodules'."""
    for name in filter(
        None, git.run(folder, "ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")
    ):
        if (folder / name / ".git").exists():
            yield from (os.path.join(name, inner) for inner in _listed(folder / name))
        elif not (folder / name).is_dir():
            yield name


def _write_tree(repository: str, revision: str, folder: Path, working: Path) -> None:
    """Writes out a revision through an index of its own.

    `git archive` would drop export-ignore files, and a worktree leaves a record. `repository` is a git directory, and
    `working` is where the user has this tree, if it has not been moved.
    """
    folder.mkdir(parents=True, exist_ok=True)
    index = folder.with_name(folder.name + ".jaxlat-index")

    def run(*arguments: str) -> str:
        in_full = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
        places = {"GIT_DIR": repository, "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
        return git.run(folder, *in_full, *arguments, timeout=None, **places)

    run("read-tree", revision)
    run("checkout-index", "--all", "--force")
    entries = [entry.partition("\t") for entry in run("ls-files", "--stage", "-z").split("\0")]
    index.unlink()
    for details, _, path in entries:
        if details.startswith(_SUBMODULE_MODE) and (inner := _submodule(repository, folder, path, working)):
            try:
                _write_tree(inner, details.split()[1], folder / path, working / path)
            except git.GitError as error:
                hint = "If it is a shallow clone, fetch that commit in it."
                raise git.GitError(f"In the submodule {path}: {error}\n{hint}") from None


def _submodule(repository: str, folder: Path, path: str, working: Path) -> str | None:
    """Returns a submodule's git directory. Git keeps that under the submodule's name, which stays when it is moved."""
    if (working / path / ".git").exists():
        return git.run(working / path, "rev-parse", "--absolute-git-dir")
    listed = git.ask(folder, "config", "--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$")
    for key, _, value in (entry.partition("\n") for entry in (listed or "").split("\0")):
        kept = Path(repository, "modules", key.removeprefix("submodule.").removesuffix(".path"))
        if value == path and kept.is_dir():
            return str(kept)
    if (working / path).is_dir():
        return None  # The submodule is empty in the working tree too.
    raise git.GitError(f"The submodule {path} of that revision is not in this clone.")
