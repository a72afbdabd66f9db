"""Bringing a branch of the user's repository into the clone."""

import shlex
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.workspace.git import author
from handrail.workspace.git.birth import create_clone
from handrail.workspace.git.guard import file_name, guard
from handrail.workspace.git.history import History
from handrail.workspace.git.process import SAFE_OPTIONS, Git
from handrail.workspace.git.source import Source, at, branch_ref, settings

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
    git = connected(clone.path, source)
    config = settings(at(source.folder) if source.folder else git, f"{author.SETTINGS}|{_PARTIAL}")
    ref = f"refs/fetched/{file_name(branch_ref(branch))}"
    with guard(clone.path, FETCHING, stop):
        author.remember(clone.path, config)
        _remove_leftovers(clone.path)
        if commit is None or commit == clone.head(ref):
            return commit
        options = ["--update-shallow", *([UPLOAD_PACK] if source.folder else [])]
        if source.folder and any(key.startswith(("remote.", "extensions.")) for key in config):
            # A partial clone lacks old files. It gets what it must from its own remote, so ask it for few.
            git = git.using(GIT_NO_LAZY_FETCH="0")
            options += [] if any(clone.path.glob("refs/fetched/*")) else ["--depth=1"]
        git(*FETCH, *options, "--", str(source.folder or source.location), f"+{branch_ref(branch)}:{ref}", stop=stop)
        fetched = clone.head(ref)
    if fetched is None:
        raise Failure("infra", f"git fetched no commit for {branch or 'HEAD'}. Check the repository with git fsck.")
    return fetched


def _object_format(source: Source, commit: str | None) -> str:
    if commit is None and source.folder:
        return at(source.folder)("rev-parse", "--show-object-format")
    return "sha256" if commit and len(commit) == 64 else "sha1"


def _remove_leftovers(clone: Path) -> None:
    for pattern in ("shallow.lock", "refs/fetched/*.lock", "refs/tags/**/*.lock", "objects/pack/tmp_*"):
        for stale in clone.glob(pattern):
            stale.unlink()
