"""Putting questions to agent judges: once each, under the caps, and through outages."""

import threading
from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from skilled.contract.evidence import Evidence, as_fault, transcript_json
from skilled.contract.identity import digest
from skilled.contract.report import Row
from skilled.contract.tree import File
from skilled.contract.usage import Usage, total
from skilled.plugin import Checks, Engine, Say, Suite
from skilled.plugin.pause import MAX_PAUSE_SECONDS, Pause
from skilled.run.executor import AbsentSandbox, Bench, Budget, Setup
from skilled_plugins.authoring.checking.free_tests import grade
from skilled_plugins.authoring.checking.memory import Memory
from skilled_plugins.authoring.checking.options import CheckOptions
from skilled_plugins.authoring.checking.probe import JudgeAnswer, JudgeOpinion, Probe

INTERRUPTED = "the check was interrupted"


class _NoAnswer(Exception):
    """Why a judge gave no verdict."""


class Spender:
    """The caps of a whole check, and what has been spent under them by all of its suites."""

    def __init__(self, options: CheckOptions, say: Say, stop: threading.Event) -> None:
        self.options, self.say, self.stop = options, say, stop
        self.budget, self.pause = Budget(options.max_trials, options.max_cost), Pause(stop)
        self.memory = Memory(say, options.fresh)
        self.calls, self.reused = Counter[str](), 0
        """The calls by judge, and the answers that took none."""
        self.usage: Usage | None = None
        self.refusal: str | None = None
        self.down: dict[str, str] = {}
        """By an engine's settings: why it is not called again."""
        self._changed, self._under_way, self._numbers = threading.Condition(), 0, count()

    def admit(self, judge: str, engine: Engine) -> tuple[int, str, str]:
        """Wait until a call fits under the caps, and return its key. Raises `_NoAnswer` if it never will."""
        key = next(self._numbers), "", ""
        with self._changed:
            while self.budget.admit(key, agent=(engine.name, engine.model.name)):
                if self.calls.total() == self.options.max_trials:
                    self.refusal = f"--max-trials {self.options.max_trials} was reached"
                elif self._under_way and not self.stop.is_set():
                    self._changed.wait()  # What is under way may cost less than was allowed for it.
                    continue
                elif self.usage and self.usage.cost_usd is None:
                    self.refusal = "--max-cost cannot be enforced, since a judge did not report what a call cost"
                else:
                    self.refusal = f"another call could pass --max-cost {self.options.max_cost:g}"
                raise _NoAnswer(self.refusal)
            self._under_way += 1
            self.calls[judge] += 1
        return key

    def charge(self, key: tuple[int, str, str], row: Row | None) -> None:
        with self._changed:
            self.budget.charge(key, Evidence(), row)
            self.budget.release(key)
            self.usage, self._under_way = total([self.usage, row.judge_usage if row else None]), self._under_way - 1
            self._changed.notify_all()

    def count_reuse(self) -> None:
        with self._changed:
            self.reused += 1


@dataclass
class Judges:
    """The agent judges of one suite. Several threads ask at once."""

    suite: Suite
    spender: Spender
    answer_file: Path | None
    _benches: dict[str, Bench] = field(default_factory=dict)
    _applied: dict[str, str] = field(default_factory=dict)
    _locks: dict[object, threading.Lock] = field(default_factory=dict)
    _counted: set[tuple[str, int]] = field(default_factory=set)

    def ask(self, probe: Probe, opinion: JudgeOpinion, asking: int) -> None:
        """Add an answer to an opinion, or why there is none."""
        if asking in opinion.answers:
            return
        question = self._question(probe, opinion)
        try:
            with self._lock((question, asking)):
                if answer := self._answer(probe, opinion, question, asking):
                    opinion.answers[asking] = answer
        except _NoAnswer as reason:
            opinion.missing = opinion.missing or (INTERRUPTED if self.spender.stop.is_set() else str(reason))

    def cancel(self) -> None:
        for bench in list(self._benches.values()):
            bench.cancel()

    def close(self) -> None:
        for bench in self._benches.values():
            bench.close()

    def _lock(self, key: object) -> threading.Lock:
        return self._locks.setdefault(key, threading.Lock())

    def _question(self, probe: Probe, opinion: JudgeOpinion) -> str:
        """A digest of all that can change the answer."""
        evidence, judge = probe.evidence, opinion.judge
        said = [File(transcript_json(evidence.transcript)).sha256, evidence.final_message, evidence.exit_code]
        files = [evidence.written.digest, evidence.deleted, probe.case.fingerprint | {"limits": ""}]
        # The rubric has the model, however it was spelled.
        engine = judge.agent and judge.agent.model_dump_json(exclude={"model": {"provider", "name"}})
        return digest(
            [judge.rubric_id, judge.helpers_id, engine, self.suite.environment.model_dump_json(), said, files]
        )

    def _answer(self, probe: Probe, opinion: JudgeOpinion, question: str, asking: int) -> JudgeAnswer | None:
        spender, engine = self.spender, opinion.judge.agent
        assert engine
        applied = None if spender.options.dry_run else self._checked(engine)
        if answer := spender.memory.find(question, asking, applied):
            spender.count_reuse()
        elif applied:
            answer = self._call(probe, opinion, engine)
            spender.memory.add(self.answer_file, question, asking, opinion.judge_name, applied, answer)
        elif (question, asking) not in self._counted:
            self._counted.add((question, asking))
            spender.calls[opinion.judge_name] += 1
        return answer

    def _checked(self, engine: Engine) -> str:
        """Make the checks with which a run begins, once. Returns a digest of how the engine runs."""
        key, down = engine.model_dump_json(), self.spender.down
        with self._lock(key):
            if key not in self._applied and key not in down:
                try:
                    bench = self._benches[key] = Bench(Setup(self.suite.environment, engine), self.spender.say)
                    applied = bench.check().applied if engine.capabilities.has_tools else engine.check(AbsentSandbox())
                    self._applied[key] = digest(asdict(applied) | {"warnings": ()})
                except Exception as error:
                    down[key] = f"the judge's engine '{engine.name}' cannot be used: {as_fault(error).message}"
        if key not in self._applied:
            raise _NoAnswer(down[key])
        return self._applied[key]

    def _call(self, probe: Probe, opinion: JudgeOpinion, engine: Engine) -> JudgeAnswer:
        spender, key, pauses = self.spender, engine.model_dump_json(), iter(self.suite.retry_policy.backoff_seconds)
        while key not in spender.down and spender.pause.wait() and not spender.stop.is_set():
            row = self._paid_row(probe, opinion, engine)
            if row.grading and row.status != "ERROR":
                return JudgeAnswer(row.grading, row.judge_usage)
            reason, asked = row.error or "the judge failed", row.retry_after_seconds or 0
            if row.error_cause not in ("outage", "setup"):
                raise _NoAnswer(reason)
            seconds = next(pauses, None) if row.error_cause == "outage" and asked <= MAX_PAUSE_SECONDS else None
            if seconds is None:
                spender.down.setdefault(key, reason)
            else:
                spender.say(f"trying again in {max(seconds, round(asked)):g} s: {reason}")
                spender.pause.extend(asked)
                spender.stop.wait(seconds)
        raise _NoAnswer(spender.down.get(key, INTERRUPTED))

    def _paid_row(self, probe: Probe, opinion: JudgeOpinion, engine: Engine) -> Row:
        spender, bench, row = self.spender, self._benches[engine.model_dump_json()], None
        key = spender.admit(opinion.judge_name, engine)
        try:
            with spender.pause.shared(spender.say):
                return (row := grade(bench, probe, Checks(judges=(opinion.judge,)), judges_alone=True))
        finally:
            spender.charge(key, row)
