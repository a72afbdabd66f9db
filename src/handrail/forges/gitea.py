"""Gitea, and Forgejo, which keeps its API."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from handrail.forges.forge import MERGE_REFUSALS
from handrail.forges.hub import Hub, comment, failed_status, review
from handrail.forges.values import Comment, FailedCheck, PullRequest
from handrail.rules.errors import Failure, SetupFailure

if TYPE_CHECKING:
    from httpx import Response

_STYLES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


class Gitea(Hub):
    name = "Gitea"
    _needs = "the `write:repository` and `read:issue` scopes, of an account that may push"
    _page: ClassVar = {"limit": 50, "page": 1}

    def _api_root(self) -> str:
        return f"{self._site}/api/v1/repos/{self._path}"

    def _lack(self, repository: Any, reply: Response) -> str | None:
        if not repository["permissions"]["push"]:
            return "the token's account may not push"
        return None if repository["has_pull_requests"] else "pull requests are turned off"

    def _pull(self, data: Any) -> PullRequest:
        pull = super()._pull(data)
        # The head that Gitea reports goes on following the branch after a merge or a close; this ref does not.
        return pull if pull.state == "open" else replace(pull, head=self._ref(f"pull/{pull.number}/head"))

    def _tip(self, branch: str) -> str:
        return self._ref(f"heads/{branch}")

    def _ref(self, name: str) -> str:
        found = self._api.get(f"/git/refs/{quote(name)}")
        for ref in found if isinstance(found, list) else [found]:
            if ref["ref"] == f"refs/{name}":
                return str(ref["object"]["sha"])
        raise Failure("infra", f"{self.clone_url} has no refs/{name}. Push it, then try again.")

    def _open(self, branch: str) -> Iterator[PullRequest]:
        return self._from_branch(branch, self._api.items("/pulls", state="open", **self._page))

    def _settled(self, branch: str) -> Iterator[PullRequest]:
        # Gitea cannot filter by branch, and one that was settled since a crash is among the latest.
        return self._from_branch(branch, self._api.get("/pulls", state="closed", sort="recentupdate", **self._page))

    def _merge(self, number: int, commit: str) -> Response:
        repository = self._api.get("")
        allowed = [style for style, setting in _STYLES.items() if repository.get(setting)] or ["merge"]
        default = repository.get("default_merge_style")
        fields = {"Do": default if default in allowed else allowed[0], "head_commit_id": commit}
        return self._api.send("POST", f"/pulls/{number}/merge", fields, allow=MERGE_REFUSALS)

    def _diagnose(self, number: int, commit: str, refusal: Response) -> tuple[bool, str]:
        if "try again later" not in self._api.words(refusal):
            return False, ""
        if (head := self.pull(number).head) != commit:
            return False, f" (the head has moved to {head[:12]})"
        return True, " (which Gitea also says of a conflict with the base branch)"

    def _comments(self, number: int) -> Iterator[Comment]:
        yield from self._conversation(number)
        for data in self._api.items(f"/pulls/{number}/reviews", **self._page):
            if data["state"] == "PENDING" or data["dismissed"]:
                continue
            yield review(data)
            if data["comments_count"]:
                for note in self._api.items(f"/pulls/{number}/reviews/{data['id']}/comments"):
                    if not note["resolver"]:
                        yield comment("line", note, line=note["position"] or note["original_position"])

    def _may_write(self, author: str, account: int | None) -> bool:
        reply = self._api.send("GET", f"/collaborators/{quote(author, safe='')}/permission", allow=[403, 404])
        if reply.status_code != 403:
            return reply.is_success and self._api.read(reply)["permission"] in ("owner", "admin", "write")
        # Only an administrator may ask that. Without teams, those who can be assigned are those who may write.
        if self._api.send("GET", "/teams", allow=[403, 405]).status_code == 405:
            return any(user["login"] == author for user in self._api.items("/assignees"))
        raise SetupFailure(
            f"Gitea tells only an administrator of {self._path} whether a reviewer may write to it. "
            f"Set {self.token_variable} to such an account's token, or give the changes as text."
        )

    def _failed_checks(self, commit: str) -> Iterator[FailedCheck]:
        statuses = sorted(self._api.items(f"/commits/{commit}/statuses", **self._page), key=lambda data: data["id"])
        for status in {status["context"]: status for status in statuses}.values():
            if status["status"] in ("failure", "error"):
                # Gitea numbers statuses within each commit.
                yield replace(failed_status(status), id=f"status:{commit}:{status['id']}")
