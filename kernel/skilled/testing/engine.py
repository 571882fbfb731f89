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
import posixpath
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree, is_inside
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.engine import Engine, Reply, Task
from skilled.plugin.sandbox import Environment, Sandbox
from skilled.run import staging
from skilled.run.changes import Changes, find_changes
from skilled.testing.failures import pickled, require, require_equal, without_error
from skilled.testing.sandbox import opened

SKILL = "---\nname: greet\ndescription: Greets sailors\n---\n# Greeting\n\nAlways say AHOY.\n"
PROMPT = "--help $(touch injected) 'a' \"b\" \\n {env:HOME} ${HOME}\n退款 🙂"
ANSWER = 'Ahoy, "данные" 🙂\n\n  second line'
TOKENS = {"input": 100, "output": 20, "cache_read": 0, "cache_write": 0}
USERS_TEXT = "---\nname: private\ndescription: USERS-OWN\n---\nUSERS-OWN\n"
_ACTIVATION = "With `reports_activation`, say whether `task.skill` was loaded. Without it, leave 'unknown'."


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


def _users_files(engine: Engine) -> set[str]:
    """The places in a home folder where this agent, or any installed one, may look for a user's Skills and notes."""
    declared = installed_conventions(), engine.conventions
    folders = {f".config/{engine.name}/skills", *(folder for each in declared for folder in each.skill_folders)}
    notes = {name for each in declared for name in each.settings if name.endswith(".md")}
    places = {".", *(posixpath.dirname(folder) or "." for folder in folders)}
    return {f"{folder}/private/SKILL.md" for folder in folders} | {f"{at}/{name}" for at in places for name in notes}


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
    """The tests of an engine. Subclass it as `TestSomething` and write `engine`, `environment` and `model`."""

    def engine(self) -> Engine:
        """Settings with which it finds the model through the variables in `model().env`."""
        raise NotImplementedError

    def environment(self) -> Environment:
        """A sandbox that has the agent and can reach the model."""
        raise NotImplementedError

    def model(self) -> contextlib.AbstractContextManager[StandInModel]:
        """A model that follows a script, such as `ScriptedModel()`."""
        raise NotImplementedError

    @property
    def _has_tools(self) -> bool:
        return self.engine().capabilities.has_tools

    @contextlib.contextmanager
    def _trial(self) -> Iterator[tuple[Engine, Sandbox, StandInModel]]:
        """A trial of a user who has Skills and notes of their own, and whose temporary folder lies below them."""
        with self.model() as model, pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
            for path in (Path(home, name) for name in _users_files(self.engine())):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(USERS_TEXT)
            for name, value in {**model.env, "HOME": home}.items():
                patch.setenv(name, value)
            patch.setattr(tempfile, "tempdir", home)
            engine = pickle.loads(pickled(self.engine()))
            with opened(self.environment(), *engine.programs()) as sandbox:
                yield engine, sandbox, model

    def _converse(
        self, steps: Sequence[Mapping[str, Any]], *messages: str, timeout: float = 180, **task: Any
    ) -> Exchange:
        with self._trial() as (engine, sandbox, model):
            model.follow([{"usage": TOKENS, **step} for step in steps])
            start, folders = _install(engine, sandbox), {"greet": engine.skill_folder("greet")}
            wanted = Task("case", skill="greet", skill_folders=folders, multi_turn=len(messages) > 1, **task)
            with without_error("a reply to each message", "Return a `Reply` with a `fault`, or raise `FaultError`."):
                replies = list(_send(engine, sandbox, wanted, messages or ["Hello"], timeout))
            sandbox.stop()
            changes = find_changes(sandbox, start, engine.own_paths())
            return Exchange(replies, model.requests, changes, engine.secrets())

    @pytest.fixture(scope="class")
    @classmethod
    def exchange(cls) -> Exchange:
        """One conversation serves many checks, since agents are slow to start."""
        steps = [{"skill": "greet"}, {"shell": "echo made | tee out.txt"}, {"text": ANSWER}, {"text": "Farewell"}]
        can = (suite := cls()).engine().capabilities
        return suite._converse(steps if can.has_tools else steps[2:], PROMPT, *["Goodbye"] * can.multi_turn)

    def test_skills_go_inside_the_workspace(self) -> None:
        engine = self.engine()
        outside = [path for path in (engine.skill_folder("greet"), *engine.own_paths()) if not is_inside(path)]
        change = "Have `skill_folder` and `own_paths` return paths relative to the workspace."
        require(not outside, "only paths inside the workspace", outside, change)

    def test_the_check_is_free_and_gives_away_no_credential(self) -> None:
        with self._trial() as (engine, sandbox, model):
            with without_error("`check` to pass", "Give `environment` the agent, and `engine` the settings it needs."):
                applied = engine.check(sandbox)
            require_equal(len(model.requests), 0, "the number of model calls", "Call no model in `check`.")
            kept = repr(applied).encode() + pickled(engine)
            leaked = [name for name, secret in engine.secrets().items() if secret.encode() in kept]
            change = "Look a credential up each time that it is needed, and keep it out of `Applied`."
            require(not leaked, "no credential in the engine or in what `check` returns", leaked, change)

    def test_the_prompt_and_the_answer_arrive_as_they_were_written(self, exchange: Exchange) -> None:
        reply = exchange.replies[0]
        change = f"Report a fault only for a turn that failed. Its standard error ends: {reply.stderr[-300:]!r}"
        require_equal((reply.fault, reply.exit_code), (None, 0), "the fault and exit code of a good turn", change)
        require_equal(reply.final_message, ANSWER, "`final_message`", "Return the agent's last message unchanged.")
        change = "Hand the message over on standard input or in a file, so that no shell or option parser reads it."
        _require_told(exchange, 0, PROMPT, change)

    def test_only_the_agents_own_work_is_left_in_the_workspace(self, exchange: Exchange) -> None:
        change = "Let the agent write there, and keep the engine's files in `sandbox.home` or list them in `own_paths`."
        made = {"out.txt": File(b"made\n")} if self._has_tools else {}
        require_equal(exchange.changes.written, made, "the files written", change)
        require_equal(exchange.changes.deleted, [], "the files deleted", "Leave the Skills where they were installed.")

    def test_the_agent_sees_the_skill_and_nothing_of_the_users(self, exchange: Exchange) -> None:
        _require_told(exchange, 0, "Greets sailors", "Have `skill_folder` name a folder where the agent finds Skills.")
        change = "Allow the agent to load Skills without asking. If it has no tools, send their text."
        _require_told(exchange, 1 if self._has_tools else 0, "Always say AHOY", change)
        seen = [number for number, request in enumerate(exchange.requests, 1) if "USERS-OWN" in request.text]
        change = "Keep the agent's settings in `sandbox.home`, and stop it reading the folders above the workspace."
        require(not seen, "no request that holds the user's own Skills or notes", {"requests": seen}, change)

    def test_the_key_that_it_uses_is_among_its_secrets(self, exchange: Exchange) -> None:
        is_known = _request(exchange, 0).key in exchange.secrets.values()
        change = "Return it from `secrets`, so that it is kept out of the results."
        require(is_known, "the key that the model was sent among its secrets", list(exchange.secrets), change)

    def test_the_transcript_pairs_each_call_with_its_result(self, exchange: Exchange) -> None:
        transcript = exchange.replies[0].transcript
        calls = {each.tool_call.id: each.tool_call for each in transcript if each.tool_call}
        results = {each.tool_result.call_id: each.tool_result for each in transcript if each.tool_result}
        require_equal(set(results), set(calls), "the results' `call_id`s", "Give each result the `id` of its call.")
        roles = [each.role for each in transcript]
        require("user" not in roles, "no message of the user's", roles, "Leave those out: skilled adds them.")
        if not calls:  # An engine need not see its agent's tools.
            return
        shells = [call for call in calls.values() if call.name == "Bash"]
        change = "Name the shell tool 'Bash', with its command in the argument 'command', as suites expect."
        require(shells, "a call of 'Bash'", [call.name for call in calls.values()], change)
        arguments, output = shells[-1].arguments, str(results[shells[-1].id].content)
        command = arguments.get("command") if isinstance(arguments, dict) else None
        require_equal(command, "echo made | tee out.txt", "the shell's command", change)
        require("made" in output, "'made' in the shell's result", output, "Put a tool's output in `content`.")

    def test_usage_is_that_of_each_turn_alone_or_is_marked_unknown(self, exchange: Exchange) -> None:
        for reply, requests in zip(exchange.replies, (3 if self._has_tools else 1, 1), strict=False):
            usage = reply.usage
            wanted = (0, 0) if usage.status == "unavailable" else (100 * requests, 20 * requests)
            change = "Add up this turn's requests alone, or leave `usage` at its default, which is unknown."
            require_equal((usage.input_tokens, usage.output_tokens), wanted, "the input and output tokens", change)
            reports_cost = self.engine().capabilities.reports_cost
            change = "Set `reports_cost` only if every reply has `cost_usd`. An unknown cost is None, never 0."
            is_right = usage.cost_usd if reports_cost else usage.cost_usd is None
            require(is_right, "a cost" if reports_cost else "no cost", usage.cost_usd, change)

    def test_a_later_turn_goes_on_from_the_first(self, exchange: Exchange) -> None:
        change = "Continue the agent's session in each `send`, or do not declare `multi_turn`."
        for reply in exchange.replies[1:]:
            require_equal((reply.fault, reply.final_message), (None, "Farewell"), "the second fault and answer", change)
            earlier = [each for each in reply.transcript if each.tool_call or each.content == ANSWER]
            require(not earlier, "nothing of the first turn in the second", earlier, "Return only the new messages.")
            _require_told(exchange, -1, PROMPT, change)

    def test_a_skill_that_was_loaded_is_reported(self, exchange: Exchange) -> None:
        wanted = "loaded" if self.engine().capabilities.reports_activation else "unknown"
        require_equal(exchange.replies[0].activation, wanted, "`activation` after the Skill was loaded", _ACTIVATION)

    def test_an_agent_that_loops_meets_the_turn_limit_and_has_not_used_the_skill(self) -> None:
        can = self.engine().capabilities
        steps = [*({"shell": f"ls -R . # {number}"} for number in range(4)), {"text": "done"}]
        exchange = self._converse(steps, max_turns=2)
        (reply,), requests = exchange.replies, len(exchange.requests)
        wanted = "not_used" if can.reports_activation else "unknown"
        require_equal(reply.activation, wanted, "`activation` when the Skill was not loaded", _ACTIVATION)
        if can.enforces_max_turns:
            change = "End the agent at `task.max_turns`, or do not declare `enforces_max_turns`."
            _require_cause(reply, ["turn_limit"], change)
            # One more request may be allowed, for loading the Skill.
            require(requests in (2, 3), "2 or 3 requests under a limit of 2 turns", requests, change)
            if reply.usage.status != "unavailable":
                change = "Count what a turn spent even if it was cut short."
                require_equal(reply.usage.input_tokens, 100 * requests, "the input tokens", change)

    def test_a_refused_key_is_not_the_agents_fault(self) -> None:
        (reply,) = self._converse([{"status": 401}]).replies
        _require_cause(reply, ["setup", "infrastructure"], "Report HTTP 401 so, or it counts against the Skill.")

    def test_an_outage_is_not_the_agents_fault(self) -> None:
        (reply,) = self._converse([{"status": 429, "headers": {"retry-after": "0"}}]).replies
        _require_cause(reply, ["outage", "infrastructure"], "Report HTTP 429 so, or it counts against the Skill.")

    def test_a_time_out_ends_the_turn_and_is_not_taken_to_be_free(self) -> None:
        exchange = self._converse([{"sleep": 600, "text": "late"}], timeout=1)
        (reply,) = exchange.replies
        _require_cause(reply, ["timeout"], "Give `timeout` to the `Command`, and look at `Completed.ended`.")
        if exchange.requests:
            change = "Leave `cost_usd` at None, since a request that was cut off may still be billed."
            require_equal(reply.usage.cost_usd, None, "the cost after a time-out", change)


def _request(exchange: Exchange, index: int) -> Any:
    found = {"requests": len(exchange.requests), "fault": exchange.replies[0].fault}
    change = "Point the agent at the address in `model().env`, and let it call tools without asking."
    require(len(exchange.requests) > max(index, 0), "more requests to the model", found, change)
    return exchange.requests[index]


def _require_told(exchange: Exchange, index: int, text: str, change: str) -> None:
    told = _request(exchange, index).text
    require(text in told, f"{text!r} in what the model was told", told, change)


def _require_cause(reply: Reply, causes: Sequence[str], change: str) -> None:
    expected = f"a fault whose cause is {' or '.join(map(repr, causes))}"
    require(reply.fault and reply.fault.cause in causes, expected, reply.fault, change)
