"""Running jobs. Each job advances one thing until that thing is blocked."""

from handrail.jobs.outages import TROUBLE
from handrail.jobs.worker import Worker

__all__ = ["TROUBLE", "Worker"]
