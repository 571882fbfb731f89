"""A trial made up from the input of `debug judge`, for the run's own code to grade."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, StrictInt, model_validator

from skilled.contract.evidence import Evidence, Message, TurnResult
from skilled.contract.report import SCHEMA_VERSION, WITH_SKILL, Report, Row
from skilled.contract.totals import judges_of
from skilled.contract.tree import Tree
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin import Arm, Block, Case, Checks, Environment, Expect, Say, Trial, UserMessage
from skilled.plugin.block import Text
from skilled.plugin.documents import Document, refuse
from skilled.plugin.files import MIB
from skilled.plugin.sources import naming_path, read_tree
from skilled.run.executor import Bench, Setup
from skilled_plugins.loaders.eval_yaml.schema import AgentKeys, JudgeKeys
from skilled_plugins.machine.probes import NoAgent
from skilled_plugins.settings.judges import JudgeSettings, SuiteSources
from skilled_plugins.wording import one_line

MAX_INPUT_BYTES = 256 * MIB


def _folder(name: str) -> str:
    if not os.path.isdir(name):
        raise ValueError(f"'{name}' is not a folder. It is relative to the current folder")
    return name


def _files(name: str) -> Tree:
    """A workspace's files. As in a run, a link that leads out of the workspace is left behind."""
    folder = Path(name).resolve()
    with naming_path(name):
        return read_tree(folder, lambda path: not Path(os.path.realpath(folder / path)).is_relative_to(folder))


class _Place(Block):
    """The Skill's folder. It is read first, since the judge's paths are relative to it."""

    model_config = ConfigDict(extra="ignore")

    skill_dir: Annotated[str, AfterValidator(lambda name: _folder(name or "."))] = "."


class _Input(JudgeKeys):
    case_id: Text = "debug"
    prompt: str = ""
    final_message: str = ""
    exit_code: StrictInt = 0
    expect: Expect = Expect()
    transcript: tuple[Message, ...] = ()
    workspace_path: Annotated[str, AfterValidator(lambda name: name and _folder(name))] = ""
    skill_dir: str = "."

    @model_validator(mode="after")
    def _has_judge(self) -> Self:
        if not (self.judge or self.judges):
            raise ValueError("needs a 'judge'")
        return self


@dataclass(frozen=True)
class MadeUpTrial:
    """A case and an agent's work that were written by hand, ready to grade."""

    environment: Environment
    case: Case
    evidence: Evidence

    @property
    def warnings(self) -> list[str]:
        if self.evidence.exit_code and not self.case.checks.asks_exit_code:
            return ["no check asks about the exit code, so a run would count this as an agent error and not grade it"]
        return []

    def grade(self, say: Say) -> Report:
        agents = tuple(judge.agent for judge in self.case.checks.judges if judge.agent)
        with closing(Bench(Setup(self.environment, NoAgent(), judge_engines=agents), say)) as bench:
            if any(judge.executes for judge in self.case.checks.judges):
                bench.check()
            row = bench.grade(Trial(self.case, Arm(WITH_SKILL, "candidate", NoAgent())), self.evidence)
        tokens = row.judge_input_tokens + row.judge_output_tokens
        return Report(
            schema_version=SCHEMA_VERSION,
            case_results=[row],
            judge_configurations=judges_of([row]),
            judge_tokens=tokens,
            overall_tokens=tokens,
        )


def read_sample(path: Path, environment: dict[str, Any], engine: dict[str, Any], judges: JudgeSettings) -> MadeUpTrial:
    document = Document.from_json(path, MAX_INPUT_BYTES)
    sources = SuiteSources(Path(document.read(_Place).skill_dir).resolve(), judges=judges)
    try:
        surroundings = Document(path, {"environment": environment, "engine": engine}).read(AgentKeys, sources)
    except InvalidInput as invalid:
        raise SkilledError("; ".join(problem.message for problem in invalid.problems)) from None
    given = document.read(_Input, sources)
    try:
        evidence = _evidence(given, _files(given.workspace_path) if given.workspace_path else Tree())
    except ValueError as error:
        raise refuse(path, f"workspace_path: {error}") from None
    return MadeUpTrial(surroundings.environment, _case(given, evidence), evidence)


def _case(given: _Input, evidence: Evidence) -> Case:
    judges = given.judges or ((given.judge,) if given.judge else ())
    return Case(
        id=given.case_id,
        title="",
        turns=tuple(UserMessage(content=turn.content) for turn in evidence.turn_results if turn.content),
        scenario=None,
        inputs=Tree(),
        input_parts={},
        timeout_seconds=0,
        max_turns=0,
        mcp_servers=(),
        collect_artifacts=(),
        checks=Checks(given.expect, judges, is_panel=bool(given.judges)),
    )


def _evidence(given: _Input, files: Tree) -> Evidence:
    # Other writers leave the turn at 0 in a conversation of one.
    transcript = [message.model_copy(update={"turn": message.turn or 1}) for message in given.transcript]
    transcript = transcript or [Message(role="assistant", content=given.final_message)]
    if given.prompt and not any(message.role == "user" for message in transcript):
        transcript.insert(0, Message(role="user", content=given.prompt))
    said = {(message.turn, message.role): message.content or "" for message in transcript}
    numbers = sorted({message.turn for message in transcript})
    said[numbers[-1], "assistant"] = given.final_message
    turns = [
        TurnResult(
            turn_number=number,
            content=said.get((number, "user"), ""),
            response=said.get((number, "assistant"), ""),
            status="completed",
        )
        for number in numbers
    ]
    return Evidence(
        final_message=given.final_message,
        exit_code=given.exit_code,
        transcript=transcript,
        turn_results=turns,
        written=files,
    )


def describe(row: Row) -> Iterator[str]:
    """The verdict, and every check behind it."""
    grading = row.grading
    assert grading and grading.summary
    counts = f" {grading.summary.passed}/{grading.summary.total}" if grading.summary.total else ""
    yield f"{row.status} {row.case_id}{counts}"
    yield from (f"  gate {failure.rule}: {failure.detail}" for failure in (row.gates.failures if row.gates else ()))
    for assertion in grading.assertion_results:
        outcome = "skip" if assertion.skipped else "pass" if assertion.passed else "FAIL"
        yield f"  {outcome}  {one_line(assertion.text)}"
        if assertion.evidence and assertion.evidence != assertion.text:
            yield f"        {one_line(assertion.evidence, 500)}"
    yield from (f"  {reason}" for reason in (row.error, grading.fail_reason) if reason)
