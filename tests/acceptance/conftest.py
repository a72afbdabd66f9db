import contextlib

import pytest

from support.api import Desk, Server
from support.model import ScriptedModel, script


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory, request):
    """Gives the server for a kind of database, started on first use."""
    started = {}

    def server_on(database):
        if database not in started:
            url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
            server = Server(tmp_path_factory.mktemp("server"), stack.enter_context(ScriptedModel(script())))
            server.env["HANDRAIL_DATABASE_URL"] = url
            started[database] = stack.enter_context(server)
        return started[database]

    with contextlib.ExitStack() as stack:
        yield server_on


def pytest_generate_tests(metafunc):
    if "api_server" in metafunc.fixturenames and getattr(metafunc.module, "ON_BOTH_DATABASES", False):
        metafunc.parametrize("api_server", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def api_server(shared_servers, request):
    """One server for many tests of the API. A test sets `model.answer`, and works in projects of its own."""
    server = shared_servers(getattr(request, "param", "sqlite"))
    server.model.answer = script()
    return server


@pytest.fixture
def desk(api_server):
    return Desk(api_server)
