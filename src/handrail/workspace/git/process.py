"""The one place that starts git, with everything switched off that could run a program or wait for a person."""

import os
import re
import signal
import subprocess
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.stop import Stop
from handrail.workspace.git.guard import held
from handrail.workspace.git.urls import without_credentials

OLDEST_VERSION = (2, 38)
TIMEOUT_SECONDS = 3600

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.alternateRefsCommand=true",
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
    "submodule.recurse=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "protocol.version=2",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
SAFE_OPTIONS = tuple(word for setting in _SETTINGS for word in ("-c", setting))
_OWN_OPTIONS = (
    *("-c", f"core.excludesFile={os.devnull}"),
    *("-c", f"core.attributesFile={os.devnull}"),
    *("-c", "core.quotePath=false"),
    *("-c", "checkout.workers=0"),
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": "false",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_NO_USER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_ATTR_NOSYSTEM": "1",
}
# These say how the user's git is set up and reaches a remote. The others could point it at another repository.
_INHERITED = re.compile(
    r"(?!GIT_)|GIT_(SSH|SSL_|PROXY_|HTTP_|ASKPASS|EXEC_PATH|ALLOW_PROTOCOL|CONFIG_(?!PARAMETERS))",
)
_ADVICE = {
    "could not read (Username|Password)|Authentication failed|error: 40[13]|Permission denied .publickey": (
        "Set the forge's token, or give git credentials that need no prompt."
    ),
    "Host key verification failed": "Connect to that host once with ssh, and accept its key.",
    "Could not resolve host|Failed to connect|not found$": "Check the URL and the network.",
    "not uptodate|would be (overwritten|removed)|resolve your current index": "Commit, stash or move it, and retry.",
    "No space left on device": "Free some disk space, then resume.",
    "cannot change to|not a git repository": "Check that the repository is still there.",
}


@dataclass(frozen=True)
class Git:
    """Git with its leading options. Calling it gives the output as text, without the last line end."""

    options: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def using(self, *options: str, **env: str) -> "Git":
        return replace(self, options=(*self.options, *options), env={**self.env, **env})

    def __call__(self, *words: str, stdin: bytes = b"", ok: Collection[int] = (0,), stop: Stop | None = None) -> str:
        return os.fsdecode(self.run(*words, stdin=stdin, ok=ok, stop=stop).stdout).removesuffix("\n")

    def records(self, *words: str, ok: Collection[int] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*words, ok=ok).split("\0")[:-1]

    def run(
        self, *words: str, stdin: bytes = b"", ok: Collection[int] = (0,), stop: Stop | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        stop = stop or Stop()
        stop.check()
        with self._start(words) as child:
            try:
                with stop.calls(lambda: _end(child)):
                    output, errors = child.communicate(stdin, TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise Failure("infra", f"git {words[0]} did not end in {TIMEOUT_SECONDS} s. Try again.") from None
            finally:
                _end(child)
        done = subprocess.CompletedProcess(words, child.returncode, output, errors)
        if done.returncode not in ok:
            stop.check()
            raise failure(done)
        return done

    def _start(self, words: tuple[str, ...]) -> subprocess.Popen[bytes]:
        inherited = {name: value for name, value in os.environ.items() if _INHERITED.match(name)}
        try:
            # With a session of its own, ssh finds no terminal to ask on, and Ctrl-C cuts no write short.
            return subprocess.Popen(
                ["git", *SAFE_OPTIONS, *self.options, *words],
                env={**inherited, **_ENVIRONMENT, **self.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=held.get(),
                start_new_session=True,
            )
        except FileNotFoundError:
            raise SetupFailure("git is not on PATH. Install git, then try again.") from None
        except (OSError, ValueError) as error:
            raise Failure("infra", f"git {words[0]} could not start: {error}") from error


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        # On SIGTERM git removes its lock files. The child may end by itself at this instant.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)


def failure(done: subprocess.CompletedProcess[bytes]) -> Failure:
    lines = done.stderr.decode(errors="replace").splitlines()
    said = " ".join(line.strip() for line in lines if line.strip() and not line.startswith("hint:"))
    cause = without_credentials(said)[:2000].rstrip(".") or f"exit status {done.returncode}"
    advice = next((f" {text}" for sign, text in _ADVICE.items() if re.search(sign, said)), "")
    return Failure("infra", f"git {done.args[0]} failed: {cause}.{advice}")


def own(git_dir: Path) -> Git:
    """Git in a repository of handrail's. It reads no config of the user's, so no filter or driver is defined."""
    return Git((f"--git-dir={git_dir}", "-C", str(git_dir), *_OWN_OPTIONS), _NO_USER_CONFIG)


def joined(records: Iterable[str]) -> bytes:
    """The input of a command that was given `-z`."""
    return b"".join(os.fsencode(record) + b"\0" for record in records)


def check_version() -> str:
    """The version of git, if it is recent enough to merge without a checkout."""
    version = Git()("version").removeprefix("git version ")
    if tuple(map(int, version.split(".")[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise SetupFailure(f"git {version} is too old. Put git {oldest} or newer on PATH.")
    return version
