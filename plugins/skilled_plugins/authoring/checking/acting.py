"""Turning a sample into the evidence that a trial would leave, by a run's own conversation and sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count

from pydantic import InstanceOf, PrivateAttr

from skilled.contract.evidence import Evidence, Fault, FaultError, Message, ToolCall, ToolResult
from skilled.contract.sample import Sample
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Arm, Case, Checks, Command, Engine, Reply, Sandbox, Session, Task, Trial, UserMessage
from skilled.run.executor import Bench, Conversation
from skilled_plugins.machine.probes import NoAgent
from skilled_plugins.wording import count as counted

NOTHING_SPENT = Usage(status="reported", cost_usd=0.0)
USER_GOES_ON = "(The user replies.)"


class SampleEngine(NoAgent):
    """Stands where the agent under test would, and runs a sample's script."""

    tested: InstanceOf[Engine]
    _waiting: dict[str, tuple[Sample, Tree]] = PrivateAttr(default_factory=dict)
    _numbers: "count[int]" = PrivateAttr(default_factory=count)

    def secrets(self) -> Mapping[str, str]:
        """Stored work has the agent's credentials taken out, and checks are to see them."""
        return self.tested.secrets()

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return _Script(sandbox, *self._waiting.pop(task.case_id))

    def work_on(self, bench: Bench, case: Case, sample: Sample, skill: Tree) -> Evidence:
        """The files that a sample leaves in a sandbox of the bench. The final message is what its script printed."""
        self._waiting[key := str(next(self._numbers))] = sample, skill
        once = replace(case, id=key, turns=(UserMessage(content=sample.name),), scenario=None, checks=Checks())
        return bench.act(Trial(once, Arm("sample", "candidate", self)))


@dataclass
class _Script:
    """A session of one turn, in which a sample's files are put in place and its script runs."""

    sandbox: Sandbox
    sample: Sample
    skill: Tree

    def send(self, message: str, timeout: float) -> Reply:
        sandbox, script = self.sandbox, self.sample.script
        if self.sample.files:
            sandbox.put(sandbox.workspace, self.sample.files)
        if not script:
            return Reply()
        files = Tree({"script": File(script, "executable"), **(self.skill.under("skill") or {"skill": FOLDER})})
        sandbox.put(sandbox.home, files.under(".sample"))
        argv = [*([] if script.startswith(b"#!") else ["sh"]), f"{sandbox.home}/.sample/script"]
        done = sandbox.exec(Command(argv, {"EVAL_SKILL_DIR": f"{sandbox.home}/.sample/skill"}, timeout=timeout))
        if done.ended != "exited" or done.exit_code:
            endings = {"timeout": f"took over {timeout:g} s", "too_much_output": "printed too much"}
            ending = endings.get(done.ended, f"exited {done.exit_code}")
            raise FaultError("agent", f"its script {ending}: {done.complaint}".removesuffix(": "))
        return Reply(done.stdout.decode(errors="replace").strip())


@dataclass
class _Replies:
    """A session that gives a sample's replies in turn. With none, it repeats what it is told."""

    sample: Sample
    given: int = 0

    def send(self, message: str, timeout: float) -> Reply:
        replies, self.given = self.sample.replies, self.given + 1
        if replies and self.given > len(replies):
            raise FaultError("infrastructure", f"it has no reply to turn {self.given}. Give 'reply' one for each turn")
        text, transcript = replies[self.given - 1] if replies else message, list[Message]()
        for number, call in enumerate(self.sample.tool_calls or (), 1):
            if (call.turn or len(replies)) == self.given:
                made = ToolCall(id=f"call-{number}", name=call.name, arguments=call.arguments)
                result = ToolResult(call_id=made.id, status="success", content=call.result)
                transcript += [
                    Message(role="tool_call", tool_call=made),
                    Message(role="tool_result", tool_result=result),
                ]
        transcript.append(Message(role="assistant", content=text))
        code = self.sample.exit_code if self.given == len(replies) else 0
        fault = Fault(cause="crash", message=f"the agent exited {code}") if code else None
        return Reply(text, code, transcript=transcript, usage=NOTHING_SPENT, fault=fault)


def with_files(start: Evidence, case: Case, files: Tree) -> Evidence:
    """The evidence of writing these files, where `start` is that of an agent which touched none."""
    written = Tree({path: file for path, file in files.items() if case.inputs.get(path) != file})
    return start.model_copy(update={"written": written})


def converse(case: Case, sample: Sample, files: Evidence, engine: Engine) -> Evidence:
    """`files`, with the conversation in which a sample gives its replies. One with none echoes each message."""
    evidence = files.model_copy(
        update={"transcript": [], "turn_results": [], "usage": None, "duration_ms": 0, "turns": 0}
    )
    # No simulated user is paid for: its instruction stands in for its message.
    turns = [turn.model_copy(update={"content": turn.text, "respond": None}) for turn in case.turns]
    if (extra := len(sample.replies) - len(turns)) > 0 and not case.is_open_ended:
        message = f"it has {len(sample.replies)} replies, and the case has {counted(len(turns), 'turn')}"
        return evidence.model_copy(update={"fault": Fault(cause="infrastructure", message=message)})
    turns += [UserMessage(content=USER_GOES_ON)] * extra
    conversation = Conversation(replace(case, turns=tuple(turns), scenario=None), _Replies(sample), None, evidence)
    if not engine.capabilities.multi_turn and len(sample.replies) < len(turns):
        conversation.pass_over(turns[:-1])
    conversation.hold()
    return evidence
