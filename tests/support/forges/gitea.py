"""A real Gitea on loopback, started once for each test process. `Repository()` is a new repository on it."""

import atexit
import base64
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest

from support.product import free_port

_PASSWORD = "only-on-loopback"
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[api]
MAX_RESPONSE_ITEMS = 2
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
"""
_names = itertools.count(1)


def eventually(look, seconds=60):
    """The first true result of `look`. Gitea does much of its work in queues."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, "Gitea never got there"
        time.sleep(0.1)
    return result


class Gitea:
    """Has the users `admin`, `owner`, `writer` and `reader`. Its pages hold two items, so every list is paged."""

    def __init__(self, url):
        self.url = url
        self._client = httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60)

    def api(self, method, path, body=None, user="owner"):
        reply = self._client.request(method, path, json=body, auth=(user, _PASSWORD))
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def render(self, markdown, repository):
        fields = {"Text": markdown, "Mode": "comment", "Context": f"/{repository}"}
        return self._client.post("/markdown", json=fields, auth=("owner", _PASSWORD)).raise_for_status().text

    def token(self, user="owner", scopes=("write:repository", "read:issue")):
        return self.api("POST", f"/users/{user}/tokens", {"name": f"t{next(_names)}", "scopes": scopes}, user)["sha1"]


@functools.cache
def start() -> Gitea:
    if not (program := shutil.which("gitea")):
        pytest.skip("gitea is not on PATH")
    folder = Path(tempfile.mkdtemp(prefix="handrail-gitea-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    port = free_port()
    (folder / "app.ini").write_text(_SETTINGS.format(port=port, folder=folder))
    options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder)}}
    if os.geteuid() == 0:  # Gitea does not run as root.
        options["user"] = "nobody"
        for path in (folder, folder / "app.ini"):
            shutil.chown(path, "nobody")
    command = [program, "--work-path", folder, "--config", folder / "app.ini"]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen([*command, "web"], stdout=output, stderr=output, **options)
    atexit.register(process.wait)
    atexit.register(process.kill)

    def listening():
        assert process.poll() is None, (folder / "output").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    eventually(listening)
    account = ["--username", "admin", "--password", _PASSWORD, "--email", "admin@example.invalid", "--admin"]
    subprocess.run([*command, "admin", "user", "create", *account], check=True, **options)
    gitea = Gitea(f"http://127.0.0.1:{port}")
    for name in ("owner", "writer", "reader"):
        user = {"username": name, "email": f"{name}@example.invalid", "password": _PASSWORD}
        gitea.api("POST", "/admin/users", user | {"must_change_password": False}, "admin")
    return gitea


class Repository:
    """A private repository whose `main` holds a README, or is pushed from the local repository `source`."""

    def __init__(self, source: Path | None = None, organization: str | None = None):
        self.gitea, name = start(), f"app{next(_names)}"
        self.path = f"{organization or 'owner'}/{name}"
        self.remote = f"{self.gitea.url}/{self.path}.git"
        self.token = self.gitea.token()
        self.env = {"GITEA_URL": self.gitea.url, "GITEA_TOKEN": self.token}
        self.remote_with_token = self.remote.replace("://", f"://owner:{self.token}@")
        settings = {"name": name, "private": True, "default_branch": "main", "auto_init": source is None}
        self.gitea.api("POST", f"/orgs/{organization}/repos" if organization else "/user/repos", settings)
        for user, permission in (("writer", "write"), ("reader", "read")):
            self.api("PUT", f"/collaborators/{user}", {"permission": permission})
        if source:
            subprocess.run(["git", "-C", source, "push", "-q", self.remote_with_token, "HEAD:main"], check=True)
            eventually(lambda: not self.api("GET", "")["empty"])

    def api(self, method, path, body=None, user="owner"):
        return self.gitea.api(method, f"/repos/{self.path}{path}", body, user)

    def weak_tokens(self):
        return [self.gitea.token(scopes=["read:repository", "read:issue"]), self.gitea.token("reader")]

    def commit(self, branch, path, start=None):
        """Adds the file `path`, which holds the branch's name. With `start`, the branch is new and begins there."""
        where = {"branch": start, "new_branch": branch} if start else {"branch": branch}
        content = base64.b64encode(f"{branch}\n".encode()).decode()
        return self.api("POST", f"/contents/{path}", where | {"content": content})["commit"]["sha"]

    def open_issue(self, title, body):
        return self.api("POST", "/issues", {"title": title, "body": body}, "reader")["html_url"]

    def comment(self, number, user, text):
        self.api("POST", f"/issues/{number}/comments", {"body": text}, user)

    def review(self, number, user, text, path, line, remark):
        comments = [{"path": path, "new_position": line, "body": remark}]
        self.api("POST", f"/pulls/{number}/reviews", {"event": "COMMENT", "body": text, "comments": comments}, user)

    def set_status(self, commit, name, passed):
        state = "success" if passed else "failure"
        self.api("POST", f"/statuses/{commit}", {"context": name, "state": state, "description": f"{name} ran"})

    def require_approval(self, base):
        self.api("POST", "/branch_protections", {"rule_name": base, "required_approvals": 1})

    def close(self, number):
        self.api("PATCH", f"/pulls/{number}", {"state": "closed"})

    def pulls(self, branch):
        """The title and body of each pull request from `branch`, in any state."""
        pages = (self.api("GET", f"/pulls?state=all&page={page}") for page in itertools.count(1))
        pulls = itertools.chain.from_iterable(itertools.takewhile(bool, pages))
        return [(pull["title"], pull["body"]) for pull in pulls if pull["head"]["ref"] == branch]
