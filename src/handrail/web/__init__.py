"""The page. Its routes only read: every change goes from the browser to the API."""

from handrail.web.app import install

__all__ = ["install"]
