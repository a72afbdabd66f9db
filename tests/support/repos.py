"""Real git repositories for tests, made with none of the machine's git settings."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

Files = Mapping[str, str | bytes]

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_AUTHOR_NAME": "Tester",
    "GIT_AUTHOR_EMAIL": "tester@example.com",
    "GIT_COMMITTER_NAME": "Tester",
    "GIT_COMMITTER_EMAIL": "tester@example.com",
}


def _output(repo: Path | str, *words: str | Path) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(["git", "-C", repo, *words], env=inherited | _ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def git(repo: Path | str, *words: str | Path) -> str:
    """What git prints, without the last line end."""
    return os.fsdecode(_output(repo, *words)).rstrip("\n")


def write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def commit(repo: Path, files: Files, message: str = "Change files") -> str:
    """Writes the files, commits everything, and returns the commit."""
    write(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def repository(path: Path, files: Files | None = None, *init_options: str) -> Path:
    """A repository on `main` with one commit of those files, or with no commit if `files` is None."""
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--template=", "--initial-branch=main", *init_options)
    if files is not None:
        commit(path, files, "Start")
    return path


def files(repo: Path | str, ref: str = "HEAD") -> dict[str, str]:
    """The text of each file in a commit, with its line ends as they are."""
    entries = (record.split("\t", 1) for record in git(repo, "ls-tree", "-rz", ref).split("\0")[:-1])
    blobs = {name: entry.split()[2] for entry, name in entries if " blob " in entry}
    return {name: os.fsdecode(_output(repo, "cat-file", "blob", blob)) for name, blob in blobs.items()}
