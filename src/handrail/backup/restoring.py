"""Loading a backup into an empty home. The whole file is checked before the first write."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from handrail import config
from handrail.agents import leftovers
from handrail.backup import folders, manifest, rows
from handrail.rules.errors import Refusal
from handrail.store import schema
from handrail.store.db import cause_of, snapshot, transaction
from handrail.store.tables import projects, repositories, tokens, users
from handrail.store.tx import Tx
from handrail.team import repository
from handrail.workspace import removal
from handrail.workspace.git import Clone

SPARE_CONFIG = "config.restored.toml"
"""Where the saved settings go if the home folder has its own."""

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError, ValueError, RuntimeError)


def restore(file: Path) -> manifest.Manifest:
    if not file.is_file():
        raise Refusal("not_found", f"There is no file {file}.")
    with _refusing_damage(file), zipfile.ZipFile(file) as archive, ExitStack() as undo:
        held = _checked(archive, file)
        home = config.home()
        places = {name: home.joinpath(*own.repository) for name, own in held.projects.items() if own.repository}
        made = [home / "projects", *places.values()]
        if any(folder.exists() and any(folder.iterdir()) for folder in made):
            raise _not_empty(str(home))
        with snapshot() as tx:
            _require_no_rows(tx)
        for folder in made:
            undo.callback(removal.delete, folder)
        for project_id, own in held.projects.items():
            _put_files(archive, project_id, own, places.get(project_id))
        if held.has_config:
            target = home / (SPARE_CONFIG if (home / manifest.CONFIG).exists() else manifest.CONFIG)
            undo.callback(removal.delete, target)
            target.write_bytes(archive.read(manifest.CONFIG))
        with transaction() as tx:
            _put_rows(tx, archive, held, places)
        undo.pop_all()
    return held


@contextmanager
def _refusing_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, sa.exc.IntegrityError) as error:
        cause = cause_of(error)[:200]
        raise Refusal("invalid", f"{file} is damaged, or is no handrail backup ({cause}). Use another.") from error


def _checked(archive: zipfile.ZipFile, file: Path) -> manifest.Manifest:
    text = archive.read(manifest.NAME)
    if (revision := manifest.Version.model_validate_json(text).revision) != schema.REVISION:
        raise Refusal("invalid", f"{file} was written by a newer handrail (schema {revision:.20}). Upgrade handrail.")
    held = manifest.Manifest.model_validate_json(text)
    needed = {manifest.table(table.name) for table in rows.TABLES} | ({manifest.CONFIG} if held.has_config else set())
    needed |= {manifest.clone(name) for name, own in held.projects.items() if own.has_clone}
    needed |= {manifest.repository(name) for name, own in held.projects.items() if own.has_repository}
    if spoilt := min(needed - set(archive.namelist()), default=None) or archive.testzip():
        raise ValueError(f"{spoilt} is missing or changed")
    return held


def _not_empty(what: str) -> Refusal:
    return Refusal("not_empty", f"{what} is not empty. Restore into a new home folder and an empty database.")


def _require_no_rows(tx: Tx) -> None:
    """A command that only looked may have created the administrator, and that is no loss."""
    if tx.last(projects) or tx.last(tokens) or tx.last(users, admin=False):
        raise _not_empty("The database")


def _put_files(archive: zipfile.ZipFile, project_id: str, own: manifest.Files, place: Path | None) -> None:
    if place and own.has_repository:
        with archive.open(manifest.repository(project_id)) as packed:
            folders.unpack(packed, place)
    if not own.has_clone:
        return
    with tempfile.NamedTemporaryFile(dir=config.home()) as copy, archive.open(manifest.clone(project_id)) as packed:
        shutil.copyfileobj(packed, copy)
        copy.flush()
        clone = Clone.from_bundle(repository.clone(project_id).path, Path(copy.name))
    for name, (head, saved) in own.work.items():
        checkout = clone.checkout(repository.folder(project_id) / "work" / name, head)
        checkout.rebase(saved, head)
        if name in own.leftovers:
            leftovers.record_of(checkout.path).write_text(own.leftovers[name])


def _put_rows(tx: Tx, archive: zipfile.ZipFile, held: manifest.Manifest, places: dict[str, Path]) -> None:
    _require_no_rows(tx)
    tx.delete(users)
    for table in rows.TABLES:
        with archive.open(manifest.table(table.name)) as lines:
            if rows.load(tx.connection, table, lines) != held.rows[table.name]:
                raise ValueError(f"rows of {table.name} are missing")
    for project_id, place in places.items():
        tx.update(projects, project_id, location=str(place))
        tx.update_where(repositories, {"project_id": project_id}, location=str(place))
