"""GitLab, hosted or self-managed. Its merge requests are this package's pull requests."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from handrail.forges.forge import MERGE_REFUSALS, Forge
from handrail.forges.values import Comment, FailedCheck, PullRequest, State

if TYPE_CHECKING:
    from httpx import Response

_DEVELOPER = 30
_STATES: dict[str, State] = {"opened": "open", "locked": "open", "merged": "merged", "closed": "closed"}
_UNDECIDED = ("unchecked", "checking", "preparing", "approvals_syncing", "cannot_be_merged_recheck")


class GitLab(Forge):
    name = "GitLab"
    public_site = "https://gitlab.com"
    _needs = "the `api` scope and at least the Developer role"
    _issues_path = "-/issues"

    def pull(self, number: int) -> PullRequest:
        return _pull(self._api.get(f"/merge_requests/{number}"))

    def _api_root(self) -> str:
        return f"{self._site}/api/v4/projects/{quote(self._path, safe='')}"

    def _lack(self, repository: Any, reply: Response) -> str | None:
        # An old path is redirected for reading only.
        if (path := repository["path_with_namespace"]).lower() != self._path.lower():
            return f"the project has moved to {path}, so use its new address"
        if repository.get("merge_requests_access_level") == "disabled":
            return "merge requests are turned off"
        if repository.get("can_create_merge_request_in") is False:
            return "the token's account may not open merge requests"
        # An OAuth token cannot describe itself here.
        site = self._connect(f"{self._site}/api/v4", f"Bearer {self._token}", self._headers)
        token = site.send("GET", "/personal_access_tokens/self", allow=[400, 401, 403, 404])
        described = site.read(token) if token.is_success else None
        if described and not described.get("granular") and "api" not in described["scopes"]:
            return "the token lacks the `api` scope"
        return None

    def _issue(self, number: int) -> tuple[str, Iterable[Comment]]:
        issue = self._api.get(f"/issues/{number}")
        opening = Comment(f"issue:{issue['id']}", issue["author"]["username"], issue["description"] or "", "opened it")
        notes = self._api.items(f"/issues/{number}/notes", order_by="created_at", sort="asc", per_page=100)
        return issue["title"], itertools.chain([opening], _said(notes))

    def _tip(self, branch: str) -> str:
        return str(self._api.get(f"/repository/branches/{quote(branch, safe='')}")["commit"]["id"])

    def _open(self, branch: str) -> Iterator[PullRequest]:
        return (pull for pull in self._list(branch) if pull.state == "open")

    def _settled(self, branch: str) -> Iterator[PullRequest]:
        return (pull for pull in self._list(branch) if pull.state != "open")

    def _list(self, branch: str) -> Iterator[PullRequest]:
        for data in self._api.items("/merge_requests", state="all", source_branch=branch, per_page=100):
            if data["source_project_id"] == data["target_project_id"]:
                yield _pull(data)

    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"source_branch": branch, "target_branch": base, "title": title, "description": body}
        return _pull(self._api.read(self._api.send("POST", "/merge_requests", fields)))

    def _update(self, number: int, base: str, title: str, body: str) -> PullRequest:
        fields = {"target_branch": base, "title": title, "description": body}
        return _pull(self._api.read(self._api.send("PUT", f"/merge_requests/{number}", fields)))

    def _close(self, number: int) -> None:
        self._api.send("PUT", f"/merge_requests/{number}", {"state_event": "close"})

    def _merge(self, number: int, commit: str) -> Response:
        squash = {"squash": True} if self._api.get("").get("squash_option") in ("always", "default_on") else {}
        # Here 401 means that the account may not merge.
        refusals = (401, *MERGE_REFUSALS)
        return self._api.send("PUT", f"/merge_requests/{number}/merge", {"sha": commit, **squash}, allow=refusals)

    def _diagnose(self, number: int, commit: str, refusal: Response) -> tuple[bool, str]:
        if refusal.status_code in (401, 403):
            return False, f" (the account of {self.token_variable} may not merge into the base branch)"
        data = self._api.get(f"/merge_requests/{number}")
        if data["sha"] != commit:
            # GitLab compares the head last, so its own words may not mention it.
            tip = self._tip(data["source_branch"])
            return (True, "") if tip == commit else (False, f" (the head has moved to {tip[:12]})")
        status = data.get("detailed_merge_status") or data["merge_status"]
        # It may have become mergeable since the refusal.
        ready = status == "mergeable" and refusal.status_code == 405
        checking = status in _UNDECIDED or data.get("merge_status") in _UNDECIDED
        undecided = checking or ready or data["state"] == "locked" or refusal.is_success
        # Only 422 means that a merge was tried. With any other status the error is left from an earlier try.
        error = data.get("merge_error") if refusal.status_code == 422 else None
        return undecided, f" ({error or status})"

    def _comments(self, number: int) -> Iterator[Comment]:
        for discussion in self._api.items(f"/merge_requests/{number}/discussions", per_page=100):
            yield from _said(discussion["notes"])

    def _may_write(self, author: str, account: int | None) -> bool:
        reply = self._api.send("GET", f"/members/all/{account}", allow=[404])
        member = self._api.read(reply) if reply.is_success else {}
        return member.get("state") == "active" and member["access_level"] >= _DEVELOPER

    def _failed_checks(self, commit: str) -> Iterator[FailedCheck]:
        # The docs say that `ref` defaults to the default branch, but the server filters only when it is given.
        jobs = sorted(
            self._api.items(f"/repository/commits/{commit}/statuses", per_page=100), key=lambda job: job["id"]
        )
        for job in {job["name"]: job for job in jobs}.values():
            if job["status"] == "failed" and not job.get("allow_failure"):
                yield FailedCheck(f"status:{job['id']}", job["name"], (job.get("description"), job.get("target_url")))


def _pull(data: Any) -> PullRequest:
    return PullRequest(data["iid"], data["web_url"], _STATES[data["state"]], data["sha"])


def _said(notes: Iterable[Any]) -> Iterator[Comment]:
    """Notes by people that still stand. An internal one is left out, since a report could repeat it in public."""
    for note in notes:
        if not any(note.get(flag) for flag in ("system", "internal", "confidential", "resolved")):
            author, position = note["author"], note.get("position") or {}
            yield Comment(
                f"note:{note['id']}",
                author["username"],
                note["body"] or "",
                path=position.get("new_path") or position.get("old_path"),
                line=position.get("new_line") or position.get("old_line"),
                account=author["id"],
            )
