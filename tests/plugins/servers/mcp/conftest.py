import pytest

from skilled_plugins.servers.mcp.served_folder import ServedFolder
from skilled_plugins.servers.mcp.server import build
from support.mcp_client import connect


@pytest.fixture
def server(project, monkeypatch):
    """In this process, which saves importing the SDK for each test. The workspace is the folder around the Skill."""
    monkeypatch.chdir(project.base)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    with connect(build(ServedFolder(project.base.resolve(), may_execute=True))) as connection:
        yield connection
        for run in connection.call("status")["runs"]:
            connection.call("cancel", runId=run["runId"])
