"""The MCP SDK's client, for tests that are not async."""

import json
import sys
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.forked import forking_python
from support.project import SKILLED, wait_for


class Connection:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def ask(self, method, *arguments, **options):
        return self.portal.call(partial(getattr(self.client, method), *arguments, **options))

    def begin(self, tool, **arguments):
        """A future, which can be cancelled."""
        return self.portal.start_task_soon(self.client.call_tool, f"skilled_{tool}", arguments)

    def call(self, tool, **arguments):
        reply = self._reply(tool, arguments)
        assert "error" not in reply, reply
        return reply

    def refusal(self, tool, **arguments):
        """The whole reply, as text."""
        reply = self._reply(tool, arguments)
        assert "error" in reply, reply
        return json.dumps(reply)

    def when_over(self, run_id):
        wait_for(lambda: self.call("status", runId=run_id)["state"] not in ("running", "cancelling"))
        return self.call("results", runId=run_id)

    def _reply(self, tool, arguments):
        result = self.begin(tool, **arguments).result(120)
        [content] = result.content
        assert len(content.text.encode()) <= 32 * 1024
        assert "for the traceback" not in content.text
        assert json.loads(content.text) == result.structured_content
        assert result.is_error == ("error" in result.structured_content)
        return result.structured_content


@contextmanager
def connect(server, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Connection(portal, client)


def served(workspace, *flags, env, real=False, **options):
    """The installed command, over stdio. Unless it is `real`, it and its runs are forks."""
    python, *words = [sys.executable] if real else forking_python(large=True)
    words += [SKILLED, "mcp", "--workspace", str(workspace), *flags]
    command = StdioServerParameters(command=python, args=words, env=env)
    return connect(stdio_client(command, errlog=sys.__stderr__), **options)
