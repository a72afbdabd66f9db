"""GitHub, GitHub Enterprise Cloud and GitHub Enterprise Server."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote, urlsplit

from handrail.forges.forge import MERGE_REFUSALS
from handrail.forges.hub import Hub, comment, failed_status, review
from handrail.forges.values import Comment, FailedCheck, PullRequest

if TYPE_CHECKING:
    from httpx import Response

_METHODS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
_FINE_GRAINED = ("github_pat_", "ghs_", "ghu_")
_MOST_ANNOTATIONS = 20


class GitHub(Hub):
    name = "GitHub"
    public_site = "https://github.com"
    _needs = "the `repo` scope, or write permission for contents and pull requests"
    _git_user = "x-access-token"
    _headers: ClassVar = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    _most_body = 65_536
    _page: ClassVar = {"per_page": 100}

    def _api_root(self) -> str:
        host = urlsplit(self._site).hostname or ""
        hosted = host == "github.com" or host.endswith(".ghe.com")
        return f"{f'https://api.{host}' if hosted else f'{self._site}/api/v3'}/repos/{self._path}"

    def _lack(self, repository: Any, reply: Response) -> str | None:
        if repository.get("has_pull_requests") is False:
            return "pull requests are turned off"
        if self._token.startswith(_FINE_GRAINED):
            # Such a token does not tell its permissions. A branch cannot be pulled into itself, so this opens
            # nothing, and GitHub checks the permission before it checks the branches.
            fields = dict.fromkeys(("head", "base"), repository["default_branch"]) | {"title": "Permission check"}
            probe = self._api.send("POST", "/pulls", fields, allow=[403, 404, 422])
            return None if probe.status_code == 422 else f'GitHub says "{self._api.words(probe)}"'
        if not repository.get("permissions", {}).get("push", True):
            return "the token's account may not push"
        enough = {"repo"} if repository.get("private") else {"repo", "public_repo"}
        if enough.isdisjoint(reply.headers.get("x-oauth-scopes", "repo").replace(",", " ").split()):
            return "the token lacks the `repo` scope"
        return None

    def _tip(self, branch: str) -> str:
        return str(self._api.get(f"/git/ref/heads/{quote(branch)}")["object"]["sha"])

    def _open(self, branch: str) -> Iterator[PullRequest]:
        return self._list(branch, "open")

    def _settled(self, branch: str) -> Iterator[PullRequest]:
        return self._list(branch, "closed")

    def _list(self, branch: str, state: str) -> Iterator[PullRequest]:
        head = f"{self._path.partition('/')[0]}:{branch}"
        return self._from_branch(branch, self._api.items("/pulls", state=state, head=head, **self._page))

    def _merge(self, number: int, commit: str) -> Response:
        repository = self._api.get("")
        method = next((method for method, setting in _METHODS.items() if repository.get(setting)), "merge")
        fields = {"sha": commit, "merge_method": method}
        return self._api.send("PUT", f"/pulls/{number}/merge", fields, allow=MERGE_REFUSALS)

    def _diagnose(self, number: int, commit: str, refusal: Response) -> tuple[bool, str]:
        pull = self._api.get(f"/pulls/{number}")
        if pull["head"]["sha"] != commit:
            return self._tip(pull["head"]["ref"]) == commit, ""
        passing = pull["mergeable"] is None or "Base branch was modified" in self._api.words(refusal)
        return refusal.is_success or (refusal.status_code == 405 and passing), ""

    def _comments(self, number: int) -> Iterator[Comment]:
        yield from self._conversation(number)
        withheld = set()
        for data in self._api.items(f"/pulls/{number}/reviews", **self._page):
            if data["state"] in ("PENDING", "DISMISSED"):
                withheld.add(data["id"])
            else:
                yield review(data)
        for data in self._api.items(f"/pulls/{number}/comments", **self._page):
            if data.get("pull_request_review_id") not in withheld:
                yield comment("line", data, line=data.get("line") or data.get("original_line"))

    def _may_write(self, author: str, account: int | None) -> bool:
        reply = self._api.send("GET", f"/collaborators/{quote(author, safe='')}/permission", allow=[404])
        return reply.is_success and self._api.read(reply)["permission"] in ("admin", "write")

    def _failed_checks(self, commit: str) -> Iterator[FailedCheck]:
        for run in self._api.items(f"/commits/{commit}/check-runs", "check_runs", filter="latest", **self._page):
            if run["conclusion"] in ("failure", "timed_out"):
                output = run["output"]
                notes = self._annotations(run["id"]) if output.get("annotations_count") else ()
                details = (run["html_url"], output["title"], output["summary"], *notes, output.get("text"))
                yield FailedCheck(f"check:{run['id']}", run["name"], details)
        for status in self._api.items(f"/commits/{commit}/status", "statuses", **self._page):
            if status["state"] in ("failure", "error"):
                yield failed_status(status)

    def _annotations(self, run: int) -> Iterator[str]:
        for note in itertools.islice(self._api.items(f"/check-runs/{run}/annotations"), _MOST_ANNOTATIONS):
            yield f"{note['path']}:{note['start_line']}: {note['message']}"
