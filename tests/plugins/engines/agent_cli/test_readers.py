"""Whatever a CLI prints, reading it raises nothing."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.usage import Usage
from skilled.plugin import Completed, Task
from skilled_plugins.engines.agent_cli.activation import SkillUse
from skilled_plugins.engines.agent_cli.faults import unreachable
from skilled_plugins.engines.agent_cli.turn import Turn, read_line, reply
from skilled_plugins.engines.claude_code.stream import ClaudeStream
from support.agents import AGENTS

TYPES = "system assistant user result error item.completed turn.failed turn.completed text tool_use tool_result"
KEYS = "type message content text item error result id name input usage modelUsage is_error tool_use_id attempt"
WORDS = st.sampled_from([*TYPES.split(), "init", "api_retry", "success", "\ud83d", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=8,
)
EVENTS = st.fixed_dictionaries(
    {"type": WORDS, "subtype": WORDS}, optional=dict.fromkeys(["message", "item", "error", "result"], VALUES)
)
LINES = EVENTS.map(lambda event: json.dumps(event).encode()) | st.binary(max_size=8)


@pytest.mark.parametrize("agent", AGENTS)
@given(st.lists(LINES, max_size=3))
def test_any_lines_give_a_reply_and_only_a_final_event_gives_success(agent, lines):
    task = Task("case", skill="greet")
    turn = Turn("CLI", task, SkillUse(None, task), confined=True)
    stream = AGENTS[agent].engine().session.stream(turn)
    for line in lines:
        read_line(line, turn, stream.read)
    outcome = reply(turn, Completed(0), 60, Usage())

    assert outcome.fault or any(b'"type": "result"' in line or b"turn.completed" in line for line in lines)
    assert (outcome.fault is None) == (outcome.exit_code == 0)
    assert outcome.final_message.encode().decode() == outcome.final_message


@pytest.mark.parametrize(
    ("host", "on_host", "hint"), [("127.0.0.1", False, True), ("127.0.0.1", True, False), ("gateway", False, False)]
)
def test_an_unreachable_model_is_named_without_its_credentials(host, on_host, hint):
    task = Task("case", skill="greet")
    turn = Turn("CLI", task, SkillUse(None, task), confined=True)
    turn.unreachable = unreachable(f"http://me:secret@{host}:4000/secret?secret", on_host)
    ClaudeStream(turn).read({"type": "system", "subtype": "api_retry", "attempt": 3, "retry_delay_ms": 1})

    assert turn.fault.message.startswith(f"CLI: cannot reach http://{host}:4000")
    assert "secret" not in turn.fault.message
    assert ("host.docker.internal" in turn.fault.message) == hint
