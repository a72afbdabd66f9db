"""A stand-in for GitHub Enterprise Server. Each request and reply is checked against GitHub's OpenAPI description."""

from typing import ClassVar
from urllib.parse import unquote

from support.forges import openapi
from support.forges.server import Reply
from support.forges.standin import USERS, StandIn

_REFUSALS = {
    "undecided": (405, "Pull Request is not mergeable"),
    "conflict": (405, "Pull Request is not mergeable"),
    "protected": (405, "At least 1 approving review is required by reviewers with write access."),
    "moved": (409, "Head branch was modified. Review and try the merge again."),
}


class GitHub(StandIn):
    name, path, token = "GITHUB", "acme/app", "ghs_standin"
    prefix = "/forge/api/v3/repos/acme/app"

    def __init__(self):
        super().__init__()
        openapi.description()
        self.settings = {"allow_merge_commit": True, "allow_squash_merge": True}
        self.merged_by = None

    def weak_tokens(self):
        return ["ghp_noscope", "ghp_reader", "github_pat_nopulls", "github_pat_nopush"]

    def pushing_tokens(self):
        return [self.token, "github_pat_nopulls"]

    def issue_url(self, number):
        return f"{self.url}/{self.path}/issues/{number}"

    def verify(self, template, request, reply):
        assert request.headers["accept"] == "application/vnd.github+json"
        openapi.conform("/repos/{owner}/{repo}" + template, request, reply)

    def _repository(self, request):
        token = request.headers["authorization"].split()[1]
        # An installation's token reports no permissions, whatever it may do.
        permissions = {"admin": False, "pull": True, "push": token not in ("ghp_reader", self.token)}
        scopes = {"ghp_noscope": {"X-OAuth-Scopes": "gist, public_repo"}, "ghp_reader": {"X-OAuth-Scopes": "repo"}}
        fields = {"private": True, "default_branch": "main", "permissions": permissions}
        return Reply(200, fields | self.settings, scopes.get(token, {}))

    def _ref(self, request, ref):
        if tip := self.tips.get(unquote(ref).removeprefix("heads/")):
            return Reply(200, {"object": {"sha": tip}})
        return Reply(404, {"message": "Not Found"})

    def _simple(self, pull):
        return {
            "number": pull.number,
            "html_url": f"{self.url}/{self.path}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 2 if pull.fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
        }

    def _get(self, request, number):
        pull, mergeable = self.all_pulls[number], None if self.undecided else True
        return Reply(200, self._simple(pull) | {"merged": pull.state == "merged", "mergeable": mergeable})

    def _list(self, request):
        pulls = [
            self._simple(pull) for pull in self.all_pulls.values() if f"acme:{pull.branch}" == request.query["head"]
        ]
        return self.page(request, [pull for pull in pulls if pull["state"] == request.query["state"]])

    def _create(self, request):
        fields = request.body
        if request.headers["authorization"].endswith("nopulls"):
            return Reply(403, {"message": "Resource not accessible by personal access token"})
        for broken, message in [
            (fields["head"] == fields["base"], "No commits between main and main"),
            (self.is_open(fields["head"]), "A pull request already exists"),
            (len(fields.get("body", "")) > 65_536, "Body is too long (maximum is 65536 characters)"),
        ]:
            if broken:
                return Reply(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})
        pull = self.add_pull(fields["head"], fields["base"], fields["title"], fields["body"])
        return Reply(201, self._get(request, pull.number).body)

    def _update(self, request, number):
        vars(self.all_pulls[number]).update(request.body)
        return self._get(request, number)

    def _merge(self, request, number):
        if obstacle := self.try_merge(self.all_pulls[number], request.body["sha"]):
            return Reply(_REFUSALS[obstacle][0], {"message": _REFUSALS[obstacle][1]})
        self.merged_by = request.body["merge_method"]
        return Reply(200, {"merged": True})

    def _issue(self, request, number):
        title, body = self.issues[number]
        return Reply(200, {"id": number, "title": title, "body": body or None, "user": {"login": "reader"}})

    def _notes(self, request, number, kind, more):
        notes = [note for note in self.notes[number] if note.kind == kind]
        return self.page(request, [{"id": n.id, "body": n.text, "user": {"login": n.user}} | more(n) for n in notes])

    def _conversation(self, request, number):
        return self._notes(request, number, "comment", lambda note: {})

    def _reviews(self, request, number):
        return self._notes(request, number, "review", lambda note: {"state": "COMMENTED"})

    def _lines(self, request, number):
        return self._notes(request, number, "line", lambda note: {"path": note.path, "line": note.line})

    def _permission(self, request, user):
        if user not in USERS:
            return Reply(404, {"message": "Not Found"})
        return Reply(200, {"permission": {"owner": "admin", "writer": "write", "reader": "read"}[user]})

    def _latest(self, commit):
        return {name: (id, passed) for id, name, passed in self.statuses[commit]}.items()

    def _runs(self, request, commit):
        runs = [
            {
                "id": id,
                "name": name,
                "conclusion": "success" if passed else "failure",
                "output": {"summary": f"{name} ran", "annotations_count": 1},
            }
            for name, (id, passed) in self._latest(commit)
            if "/" not in name
        ]
        return self.page(request, runs, lambda items: {"total_count": len(runs), "check_runs": items})

    def _annotations(self, request, run):
        return self.page(request, [{"path": "app.py", "start_line": 7, "message": "assert 1 == 2"}])

    def _status(self, request, commit):
        """A name with a slash stands for an outside service, which reports a status and not a check run."""
        statuses = [
            {"id": id, "context": name, "state": "success" if passed else "failure", "description": f"{name} ran"}
            for name, (id, passed) in self._latest(commit)
            if "/" in name
        ]
        return self.page(request, statuses, lambda items: {"statuses": items})

    routes: ClassVar = [
        ("GET", "", _repository),
        ("GET", "/git/ref/{ref}", _ref),
        ("GET", "/pulls", _list),
        ("POST", "/pulls", _create),
        ("GET", "/pulls/{pull_number}", _get),
        ("PATCH", "/pulls/{pull_number}", _update),
        ("PUT", "/pulls/{pull_number}/merge", _merge),
        ("GET", "/pulls/{pull_number}/reviews", _reviews),
        ("GET", "/pulls/{pull_number}/comments", _lines),
        ("GET", "/issues/{issue_number}", _issue),
        ("GET", "/issues/{issue_number}/comments", _conversation),
        ("GET", "/collaborators/{username}/permission", _permission),
        ("GET", "/commits/{ref}/check-runs", _runs),
        ("GET", "/check-runs/{check_run_id}/annotations", _annotations),
        ("GET", "/commits/{ref}/status", _status),
    ]
