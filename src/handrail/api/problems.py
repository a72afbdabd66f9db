"""Everything that goes wrong is answered as `application/problem+json`."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from handrail.rules.errors import Failure, Origin, Refusal, SetupFailure
from handrail.rules.text import headline

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
TOO_LARGE = "The body is too large. A request or message may hold up to 1 MB."

_CODES = {
    400: "agent_not_addressable ceiling no_module_map",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "agent_already_active agent_not_active already_decided failed handoff_not_offered handoff_required "
    "no_open_round no_repository not_delivered nothing_to_revise plan_denied plan_pending provision_failed "
    "repository_taken round_ended round_open session_closed setup_required task_not_blocked task_settled "
    "turn_in_progress",
    413: "too_large",
    422: "invalid",
    500: "internal",
    503: "unavailable",
}
STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}


class Problem(BaseModel):
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="For people: the cause, and what to do next.")
    field: str | None = Field(default=None, description="With `invalid`: the first field at fault.")
    reason: str | None = Field(default=None, description="With `no_repository`: why there is none.")
    origin: Origin | None = Field(default=None, description="For work that was tried and failed.")


def problem(
    code: str, detail: str, *, status: int | None = None, headers: Mapping[str, str] | None = None, **extra: Any
) -> Response:
    status = status or STATUS.get(code, 409)
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail} | extra
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    # `json` escapes the lone surrogates that a detail may quote from the request.
    return Response(json.dumps(body), status, challenge | dict(headers or {}), MEDIA_TYPE)


async def _refused(request: Request, refusal: Refusal) -> Response:
    is_absent = refusal.code == "no_repository" and request.method in ("GET", "HEAD")
    extra: dict[str, Any] = refusal.extra
    return problem(refusal.code, refusal.detail, status=404 if is_absent else None, **extra)


async def _failed(_request: Request, failure: Failure) -> Response:
    return problem(
        "setup_required" if isinstance(failure, SetupFailure) else "failed", failure.message, origin=failure.origin
    )


async def _invalid(_request: Request, error: RequestValidationError) -> Response:
    faults = [_fault(each) for each in error.errors()[:5]]
    return problem("invalid", " ".join(f"{field}: {why}." for field, why in faults), field=faults[0][0])


def _fault(error: Mapping[str, Any]) -> tuple[str, str]:
    if error["type"] == "json_invalid":
        return "body", f"this is not JSON ({error['ctx']['error']})"
    field = headline(".".join(map(str, error["loc"][1:] or error["loc"])), 200)
    if isinstance(error.get("input"), bytes):
        return field, "send JSON, with Content-Type: application/json"
    return field, headline(error["msg"].removeprefix("Value error, "), 500).rstrip(".")


async def _not_routed(request: Request, error: HTTPException) -> Response:
    match error.status_code:
        case 404:
            return problem("not_found", "There is no such route. /api/openapi.json lists them.")
        case 405:
            return problem("method_not_allowed", f"This route takes no {request.method}.", headers=error.headers)
        case 413:
            return problem("too_large", TOO_LARGE)
    return problem("invalid", "body: this cannot be read as JSON in UTF-8.", field="body")


async def _unavailable(_request: Request, error: Exception) -> Response:
    logger.warning("The database failed: %s", error)
    return problem("unavailable", "The database does not answer. Try again shortly.", headers={"Retry-After": "5"})


async def _broken(_request: Request, _error: Exception) -> Response:
    return problem("internal", "handrail itself failed. The server's log has the cause; please report it.")


HANDLERS: dict[Any, Any] = {
    Refusal: _refused,
    Failure: _failed,
    RequestValidationError: _invalid,
    HTTPException: _not_routed,
    sa.exc.OperationalError: _unavailable,
    sa.exc.TimeoutError: _unavailable,
    Exception: _broken,
}


def refusals(*codes: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses of a route that can refuse with these codes."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": ", ".join(f"`{code}`" for code in codes if STATUS[code] == status), "content": content}
        for status in sorted({STATUS[code] for code in codes})
    }


def describe(openapi: dict[str, Any]) -> dict[str, Any]:
    openapi["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    return openapi
