"""The HTTP API. A route parses, calls one operation, and renders."""

from handrail.api.app import create_app
from handrail.api.auth import COOKIE

__all__ = ["COOKIE", "create_app"]
