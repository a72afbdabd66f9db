"""Taking a backup while rounds run.

Files are copied once with the work going on. Then writes pause, the projects that have moved are copied again, and
the rows are fixed. So the backup holds what a kill at that instant would have left.
"""

import os
import tempfile
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import sqlalchemy as sa

from handrail import config
from handrail.agents import leftovers
from handrail.backup import folders, manifest, rows
from handrail.rules.errors import Failure, Refusal
from handrail.store import schema
from handrail.store.db import database
from handrail.store.tables import jobs, projects, sessions
from handrail.team import repository
from handrail.workspace.git import Checkout


def save(file: Path) -> manifest.Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    if os.path.lexists(file) and not _is_backup(file):
        raise Refusal("invalid", f"{file} exists, and is no handrail backup. Choose another name.")
    if not file.parent.is_dir():
        raise Refusal("invalid", f"There is no folder {file.parent}. Create it, or choose another place.")
    try:
        with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.touch(0o600)
            with draft.open("wb") as output:
                with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                    written = _write(archive, Path(scratch))
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
    except OSError as error:
        raise Failure("infra", f"Cannot write the backup {file}: {error}. Mend that, then try again.") from error
    return written


def _is_backup(file: Path) -> bool:
    if not file.is_file() or not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return manifest.NAME in archive.namelist()


def _write(archive: zipfile.ZipFile, scratch: Path) -> manifest.Manifest:
    opened, counts = database(), {}
    with opened.reading() as earlier:
        before, places = _progress(earlier), _places(earlier)
    files = {project_id: _copy(project_id, place, scratch) for project_id, place in places.items()}
    with ExitStack() as stack:
        with opened.pausing_writes():
            fixed = stack.enter_context(opened.reading())
            if not opened.is_sqlite:
                fixed.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            now = _progress(fixed)
            for project_id, place in _places(fixed).items():
                if project_id not in now or now[project_id] != before.get(project_id):
                    files[project_id] = _copy(project_id, place, scratch)
        for table in rows.TABLES:
            with archive.open(manifest.table(table.name), "w", force_zip64=True) as lines:
                counts[table.name] = rows.dump(fixed, table, lines)
    for project_id, held in files.items():
        if held.has_repository:
            archive.write(scratch / project_id, manifest.repository(project_id))
        # A clone only gains objects, so it can be copied last.
        if (clone := repository.clone(project_id)).exists():
            clone.bundle(scratch / "clone")
            archive.write(scratch / "clone", manifest.clone(project_id), compresslevel=1)
            held.has_clone = True
    if has_config := (config.home() / manifest.CONFIG).is_file():
        archive.write(config.home() / manifest.CONFIG, manifest.CONFIG)
    written = manifest.Manifest(revision=schema.REVISION, rows=counts, projects=files, has_config=has_config)
    archive.writestr(manifest.NAME, written.model_dump_json())
    return written


def _progress(connection: sa.Connection) -> dict[str, int]:
    """The number of events of each project that has no job."""
    at_rest = sessions.c.project_id.not_in(sa.select(jobs.c.project_id))
    counted = sa.select(sessions.c.project_id, sa.func.sum(sessions.c.seq)).where(at_rest)
    return {row[0]: row[1] for row in connection.execute(counted.group_by(sessions.c.project_id))}


def _places(connection: sa.Connection) -> dict[str, str | None]:
    return {row.id: row.location for row in connection.execute(sa.select(projects.c.id, projects.c.location))}


def _copy(project_id: str, place: str | None, scratch: Path) -> manifest.Files:
    files, clone, home = manifest.Files(), repository.clone(project_id), config.home().resolve()
    for path in (repository.folder(project_id) / "work").glob("task-*"):
        if path.is_dir() and (saved := Checkout(clone, path).save()):
            files.work[path.name] = saved
            with suppress(FileNotFoundError):
                files.leftovers[path.name] = leftovers.record_of(path).read_text()
    if place and Path(place).is_absolute() and home in (folder := Path(place).resolve()).parents:
        files.repository, files.has_repository = list(folder.relative_to(home).parts), folder.is_dir()
        if files.has_repository:
            folders.pack(folder, scratch / project_id)
    return files
