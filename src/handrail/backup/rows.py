"""Tables as JSON lines, spelled the same for both databases."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import IO

import sqlalchemy as sa

from handrail.store.encoding import dumps
from handrail.store.tables import jobs, metadata, workers

TABLES = [table for table in metadata.sorted_tables if table is not workers]
_BATCH = 200


def dump(connection: sa.Connection, table: sa.Table, file: IO[bytes]) -> int:
    """Returns the number of rows. Jobs are written as parked, since no worker of today will hold them then."""
    parked = dict.fromkeys(("workflow", "worker", "claim")) if table is jobs else {}
    count = 0
    for row in connection.execute(table.select().order_by(table.c.n).execution_options(yield_per=_BATCH)):
        file.write(f"{dumps({**row._mapping, **parked})}\n".encode())
        count += 1
    return count


def load(connection: sa.Connection, table: sa.Table, lines: Iterable[bytes]) -> int:
    count, remaining = 0, iter(lines)
    while batch := [json.loads(line) for line in islice(remaining, _BATCH)]:
        connection.execute(table.insert(), batch)
        count += len(batch)
    if count and connection.dialect.name == "postgresql":
        serial = sa.func.pg_get_serial_sequence(table.name, "n")
        connection.execute(sa.select(sa.func.setval(serial, sa.func.max(table.c.n))))
    return count
