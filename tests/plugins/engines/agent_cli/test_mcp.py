"""MCP servers for the agent: real ones built on the official SDK, and mocks."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.errors import SkilledError
from skilled.plugin.files import write_folder
from skilled.plugin.mcp import McpServer
from skilled_plugins.engines.agent_cli.mcp import prepare
from support.agents import all_agents
from support.web import mcp_server

sdk = pytest.importorskip("mcp")
RESPONSES = {
    "get_project": {"default": {"id": "{{params.id}}", "status": "OPEN", "size": 3}},
    "say": {"default": 'Said "{{params.text}}"\tto {{ params.to.name }}{{params.absent}}'},
}
STDIO_SERVER = """
import os
from mcp.server import MCPServer
server = MCPServer("real")
@server.tool()
def look() -> str:
    return f"token={os.environ['SERVICE_TOKEN']} key={os.environ.get('ANTHROPIC_API_KEY', '')}."
server.run()
"""


def server(**fields):
    return McpServer.model_validate({"name": "my-tracker", **fields})


MOCK = server(mode="mocked", config_ref={"tool_responses": RESPONSES})


def mock_argv(home):
    (mock,) = prepare([MOCK], str(home))
    write_folder(home, mock.files)
    return mock.argv


def test_the_official_client_can_use_a_mock(tmp_path):
    argv = mock_argv(tmp_path)

    async def talk():
        async with sdk.Client(sdk.StdioServerParameters(command=argv[0], args=argv[1:])) as client:
            with pytest.raises(Exception, match="Unknown tool"):
                await client.call_tool("other", {})
            return await client.list_tools(), await client.call_tool("say", {"text": 7, "to": {"name": "Io"}})

    listing, said = asyncio.run(talk())
    parameters = {tool.name: [*tool.input_schema["properties"]] for tool in listing.tools}
    assert parameters == {"get_project": ["id"], "say": ["text", "to", "absent"]}
    assert said.content[0].text == 'Said "7"\tto Io'


def answers(argv, arguments, **style):
    params = [{"name": "get_project", "arguments": {"id": value}} for value in arguments]
    calls = [{"params": each, "method": "tools/call", "jsonrpc": "2.0", "id": f"{n}"} for n, each in enumerate(params)]
    lines = "".join(f"{json.dumps(call, **style)}\n" for call in calls).encode()
    output = subprocess.run(argv, input=lines, capture_output=True, check=True).stdout
    replies = [json.loads(line) for line in output.splitlines()]
    assert [reply["id"] for reply in replies] == [call["id"] for call in calls]
    return [json.loads(reply["result"]["content"][0]["text"])["id"] for reply in replies]


TEXT = st.text(st.sampled_from('"\\&{}[]:, \n\t\0\1é🙂u/%') | st.characters(codec="utf-8"), max_size=12)
VALUES = st.recursive(TEXT | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@settings(max_examples=25)
@given(st.lists(VALUES, min_size=1, max_size=4), st.booleans())
def test_any_argument_comes_back_as_text(tmp_path_factory, values, escaped):
    echoed = answers(mock_argv(tmp_path_factory.mktemp("home")), values, ensure_ascii=escaped)
    assert [
        text if isinstance(value, str) else json.loads(text) for value, text in zip(values, echoed, strict=True)
    ] == values


def test_a_large_argument_passes_intact(tmp_path):
    text = 'a "quoted" \\ line\n' * 10_000
    assert answers(mock_argv(tmp_path), [text]) == [text]


def called(reply):
    call, result = reply.transcript[0].tool_call, reply.transcript[1].tool_result
    return call.name, call.arguments, result.content


@all_agents
def test_the_agent_calls_a_mock(rig, agent):
    script = [{"tool": "mcp__my-tracker__get_project", "input": {"id": 'p "1"', "n": 7}}, "Open."]
    reply = rig.send(agent, script, mcp_servers=[MOCK])
    name, arguments, content = called(reply)
    assert (reply.fault, name, arguments) == (None, script[0]["tool"], script[0]["input"])
    assert json.loads(content) == {"id": 'p "1"', "status": "OPEN", "size": 3}


@all_agents
def test_a_real_server_gets_its_own_variable_which_the_shell_does_not(rig, agent):
    rig.set(SERVICE_TOKEN="service-token")
    real = server(command=sys.executable, args=["-c", STDIO_SERVER], config_ref={"required_env": ["SERVICE_TOKEN"]})
    reply = rig.send(agent, [{"tool": "mcp__my-tracker__look"}, {"shell": "env"}, "Hi."], mcp_servers=[real])
    assert "token=service-token key=." in called(reply)[2]
    assert "SERVICE_TOKEN" not in reply.transcript[3].tool_result.content


@pytest.fixture
def http_server():
    with mcp_server() as url:
        yield url


@all_agents
def test_a_real_server_over_http_gets_its_headers(rig, agent, http_server):
    rig.set(SERVICE=http_server, SERVICE_TOKEN="service-token")
    real = server(endpoint="${SERVICE}/mcp", config_ref={"headers": {"Authorization": "Key ${SERVICE_TOKEN}"}})
    reply = rig.send(agent, [{"tool": "mcp__my-tracker__look"}, "Hi."], mcp_servers=[real])
    assert "Key service-token" in called(reply)[2]


@all_agents
def test_a_server_that_does_not_start_stops_the_run(rig, agent):
    fault = rig.send(agent, ["Hi."], mcp_servers=[server(command=shutil.which("false"))]).fault
    assert (fault.cause, "my-tracker" in fault.message) == ("setup", True)


def test_a_missing_variable_is_named():
    with pytest.raises(SkilledError, match="'my-tracker': the host variable NO_SUCH_TOKEN is not set"):
        prepare([server(command="x", config_ref={"required_env": ["NO_SUCH_TOKEN"]})], "/home")
