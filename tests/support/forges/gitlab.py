"""A stand-in for GitLab, with a project in a nested group. It follows the pages under doc/api/ in GitLab's source."""

from typing import ClassVar
from urllib.parse import unquote

from support.forges.server import Reply
from support.forges.standin import USERS, StandIn

_PROJECT = "/projects/acme%2Fplatform%2Fapp"
_PARAMETERS = {
    ("GET", "/merge_requests"): {"state", "source_branch"},
    ("POST", "/merge_requests"): {"source_branch", "target_branch", "title", "description"},
    ("PUT", "/merge_requests/{iid}"): {"target_branch", "title", "description", "state_event"},
    ("PUT", "/merge_requests/{iid}/merge"): {"sha", "squash"},
    ("GET", "/issues/{iid}/notes"): {"sort", "order_by"},
}
_REFUSALS = {
    "undecided": (405, "405 Method Not Allowed", "checking"),
    "protected": (405, "405 Method Not Allowed", "not_approved"),
    "conflict": (422, "Branch cannot be merged", "conflict"),
    "moved": (409, "SHA does not match HEAD of source branch", "mergeable"),
}


class GitLab(StandIn):
    name, path, token = "GITLAB", "acme/platform/app", "glpat-standin"
    prefix = "/forge/api/v4"

    def __init__(self):
        super().__init__()
        self.merge_status = "mergeable"

    def weak_tokens(self):
        return ["glpat-readapi", "glpat-reporter"]

    def pushing_tokens(self):
        return [self.token, "glpat-readapi"]

    def issue_url(self, number):
        return f"{self.url}/{self.path}/-/issues/{number}"

    def verify(self, template, request, reply):
        documented = _PARAMETERS.get((request.method, template.removeprefix(_PROJECT)), set()) | {"page", "per_page"}
        assert {*request.query, *(request.body or ())} <= documented

    def _project(self, request):
        may = not request.headers["authorization"].endswith("reporter")
        return Reply(200, {"id": 1, "archived": False, "can_create_merge_request_in": may, "squash_option": "never"})

    def _self(self, request):
        weak = request.headers["authorization"].endswith("readapi")
        return Reply(200, {"scopes": ["read_api", "write_repository"] if weak else ["api"]})

    def _branch(self, request, name):
        if tip := self.tips.get(unquote(name)):
            return Reply(200, {"commit": {"id": tip}})
        return Reply(404, {"message": "404 Branch Not Found"})

    def _get(self, request, number):
        pull = self.all_pulls[number]
        fields = {
            "iid": number,
            "web_url": f"{self.url}/{self.path}/-/merge_requests/{number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "sha": pull.head,
            "source_branch": pull.branch,
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "detailed_merge_status": self.merge_status,
        }
        return Reply(200, fields)

    def _list(self, request):
        pulls = [self._get(request, number).body for number in self.all_pulls]
        return self.page(request, [pull for pull in pulls if pull["source_branch"] == request.query["source_branch"]])

    def _create(self, request):
        fields = request.body
        if self.is_open(fields["source_branch"]):
            return Reply(409, {"message": ["Another open merge request already exists for this source branch"]})
        if len(fields["description"]) > 1_048_576:
            return Reply(400, {"message": {"description": ["is too long"]}})
        pull = self.add_pull(fields["source_branch"], fields["target_branch"], fields["title"], fields["description"])
        return Reply(201, self._get(request, pull.number).body)

    def _update(self, request, number):
        pull, fields = self.all_pulls[number], request.body
        if fields.get("state_event") == "close":
            self.close(number)
        else:
            pull.base, pull.title, pull.body = fields["target_branch"], fields["title"], fields["description"]
        return self._get(request, number)

    def _merge(self, request, number):
        if obstacle := self.try_merge(self.all_pulls[number], request.body["sha"]):
            status, message, self.merge_status = _REFUSALS[obstacle]
            return Reply(status, {"message": message})
        return self._get(request, number)

    def _issue(self, request, number):
        title, body = self.issues[number]
        return Reply(200, {"id": number, "title": title, "description": body or None, "author": _user("reader")})

    def _notes(self, number):
        """Each list also holds notes that are no feedback, as a real one does."""
        flags = ("system", "internal", "resolved")
        return [{"id": 1, "body": f"NOISE {flag}", "author": _user("owner"), flag: True} for flag in flags] + [
            {"id": note.id, "body": note.text, "author": _user(note.user), "system": False}
            | ({"position": {"new_path": note.path, "new_line": note.line}} if note.path else {})
            for note in self.notes[number]
        ]

    def _issue_notes(self, request, number):
        return self.page(request, self._notes(number)[:: 1 if request.query.get("sort") == "asc" else -1])

    def _discussions(self, request, number):
        return self.page(request, [{"individual_note": True, "notes": [note]} for note in self._notes(number)])

    def _member(self, request, account):
        return Reply(200, {"id": account, "access_level": {1: 50, 2: 30, 3: 20}[account]})

    def _statuses(self, request, commit):
        optional = {"id": 1, "name": "NOISE optional", "status": "failed", "allow_failure": True}
        jobs = [
            {"id": id, "name": name, "status": "success" if passed else "failed", "description": f"{name} ran"}
            for id, name, passed in self.statuses[commit]
        ]
        return self.page(request, [optional, *jobs])

    routes: ClassVar = [
        ("GET", "/personal_access_tokens/self", _self),
        ("GET", _PROJECT, _project),
        ("GET", _PROJECT + "/repository/branches/{branch}", _branch),
        ("GET", _PROJECT + "/repository/commits/{sha}/statuses", _statuses),
        ("GET", _PROJECT + "/merge_requests", _list),
        ("POST", _PROJECT + "/merge_requests", _create),
        ("GET", _PROJECT + "/merge_requests/{iid}", _get),
        ("PUT", _PROJECT + "/merge_requests/{iid}", _update),
        ("PUT", _PROJECT + "/merge_requests/{iid}/merge", _merge),
        ("GET", _PROJECT + "/merge_requests/{iid}/discussions", _discussions),
        ("GET", _PROJECT + "/issues/{iid}", _issue),
        ("GET", _PROJECT + "/issues/{iid}/notes", _issue_notes),
        ("GET", _PROJECT + "/members/all/{user_id}", _member),
    ]


def _user(name):
    return {"id": USERS[name], "username": name}
