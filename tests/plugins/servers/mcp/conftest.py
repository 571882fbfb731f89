import os

import pytest

from skilled_plugins.servers.mcp import jobs
from skilled_plugins.servers.mcp.served_folder import ServedFolder
from skilled_plugins.servers.mcp.server import build
from support.fork_client import with_python
from support.forked import forking_python
from support.mcp_client import connect


@pytest.fixture
def server(project, monkeypatch):
    """In this process, which saves importing the SDK for each test. The workspace is the folder around the Skill."""
    monkeypatch.chdir(project.base)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    for name in [name for name in os.environ if name.startswith("PYTHON") and name not in project.env]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(jobs, "_DETACHED", with_python(jobs._DETACHED, forking_python(large=True)))
    with connect(build(ServedFolder(project.base.resolve(), may_execute=True))) as connection:
        yield connection
        for run in connection.call("status")["runs"]:
            connection.call("cancel", runId=run["runId"])
