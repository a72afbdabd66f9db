"""Adding the pages to the server, and what a visitor sees when there is no page to show."""

from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Scope

from handrail.api.problems import STATUS
from handrail.rules.errors import Failure, Refusal
from handrail.web import live, pages, parts, signing_in
from handrail.web.rendering import STATIC, STATIC_FOLDER, render


def install(app: FastAPI) -> None:
    """`app` comes from `api.create_app`."""
    for area in (signing_in, pages, parts, live):
        app.include_router(area.router)
    app.mount(STATIC, _Lasting(directory=STATIC_FOLDER))
    for kind in (Refusal, Failure, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)


class _Lasting(StaticFiles):
    """The address holds a hash of the files, so a browser may keep them for good."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case Refusal(code="unauthorized"):
            back = "" if request.url.path == "/" else f"?{urlencode({'next': request.url.path})}"
            return RedirectResponse(f"/login{back}", 303)
        case Refusal():
            status, detail = STATUS.get(error.code, 409), error.detail
        case Failure():
            status, detail = 409, error.message
        case HTTPException():
            status, detail = error.status_code, f"{error.detail}. Check the address."
        case _:
            status, detail = 422, "A part of the address is not valid. Check it."
    template = "parts/refused.html" if request.url.path.startswith(parts.router.prefix) else "refused.html"
    return render(template, status, detail=detail)
