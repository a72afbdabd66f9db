"""Points handrail's settings at a test forge, and at nothing else."""

from handrail import forges
from handrail.rules.stop import Stop


class Hurried(Stop):
    """Notes each wait, and lasts only `share` of it."""

    def __init__(self, share=0.0):
        super().__init__()
        self.waits, self.share = [], share

    def sleep(self, seconds):
        self.waits.append(seconds)
        super().sleep(seconds * self.share)


def configure(monkeypatch, **variables):
    for forge in ("GITHUB", "GITLAB", "GITEA"):
        monkeypatch.delenv(f"{forge}_URL", raising=False)
        monkeypatch.delenv(f"{forge}_TOKEN", raising=False)
    for name, value in (variables | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)


def connect(monkeypatch, host, stop=None, token=None):
    env = {name: token if name.endswith("TOKEN") and token is not None else value for name, value in host.env.items()}
    configure(monkeypatch, **env)
    return forges.find(host.remote, stop)
