"""Who is calling: a bearer token, or the page's cookie."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import APIKeyCookie, HTTPBearer

from handrail.api.problems import refusals
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.team import users

COOKIE = "handrail_session"

_bearer = HTTPBearer(scheme_name="token", description="From `handrail token`.", auto_error=False)
_cookie = APIKeyCookie(name=COOKIE, scheme_name="browser", description="Set by the page's sign-in.", auto_error=False)


def identify(secret: str | None) -> Actor:
    if secret and (actor := users.authenticate(secret)):
        return actor
    why = "This token is unknown, expired or revoked" if secret else "Send the header Authorization: Bearer TOKEN"
    raise Refusal("unauthorized", f"{why}. `handrail token` prints a new one.")


async def secret_of(request: Request) -> str | None:
    if bearer := await _bearer(request):
        return bearer.credentials
    secret = await _cookie(request)
    if secret and request.method not in ("GET", "HEAD"):
        require_same_origin(request)
    return secret


def require_same_origin(request: Request) -> None:
    host = request.headers.get("host", "").lower()
    if request.headers.get("origin", "").lower() not in (f"http://{host}", f"https://{host}"):
        raise Refusal("forbidden", "A change made with the cookie needs an Origin header that names this server.")


class _Guarded(APIRoute):
    """Authenticates before the body is read, which a dependency cannot do."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.state.actor = await run_in_threadpool(identify, await secret_of(request))
            response = await handle(request)
            response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
            return response

        return guarded


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/api",
        tags=[tag],
        route_class=_Guarded,
        strict_content_type=False,
        dependencies=[Depends(_bearer), Depends(_cookie)],
        responses=refusals("unauthorized", "forbidden", "not_found", "too_large", "invalid"),
    )


async def _caller(request: Request) -> Actor:
    actor: Actor = request.state.actor
    return actor


Caller = Annotated[Actor, Depends(_caller)]
