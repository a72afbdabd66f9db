"""People and their tokens. Only a token's hash is stored. The kinds of token:

api      lasts until it is revoked
link     signs one browser in, once
browser  a cookie, which also ends with the api token that it signed in with
"""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store.db import operation, query, snapshot, transaction
from handrail.store.encoding import now
from handrail.store.tables import tokens, users
from handrail.store.tx import Row, Tx, missing
from handrail.team import access

LIFETIME = {"link": timedelta(hours=1), "browser": timedelta(days=30)}


def administrator() -> Actor:
    """Whoever can open the database is the administrator, so the command line acts as this user."""
    with snapshot() as tx:
        user = tx.last(users, admin=True)
    if user is None:
        with transaction() as tx:
            user = tx.last(users, admin=True) or tx.insert(users, name="admin", admin=True)
    return Actor("user", user.id)


@operation
def create(tx: Tx, actor: Actor, name: str) -> Json:
    """The new user, with their first token."""
    access.require_administrator(tx, actor)
    user = tx.insert(users, name=name)
    return _shown_user(user) | {"token": _issue(tx, user.id, "api")["token"]}


@query
def me(tx: Tx, actor: Actor) -> Json:
    return _shown_user(tx.get(users, actor.id))


@query
def everyone(tx: Tx, actor: Actor, after: str | None = None, limit: int = 1000) -> list[Json]:
    access.require_administrator(tx, actor)
    return [_shown_user(user) for user in tx.page(users, after, limit)]


@operation
def issue_token(tx: Tx, actor: Actor, user_id: str | None = None) -> Json:
    """An api token, with its secret under `token`. Only the administrator makes one for somebody else."""
    if user_id not in (None, actor.id):
        access.require_administrator(tx, actor)
    return _issue(tx, tx.get(users, actor.id if user_id is None else user_id).id, "api")


@operation
def issue_link(tx: Tx, actor: Actor) -> str:
    return str(_issue(tx, actor.id, "link")["token"])


@query
def list_tokens(tx: Tx, actor: Actor, after: str | None = None, limit: int = 1000) -> list[Json]:
    """One's own, or for the administrator everybody's."""
    own = {} if access.is_administrator(tx, actor) else {"user_id": actor.id}
    return [_shown_token(token) for token in tx.page(tokens, after, limit, **own)]


@operation
def revoke(tx: Tx, actor: Actor, token_id: str) -> None:
    if tx.get(tokens, token_id).user_id != actor.id and not access.is_administrator(tx, actor):
        raise missing(tokens, token_id)
    tx.delete(tokens, id=token_id)
    tx.delete(tokens, parent=token_id)


@query
def authenticate(tx: Tx, secret: str) -> Actor | None:
    token = _valid(tx, secret, "api", "browser")
    return Actor("user", token.user_id) if token else None


def sign_in(secret: str) -> str | None:
    """Trades an api token or a link for a browser's secret."""
    with snapshot() as tx:
        token = _valid(tx, secret, "api", "link")
    if token is None:
        return None
    with transaction() as tx:
        # Deleting a link is what spends it, so of two browsers only one gets in.
        if token.kind == "link" and not tx.delete(tokens, id=token.id):
            return None
        return str(_issue(tx, token.user_id, "browser", token.id if token.kind == "api" else None)["token"])


@operation
def sign_out(tx: Tx, secret: str) -> None:
    tx.delete(tokens, hash=_hash(secret), kind="browser")


def _issue(tx: Tx, user_id: str, kind: str, parent: str | None = None) -> Json:
    tx.connection.execute(tokens.delete().where(tokens.c.expires < now()))
    secret = f"hr_{secrets.token_urlsafe(32)}"
    expires = (datetime.now(UTC) + LIFETIME[kind]).isoformat(timespec="microseconds") if kind in LIFETIME else None
    token = tx.insert(tokens, user_id=user_id, hash=_hash(secret), kind=kind, parent=parent, expires=expires)
    return _shown_token(token) | {"token": secret}


def _valid(tx: Tx, secret: str, *kinds: str) -> Row | None:
    token = tx.last(tokens, hash=_hash(secret))
    if token is None or token.kind not in kinds or (token.expires and token.expires < now()):
        return None
    return None if token.parent and not tx.last(tokens, id=token.parent) else token


def _hash(secret: str) -> str:
    """Secrets are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _shown_user(user: Row) -> Json:
    return {name: getattr(user, name) for name in ("id", "at", "name", "admin")}


def _shown_token(token: Row) -> Json:
    return {name: getattr(token, name) for name in ("id", "at", "user_id", "kind", "parent", "expires")}
