"""Where a trial's two steps really happen: acting, then grading."""

import errno
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from skilled.contract.evidence import INTERRUPTED_FAULT, Evidence, FaultError, ToolCall, as_fault
from skilled.contract.report import WITH_SKILL, Row
from skilled.contract.scoring import Findings
from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace, matching
from skilled.errors import SkilledError
from skilled.plugin.credentials import fingerprinted
from skilled.plugin.engine import Applied, Engine, Task
from skilled.plugin.git_settings import ignore_in_workspace
from skilled.plugin.grader import Grader, Work
from skilled.plugin.hosts import refusal_note
from skilled.plugin.plan import Manifest
from skilled.plugin.sandbox import Command, Sandbox, Say
from skilled.plugin.session import ToolCallListener
from skilled.plugin.spool import Spool
from skilled.plugin.trial import Trial
from skilled.run import staging
from skilled.run.changes import find_changes
from skilled.run.conversation import Conversation
from skilled.run.grading import Assessment, agent_fields, shorten_evidence
from skilled.run.hidden_programs import HidingPrograms, stop_if_a_program_was_hidden
from skilled.run.isolation import prove_isolation
from skilled.run.network import NetworkUse, policy_warnings, record_refusals
from skilled.run.own_work import without_edited_skill_files
from skilled.run.sandboxes import AbsentSandbox, Sandboxes
from skilled.run.secrets import Secrets
from skilled.run.setup import Checked, Setup
from skilled.run.unseen_use import known_activation
from skilled.run.with_variables import with_variables

if TYPE_CHECKING:
    from skilled.run.listing_check import ListingCheck

_LISTENER: ContextVar[ToolCallListener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: ToolCallListener) -> Iterator[None]:
    """Hear the agent's tool calls, less credentials, from any bench that acts in this thread."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


class Bench:
    """The `Runner` that works on this machine. Nothing that it returns holds a credential, but `Evidence.withheld`."""

    def __init__(self, setup: Setup, say: Say = lambda message: None) -> None:
        self._setup, self._secrets = setup, Secrets(setup)
        self._sandboxes = Sandboxes(setup, lambda message: say(self._secrets.hide.message(message)))
        self._prepared_files = Spool()
        self._listing = _listing_check(setup)
        self._among_siblings: dict[str, ListingCheck | None] = {}
        self._previewing = threading.Lock()

    def check(self, hidden: Sequence[str] | None = None) -> Checked:
        setup = self._setup
        if not setup.calls_agent:
            self._check_judges()
            return Checked(Applied(), "")
        try:
            if hidden is not None and setup.engine.capabilities.has_tools:
                prove_isolation(self._sandboxes.provider(), setup.environment.type, hidden)
            if setup.simulator:
                setup.simulator.check()
            self._sandboxes.provider()
            for record in (Evidence, Manifest):  # Every run needs their schemas, and the provider may be starting.
                record.model_rebuild()
            applied = self._check_engine(setup.engine, self._listing)
        except SkilledError as error:
            raise SkilledError(self._secrets.hide.message(str(error))) from None
        self._check_judges()
        passed = setup.passed_variables()
        passed |= {name: value for server in setup.mcp_servers for name, value in server.host_variables().items()}
        return Checked(applied, self._sandboxes.provider().identity, fingerprinted("variable", passed))

    def act(self, trial: Trial) -> Evidence:
        evidence = Evidence(sample_id=os.urandom(8).hex(), started_at=time.time())
        self._secrets.learn_from(trial.arm)
        network = NetworkUse(self._setup.engine, trial.case.mcp_servers)
        try:
            own = trial.arm.skills
            trial, listing = self._as_installed(trial)
            if listing and (refusal := listing.refusal(trial.case)):
                return self._secrets.hide.evidence(evidence.model_copy(update={"fault": refusal}))
            with self._sandboxes.open(None, trial.case.inputs, network, trial.configuration) as sandbox:
                start = self._install(sandbox, trial)
                evidence.prepared, evidence.workspace_path = start.prepared, sandbox.workspace
                reads = None
                if trial.observe_reads:
                    from skilled.run.reads import Reads

                    reads = Reads(self._setup, sandbox, trial, own)
                self._converse(sandbox, trial, evidence)
                if self._sandboxes.cancelled and self._setup.keep_workspace:
                    sandbox.stop()
                    self._collect(sandbox, start, trial, evidence)
                self._sandboxes.unless_cancelled()
                if hasattr(sandbox, "how_to_show"):
                    stop_if_a_program_was_hidden(evidence, trial.arm.tested_skill, cast(HidingPrograms, sandbox))
                sandbox.stop()
                if reads:  # Before our own reading of the workspace.
                    evidence.skill_files_read = reads.finish(evidence)
                if any(message.tool_result for message in evidence.transcript):
                    from skilled.run.answers.void import void_if_answers_were_read

                    void_if_answers_were_read(evidence, trial, sandbox, self._setup.hidden_paths)
                if listing:
                    listing.review(sandbox, trial, evidence)
                evidence.skill_activation = known_activation(trial, evidence, self._setup.engine)
                if trial.shared_with:
                    from skilled.run.trigger_tests import measured_others

                    evidence.answers_for = measured_others(self._setup, sandbox, trial, evidence)
                self._collect(sandbox, start, trial, evidence)
        except Exception as error:
            evidence.fault = INTERRUPTED_FAULT if self._sandboxes.cancelled else as_fault(error)
        self._secrets.refresh()
        record_refusals(evidence, network.shown(self._secrets.hide.host), network.has_reached_a_host)
        return self._secrets.hide.evidence(evidence)

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None = None) -> Row:
        self._secrets.learn_from(trial.arm)
        case, arm, reveal = trial.case, trial.arm, self._secrets.reveal
        real = Workspace(
            without_edited_skill_files(reveal.evidence(evidence), case, arm.skills.files), case.inputs, Tree()
        )
        refused = NetworkUse()

        def ask(judge: Grader) -> Findings:
            if real.evidence.unrevealed and not (judge.agent or judge.minds_redaction):
                real.evidence.require_real("what the agent said", real.evidence.model_dump_json(exclude={"redactions"}))
            # A model is shown no credential.
            workspace = Workspace(evidence, case.inputs, Tree()) if judge.agent else real
            # A stored Skill has markers in place of its own keys.
            tested = arm.tested_skill if judge.agent or self._setup.calls_agent else reveal.tree(arm.tested_skill)
            skills, hide = (arm.skills.files, tested), self._secrets.hide.message
            # A script needs the programs that its side was given. A model could tell the side from them.
            side = WITH_SKILL if judge.agent else trial.configuration
            network = replace(refused, engine=judge.agent)
            open_copy = partial(self._sandboxes.open_copy, network=network, configuration=side)
            work = Work(case.id, workspace.evidence, workspace, open_copy, *skills, hide)
            is_remote = judge.agent and not judge.agent.capabilities.in_sandbox
            return self._sandboxes.until_cancelled(lambda: judge.grade(work)) if is_remote else judge.grade(work)

        row = Row(
            case_id=case.id,
            title=case.title,
            configuration=trial.configuration,
            arm=arm.id,
            prompt=case.prompt,
            should_trigger=case.checks.should_trigger,
            has_judge=bool(case.checks.judges),
            **agent_fields(evidence),
            **Assessment(case.checks, real, ask, earlier).fields(),
        )
        if row.judge_usage:
            self._secrets.refresh()
        if note := refusal_note(refused.shown(self._secrets.hide.host)):
            row.warnings = [*row.warnings, f"a judge or a grading script could not reach a host{note}"]
        return shorten_evidence(self._secrets.hide.model(row))

    def open_copy(self, workspace: Workspace, configuration: str = WITH_SKILL) -> AbstractContextManager[Sandbox]:
        """A fresh sandbox that holds a copy of a workspace."""
        return self._sandboxes.open_copy(workspace, NetworkUse(self._setup.engine), configuration)

    def cancel(self) -> None:
        self._sandboxes.cancel()

    def close(self) -> None:
        self._sandboxes.close()

    def _check_engine(self, engine: Engine, listing: "ListingCheck | None" = None) -> Applied:
        network = NetworkUse(engine)
        try:
            with self._sandboxes.open(network=network) as sandbox:
                applied = engine.check(sandbox)
                warnings = [*applied.warnings, *(listing.preview(sandbox) if listing else ())]
        except SkilledError as error:
            if note := refusal_note(network.shown(self._secrets.hide.host)):
                raise SkilledError(f"{error}{note}") from None
            raise
        warnings += policy_warnings(engine) if self._setup.environment.filters_network else []
        return replace(applied, warnings=warnings)

    def _check_programs_of_judges(self) -> None:
        with self._sandboxes.open() as sandbox:
            for program in self._setup.judge_programs:
                if (done := sandbox.exec(Command([program.name, "--version"]))).exit_code:
                    state = "is not installed" if done.exit_code == 127 else f"does not run ({done.complaint})"
                    place = f"the sandbox '{self._setup.environment.type}'"
                    advice = "Install it there, or leave out the cases that need it with --exclude-case-name."
                    message = f"a judge needs {program.name}, which {state} in {place}. {advice}"
                    raise SkilledError(self._secrets.hide.message(message))

    def _check_judges(self) -> None:
        if self._setup.judge_programs:
            self._check_programs_of_judges()
        for engine in self._setup.judge_engines:
            try:
                if engine.capabilities.has_tools:
                    self._check_engine(engine)
                else:
                    engine.check(AbsentSandbox())
            except SkilledError as error:
                advice = "Put that right, or choose another judge with --judge-engine and --judge-model."
                message = f"the judge's engine '{engine.name}' cannot be used: {error}\n{advice}"
                raise SkilledError(self._secrets.hide.message(message)) from None

    def _as_installed(self, trial: Trial) -> "tuple[Trial, ListingCheck | None]":
        """The trial with every Skill that it gets, and the check that the one under test is listed among them."""
        if not trial.arm.has_siblings_in(trial.case):
            return trial, self._listing
        from skilled.run.trigger_tests import previewed_check

        trial = replace(trial, arm=trial.arm.among_siblings())
        with self._previewing:
            if trial.arm.id not in self._among_siblings:
                self._among_siblings[trial.arm.id] = previewed_check(self._setup, self._sandboxes, trial)
        return trial, self._among_siblings[trial.arm.id]

    def _install(self, sandbox: Sandbox, trial: Trial) -> staging.StartingWorkspace:
        skills, setup = trial.arm.skills, self._setup
        start = staging.install(sandbox, skills.files, trial.case.inputs, self._prepared_files)
        # A Skill's folder may be the workspace itself, or hold the case's files too.
        shared = {".", *start.inputs.folders, *start.prepared.folders}.intersection(skills.outermost)
        ours = sorted({*(skills.files if shared else skills.outermost)} - start.inputs.keys())
        ignore_in_workspace(sandbox, [*ours, *setup.engine.own_paths()], bool(setup.environment.setup_steps))
        return start

    def _converse(self, sandbox: Sandbox, trial: Trial, evidence: Evidence) -> None:
        case, engine, simulator = trial.case, self._setup.engine, self._setup.simulator
        batched = () if engine.capabilities.multi_turn else case.turns[:-1]
        own = {**trial.observer_variables, **self._setup.environment.variables_for(trial.configuration)}
        task = Task(
            case_id=case.id,
            configuration=trial.configuration,
            max_turns=case.max_turns,
            max_cost=case.max_cost,
            skill=trial.arm.skill_name or self._setup.skill_name,
            skill_folders=trial.arm.skills.folders,
            plugin_folders=trial.arm.skills.plugins,
            members=trial.arm.skills.members.get(trial.arm.skill_name or ""),
            mcp_servers=case.mcp_servers,
            variables=[*self._setup.environment.env, *self._setup.environment.pass_env, *own],
            multi_turn=case.is_multi_turn,
            earlier_messages=[turn.text for turn in batched],
            stop_on_activation=case.checks.should_trigger is not None,
            hidden_paths=self._setup.hidden_paths if sandbox.on_host else (),
            on_tool_call=self._listener(evidence),
            shared_with=trial.shared_with,
            limited_network=self._setup.environment.filters_network,
            watched_files=trial.arm.skills.files if trial.observe_reads else Tree(),
        )
        conversation = Conversation(case, engine.start(with_variables(sandbox, own), task), simulator, evidence)
        conversation.pass_over(batched)
        if engine.capabilities.in_sandbox and not simulator:
            conversation.hold()
        else:
            self._sandboxes.until_cancelled(conversation.hold)

    def _listener(self, evidence: Evidence) -> ToolCallListener | None:
        listener, turn = _LISTENER.get(), 0

        def hear(call: ToolCall) -> None:
            nonlocal turn
            with suppress(ValueError):  # A call that cannot be shown must not cost the trial.
                if turn != (turn := len(evidence.turn_results)):
                    self._secrets.refresh()  # A login may be renewed as a turn begins.
                if listener:
                    listener(self._secrets.hide.model(call))

        return hear if listener else None

    def _collect(self, sandbox: Sandbox, start: staging.StartingWorkspace, trial: Trial, evidence: Evidence) -> None:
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
        evidence.originals = changes.originals
        patterns = ["**"] if self._setup.keep_workspace else trial.case.collect_artifacts
        if patterns:
            skills = trial.arm.skills.files if self._setup.keep_workspace else Tree()
            evidence.artifacts.update(_plain_files(Workspace(evidence, trial.case.inputs, skills), patterns))


def _listing_check(setup: Setup) -> "ListingCheck | None":
    if not setup.engine.skill_listing:
        return None
    from skilled.run.listing_check import ListingCheck

    return ListingCheck.of(setup)


def _plain_files(workspace: Workspace, patterns: Sequence[str]) -> Iterator[tuple[str, File]]:
    for path in matching(list(workspace.after), patterns):
        if (file := workspace.after[path]).regular:
            yield f"workspace/{path}", file
