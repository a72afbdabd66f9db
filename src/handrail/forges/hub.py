"""The part of GitHub's API that Gitea shares."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from handrail.forges.forge import Forge
from handrail.forges.values import Comment, FailedCheck, PullRequest, State

_VERDICTS = {"APPROVED": "approved", "CHANGES_REQUESTED": "requested changes", "REQUEST_CHANGES": "requested changes"}


class Hub(Forge):
    _page: ClassVar[dict[str, Any]]

    def pull(self, number: int) -> PullRequest:
        return self._pull(self._api.get(f"/pulls/{number}"))

    def _pull(self, data: Any) -> PullRequest:
        state: State = "merged" if data.get("merged") or data.get("merged_at") else data["state"]
        return PullRequest(data["number"], data["html_url"], state, data["head"]["sha"])

    def _from_branch(self, branch: str, pulls: Iterable[Any]) -> Iterator[PullRequest]:
        for data in pulls:
            head = data["head"]
            if head["ref"] == branch and head["repo"] and head["repo"]["id"] == data["base"]["repo"]["id"]:
                yield self._pull(data)

    def _issue(self, number: int) -> tuple[str, Iterable[Comment]]:
        issue = self._api.get(f"/issues/{number}")
        return issue["title"], itertools.chain([comment("issue", issue, "opened it")], self._conversation(number))

    def _conversation(self, number: int) -> Iterator[Comment]:
        return (comment("comment", data) for data in self._api.items(f"/issues/{number}/comments", **self._page))

    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return self._pull(self._api.read(self._api.send("POST", "/pulls", fields)))

    def _update(self, number: int, base: str, title: str, body: str) -> PullRequest:
        fields = {"base": base, "title": title, "body": body}
        return self._pull(self._api.read(self._api.send("PATCH", f"/pulls/{number}", fields)))

    def _close(self, number: int) -> None:
        self._api.send("PATCH", f"/pulls/{number}", {"state": "closed"})


def comment(kind: str, data: Any, verb: str = "commented", line: int | None = None) -> Comment:
    author = (data.get("user") or {}).get("login", "")
    return Comment(f"{kind}:{data['id']}", author, data.get("body") or "", verb, data.get("path"), line)


def review(data: Any) -> Comment:
    return comment("review", data, _VERDICTS.get(data["state"], "reviewed"))


def failed_status(data: Any) -> FailedCheck:
    return FailedCheck(f"status:{data['id']}", data["context"], (data.get("description"), data.get("target_url")))
