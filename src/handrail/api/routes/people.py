"""Users, tokens and the roster."""

from fastapi import APIRouter

from handrail.api import inputs, outputs
from handrail.api.auth import Caller, guarded_router
from handrail.api.inputs import DEFAULT_LIMIT, After, Limit
from handrail.api.outputs import Page
from handrail.rules.messages import Json
from handrail.team import listings, users

public = APIRouter(prefix="/api", tags=["service"])
router = guarded_router("people")


@public.get("/health", response_model=outputs.Health)
async def health() -> Json:
    """Needs no token, and says only that the server is up."""
    return {"status": "ok"}


@router.get("/me", response_model=outputs.User)
def get_me(actor: Caller) -> Json:
    """The user whose token this is."""
    return users.me(actor)


@router.get("/users", response_model=Page[outputs.User])
def list_users(actor: Caller, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """For the administrator."""
    return {"items": users.everyone(actor, after, limit)}


@router.post("/users", status_code=201, response_model=outputs.UserWithToken)
def create_user(actor: Caller, body: inputs.NewUser) -> Json:
    """For the administrator. The new user belongs to no project yet."""
    return users.create(actor, body.name)


@router.get("/tokens", response_model=Page[outputs.Token])
def list_tokens(actor: Caller, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """One's own, or for the administrator everybody's. No secret is shown."""
    return {"items": users.list_tokens(actor, after, limit)}


@router.post("/tokens", status_code=201, response_model=outputs.TokenWithSecret)
def create_token(actor: Caller, body: inputs.NewToken = inputs.NewToken()) -> Json:
    """It lasts until it is revoked."""
    return users.issue_token(actor, body.user_id)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(actor: Caller, token_id: str) -> None:
    """Also signs out the browsers that signed in with it, and ends its streams."""
    users.revoke(actor, token_id)


@router.get("/agents", response_model=Page[outputs.Role])
def list_roster(after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """The team. `after` is an agent's name."""
    return {"items": listings.page_of(listings.roster(), "name", after, limit)}
