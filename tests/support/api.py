"""`handrail serve` as a subprocess, a client for it, and a guided project to work in."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from support.product import Product, wait_for
from support.replies import MODULE_MAP


def at_once(count, act):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: act(), range(count)))


class Server(Product):
    """Takes any free port, and its `http` carries no token: each `Client` brings its own."""

    def __enter__(self):
        self.process = self.spawn("serve", "--port", 0, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]
        self.link = self.process.stdout.readline().split()[-1]
        self.http = httpx.Client(base_url=f"{self.url}/api", timeout=60, trust_env=False)
        self.admin = Client(self, self.cli("token").stdout.removesuffix("\n"))
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()
        self.process.stdout.close()

    def user(self):
        made = self.admin.post("/users", name="Sam")
        return Client(self, made["token"], made["id"])


class Client:
    def __init__(self, server, token, id=None):
        self.server, self.token, self.id = server, token, id
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(self, method, path, /, **body):
        content = json.dumps(body) if body else None
        return self.server.http.request(method, path, content=content, headers=self.headers)

    def ok(self, method, path, /, **body):
        response = self.send(method, path, **body)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    def get(self, path):
        return self.ok("GET", path)

    def post(self, path, /, **body):
        return self.ok("POST", path, **body)

    def items(self, path, /, **match):
        return [item for item in self.get(f"{path}?limit=1000")["items"] if match.items() <= item.items()]

    def refused(self, status, code, method, path, /, **body):
        return problem(self.send(method, path, **body), status, code)

    @contextmanager
    def stream(self, path, **headers):
        with self.server.http.stream("GET", path, headers=self.headers | headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield _frames(response.iter_lines())


def _frames(lines):
    frame = {}
    for line in lines:
        name, _, value = line.partition(": ")
        if line:
            frame[name] = json.loads(value) if name == "data" else value
            continue
        if "data" in frame:
            yield frame
        frame = {}


def problem(response, status, code):
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["detail"]
    return response.json()


class Desk:
    """A guided project with one chat session. Each step returns once the round has come to rest."""

    def __init__(self, server, **settings):
        self.server, self.api = server, server.admin
        self.id = self.api.post("/projects", name="Greeter", pace="guided", **settings)["id"]
        self.project = f"/projects/{self.id}"
        opened = self.api.post(f"{self.project}/sessions")
        self.session, self.round = opened["id"], f"/rounds/{opened['round_id']}"

    def settle(self):
        return wait_for(lambda: (round := self.api.get(self.round))["status"] != "running" and round, "rest")

    def step(self, path, /, **body):
        answer = self.api.post(path, **body)
        self.settle()
        return answer

    def open(self):
        return self.step(f"{self.project}/sessions")["id"]

    def close(self, session=None):
        return self.step(f"/sessions/{session or self.session}/close")

    def offer(self, agent, session=None, **body):
        return self.step(f"/sessions/{session or self.session}/handoffs", to_agent=agent, **body)

    def accept(self, agent):
        [offer] = self.list("handoffs", to_agent=agent, status="offered")
        return self.step(f"/handoffs/{offer['id']}/accept")

    def bring(self, agent):
        self.offer(agent)
        return self.accept(agent)

    def say(self, agent, text):
        return self.step(f"/sessions/{self.session}/agents/{agent}/messages", text=text)

    def map_modules(self):
        artifact = self.api.ok("PUT", f"{self.project}/module-map", **MODULE_MAP)
        self.settle()
        return artifact

    def plan(self):
        """Needs a script in which `po` writes stories and `dev-lead` proposes."""
        self.bring("po")
        self.map_modules()
        self.bring("dev-lead")
        return self.list("actions", type="propose_execution_plan")[-1]

    def activate(self):
        return self.step(f"{self.project}/execution/activate")["session_id"]

    def member(self, role):
        user = self.server.user()
        self.api.ok("PUT", f"{self.project}/members/{user.id}", role=role)
        return user

    def list(self, what, **match):
        return self.api.items(f"{self.project}/{what}", **match)

    def events(self, kind=None, session=None):
        return self.api.items(f"/sessions/{session or self.session}/events", **({"type": kind} if kind else {}))

    def asked(self, agent):
        own = {session["id"] for session in self.list("sessions")}
        return [request for request in self.server.model.asked(agent) if request["session"] in own]
