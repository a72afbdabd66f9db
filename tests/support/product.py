"""The installed product as a user meets it: its command, its server, and a scripted model behind both."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from support.model import ScriptedModel

COMMAND = str(Path(sys.executable).with_name("handrail"))
_PRIVATE = ("HANDRAIL_", "GITHUB_", "GITLAB_", "GITEA_", "PYTEST_")


def wait_for(probe, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def free_port():
    """A closed connection lingers on it, so for a minute only a server that asks for this very port gets it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


class Product:
    def __init__(self, folder, model):
        self.folder, self.model, self.processes = folder, model, []
        self.home = folder / "home"
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_PRIVATE) and not k.endswith("_API_KEY")}
        self.env = kept | model.env | {"HANDRAIL_HOME": str(self.home)}
        self.http = None

    def cli(self, *words, stdin=""):
        command = [COMMAND, *map(str, words)]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True, text=True, timeout=240
        )

    def json(self, *words):
        """The command's JSON object, with its exit status under `exit`."""
        done = self.cli(*words, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}

    def spawn(self, *words, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | options
        self.processes.append(subprocess.Popen([COMMAND, *map(str, words)], cwd=self.folder, env=self.env, **streams))
        return self.processes[-1]

    def serve(self, port=None):
        """Starts the server. `http` is then a client of its API, as the administrator."""
        self.port, self.token = port or free_port(), self.cli("token").stdout.strip()
        self.url = f"http://127.0.0.1:{self.port}"
        self.spawn("serve", "--port", self.port)
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=f"{self.url}/api", headers=headers, trust_env=False, timeout=30)
        wait_for(self._answers, "the server")
        return self

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/projects").is_success
        return False


@contextlib.contextmanager
def product(folder, answer):
    with ScriptedModel(answer) as model:
        running = Product(folder, model)
        try:
            yield running
        finally:
            running.kill()
