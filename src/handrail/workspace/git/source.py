"""Looking at the user's repository. Nothing here writes to it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from handrail.rules.errors import Failure, Refusal
from handrail.rules.stop import Stop
from handrail.workspace.git.process import Git, failure
from handrail.workspace.git.urls import is_url

HEADS = "refs/heads/"


def locate(path: Path) -> Path | None:
    """The top of the working tree, or the bare repository, around `path`."""
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        return None
    git = Git(("-C", str(path if path.is_dir() else path.parent)))
    done = git.run("rev-parse", "--is-inside-work-tree", "--is-bare-repository", "--absolute-git-dir", ok=(0, 128))
    if b"not a git repository" in done.stderr:
        return None
    if done.returncode:
        raise failure(done)
    inside, bare, git_dir = os.fsdecode(done.stdout).removesuffix("\n").split("\n", 2)
    if inside == "true":
        return Path(git("rev-parse", "--show-toplevel"))
    return Path(git_dir).parent if bare == "false" and Path(git_dir).name == ".git" else Path(git_dir)


def identity(path: Path) -> Path:
    """One path for all worktrees and spellings of a repository. For a path in none, that path."""
    top = locate(path)
    if top is None:
        return path.resolve()
    found = at(top)("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir").split("\n")
    if found[: len(found) // 2] == found[len(found) // 2 :]:
        return top
    common = common_dir(at(top))
    return locate(common) or common


def at(top: Path) -> Git:
    """Git with the user's config in exactly this repository, never in one around it."""
    return Git(("-C", str(top)), {"GIT_CEILING_DIRECTORIES": str(top.resolve().parent)})


def unfiltered(top: Path) -> Git:
    """As `at`, for commands that read or write working files: every filter that is defined there is blanked."""
    git = at(top)
    names = {key.rpartition(".")[0] for key in settings(git, r"^filter\.")}
    keys = [f"{name}.{part}" for name in names for part in ("clean", "smudge", "process", "required")]
    return git.using(*(f"--config-env={key}=HANDRAIL_BLANK" for key in keys), HANDRAIL_BLANK="")


def settings(git: Git, pattern: str) -> dict[str, str]:
    records = git.records("config", "-z", "--get-regexp", pattern, ok=(0, 1))
    return {key: value for key, _, value in (record.partition("\n") for record in records)}


def common_dir(git: Git) -> Path:
    return Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))


def commit_at(git: Git, ref: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", ok=(0, 1)) or None


def checked_ref(ref: str) -> str:
    """Git's rules for a ref's name. Besides, they keep a name from being read as a pattern, revision or path."""
    parts = ref.split("/")
    if (
        any(character in " ~^:?*[\\\x7f" or character < " " for character in ref)
        or any(not part or part.startswith(".") or part.endswith(".lock") for part in parts)
        or ".." in ref
        or "@{" in ref
        or ref.endswith(".")
    ):
        raise Refusal("invalid", f"{ref.removeprefix(HEADS)!r} is not a name that git allows. Choose another.")
    return ref


def branch_ref(branch: str | None) -> str:
    return "HEAD" if branch is None else checked_ref(HEADS + branch)


def listed(paths: Sequence[str], most: int = 5) -> str:
    names = [os.fsencode(path).decode(errors="replace") for path in paths[:most]]
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names)
    return shown if len(paths) <= most else f"{shown} and {len(paths) - most} more"


@dataclass(frozen=True)
class Source:
    """The user's repository: a path or a URL. `env` carries a forge's credentials as GIT_CONFIG_* variables."""

    location: str = field(repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def folder(self) -> Path | None:
        """Where it is, if it is on this machine."""
        if self.location.startswith("file://"):
            return Path(unquote(urlsplit(self.location).path))
        return None if is_url(self.location) else Path(self.location).absolute()

    def default_branch(self) -> str | None:
        if self.folder:
            return at(self.folder)("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix(HEADS) or None
        lines = self._advertised("HEAD").splitlines()
        for line in lines:
            if line.startswith("ref: ") and line.endswith("\tHEAD"):
                return line.removeprefix(f"ref: {HEADS}").removesuffix("\tHEAD")
        return None if lines else self._unborn_default()

    def left_out(self) -> str | None:
        if is_url(self.location) or not self.folder:
            return None
        git = unfiltered(self.folder)
        if git("rev-parse", "--is-inside-work-tree") != "true":
            return None
        # Looking into a submodule's files would run that repository's filters.
        status = git.records("status", "--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=dirty")
        if not status:
            return None
        paths = sorted({record[3:] for record in status})
        return f"Uncommitted changes are left out, since work starts from the last commit: {listed(paths)}."

    def origin_url(self) -> str | None:
        if is_url(self.location) or not self.folder:
            return self.location
        url = at(self.folder)("config", "--get", "remote.origin.url", ok=(0, 1))
        if not url:
            return None
        return url if is_url(url) else str((self.folder / Path(url).expanduser()).resolve())

    def head(self, branch: str | None, stop: Stop | None = None) -> str | None:
        """The commit of a branch, or of HEAD."""
        ref = branch_ref(branch)
        if self.folder:
            lines = at(self.folder)("show-ref", "--head", "--", ref, ok=(0, 1))
        else:
            lines = self._advertised(ref, stop)
        found = re.search(rf"^([0-9a-f]+)[ \t]{re.escape(ref)}$", lines, re.MULTILINE)
        return found[1] if found else None

    def _remote(self) -> Git:
        # Outside any repository, so that the config of the one around the current folder has no say.
        return Git((f"--git-dir={os.devnull}",), self.env)

    def _advertised(self, ref: str, stop: Stop | None = None) -> str:
        return self._remote()("ls-remote", "--symref", "--", self.location, ref, stop=stop)

    def _unborn_default(self) -> str:
        """Only `git clone` asks a remote for a default branch that has no commit."""
        with TemporaryDirectory(prefix="handrail-") as empty:
            Git(env=self.env)("clone", "--quiet", "--bare", "--depth=1", "--template=", "--", self.location, empty)
            branch = Source(empty).default_branch()
        if branch is None:
            raise Failure("infra", "The remote names no default branch. Name one with --base.")
        return branch
