"""The forge interface. What is the same on every forge is here; a subclass only knows its own API."""

from __future__ import annotations

import base64
import functools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from handrail.forges import text
from handrail.forges.api import Api
from handrail.forges.values import Comment, FailedCheck, Feedback, PullRequest
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.stop import Stop

if TYPE_CHECKING:
    from httpx import Response

MERGE_REFUSALS = (400, 403, 405, 406, 409, 422, 423)
_MERGE_PAUSES = (0.25, 0.5, 1, 1, 2, 2, 4, 4)
_MOST_TITLE = 250
_publishing: dict[tuple[str, str], threading.Lock] = {}


class Forge(ABC):
    """One repository on a forge."""

    name: ClassVar[str]
    public_site: ClassVar[str | None] = None
    _needs: ClassVar[str]
    _git_user: ClassVar[str] = "oauth2"
    _headers: ClassVar[dict[str, str]] = {"Accept": "application/json"}
    _issues_path: ClassVar[str] = "issues"
    _most_body: ClassVar[int] = 1_000_000

    def __init__(self, site: str, path: str, owns_token: bool, stop: Stop) -> None:
        self._site, self._path, self._owns_token, self._stop = site, path, owns_token, stop
        self.clone_url = f"{site}/{path}.git"
        self.issues_url = f"{site}/{path}/{self._issues_path}"
        self.token_variable = f"{self.name.upper()}_TOKEN"
        self._token = os.environ.get(self.token_variable, "").strip() if owns_token else ""
        if not (self._token.isascii() and self._token.isprintable()):
            raise SetupFailure(f"{self.token_variable} holds characters that no token has. Set it again.")
        self.has_token = bool(self._token)
        self._basic = base64.b64encode(f"{self._git_user}:{self._token}".encode()).decode()
        self._api = self._connect(self._api_root(), f"Bearer {self._token}", self._headers)

    def git_env(self) -> dict[str, str]:
        """Variables that give git the token for this site alone."""
        if not self.has_token:
            return {}
        # The empty header clears any that the user's own settings add. Git would send ours on after a redirect.
        settings = [
            ("extraHeader", ""),
            ("extraHeader", f"Authorization: Basic {self._basic}"),
            ("followRedirects", "false"),
        ]
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{index}": f"http.{self._site}/.{key}", f"GIT_CONFIG_VALUE_{index}": value}
        return env

    def check(self) -> None:
        """Raises SetupFailure unless the token may push here and open pull requests. Changes nothing."""
        if not self._owns_token:
            raise SetupFailure(
                f"{self.token_variable} is only sent to the host in {self.name.upper()}_URL. "
                f"Unset that variable to work on {self._site}."
            )
        if obstacle := self._obstacle():
            raise SetupFailure(
                f"No pull request can be opened on {self._site}/{self._path}: {obstacle}. "
                f"{self.token_variable} must hold a token with {self._needs}."
            )

    def issue(self, number: int) -> str:
        """The issue and its comments, quoted as data."""
        title, posts = self._issue(number)
        return text.quote_issue(f"{self.issues_url}/{number}", title, posts)

    def publish(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Opens or updates the pushed branch's one pull request. If this very commit's is settled, that comes back."""
        title = " ".join(title.split())[:_MOST_TITLE] or branch
        body = text.fit(text.shorten_closing(body, self.issues_url), self._most_body)
        with _publishing.setdefault((self.clone_url, branch), threading.Lock()):
            tip = self._tip(branch)
            if existing := self._oldest_open(branch):
                pull = self._update(existing.number, base, title, body)
            elif settled := next((pull for pull in self._settled(branch) if pull.head == tip), None):
                return settled
            else:
                pull = self._open_once(branch, base, title, body)
        # A forge takes a moment to carry a push over to the pull request.
        return replace(pull, head=tip)

    @abstractmethod
    def pull(self, number: int) -> PullRequest: ...

    def merge(self, number: int, commit: str) -> None:
        """Merges the pull request if its head is `commit`, or raises Failure with the forge's reason."""
        if self._merged(number, commit):
            return
        pauses = iter(_MERGE_PAUSES)
        while True:
            try:
                reply = self._merge(number, commit)
            except Failure:
                if self._merged(number, commit):
                    return
                raise
            # A success vouches for the commit, even where the forge's record of the head lags behind a push.
            merged = self.pull(number).state == "merged" if reply.is_success else self._merged(number, commit)
            if merged:
                return
            undecided, hint = self._diagnose(number, commit, reply)
            if not undecided or (pause := next(pauses, None)) is None:
                said = "accepted, but not merged yet" if reply.is_success else self._api.words(reply)
                raise Failure(
                    "policy",
                    f'{self.name} did not merge {self.pull(number).url} at {commit[:12]}: "{said}"{hint}. '
                    "Settle that on the forge, then approve the merge again.",
                )
            self._stop.sleep(pause)

    def feedback(self, number: int, commit: str) -> list[Feedback]:
        """What people with write access said on the pull request, and the checks that failed on `commit`."""
        may_write = functools.cache(self._may_write)
        comments = [
            Feedback(comment.id, text.quote_comment(comment))
            for comment in self._comments(number)
            if comment.body.strip() and comment.author and may_write(comment.author, comment.account)
        ]
        checks = [Feedback(check.id, text.quote_check(check)) for check in self._failed_checks(commit)]
        return list(dict.fromkeys(comments + checks))

    def _connect(self, root: str, authorization: str, headers: dict[str, str]) -> Api:
        headers = headers | {"User-Agent": "handrail"} | ({"Authorization": authorization} if self.has_token else {})
        secrets = (self._basic, self._token) if self.has_token else ()
        return Api(self.name, root, self.token_variable, headers, secrets, self._stop)

    def _obstacle(self) -> str | None:
        if not self.has_token:
            return f"{self.token_variable} is not set"
        reply = self._api.send("GET", "", allow=[404])
        if reply.status_code == 404:
            return "the repository does not exist, or the token may not see it"
        repository = self._api.read(reply)
        if repository.get("archived"):
            return "the repository is archived"
        if lack := self._lack(repository, reply):
            return lack
        # The first request of a push writes nothing, and is the one test of pushing that holds for every kind of token.
        git = self._connect(self.clone_url, f"Basic {self._basic}", {})
        reply = git.send("GET", "/info/refs", query={"service": "git-receive-pack"}, allow=[401, 403, 404])
        return f'the token may not push ("{git.words(reply)}")' if reply.status_code in (401, 403) else None

    def _oldest_open(self, branch: str) -> PullRequest | None:
        return min(self._open(branch), key=lambda pull: pull.number, default=None)

    def _open_once(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        try:
            created = self._create(branch, base, title, body)
        except Failure:
            # Another worker may have been first, or only the reply was lost.
            if not (first := self._oldest_open(branch)):
                raise
        else:
            first = self._oldest_open(branch)
            if not first or first.number >= created.number:
                return created
            # The forge let two simultaneous requests through, so the later one withdraws.
            self._close(created.number)
        return self._update(first.number, base, title, body)

    def _merged(self, number: int, commit: str) -> bool:
        pull = self.pull(number)
        if pull.state == "closed":
            raise Failure("policy", f"{pull.url} was closed without a merge. Reopen it to merge it.")
        if pull.state == "merged" and pull.head != commit:
            raise Failure(
                "policy", f"{pull.url} was merged at {pull.head[:12]}, not {commit[:12]}. Review the difference."
            )
        return pull.state == "merged"

    @abstractmethod
    def _api_root(self) -> str:
        """The repository's own address in the API."""

    @abstractmethod
    def _lack(self, repository: Any, reply: Response) -> str | None:
        """What keeps the token from opening a pull request, if anything."""

    @abstractmethod
    def _issue(self, number: int) -> tuple[str, Iterable[Comment]]:
        """The title; then the opening post and the comments, oldest first."""

    @abstractmethod
    def _tip(self, branch: str) -> str: ...

    @abstractmethod
    def _open(self, branch: str) -> Iterable[PullRequest]:
        """Open pull requests from this branch, not from a fork's branch of the same name."""

    @abstractmethod
    def _settled(self, branch: str) -> Iterable[PullRequest]: ...

    @abstractmethod
    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    @abstractmethod
    def _update(self, number: int, base: str, title: str, body: str) -> PullRequest: ...

    @abstractmethod
    def _close(self, number: int) -> None: ...

    @abstractmethod
    def _merge(self, number: int, commit: str) -> Response: ...

    @abstractmethod
    def _diagnose(self, number: int, commit: str, refusal: Response) -> tuple[bool, str]:
        """Whether the forge may still be working out if it can merge, and what to add to its words."""

    @abstractmethod
    def _comments(self, number: int) -> Iterable[Comment]: ...

    @abstractmethod
    def _may_write(self, author: str, account: int | None) -> bool: ...

    @abstractmethod
    def _failed_checks(self, commit: str) -> Iterable[FailedCheck]: ...
