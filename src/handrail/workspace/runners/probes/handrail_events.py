"""Writes a Python runner's results, one JSON line each, so that a crash loses none."""

from __future__ import annotations

import json
import os


class Events:
    """Holds HANDRAIL_REPORTS while it is open, so that a runner which a test starts reports nothing."""

    def __init__(self, runner: str) -> None:
        self.folder = os.environ.pop("HANDRAIL_REPORTS")
        self.process = os.getpid()
        self.file = os.open(f"{self.folder}/{os.urandom(8).hex()}.events", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        # Tests replace these with mocks.
        self.write, self.encode, self.current_process = os.write, json.JSONEncoder().encode, os.getpid
        self.add(runner=runner)

    def add(self, **event: object) -> None:
        if self.current_process() == self.process:
            self.write(self.file, self.encode(event).encode() + b"\n")

    def result(self, name: str, outcome: str, message: str = "") -> None:
        if len(message) > 6000:
            message = message[:2000] + "\n[…]\n" + message[-4000:]
        self.add(id=name, outcome=outcome, message=message)

    def close(self) -> None:
        self.add(end=True)
        os.close(self.file)
        os.environ["HANDRAIL_REPORTS"] = self.folder


def is_free() -> bool:
    return "HANDRAIL_REPORTS" in os.environ
