"""What every engine must do, shown with its real agent talking to a model that follows a script.

class TestMine(EngineConformance):
    def engine(self):
        return Mine(name="mine")

    def environment(self):
        return Docker(type="docker", image="my-agent")

    def model(self):
        return ScriptedModel()
"""

import contextlib
import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree, is_inside
from skilled.plugin.engine import Engine, Reply, Task
from skilled.plugin.sandbox import Environment, Sandbox
from skilled.run import staging
from skilled.run.changes import Changes, find_changes
from skilled.testing.sandbox import opened

SKILL = "---\nname: greet\ndescription: Greets sailors\n---\n# Greeting\n\nAlways say AHOY.\n"
PROMPT = "--help $(touch injected) 'a' \"b\" \\n {env:HOME} ${HOME}\n退款 🙂"
ANSWER = 'Ahoy, "данные" 🙂\n\n  second line'
TOKENS = {"input": 100, "output": 20, "cache_read": 0, "cache_write": 0}
# Where agents look for a user's own Skills and notes.
USERS_FILES = (
    *(f"{folder}/skills/private/SKILL.md" for folder in (".claude", ".agents", ".codex", ".config/opencode")),
    *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"),
)
USERS_TEXT = "---\nname: private\ndescription: USERS-OWN\n---\nUSERS-OWN\n"


class StandInModel(Protocol):
    """As much of the scripted model as the suite needs."""

    @property
    def env(self) -> Mapping[str, str]: ...

    @property
    def requests(self) -> Sequence[Any]: ...

    def follow(self, script: Sequence[Mapping[str, Any]]) -> None: ...


@dataclass
class Exchange:
    """A conversation, and all that could be seen of it."""

    replies: list[Reply]
    requests: Sequence[Any]
    changes: Changes
    secrets: Mapping[str, str]


def _install(engine: Engine, sandbox: Sandbox) -> staging.StartingWorkspace:
    return staging.install(
        sandbox, Tree({"SKILL.md": File(SKILL.encode())}).under(engine.skill_folder("greet")), Tree()
    )


def _send(engine: Engine, sandbox: Sandbox, task: Task, messages: Sequence[str], timeout: float) -> Iterator[Reply]:
    session = engine.start(sandbox, task)
    for message in messages:
        try:
            yield session.send(message, timeout)
        except FaultError as error:
            yield Reply(fault=error.fault)


class EngineConformance:
    """Subclass it as `TestSomething` and write `engine`, `environment` and `model`."""

    def engine(self) -> Engine:
        """Settings with which it finds the model through the variables in `model().env`."""
        raise NotImplementedError

    def environment(self) -> Environment:
        """A sandbox that has the agent and can reach the model."""
        raise NotImplementedError

    def model(self) -> contextlib.AbstractContextManager[StandInModel]:
        raise NotImplementedError

    @contextlib.contextmanager
    def _trial(self) -> Iterator[tuple[Engine, Sandbox, StandInModel]]:
        """For a user who has Skills and notes of their own, and whose temporary folder lies below them."""
        with self.model() as model, pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
            for path in (Path(home, name) for name in USERS_FILES):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(USERS_TEXT)
            for name, value in {**model.env, "HOME": home}.items():
                patch.setenv(name, value)
            patch.setattr(tempfile, "tempdir", home)
            engine = pickle.loads(pickle.dumps(self.engine()))
            with opened(self.environment(), *engine.programs()) as sandbox:
                yield engine, sandbox, model

    def _hold(self, steps: Sequence[Mapping[str, Any]], *messages: str, timeout: float = 180, **task: Any) -> Exchange:
        with self._trial() as (engine, sandbox, model):
            model.follow([{"usage": TOKENS, **step} for step in steps])
            start, folders = _install(engine, sandbox), {"greet": engine.skill_folder("greet")}
            wanted = Task("case", skill="greet", skill_folders=folders, multi_turn=len(messages) > 1, **task)
            replies = list(_send(engine, sandbox, wanted, messages or ["Hello"], timeout))
            sandbox.stop()
            changes = find_changes(sandbox, start, engine.own_paths())
            return Exchange(replies, model.requests, changes, engine.secrets())

    @pytest.fixture(scope="class")
    @classmethod
    def exchange(cls) -> Exchange:
        """One conversation serves many checks, since agents are slow to start."""
        steps = [{"skill": "greet"}, {"shell": "echo made | tee out.txt"}, {"text": ANSWER}, {"text": "Farewell"}]
        suite = cls()
        return suite._hold(steps, PROMPT, *["Goodbye"] * suite.engine().capabilities.multi_turn)

    def test_skills_go_inside_the_workspace(self) -> None:
        engine = self.engine()
        assert all(map(is_inside, [engine.skill_folder("greet"), *engine.own_paths()]))

    def test_the_check_is_free_and_gives_away_no_credential(self) -> None:
        with self._trial() as (engine, sandbox, model):
            applied = engine.check(sandbox)
            assert not model.requests
            kept = repr(applied).encode() + pickle.dumps(engine)
            assert not [name for name, secret in engine.secrets().items() if secret.encode() in kept]

    def test_the_prompt_and_the_answer_arrive_as_they_were_written(self, exchange: Exchange) -> None:
        reply = exchange.replies[0]
        assert (reply.fault, reply.exit_code, reply.final_message) == (None, 0, ANSWER)
        assert PROMPT in exchange.requests[0].text

    def test_only_the_agents_own_work_is_left_in_the_workspace(self, exchange: Exchange) -> None:
        assert (exchange.changes.written, exchange.changes.deleted) == ({"out.txt": File(b"made\n")}, [])

    def test_the_agent_sees_the_skill_and_nothing_of_the_users(self, exchange: Exchange) -> None:
        assert "Greets sailors" in exchange.requests[0].text
        assert "Always say AHOY" in exchange.requests[1].text
        assert not [request for request in exchange.requests if "USERS-OWN" in request.text]

    def test_the_key_that_it_uses_is_among_its_secrets(self, exchange: Exchange) -> None:
        assert exchange.requests[0].key in exchange.secrets.values()

    def test_the_transcript_pairs_each_call_with_its_result(self, exchange: Exchange) -> None:
        transcript = exchange.replies[0].transcript
        calls = {each.tool_call.id: each.tool_call for each in transcript if each.tool_call}
        results = {each.tool_result.call_id: each.tool_result for each in transcript if each.tool_result}
        assert calls.keys() == results.keys()
        assert "user" not in [each.role for each in transcript]
        if calls:  # An engine need not see its agent's tools.
            shell = [call for call in calls.values() if call.name == "Bash"][-1]
            assert isinstance(shell.arguments, dict) and shell.arguments["command"] == "echo made | tee out.txt"
            assert "made" in str(results[shell.id].content)

    def test_usage_is_that_of_each_turn_alone_or_is_marked_unknown(self, exchange: Exchange) -> None:
        for reply, requests in zip(exchange.replies, (3, 1), strict=False):
            counts = reply.usage.input_tokens, reply.usage.output_tokens
            assert counts == ((0, 0) if reply.usage.status == "unavailable" else (100 * requests, 20 * requests))
            assert bool(reply.usage.cost_usd) == self.engine().capabilities.reports_cost
            assert reply.usage.cost_usd != 0, "an unknown cost is None"

    def test_a_later_turn_goes_on_from_the_first(self, exchange: Exchange) -> None:
        for reply in exchange.replies[1:]:
            assert (reply.fault, reply.final_message) == (None, "Farewell")
            assert not [each for each in reply.transcript if each.tool_call or each.content == ANSWER]
            assert PROMPT in exchange.requests[-1].text

    def test_a_skill_that_was_loaded_is_reported(self, exchange: Exchange) -> None:
        reported = self.engine().capabilities.reports_activation
        assert exchange.replies[0].activation == ("loaded" if reported else "unknown")

    def test_an_agent_that_loops_meets_the_turn_limit_and_has_not_used_the_skill(self) -> None:
        can = self.engine().capabilities
        steps = [*({"shell": f"ls -R . # {number}"} for number in range(4)), {"text": "done"}]
        exchange = self._hold(steps, max_turns=2)
        (reply,) = exchange.replies
        assert reply.activation == ("not_used" if can.reports_activation else "unknown")
        if can.enforces_max_turns:
            assert reply.fault and reply.fault.cause == "turn_limit"
            assert len(exchange.requests) in (2, 3), "one more request may be allowed, for loading the Skill"
            assert reply.usage.status == "unavailable" or reply.usage.input_tokens == 100 * len(exchange.requests)

    def test_a_refused_key_is_not_the_agents_fault(self) -> None:
        (reply,) = self._hold([{"status": 401}]).replies
        assert reply.fault and reply.fault.cause in ("setup", "infrastructure")

    def test_an_outage_is_not_the_agents_fault(self) -> None:
        (reply,) = self._hold([{"status": 429, "headers": {"retry-after": "0"}}]).replies
        assert reply.fault and reply.fault.cause in ("outage", "infrastructure")

    def test_a_time_out_ends_the_turn_and_is_not_taken_to_be_free(self) -> None:
        exchange = self._hold([{"sleep": 600, "text": "late"}], timeout=1)
        (reply,) = exchange.replies
        assert reply.fault and reply.fault.cause == "timeout"
        assert not exchange.requests or reply.usage.cost_usd is None
