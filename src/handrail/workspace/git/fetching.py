"""Bringing a branch of the user's repository into the clone."""

import shlex
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.workspace.git import author, submodules
from handrail.workspace.git.birth import create_clone
from handrail.workspace.git.guard import file_name, guard
from handrail.workspace.git.history import History
from handrail.workspace.git.process import SAFE_OPTIONS, Git
from handrail.workspace.git.source import Source, at, branch_ref, commit_at, settings

FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--no-auto-gc")
# Git passes no options on to the other end, even when that is a folder on this machine.
UPLOAD_PACK = f"--upload-pack={shlex.join(['git', *SAFE_OPTIONS, 'upload-pack'])}"
FETCHING = "the clone's fetch"

_PARTIAL = r"^(remote\..*\.promisor|extensions\.partialclone)$"


def connected(clone: Path, source: Source) -> Git:
    """Git in the clone with the user's config, which holds their credentials, proxies and certificates."""
    return Git((f"--git-dir={clone}",), source.env)


def fetch(clone: History, source: Source, branch: str | None, stop: Stop | None) -> str | None:
    commit = source.head(branch, stop)
    if not clone.exists():
        create_clone(clone.path, _object_format(source, commit))
    ref = f"refs/fetched/{file_name(branch_ref(branch))}"
    config = settings(at(source.folder) if source.folder else connected(clone.path, source), author.SETTINGS)
    with guard(clone.path, FETCHING, stop):
        author.remember(clone.path, config)
        _remove_leftovers(clone.path)
        if commit is None:
            return None
        if commit != clone.head(ref):
            _transfer(
                clone, source, f"+{branch_ref(branch)}:{ref}", stop, is_first=not any(clone.path.glob("refs/fetched/*"))
            )
            commit = clone.head(ref)
        if commit is None:
            raise Failure("infra", f"git fetched no commit for {branch or 'HEAD'}. Check the repository with git fsck.")
        if source.folder:
            _fetch_submodules(clone, source.folder, commit, stop)
    return commit


def _transfer(clone: History, source: Source, refspec: str, stop: Stop | None, *options: str, is_first: bool) -> None:
    git = connected(clone.path, source)
    if source.folder:
        git = git.using("-c", "protocol.file.allow=always")
        options += (UPLOAD_PACK,)
        if settings(at(source.folder), _PARTIAL):
            # A partial clone lacks old files. It gets what it must from its own remote, so ask it for few.
            git = git.using(GIT_NO_LAZY_FETCH="0")
            options += ("--depth=1",) if is_first else ()
    git(*FETCH, "--update-shallow", *options, "--", str(source.folder or source.location), refspec, stop=stop)


def _fetch_submodules(clone: History, top: Path, commit: str, stop: Stop | None) -> None:
    """Only from the user's own checkouts of them. The URLs in .gitmodules could name any host."""
    if not (top / ".gitmodules").exists():
        return
    for path, wanted in submodules.links(clone, commit).items():
        folder = top / path
        if not (folder / ".git").exists() or not commit_at(at(folder), wanted):
            continue
        if not submodules.is_fetched(clone, wanted):
            refspec = f"{wanted}:{submodules.REFS}/{wanted}"
            _transfer(clone, Source(str(folder)), refspec, stop, "--no-tags", is_first=True)
        _fetch_submodules(clone, folder, wanted, stop)


def _object_format(source: Source, commit: str | None) -> str:
    if commit is None and source.folder:
        return at(source.folder)("rev-parse", "--show-object-format")
    return "sha256" if commit and len(commit) == 64 else "sha1"


def _remove_leftovers(clone: Path) -> None:
    locks = (f"{refs}/**/*.lock" for refs in ("refs/fetched", "refs/tags", submodules.REFS))
    for pattern in (*locks, "shallow.lock", "objects/pack/tmp_*"):
        for stale in clone.glob(pattern):
            stale.unlink()
