"""Carrying out a drafting: write, check, mend once, check again, and try."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from skilled import api
from skilled.contract.evidence import Evidence
from skilled.contract.exit_codes import FAILED, INCOMPLETE, INTERRUPTED
from skilled.contract.folders import default_output_dir
from skilled.errors import SkilledError, printable
from skilled.plugin import Engine, Options, Overrides, Say
from skilled.plugin.documents import display_path
from skilled.plugin.files import StrPath, write_atomically
from skilled.run.executor import Budget, Setup, require_isolation
from skilled.run.hooks import now
from skilled_plugins.authoring.drafting.brief import Brief
from skilled_plugins.authoring.drafting.options import MOST_DRAFTS, DraftOptions
from skilled_plugins.authoring.drafting.reading import drafts_in
from skilled_plugins.authoring.drafting.report import Draft, DraftingStop, DraftReport
from skilled_plugins.authoring.drafting.session import DraftingSession, only_drafting
from skilled_plugins.authoring.drafting.siblings import sibling_descriptions
from skilled_plugins.authoring.drafting.spending import DraftingBudget
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.authoring.drafting.trying import begun_trials, tried_drafts
from skilled_plugins.authoring.drafting.turn import newest_turn, stored_work, take_turn
from skilled_plugins.authoring.drafting.vetting import Vetting
from skilled_plugins.authoring.files import comments
from skilled_plugins.machine.manual_skills import why_not_callable
from skilled_plugins.wording import count, one_line

TURNS = 2
"""One for writing, and one for mending."""
SPARE_DRAFTS = 10
"""How many more than were asked for are read, to take the place of any that are refused."""
_OVERRIDES = {"engine", "model", "provider", "effort", "engine_kwargs", "judge_engine", "judge_model"}
_OVERRIDES |= {"sandbox", "sandbox_kwargs", "image", "parallelism"}


def draft(
    skill: StrPath,
    wanted: int,
    overrides: Overrides | None = None,
    options: DraftOptions | None = None,
    *,
    say: Say = lambda message: None,
    observers: api.ObserverChoice = (),
) -> DraftReport:
    """Have the agent write cases for a Skill, and add those that pass `check` to its suite, or to a new one.

    It raises `SkilledError` only before anything is spent. Ctrl-C, a cap or an outage ends it with a report, and the
    same call goes on from there. `observers` follow the trials of `options.tries`.
    """
    overrides, options = overrides or Overrides(), options or DraftOptions()
    _refuse_bad_input(wanted, overrides)
    target = Target.of(Path(skill), overrides)
    output_dir, digest = default_output_dir(target.suite.root), target.skill.files.digest
    _refuse_what_cannot_work(target, options)
    if options.dry_run:
        for advice in target.advice:
            say(f"warning: {advice}")
        return _Drafting(target, DraftingSession.find(output_dir, digest, wanted), DraftingBudget(options), say).report
    for notice in api.follow_moves(target.file):
        say(notice)
    with only_drafting(output_dir):
        return _Drafting(target, DraftingSession.find(output_dir, digest, wanted), DraftingBudget(options), say).run(
            observers
        )


def _refuse_bad_input(wanted: int, overrides: Overrides) -> None:
    if not (isinstance(wanted, int) and 1 <= wanted <= MOST_DRAFTS):
        raise SkilledError(f"ask for 1 to {MOST_DRAFTS} drafts at a time, not {wanted!r}")
    if others := overrides.model_dump(exclude_defaults=True).keys() - _OVERRIDES:
        raise SkilledError(f"drafting takes no '{min(others)}'")
    if len(overrides.each_agent()) > 1:
        raise SkilledError("drafting takes one engine and one model")


def _refuse_what_cannot_work(target: Target, options: DraftOptions) -> None:
    suite = target.suite
    if reason := why_not_callable(target.skill_folder, suite.engine):
        raise SkilledError(reason)
    target.require_readable_drafts()
    Budget(max_cost=options.max_cost).require_enforceable(Setup(suite.environment, suite.engine))
    if options.tries:
        try:
            require_isolation(suite.environment, suite.engine)
        except SkilledError:
            raise SkilledError(
                "--try needs an agent that runs in a sandbox that isolates, so that it cannot find the Skill when it "
                "is to go without. Choose one with --sandbox, or leave out --try."
            ) from None


def _agent_name(engine: Engine, observed_model: str | None = None) -> str:
    return f"{engine.name} ({model})" if (model := observed_model or engine.model.name) else engine.name


@dataclass
class _Drafting:
    """One command's work on a session."""

    target: Target
    session: DraftingSession
    spending: DraftingBudget
    say: Say

    def __post_init__(self) -> None:
        target, session = self.target, self.session
        self.siblings = sibling_descriptions(suite := target.suite)
        self.vetting = Vetting(target, session, self.spending, self.say)
        self.report = DraftReport(
            skill_name=suite.name,
            suite=target.file,
            is_new_suite=bool(target.new_settings),
            cases_folder=target.cases_folder,
            agent=_agent_name(suite.engine),
            sandbox=suite.environment.type,
            is_isolated=target.is_isolated or not suite.engine.capabilities.has_tools,
            why_no_commands=target.why_no_commands,
            wanted=session.wanted,
            existing_cases=len(target.existing_cases),
            siblings=len(self.siblings),
            options=self.spending.options,
            drafts=session.drafts,
            folder=session.folder,
            importable=target.importable,
            is_drafted=bool(session.drafted_at),
        )

    def run(self, observers: api.ObserverChoice) -> DraftReport:
        report, session = self.report, self.session
        if session.drafts:
            self.say(f"Going on with the drafts of a command that stopped, in {display_path(session.folder)}")
        session.save()
        try:
            report.stop = self._write_and_check() or self._finish(observers)
        except KeyboardInterrupt:
            report.stop = DraftingStop(INTERRUPTED, "interrupted")
        except (SkilledError, OSError) as error:
            if not (session.drafts or self.spending.spent.usage):
                raise
            report.stop = DraftingStop(FAILED, str(error))
        finally:
            session.save()
        report.drafts, report.is_finished, report.spent = session.drafts, session.is_finished, self.spending.spent
        return report

    def _write_and_check(self) -> DraftingStop | None:
        """After an outage or a cap, what has been written is still checked as far as that is free."""
        self._read_stored_turn()
        session, stop = self.session, self.vetting.vet()
        while session.missing and session.turns_done < TURNS and not (stop or session.drafted_at):
            stop = self.spending.refusal() or self._take_turn()
            if not (stop and stop.exit_code == INTERRUPTED):
                stop = max(filter(None, [stop, self.vetting.vet()]), key=lambda each: each.exit_code, default=None)
        return stop if session.missing or (stop and stop.exit_code == INTERRUPTED) else None

    def _read_stored_turn(self) -> None:
        """A turn that was paid for by a command which was killed before it had read the drafts."""
        turn = newest_turn(self.session.folder)
        if turn and turn.folder.name != self.session.last_turn_read and (evidence := stored_work(turn)):
            self._end_turn(evidence, is_done=not evidence.fault or evidence.fault.kind == "agent")

    def _to_mend(self) -> list[Draft]:
        return self.session.with_status("refused") if self.session.turns_done else []

    def _take_turn(self) -> DraftingStop | None:
        session, agent = self.session, self.report.agent
        wanted = count(session.missing, "case")
        self.say(
            f"Giving {agent} one chance to make up the {wanted} still missing"
            if session.turns_done
            else f"Asking {agent} for {wanted}, in the sandbox {self.report.sandbox}. This can take some minutes"
        )
        suite = self.target.suite
        if suite.engine.capabilities.has_tools and not (suite.environment.isolated or session.turns_done):
            self.say("warning: the agent drafts directly on this machine. --sandbox can name one that isolates")
        brief = Brief(self.target, self.siblings, self.vetting.cases, session.missing, self._to_mend())
        evidence, stop = take_turn(brief, session.folder, self.spending, self.say)
        if evidence.fault and not stop:
            self.say(f"warning: the agent did not finish: {one_line(evidence.fault.message, 600)}")
        self._end_turn(evidence, is_done=not stop)
        return stop

    def _end_turn(self, evidence: Evidence, is_done: bool) -> None:
        session, turn = self.session, newest_turn(self.session.folder)
        self._collect(evidence, {each.id for each in self._to_mend()})
        session.turns_done += is_done
        session.last_turn_read = turn.folder.name if turn else ""
        session.save()

    def _collect(self, evidence: Evidence, mendable: set[str]) -> None:
        """A mended draft takes the place of the one that was refused. Any other gets an id that is free."""
        session, found = self.session, drafts_in(evidence)
        for new in islice(found, session.missing + len(mendable) + SPARE_DRAFTS):
            if new.id in mendable:
                mendable, new.was_mended = mendable - {new.id}, True
                session.drafts = [each for each in session.drafts if each.id != new.id]
            else:
                new.id = session.free_id(new.id)
            if any(marker in new.text for marker in evidence.redactions or ()):
                new.status, new.problems = "refused", ["it held a credential"]
            session.drafts.append(new)
            session.agent = _agent_name(self.target.suite.engine, evidence.observed_model)
        if any(found):
            self.say("warning: the agent wrote far more cases than it was asked for, and the rest were not read")

    def _finish(self, observers: api.ObserverChoice) -> DraftingStop | None:
        session, report = self.session, self.report
        for each in (each for each in session.drafts if each.status != "kept" and each.text):
            each.file = session.folder / "dropped" / f"{each.id}.yaml.txt"
            each.file.parent.mkdir(exist_ok=True)
            write_atomically(each.file, (comments(each.problems) + printable(each.text)).encode())
        session.drafted_at, report.is_drafted = session.drafted_at or now(), True
        session.save()
        files = [each.file for each in session.with_status("kept") if each.file]
        listed = self.target.listed_ids() if files else ()
        report.unlisted = [file for file in files if file.stem not in listed]
        if files and self.spending.options.tries:
            return self.spending.refusal() or self._try(files, observers)
        session.is_finished = True
        return None

    def _try(self, files: Sequence[Path], observers: api.ObserverChoice) -> DraftingStop | None:
        """It is an ordinary run, which can be reported and compared. One that an earlier command began is resumed."""
        spending, report, tries = self.spending, self.report, self.spending.options.tries
        suite = self.target.with_only(files, are_listed=not report.unlisted)
        begun = begun_trials(self.session, suite, tries)
        earlier = [row for each in begun for stored in each.stored.values() if (row := stored.row)]
        resume = {"resume": True, "drop_caps": True, "output_dir": begun[0].folder} if begun else {}
        outcome = api.run_suite(suite, Options(**spending.left(earlier), **resume), tries, observers)
        paid = {row.sample_id for row in earlier}
        for row in (row for row in outcome.results.rows if row.sample_id not in paid):
            spending.add_trial(row.paid_usage)
        report.tried = tried_drafts(self.session.with_status("kept"), outcome.results.rows)
        report.trials_folder, self.session.is_finished = outcome.folders[0], not outcome.results.can_resume
        if not (stop := outcome.stop):
            return None
        if stop.exit_code == INCOMPLETE:
            return spending.cap_stop()
        return DraftingStop(INCOMPLETE if stop.is_outage else stop.exit_code, stop.reason)
