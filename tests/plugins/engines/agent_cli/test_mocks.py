"""Mocked MCP servers with `tools`, the built-in filesystem mock, and a real server that a config_ref file describes."""

import asyncio
import json
import os
import subprocess
import sys

import mcp as sdk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.plugin.documents import read_block
from skilled.plugin.files import write_folder
from skilled.plugin.mcp import McpConfig, McpServer
from skilled.plugin.sources import Sources
from skilled_plugins.engines.agent_cli.mcp import prepare
from support.agents import all_agents

FILESYSTEM = McpServer(name="filesystem", mode="mocked")
TOOLS = """
tools:
  plan:
    description: Make a release plan.
    input_schema: {type: object, properties: {size: {type: integer, minimum: 1}}, required: [size]}
    response:
      size: "{{params.size}}"
      owner: "{{ params.owner | default: 'no one' }}"
      day: '{{params.day|default:"Monday"}}'
  wrapped: {response: {default: "{{params.to | default:''}}!"}}
  nothing: {response: null}
  broken: {response: The service is down., is_error: true}
  described: {description: Answered below.}
tool_responses:
  described: {id: 7}
  bare: Just text.
"""


def config(folder, text):
    (folder / "server.yaml").write_text(text)
    return read_block(McpConfig, "server.yaml", Sources(folder))


def talk(server, folder, *calls):
    """The tools that the official client is shown, and for each call whether it failed and its text."""
    (ready,) = prepare([server], str(folder / "home"))
    for name in ("home", "work"):
        (folder / name).mkdir(exist_ok=True)
    write_folder(folder / "home", ready.files)
    command, *args = ready.argv
    parameters = sdk.StdioServerParameters(command=command, args=args, cwd=folder / "work", env=dict(ready.env))

    async def ask():
        async with sdk.Client(parameters) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, results = asyncio.run(ask())
    return {tool.name: tool for tool in tools}, [(each.is_error, each.content[0].text) for each in results]


def test_tools_are_listed_and_answer_as_they_are_written(tmp_path):
    server = McpServer(name="plans", mode="mocked", config_ref=config(tmp_path, TOOLS))
    calls = [("plan", {"size": 2, "owner": None, "day": ""}), ("plan", {"owner": 'I "o"', "day": "null"})]
    calls += [(name, {}) for name in ("wrapped", "nothing", "broken", "described", "bare")]
    tools, (first, second, *rest) = talk(server, tmp_path, *calls)
    assert (tools["plan"].description, tools["described"].description) == ("Make a release plan.", "Answered below.")
    size = {"size": {"type": "integer", "minimum": 1}}
    assert tools["plan"].input_schema == {"type": "object", "properties": size, "required": ["size"]}
    assert json.loads(first[1]) == {"size": "2", "owner": "no one", "day": "Monday"}
    assert json.loads(second[1]) == {"size": "", "owner": 'I "o"', "day": "null"}
    texts = ["!", "null", "The service is down.", '{"id": 7}', "Just text."]
    assert rest == [(text == "The service is down.", text) for text in texts]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("tools: {a: {description: x}}", "'a' needs a 'response'"),
        ("tools: {a: {response: x}}\ntool_responses: {a: y}", "under both"),
        ("tools: {a: {response: x, input_schema: {type: string}}}", "type: object"),
        ("tools: {a: {respons: x}}", "Did you mean 'response'"),
        ("tool_responses: {a: {default: x, closed: y}}", "one answer"),
    ],
)
def test_a_tool_that_cannot_be_served_is_refused(tmp_path, text, reason):
    with pytest.raises(ValueError, match=reason):
        config(tmp_path, text)


def test_the_filesystem_mock_works_on_the_workspace_alone(tmp_path):
    (work := tmp_path / "work").mkdir()
    (tmp_path / "answers.txt").write_text("42")
    (work / "up").symlink_to(tmp_path)
    (work / "link.txt").symlink_to(tmp_path / "answers.txt")
    (work / ".hidden").write_bytes(b"caf\xe9\0\n\xc3\xa9")
    (work / "big").write_bytes(b"x" * (2**20 + 1))
    outside = ["../answers.txt", str(tmp_path / "answers.txt"), "up/answers.txt", "link.txt", "src/../../answers.txt"]
    tools, results = talk(
        FILESYSTEM,
        tmp_path,
        ("write_file", {"path": "src/it's $(id).txt", "content": "one\n"}),
        ("write_file", {"file_path": f"{work}/src/z/empty"}),
        ("list_directory", {}),
        ("read_file", {"path": "src"}),
        ("read_file", {"file": ".hidden"}),
        *[("read_file", {"path": path}) for path in ("absent", "big", "/")],
        *[("write_file", arguments) for arguments in ({"content": "x"}, {"path": "src"}, {"path": "big/x"})],
        *[(tool, {"path": path, "content": "0"}) for tool in ("read_file", "write_file") for path in outside],
    )
    assert [*tools] == ["list_directory", "read_file", "write_file"]
    assert results[:5] == [
        (False, "wrote src/it's $(id).txt"),
        (False, "wrote src/z/empty"),
        (False, ".hidden\nbig\nsrc/"),
        (False, "--- src/it's $(id).txt ---\none\n\n\n--- src/z/empty ---\n"),
        (False, "caf?\né"),
    ]
    assert all(failed for failed, _ in results[5:])
    assert (tmp_path / "answers.txt").read_text() == "42"


TEXT = st.text(st.sampled_from("\"'\\&% \n\r\t\1é€🙂u/0") | st.characters(codec="utf-8", min_codepoint=1), max_size=20)


@settings(max_examples=10)
@given(st.lists(TEXT, min_size=3, max_size=3).map("".join), st.booleans())
def test_any_text_is_written_and_read_back(tmp_path_factory, text, escaped):
    (ready,) = prepare([FILESYSTEM], str(home := tmp_path_factory.mktemp("home")))
    write_folder(home, ready.files)
    params = [{"name": name, "arguments": {"path": "f", "content": text}} for name in ("write_file", "read_file")]
    calls = [json.dumps({"id": 1, "method": "tools/call", "params": each}, ensure_ascii=escaped) for each in params]
    lines = "".join(f"{call}\n" for call in calls).encode()
    output = subprocess.run(ready.argv, input=lines, cwd=home, capture_output=True, check=True).stdout
    assert (home / "f").read_bytes() == text.encode()
    assert json.loads(output.split(b"\n")[1])["result"]["content"][0]["text"] == text


@all_agents
def test_the_agent_uses_the_filesystem_mock_and_a_described_tool(rig, agent, tmp_path):
    plans = McpServer(name="plans", mode="mocked", config_ref=config(tmp_path, TOOLS))
    script = [
        {"tool": "mcp__filesystem__write_file", "input": {"path": "a/b.txt", "content": "é\n"}},
        {"shell": "cat a/b.txt"},
        {"tool": "mcp__plans__plan", "input": {"size": 3}},
        "Done.",
    ]
    reply = rig.send(agent, script, mcp_servers=[FILESYSTEM, plans])
    wrote, read, plan = (each.tool_result.content for each in reply.transcript if each.tool_result)
    assert (reply.fault, wrote, "é" in read, json.loads(plan)["size"]) == (None, "wrote a/b.txt", True, "3")


def test_a_config_ref_file_may_hold_the_command_and_its_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER", "tracker-token-1")
    (tmp_path / "server.py").write_text(
        "import os\nfrom mcp.server import MCPServer\nserver = MCPServer('real')\n"
        "server.tool('look')(lambda: f\"{os.environ['TOKEN']} {os.environ['MODE']}\")\nserver.run()"
    )
    text = f"command: {sys.executable}\nargs: [{tmp_path}/server.py]\nenv: {{TOKEN: $TRACKER, MODE: a  b}}"
    server = McpServer(name="real", config_ref=config(tmp_path, text))
    assert talk(server, tmp_path, ("look", {}))[1] == [(False, "tracker-token-1 a  b")]
    assert [*server.secrets().values()] == [os.environ["TRACKER"]]
    assert McpServer(name="web", transport="streamable-http", endpoint="$TRACKER").url == "${TRACKER}"
