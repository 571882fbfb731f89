"""Where a trial's two steps really happen: acting, then grading."""

import os
import time
from collections.abc import Iterator, Sequence

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.scoring import Findings
from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace, matching
from skilled.errors import SkilledError
from skilled.plugin.credentials import fingerprinted
from skilled.plugin.engine import Applied, Engine, Task
from skilled.plugin.grader import Grader, Work
from skilled.plugin.sandbox import Sandbox, Say
from skilled.run import staging
from skilled.run.conversation import Conversation
from skilled.run.grading import Assessment, as_fault, shorten_evidence, what_happened
from skilled.run.isolation import prove_isolation
from skilled.run.sandboxes import INTERRUPTED, Sandboxes
from skilled.run.secrets import Secrets
from skilled.run.trial import Checked, Setup, Trial


class Bench:
    """The `Runner` that works on this machine. Nothing that it returns holds a credential."""

    def __init__(self, setup: Setup, say: Say = lambda message: None) -> None:
        self._setup, self._secrets = setup, Secrets(setup)
        self._sandboxes = Sandboxes(setup, lambda message: say(self._secrets.hide.message(message)))

    def check(self, hidden: Sequence[str] | None = None) -> Checked:
        setup = self._setup
        try:
            if hidden is not None:
                prove_isolation(self._sandboxes.provider(), setup.environment.type, hidden)
            if setup.simulator:
                setup.simulator.check()
            applied = self._check_engine(setup.engine)
            for engine in setup.judge_engines:
                self._check_judge(engine)
        except SkilledError as error:
            raise SkilledError(self._secrets.hide.message(str(error))) from None
        passed = {name: os.environ[name] for name in setup.environment.pass_env if name in os.environ}
        passed |= {name: value for server in setup.mcp_servers for name, value in server.host_variables().items()}
        return Checked(applied, self._sandboxes.provider().identity, fingerprinted("variable", passed))

    def act(self, trial: Trial) -> Evidence:
        evidence = Evidence(sample_id=os.urandom(8).hex(), started_at=time.time())
        try:
            with self._sandboxes.open() as sandbox:
                start = staging.install(sandbox, trial.skills.files, trial.case.inputs)
                evidence.prepared = start.prepared
                self._converse(sandbox, trial, evidence)
                sandbox.stop()
                self._collect(sandbox, start, trial, evidence)
        except Exception as error:
            evidence.fault = INTERRUPTED if self._sandboxes.cancelled else as_fault(error)
        self._secrets.refresh()
        return self._secrets.hide.evidence(evidence)

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None = None) -> Row:
        case, reveal = trial.case, self._secrets.reveal
        real = Workspace(reveal.evidence(evidence), case.inputs, trial.skills.files)

        def ask(judge: Grader) -> Findings:
            # A model is shown neither credentials nor whether the Skill was there.
            workspace = Workspace(evidence, case.inputs, Tree()) if judge.agent else real
            work = Work(case.id, workspace.evidence, workspace, self._sandboxes.open_copy, trial.skills.files)
            is_remote = judge.agent and not judge.agent.capabilities.in_sandbox
            return self._sandboxes.until_cancelled(lambda: judge.grade(work)) if is_remote else judge.grade(work)

        row = Row(
            case_id=case.id,
            title=case.title,
            configuration=trial.configuration,
            prompt=case.prompt,
            should_trigger=case.checks.should_trigger,
            has_judge=bool(case.checks.judges),
            **what_happened(evidence) | Assessment(case.checks, real, ask, earlier).fields(),
        )
        if row.judge_usage:
            self._secrets.refresh()
        return shorten_evidence(self._secrets.hide.model(row))

    def cancel(self) -> None:
        self._sandboxes.cancel()

    def close(self) -> None:
        self._sandboxes.close()

    def _check_engine(self, engine: Engine) -> Applied:
        with self._sandboxes.open() as sandbox:
            return engine.check(sandbox)

    def _check_judge(self, engine: Engine) -> None:
        try:
            self._check_engine(engine)
        except SkilledError as error:
            advice = "Put that right, or choose another judge with --judge-engine and --judge-model."
            raise SkilledError(f"the judge's engine '{engine.name}' cannot be used: {error}\n{advice}") from None

    def _converse(self, sandbox: Sandbox, trial: Trial, evidence: Evidence) -> None:
        case, engine, simulator = trial.case, self._setup.engine, self._setup.simulator
        batched = () if engine.capabilities.multi_turn else case.turns[:-1]
        task = Task(
            case_id=case.id,
            configuration=trial.configuration,
            max_turns=case.max_turns,
            skill=self._setup.skill_name,
            skill_folders=trial.skills.folders,
            mcp_servers=case.mcp_servers,
            variables=[*self._setup.environment.env, *self._setup.environment.pass_env],
            multi_turn=case.is_multi_turn,
            earlier_messages=[turn.text for turn in batched],
            stop_on_activation=case.checks.should_trigger is not None,
            hidden_paths=self._setup.hidden_paths if sandbox.on_host else (),
        )
        conversation = Conversation(case, engine.start(sandbox, task), simulator, evidence)
        conversation.pass_over(batched)
        if engine.capabilities.in_sandbox and not simulator:
            conversation.hold()
        else:
            self._sandboxes.until_cancelled(conversation.hold)
        self._sandboxes.unless_cancelled()

    def _collect(self, sandbox: Sandbox, start: staging.Start, trial: Trial, evidence: Evidence) -> None:
        changes = staging.find_changes(sandbox, start, self._setup.engine.own_paths())
        evidence.written, evidence.deleted, evidence.modes = changes.written, changes.deleted, changes.modes
        if links := changes.dropped_links:
            evidence.warnings.append(f"{len(links)} link(s) leading out of the workspace were not kept: {links[0]}")
        patterns = ["**"] if self._setup.keep_workspace else trial.case.collect_artifacts
        if patterns:
            skills = trial.skills.files if self._setup.keep_workspace else Tree()
            evidence.artifacts.update(_plain_files(Workspace(evidence, trial.case.inputs, skills), patterns))


def _plain_files(workspace: Workspace, patterns: Sequence[str]) -> Iterator[tuple[str, File]]:
    for path in matching(list(workspace.after), patterns):
        if (file := workspace.after[path]).regular:
            yield f"workspace/{path}", file
