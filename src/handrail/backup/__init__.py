"""All of handrail's state as one zip file, which loads into SQLite or PostgreSQL."""

from handrail.backup.restoring import restore
from handrail.backup.saving import save

__all__ = ["restore", "save"]
