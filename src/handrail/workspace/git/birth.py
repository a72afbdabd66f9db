"""Making a repository: a project's new one, or handrail's clone. Each appears whole or not at all."""

import os
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.workspace.git import author, junk
from handrail.workspace.git.files import disk_errors, draft_prefix, drafted, sweep_drafts
from handrail.workspace.git.process import Git, check_version, own
from handrail.workspace.git.source import at, branch_ref, listed, settings

FIRST_MESSAGE = "Start the repository"


def create_repository(path: Path, branch: str) -> None:
    """Makes a repository whose `branch` has one empty commit. Does nothing to one that was made so."""
    path, ref = path.absolute(), branch_ref(branch)
    git_dir = path / ".git"
    with disk_errors():
        if os.path.lexists(path) and not path.is_dir():
            raise Failure("infra", f"A file is in the way at {path}. Move it, or choose another folder.")
        path.mkdir(parents=True, exist_ok=True)
        names = sorted(child.name for child in path.iterdir() if not child.name.startswith(draft_prefix(git_dir)))
        if ".git" in names and _was_born_here(path, ref):
            sweep_drafts(git_dir)
            return
        if names:
            raise Failure(
                "infra",
                f"{path} already holds {listed(names)}. Choose an empty folder, or commit them there and adopt it.",
            )
        with drafted(git_dir) as draft:
            git = own(draft).using(f"--work-tree={draft.parent}")
            git("init", "--quiet", "--template=", f"--initial-branch={branch}")
            # Git notes the working tree because the draft is not yet called `.git`.
            git("config", "--unset", "core.worktree", ok=(0, 5))
            identity = author.choose(settings(Git((f"--git-dir={draft}",)), author.SETTINGS))
            git = git.using(**author.variables(*identity))
            git("update-ref", ref, empty_commit(git))


def _was_born_here(path: Path, ref: str) -> bool:
    roots = at(path)("rev-list", "--max-parents=0", "--no-commit-header", "--format=%s", ref, "--", ok=(0, 128))
    return FIRST_MESSAGE in roots.splitlines()


def empty_commit(git: Git) -> str:
    return git("commit-tree", "-m", FIRST_MESSAGE, git("mktree"))


def create_clone(path: Path, object_format: str) -> None:
    check_version()
    with disk_errors(), drafted(path) as draft:
        # Recovery from a kill knows the lock files of this ref format. Older git has no other.
        git = own(draft).using(GIT_DEFAULT_REF_FORMAT="files")
        # HEAD names no branch in use, or moving that branch would lock HEAD too.
        git("init", "--quiet", "--bare", "--template=", "--initial-branch=unused", f"--object-format={object_format}")
        (draft / "info").mkdir()
        (draft / "info/exclude").write_text("\n".join([*junk.PATTERNS, ""]))
        # This file outranks every .gitattributes, so none can pass a text file off as binary.
        (draft / "info/attributes").write_text("* !diff !filter\n")
