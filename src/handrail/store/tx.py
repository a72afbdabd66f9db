"""One transaction, with the few statements that nearly every operation needs.

In a `**match`, None means IS NULL and a tuple means IN. Statements are built once for each shape,
since building one costs more than running it.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import sqlalchemy as sa

from handrail.rules.errors import Refusal
from handrail.store.tables import projects

Row: TypeAlias = Any
"""A row of one of the tables, read by attribute."""

_Shape = tuple[tuple[str, str], ...]
_LOCK = sa.select(projects.c.n).where(projects.c.id == sa.bindparam("id")).with_for_update(key_share=True)


class Tx:
    def __init__(self, connection: sa.Connection, *, writes: bool) -> None:
        self.connection, self.writes = connection, writes
        self.on_commit: list[Callable[[], object]] = []
        self._locked: set[str] = set()

    def lock(self, project_id: str) -> bool:
        """Whether it had to take the lock, in which case rows read before may be stale."""
        if not self.writes or self.connection.dialect.name == "sqlite" or project_id in self._locked:
            return False
        self.connection.execute(_LOCK, {"id": project_id})
        self._locked.add(project_id)
        return True

    def get(self, table: sa.Table, id: str) -> Row:
        """The row with this id. A write holds its project's lock from here on."""
        row = self.last(table, id=id)
        if row is None:
            raise missing(table, id)
        project_id = id if table is projects else getattr(row, "project_id", None)
        return self.last(table, id=id) if project_id and self.lock(project_id) else row

    def find(self, table: sa.Table, **match: Any) -> list[Row]:
        return list(self.connection.execute(_select(table, _shape(match), last=False), _values(match)))

    def last(self, table: sa.Table, **match: Any) -> Row | None:
        return self.connection.execute(_select(table, _shape(match), last=True), _values(match)).first()

    def page(self, table: sa.Table, after: str | None, limit: int, *where: Any, **match: Any) -> list[Row]:
        """Up to `limit` rows that follow the one whose id is `after`."""
        statement = _select(table, _shape(match), last=False).where(*where).limit(limit)
        if after:
            cursor = self.last(table, id=after)
            if cursor is None:
                raise Refusal("invalid", "after: give the id of an item in this list.")
            statement = statement.where(table.c.n > cursor.n)
        return list(self.connection.execute(statement, _values(match)))

    def rows(self, statement: sa.Executable, **values: Any) -> list[Row]:
        return list(self.connection.execute(statement, values))

    def add(self, table: sa.Table, **values: Any) -> None:
        self.connection.execute(_insert(table, returning=False), values)

    def insert(self, table: sa.Table, **values: Any) -> Row:
        return self.connection.execute(_insert(table, returning=True), values).one()

    def update(self, table: sa.Table, id: str, **values: Any) -> None:
        self.update_where(table, {"id": id}, **values)

    def update_where(self, table: sa.Table, match: dict[str, Any], **values: Any) -> int:
        return self.connection.execute(_update(table, _shape(match)), _values(match) | values).rowcount

    def delete(self, table: sa.Table, **match: Any) -> int:
        return self.connection.execute(_delete(table, _shape(match)), _values(match)).rowcount


def missing(table: sa.Table, id: str) -> Refusal:
    return Refusal("not_found", f"There is no {table.name.removesuffix('s')} {id[:60]}.")


def _shape(match: dict[str, Any]) -> _Shape:
    return tuple((name, "null" if v is None else "in" if isinstance(v, tuple) else "is") for name, v in match.items())


def _values(match: dict[str, Any]) -> dict[str, Any]:
    return {f"where_{name}": value for name, value in match.items() if value is not None}


def _conditions(table: sa.Table, shape: _Shape) -> list[sa.ColumnElement[bool]]:
    def condition(name: str, how: str) -> sa.ColumnElement[bool]:
        if how == "null":
            return table.c[name].is_(None)
        value: sa.BindParameter[Any] = sa.bindparam(f"where_{name}", expanding=how == "in")
        return table.c[name].in_(value) if how == "in" else table.c[name] == value

    return [condition(name, how) for name, how in shape]


@functools.cache
def _select(table: sa.Table, shape: _Shape, *, last: bool) -> sa.Select[Any]:
    statement = table.select().where(*_conditions(table, shape))
    if shape == (("id", "is"),):
        return statement
    return statement.order_by(table.c.n.desc()).limit(1) if last else statement.order_by(table.c.n)


@functools.cache
def _insert(table: sa.Table, *, returning: bool) -> sa.Executable:
    return table.insert().returning(table) if returning else table.insert().inline()


@functools.cache
def _update(table: sa.Table, shape: _Shape) -> sa.Update:
    return table.update().where(*_conditions(table, shape))


@functools.cache
def _delete(table: sa.Table, shape: _Shape) -> sa.Delete:
    return table.delete().where(*_conditions(table, shape))
