"""The store on SQLite and on PostgreSQL: its schema, its transactions and its event chains."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from handrail.rules.actors import SYSTEM
from handrail.rules.errors import SetupFailure
from handrail.store import chains, db, log, schema
from handrail.store.tables import events, metadata, sessions
from handrail.team import projects, users


def shape(connection):
    found = sa.inspect(connection)

    def plain(parts):
        return sorted(repr(sorted((key, text(value)) for key, value in part.items())) for part in parts)

    def text(value):
        return str({key: str(item) for key, item in value.items()} if isinstance(value, dict) else value)

    def of(table):
        kinds = found.get_indexes, found.get_unique_constraints, found.get_foreign_keys
        columns = [plain([column]) for column in found.get_columns(table)]
        return columns, found.get_pk_constraint(table), [plain(kind(table)) for kind in kinds]

    return {table: of(table) for table in metadata.tables}, sorted(found.get_table_names())


def new_session(count=0):
    project = projects.create(users.administrator(), "demo")
    with db.transaction() as tx:
        session = tx.insert(sessions, project_id=project.id, kind="chat")
        for number in range(count):
            log.append(tx, session.id, SYSTEM, "noted", number=number)
    return session.id


def test_the_migrations_give_exactly_the_tables_that_a_new_database_gets(any_home):
    with db.transaction() as tx:
        created = shape(tx.connection)
        metadata.drop_all(tx.connection)
        tx.connection.exec_driver_sql("DROP TABLE alembic_version")
        schema.migrate(tx.connection)
        assert shape(tx.connection) == created


def test_a_database_of_a_newer_version_is_refused_untouched(any_home):
    new_session(1)
    with db.transaction() as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    url = db.database().url
    db.close()
    files = {path: path.read_bytes() for path in any_home.glob("*.db")}
    with pytest.raises(SetupFailure, match="newer handrail"):
        db.database()
    assert {path: path.read_bytes() for path in files} == files
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"


def test_appends_from_many_threads_are_numbered_without_gaps(any_home):
    session_id = new_session()

    def append(number):
        with db.transaction() as tx:
            log.append(tx, session_id, SYSTEM, "noted", number=number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(40)))
    with db.snapshot() as tx:
        assert [event.seq for event in log.read(tx, session_id, 0, 100)] == list(range(1, 41))
    assert chains.verify().breaks == []


def test_a_failed_transaction_leaves_no_row_and_calls_nobody(any_home):
    session_id, called = new_session(), []
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        log.append(tx, session_id, SYSTEM, "noted")
        tx.on_commit.append(lambda: called.append(1))
        raise ZeroDivisionError
    with db.snapshot() as tx:
        assert (log.read(tx, session_id, 0, 9), called) == ([], [])


def test_awkward_values_keep_the_chain_whole(any_home):
    session_id = new_session()
    with db.transaction() as tx:
        log.append(tx, session_id, SYSTEM, "noted", z="\0 \ud800 é 🙂\u2028", a=(1e-7, 10**20, 1.0, None), m={2: 1})
    assert chains.verify().breaks == []


def test_verify_names_the_first_event_that_was_changed_or_removed(any_home):
    def at(session_id, *seqs):
        return (events.c.session_id == session_id) & events.c.seq.in_(seqs)

    payload, actor, middle, tail, whole, _sound = (new_session(5) for _ in range(6))
    with db.transaction() as tx:
        tx.connection.execute(events.update().where(at(payload, 2, 4)).values(payload={"number": 9}))
        tx.connection.execute(events.update().where(at(actor, 5)).values(actor_id="somebody"))
        tx.connection.execute(events.delete().where(at(middle, 3) | at(tail, 4, 5) | at(whole, 1, 2, 3, 4, 5)))
    assert chains.verify().breaks == [
        chains.Break(payload, 2, "changed"),
        chains.Break(actor, 5, "changed"),
        chains.Break(middle, 3, "removed"),
        chains.Break(tail, 4, "removed"),
        chains.Break(whole, 1, "removed"),
    ]


@pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
def test_verify_reads_past_broken_json_and_a_removed_session(any_home):
    garbled, gone = new_session(2), new_session(1)
    with sqlite3.connect(any_home / "handrail.db") as raw:
        raw.execute("UPDATE events SET payload = '{oops' WHERE session_id = ? AND seq = 2", [garbled])
        raw.execute("DELETE FROM sessions WHERE id = ?", [gone])
    raw.close()
    assert chains.verify().breaks == [chains.Break(garbled, 2, "changed"), chains.Break(gone, 1, "orphaned")]


@pytest.mark.parametrize("url", ["mysql://host/name", "postgresql://user:hunter2@host:port/name"])
def test_a_url_that_cannot_be_used_names_the_variable_and_hides_the_password(url, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path))
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", url)
    with pytest.raises(SetupFailure, match="HANDRAIL_DATABASE_URL") as refused:
        db.database()
    assert "hunter2" not in str(refused.value)
