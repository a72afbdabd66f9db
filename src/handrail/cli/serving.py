"""Running the server, and getting in."""

from collections.abc import Callable, Collection
from typing import Annotated

from typer import Option

from handrail import runtime
from handrail.cli.options import AsJson
from handrail.cli.output import show, write

_ALLOW_HOST = "A name to answer to besides localhost, such as a reverse proxy's. Repeatable."


def serve(
    host: Annotated[str, Option("--host", metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="P", min=0, max=65535, help="0 takes any free one.")] = 8420,
    allow_host: Annotated[list[str] | None, Option("--allow-host", metavar="NAME", help=_ALLOW_HOST)] = None,
) -> None:
    """Serve the page and the API, and run a worker."""
    run_server(host, port, allow_host or ())


def run_server(host: str, port: int, allowed: Collection[str] = (), begin: Callable[[], str] | None = None) -> None:
    """`begin` runs once the port is ours, and returns the page that the sign-in link leads to."""
    with runtime.loading():
        from handrail import api, jobs, telemetry, web
        from handrail.api import server
        from handrail.team import users

    telemetry.log_as_json()
    with server.listen(host, port) as listener:
        link = users.issue_link(users.administrator()) + (f"&next={begin()}" if begin else "")
        with runtime.loading():
            app = api.create_app(server.hosts(listener, allowed))
            web.install(app)
        worker = jobs.Worker()
        running = server.Server(app, must_stop=lambda: worker.failure)
        running.take_signals()
        with worker:
            address = server.address(listener)
            write(f"handrail is at {address}\nSign in, once and within an hour: {address}/login?link={link}")
            running.run([listener])
    if worker.failure:
        raise worker.failure


def token(as_json: AsJson = False) -> None:
    """Print a new API token for the administrator."""
    from handrail.team import users

    issued = users.issue_token(users.administrator())
    show(issued, issued["token"], as_json)
