import pytest

from support.api import Desk, Server
from support.model import ScriptedModel, script


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with ScriptedModel(script()) as model, Server(tmp_path_factory.mktemp("server"), model) as server:
        yield server


@pytest.fixture
def api_server(shared_server):
    """One server for all tests of the API. A test sets `model.answer`, and works in projects of its own."""
    shared_server.model.answer = script()
    return shared_server


@pytest.fixture
def desk(api_server):
    return Desk(api_server)
