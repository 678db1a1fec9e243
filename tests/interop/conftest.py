from contextlib import closing
from pathlib import Path

import pytest

from engine.client import rebalance
from tests.interop import servers as kinds
from tests.interop.clients import java_clients
from tests.interop.pairing import tell


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.interop)


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    with closing(java_clients(tmp_path_factory.mktemp("java"))) as clients:
        yield clients


@pytest.fixture(params=kinds.KINDS | kinds.KINDS_5)
def servers(request, tmp_path):
    """A name server, and no broker yet."""
    with (kinds.KINDS | kinds.KINDS_5)[request.param](tmp_path / "servers") as started:
        yield started


@pytest.fixture
def both_clients(servers, java, tmp_path, monkeypatch):
    """Decorates a story, and so runs it."""
    monkeypatch.setattr(rebalance, "PERIOD", 500)  # as the Java client is told to
    return lambda story: tell(story, servers, java, tmp_path)
