"""People and their tokens."""

from handrail.rules.actors import Actor
from handrail.store.db import snapshot, transaction
from handrail.store.tables import users


def administrator() -> Actor:
    """Whoever can open the database is the administrator, so the command line acts as this user."""
    with snapshot() as tx:
        user = tx.last(users, admin=True)
    if user is None:
        with transaction() as tx:
            user = tx.last(users, admin=True) or tx.insert(users, name="admin", admin=True)
    return Actor("user", user.id)
