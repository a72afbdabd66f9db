"""Trading a token or a one-time link for the cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from handrail.api import COOKIE
from handrail.api.auth import identify, require_same_origin
from handrail.rules.actors import Actor
from handrail.team import users
from handrail.web.rendering import render

router = APIRouter()

_OWN_PATH = re.compile(r"(/[\w.-]+)+", re.ASCII)
_SPENT = "This link has been used, or is more than an hour old. Sign in with a token."
_UNKNOWN = "This token is unknown or revoked. Check that you pasted all of it."


def _visitor(request: Request) -> Actor:
    return identify(request.cookies.get(COOKIE))


Visitor = Annotated[Actor, Depends(_visitor)]


@router.get("/login")
def login(request: Request, link: str = "", next: str = "/") -> Response:
    if link and (entered := _enter(request, link, next)):
        return entered
    if link and users.authenticate(request.cookies.get(COOKIE, "")):
        return RedirectResponse("/", 303)
    return render("login.html", 401 if link else 200, next=next, problem=link and _SPENT)


@router.post("/login", dependencies=[Depends(require_same_origin)])
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/") -> Response:
    return _enter(request, token.strip(), next) or render("login.html", 401, next=next, problem=_UNKNOWN)


@router.post("/logout", dependencies=[Depends(require_same_origin)])
def sign_out(request: Request) -> Response:
    users.sign_out(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _enter(request: Request, token: str, next: str) -> Response | None:
    secret = users.sign_in(token)
    if secret is None:
        return None
    response = RedirectResponse(next if _OWN_PATH.fullmatch(next) else "/", 303, {"Cache-Control": "no-store"})
    is_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    lifetime = int(users.LIFETIME["browser"].total_seconds())
    response.set_cookie(COOKIE, secret, lifetime, httponly=True, samesite="strict", secure=is_https)
    return response
