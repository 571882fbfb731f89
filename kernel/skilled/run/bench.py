"""Where a trial's two steps really happen: acting, then grading."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilled.contract.evidence import Evidence, FaultError
from skilled.contract.report import Row
from skilled.contract.scoring import Findings
from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace, matching
from skilled.errors import SkilledError
from skilled.plugin.credentials import fingerprinted
from skilled.plugin.engine import Applied, Engine, Task
from skilled.plugin.grader import Grader, Work
from skilled.plugin.sandbox import Sandbox, Say
from skilled.plugin.spool import Spool
from skilled.run import staging
from skilled.run.answers.void import void_if_answers_were_read
from skilled.run.changes import find_changes
from skilled.run.conversation import Conversation
from skilled.run.git_settings import ignore_in_workspace
from skilled.run.grading import Assessment, as_fault, shorten_evidence, what_happened
from skilled.run.isolation import prove_isolation
from skilled.run.offer import Offer
from skilled.run.sandboxes import INTERRUPTED, Sandboxes
from skilled.run.secrets import Secrets
from skilled.run.trial import Checked, Setup, Trial
from skilled.suite.skill import Staging


class Bench:
    """The `Runner` that works on this machine. Nothing that it returns holds a credential, but `Evidence.withheld`."""

    def __init__(self, setup: Setup, say: Say = lambda message: None) -> None:
        self._setup, self._secrets = setup, Secrets(setup)
        self._sandboxes = Sandboxes(setup, lambda message: say(self._secrets.hide.message(message)))
        self._prepared_files = Spool()
        self._offer = Offer.of(setup)

    def check(self, hidden: Sequence[str] | None = None) -> Checked:
        setup = self._setup
        try:
            if hidden is not None:
                prove_isolation(self._sandboxes.provider(), setup.environment.type, hidden)
            if setup.simulator:
                setup.simulator.check()
            applied = self._check_engine(setup.engine, self._offer)
            for engine in setup.judge_engines:
                self._check_judge(engine)
        except SkilledError as error:
            raise SkilledError(self._secrets.hide.message(str(error))) from None
        passed = {name: os.environ[name] for name in setup.environment.pass_env if name in os.environ}
        passed |= {name: value for server in setup.mcp_servers for name, value in server.host_variables().items()}
        return Checked(applied, self._sandboxes.provider().identity, fingerprinted("variable", passed))

    def act(self, trial: Trial) -> Evidence:
        evidence = Evidence(sample_id=os.urandom(8).hex(), started_at=time.time())
        if self._offer and (refusal := self._offer.refusal(trial.case)):
            return self._secrets.hide.evidence(evidence.model_copy(update={"fault": refusal}))
        try:
            with self._sandboxes.open() as sandbox:
                start = self._install(sandbox, trial)
                evidence.prepared, evidence.workspace_path = start.prepared, sandbox.workspace
                self._converse(sandbox, trial, evidence)
                sandbox.stop()
                void_if_answers_were_read(evidence, trial, sandbox, self._setup.hidden_paths)
                if self._offer:
                    self._offer.review(sandbox, trial, evidence)
                self._collect(sandbox, start, trial, evidence)
        except Exception as error:
            evidence.fault = INTERRUPTED if self._sandboxes.cancelled else as_fault(error)
        self._secrets.refresh()
        return self._secrets.hide.evidence(evidence)

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None = None) -> Row:
        case, reveal = trial.case, self._secrets.reveal
        real = Workspace(reveal.evidence(evidence), case.inputs, Tree())

        def ask(judge: Grader) -> Findings:
            if real.evidence.unrevealed and not (judge.agent or judge.minds_redaction):
                real.evidence.require_real("what the agent said", real.evidence.model_dump_json(exclude={"redactions"}))
            # A model is shown no credential.
            workspace = Workspace(evidence, case.inputs, Tree()) if judge.agent else real
            skill = _own_files(trial.withheld or trial.skills, self._setup.skill_name)
            work = Work(case.id, workspace.evidence, workspace, self._sandboxes.open_copy, trial.skills.files, skill)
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

    def _check_engine(self, engine: Engine, offer: Offer | None = None) -> Applied:
        with self._sandboxes.open() as sandbox:
            applied = engine.check(sandbox)
            return replace(applied, warnings=[*applied.warnings, *offer.preview(sandbox)]) if offer else applied

    def _check_judge(self, engine: Engine) -> None:
        try:
            self._check_engine(engine)
        except SkilledError as error:
            advice = "Put that right, or choose another judge with --judge-engine and --judge-model."
            raise SkilledError(f"the judge's engine '{engine.name}' cannot be used: {error}\n{advice}") from None

    def _install(self, sandbox: Sandbox, trial: Trial) -> staging.Start:
        skills, setup = trial.skills, self._setup
        start = staging.install(sandbox, skills.files, trial.case.inputs, self._prepared_files)
        # A Skill's folder may be the workspace itself, or hold the case's files too.
        shared = {".", *start.inputs.folders, *start.prepared.folders}.intersection(skills.folders.values())
        ours = [*(skills.files.keys() - start.inputs.keys() if shared else skills.folders.values())]
        ignore_in_workspace(sandbox, [*ours, *setup.engine.own_paths()], bool(setup.environment.setup_steps))
        return start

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
        try:
            changes = find_changes(sandbox, start, self._setup.engine.own_paths())
        except FaultError as error:
            if error.fault.kind != "agent":
                raise
            evidence.workspace_not_kept = error.fault.message  # Our limit is not the Skill's failure.
            evidence.warnings.append(f"the workspace was not kept: {error}")
            return
        except OSError as error:
            if error.errno != errno.ENOSPC or not evidence.fault:
                raise
            # The trial's own fault stands: it may be the one that filled the disk.
            evidence.workspace_not_kept = "the disk had no room for a copy"
            return
        evidence.written, evidence.deleted, evidence.attributes = changes.written, changes.deleted, changes.attributes
        patterns = ["**"] if self._setup.keep_workspace else trial.case.collect_artifacts
        if patterns:
            skills = trial.skills.files if self._setup.keep_workspace else Tree()
            evidence.artifacts.update(_plain_files(Workspace(evidence, trial.case.inputs, skills), patterns))


def _own_files(skills: Staging, name: str | None) -> Tree:
    """One of the staged Skills, relative to its own folder."""
    if (folder := skills.folders.get(name or "")) is None:
        return Tree()
    prefix = "" if folder == "." else f"{folder}/"
    nested = tuple(f"{other}/" for other in skills.folders.values() if other != folder and other.startswith(prefix))
    inside = (path for path in skills.files if path.startswith(prefix) and not path.startswith(nested))
    return Tree({path.removeprefix(prefix): skills.files[path] for path in inside})


def _plain_files(workspace: Workspace, patterns: Sequence[str]) -> Iterator[tuple[str, File]]:
    for path in matching(list(workspace.after), patterns):
        if (file := workspace.after[path]).regular:
            yield f"workspace/{path}", file
