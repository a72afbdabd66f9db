"""What the stand-ins for GitHub and GitLab share: one repository's state, and the controls of `gitea.Repository`."""

import base64
import itertools
import re
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from support.forges.server import Reply, Request, serve

USERS = {"owner": 1, "writer": 2, "reader": 3}


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    head: str
    state: str = "open"
    fork: bool = False


@dataclass
class Note:
    id: int
    user: str
    text: str
    kind: str = "comment"
    path: str | None = None
    line: int | None = None


class StandIn:
    """Speaks the API only: a commit is an id with a set of files, and git cannot clone from it."""

    name: str
    path: str
    token: str
    routes: list
    unauthorized = "Bad credentials"

    def __init__(self):
        self.ids = itertools.count(100)
        self.tips, self.files = {"main": "0" * 40}, {"main": {}}
        self.issues, self.all_pulls = {}, {}
        self.notes, self.statuses = defaultdict(list), defaultdict(list)
        self.protected = set()
        self.undecided = 0
        """How many more merges are refused because mergeability is not known yet."""
        self.intercept = lambda request, answer: answer(request)
        """Replace this to put a fault in the way."""

    @contextmanager
    def running(self):
        with serve(lambda request: self.intercept(request, self.answer)) as self.server:
            self.url = f"{self.server.url}/forge"
            self.remote = f"{self.url}/{self.path}.git"
            self.env = {f"{self.name}_URL": self.url, f"{self.name}_TOKEN": self.token}
            yield self

    def commit(self, branch, path, start=None):
        self.files[branch] = self.files[start or branch] | {path: branch}
        self.tips[branch] = f"{next(self.ids):040x}"[::-1]
        for pull in self.all_pulls.values():
            if (pull.branch, pull.state, pull.fork) == (branch, "open", False):
                pull.head = self.tips[branch]
        return self.tips[branch]

    def open_issue(self, title, body):
        self.issues[number := next(self.ids)] = (title, body)
        return self.issue_url(number)

    def comment(self, number, user, text):
        self.notes[number].append(Note(next(self.ids), user, text))

    def review(self, number, user, text, path, line, remark):
        self.notes[number].append(Note(next(self.ids), user, text, "review"))
        self.notes[number].append(Note(next(self.ids), user, remark, "line", path, line))

    def set_status(self, commit, name, passed):
        self.statuses[commit].append((next(self.ids), name, passed))

    def require_approval(self, base):
        self.protected.add(base)

    def close(self, number):
        self.all_pulls[number].state = "closed"

    def pulls(self, branch):
        return [(pull.title, pull.body) for pull in self.all_pulls.values() if pull.branch == branch]

    def add_pull(self, branch, base, title, body, fork=False):
        number = next(self.ids)
        self.all_pulls[number] = Pull(number, branch, base, title, body, self.tips[branch], fork=fork)
        return self.all_pulls[number]

    def is_open(self, branch):
        return any((pull.branch, pull.state, pull.fork) == (branch, "open", False) for pull in self.all_pulls.values())

    def obstacle(self, pull):
        if self.undecided:
            return "undecided"
        if any(self.files[pull.base].get(path, text) != text for path, text in self.files[pull.branch].items()):
            return "conflict"
        return "protected" if pull.base in self.protected else None

    def try_merge(self, pull, commit):
        """Merges, or names the obstacle."""
        if pull.head != commit and not self.undecided:
            return "moved"
        if obstacle := self.obstacle(pull):
            return obstacle
        pull.state = "merged"
        self.files[pull.base] |= self.files[pull.branch]
        return None

    def answer(self, request: Request) -> Reply:
        if request.path == f"/forge/{self.path}.git/info/refs":
            password = base64.b64decode(request.headers["authorization"].removeprefix("Basic ")).split(b":")[1]
            return Reply(200 if password.decode() in self.pushing_tokens() else 403)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in (self.token, *self.weak_tokens()):
            return Reply(401, {"message": self.unauthorized})
        for method, template, handler in self.routes:
            pattern = re.sub(r"\{\w+\}", "([^/]+)", template.replace("/git/ref/{ref}", "/git/ref/(.+)"))
            if method == request.method and (found := re.fullmatch(self.prefix + pattern, request.path)):
                arguments = [int(part) if part.isdecimal() and len(part) < 40 else part for part in found.groups()]
                reply = handler(self, request, *arguments)
                self.verify(template, request, reply)
                return reply
        raise AssertionError(f"no such route: {request.method} {request.path}")

    def page(self, request, items, wrap=lambda items: items):
        """Two items a page, so that every list is paged."""
        page = int(request.query.get("page", 1))
        link = f'<{self.server.url}{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        return Reply(200, wrap(items[2 * page - 2 : 2 * page]), {"Link": link} if len(items) > 2 * page else {})
