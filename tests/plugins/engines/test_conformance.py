"""Every engine passes the conformance suite, with its real agent on the scripted model."""

from pathlib import Path

import pytest

from skilled.testing.engine import EngineConformance
from skilled_plugins.engines.chat import Chat
from skilled_plugins.engines.custom import Custom
from skilled_plugins.sandboxes.none import NoSandbox
from skilled_plugins.testing.scripted_model import ScriptedModel
from support.agents import AGENTS
from support.opencode import MODEL, OpenCode, needs_opencode
from support.unpacked import unpacked_once  # noqa: F401

pytestmark = pytest.mark.usefixtures("unpacked_once")


class OnThisMachine(EngineConformance):
    def environment(self):
        return NoSandbox(type="none")

    def model(self):
        return ScriptedModel()


class TestCustom(OnThisMachine):
    def engine(self):
        local = {
            "command": "python3",
            "args": ["-SE", str(Path(__file__).with_name("small_agent.py")), "${input_file}"],
        }
        env = {"KEY": "${api_key}", "ADDRESS": "${ANTHROPIC_BASE_URL}"}
        return Custom(model="anthropic/small", custom={"conversation_mode": "stateful", "env": env, "local": local})


class TestChatOverMessages(OnThisMachine):
    def engine(self):
        return Chat(model="anthropic/small", kwargs={"prices": {"small": {"input": 1, "output": 5}}})


class TestChatOverChatCompletions(OnThisMachine):
    def engine(self):
        return Chat(model="openai/small")


class OfCli(OnThisMachine):
    def engine(self):
        return self.agent.engine()


for row in AGENTS.values():
    name = f"Test{row.name.title().replace('_', '')}"
    globals()[name] = row.needs(type(name, (OfCli,), {"agent": row}))


@needs_opencode
@pytest.mark.slow
class TestOpenCode(OnThisMachine):
    def engine(self):
        return OpenCode(name="opencode", model=MODEL)
