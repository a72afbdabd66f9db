"""Putting the application together."""

from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Route

from handrail.api import problems
from handrail.api.gate import MAX_BODY, Gate
from handrail.api.routes import decisions, people, projects, rounds, sessions
from handrail.api.stream import Watcher


def create_app(hosts: Collection[str] | None = None) -> FastAPI:
    """Serves /api, and leaves every other path free. With `hosts`, a request for any other name is refused."""
    app = FastAPI(openapi_url=None)
    api = _api()
    app.state.watcher = api.state.watcher = Watcher()
    # An application of its own, so that its errors and its description stay apart from the page's.
    app.router.routes.append(Route("/api/{rest:path}", api))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY)
    app.add_middleware(Gate, hosts=hosts)
    return app


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return problems.describe(super().openapi())


def _api() -> FastAPI:
    api = _Api(
        title="handrail",
        version=version("handrail"),
        summary="A team of AI agents takes a request to tested code on a branch. A person keeps the decisions.",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=problems.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    api.include_router(people.public)
    for area in (people, projects, rounds, sessions, decisions):
        api.include_router(area.router)
    return api
