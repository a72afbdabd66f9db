"""A stand-in for GitLab, with a project in a nested group. It follows the pages under doc/api/ in GitLab's source."""

from typing import ClassVar
from urllib.parse import unquote, urlencode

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
_STATUSES = {
    None: ("mergeable", "can_be_merged"),
    "undecided": ("checking", "checking"),
    "protected": ("not_approved", "can_be_merged"),
    "conflict": ("conflict", "cannot_be_merged"),
}
_ACCOUNTS = USERS | {"stranger": 4, "blocked": 5}
_ACCESS = {"owner": 50, "writer": 30, "reader": 20, "blocked": 30}


class GitLab(StandIn):
    name, path, token = "GITLAB", "acme/platform/app", "glpat-standin"
    prefix = "/forge/api/v4"
    unauthorized = "401 Unauthorized"

    def __init__(self):
        super().__init__()
        self.settings = {"merge_requests_access_level": "enabled", "squash_option": "default_off"}
        self.merge_error = None
        """What the last failed merge or rebase left behind."""

    def weak_tokens(self):
        return ["glpat-readapi", "glpat-reporter"]

    def pushing_tokens(self):
        return [self.token, "glpat-readapi"]

    def issue_url(self, number):
        return f"{self.url}/{self.path}/-/issues/{number}"

    def verify(self, template, request, reply):
        documented = _PARAMETERS.get((request.method, template.removeprefix(_PROJECT)), set()) | {"page", "per_page"}
        assert {*request.query, *(request.body or ())} <= documented

    def page(self, request, items):
        reply, page = super().page(request, items), int(request.query.get("page", 1))
        last = max((len(items) + 1) // 2, 1)
        pages = {"prev": page - 1, "next": page + 1, "first": 1, "last": last}
        pages = {name: number for name, number in pages.items() if 1 <= number <= last}
        links = [
            f'<{self.server.url}{request.path}?{urlencode(request.query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
        ]
        reply.headers = {"Link": ", ".join(links), "x-page": str(page), "x-per-page": "2"}
        reply.headers |= {f"x-{name}-page": str(pages.get(name, "")) for name in ("prev", "next")}
        reply.headers |= {"x-total": str(len(items)), "x-total-pages": str(last)}
        return reply

    def _project(self, request):
        may = not request.headers["authorization"].endswith("reporter")
        project = {"id": 1, "path_with_namespace": self.path, "archived": False, "can_create_merge_request_in": may}
        return Reply(200, project | self.settings)

    def _self(self, request):
        weak = request.headers["authorization"].endswith("readapi")
        return Reply(200, {"scopes": ["read_api", "write_repository"] if weak else ["api"]})

    def _branch(self, request, name):
        if tip := self.tips.get(unquote(name)):
            return Reply(200, {"commit": {"id": tip}})
        return Reply(404, {"message": "404 Branch Not Found"})

    def _get(self, request, number):
        pull = self.all_pulls[number]
        detailed, status = _STATUSES[self.obstacle(pull)] if pull.state == "open" else ("not_open", "can_be_merged")
        fields = {
            "iid": number,
            "web_url": f"{self.url}/{self.path}/-/merge_requests/{number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "sha": pull.head,
            "source_branch": pull.branch,
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "detailed_merge_status": detailed,
            "merge_status": status,
            "merge_error": self.merge_error,
        }
        return Reply(200, fields)

    def _list(self, request):
        assert request.query["state"] == "all"
        pulls = [self._get(request, number).body for number in reversed(self.all_pulls)]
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
        """GitLab asks whether it can merge at all before it compares the head, and does not say why not."""
        pull = self.all_pulls[number]
        if pull.state != "open" or self.obstacle(pull):
            return Reply(405, {"message": "405 Method Not Allowed"})
        if self.try_merge(pull, request.body["sha"]):
            return Reply(409, {"message": "SHA does not match HEAD of source branch"})
        self.squashed = request.body.get("squash", False)
        return self._get(request, number)

    def _issue(self, request, number):
        title, body = self.issues[number]
        return Reply(200, {"id": number + 1000, "title": title, "description": body or None, "author": _user("reader")})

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
        outsiders = [{"id": 2, "body": f"NOISE {name}", "author": _user(name)} for name in ("stranger", "blocked")]
        notes = outsiders + self._notes(number)
        return self.page(request, [{"individual_note": "position" not in note, "notes": [note]} for note in notes])

    def _member(self, request, account):
        for name, level in _ACCESS.items():
            if _ACCOUNTS[name] == account:
                return Reply(200, _user(name) | {"access_level": level})
        return Reply(404, {"message": "404 Not found"})

    def _statuses(self, request, commit):
        """A job that ran twice is in two pipelines, so both are listed."""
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
    return {"id": _ACCOUNTS[name], "username": name, "state": "blocked" if name == "blocked" else "active"}
