"""The `agent_judge` grader: any engine, asked whether the work meets each criterion."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace
from skilled.plugin import Block, Check, Engine, Findings, Grader, GraderError, Model, Skill, Work
from skilled.plugin.block import Many, Seconds, Text
from skilled.plugin.skill_layout import SkillLayout, lay_out
from skilled.plugin.sources import Sources, sources
from skilled_plugins.graders.agent_judge.blind import blind
from skilled_plugins.graders.agent_judge.choice import choose
from skilled_plugins.graders.agent_judge.context import DOCUMENT_NAME, PICTURE_NAME, JudgeContext
from skilled_plugins.graders.agent_judge.material import Sent, bulk_folder, gather
from skilled_plugins.graders.agent_judge.prompt import PROMPT_VERSION, write_prompt
from skilled_plugins.graders.agent_judge.quotes import VerdictLikeTexts
from skilled_plugins.graders.agent_judge.session import JudgeSession
from skilled_plugins.graders.agent_judge.workspace import judge_workspace
from skilled_plugins.graders.timeout import USUAL_FOR_ZERO
from skilled_plugins.settings.fields import AnyEngine
from skilled_plugins.skills.selection import SkillEntry, read_skill


def _says_something(criterion: str) -> str:
    if not criterion.strip():
        raise ValueError("should not be empty")
    return criterion.strip()


_BY_NAME = BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)


class JudgeOutput(Block):
    """Accepted, and without effect: a judge may write no file, so its verdicts always come as its reply."""

    mode: Literal["final_message", "file"] = "final_message"


class AgentJudge(Grader):
    """A judge that asks a model about each criterion."""

    executes: ClassVar[bool] = True

    type: Literal["agent_judge"] = "agent_judge"
    criteria: Many[Annotated[Text, AfterValidator(_says_something)]]
    model: Annotated[Model, _BY_NAME] | None = None
    engine: Annotated[AnyEngine, _BY_NAME] | None = None
    pass_threshold: Annotated[float, Field(ge=0, le=1)] = 0.7
    timeout_seconds: Annotated[Seconds, USUAL_FOR_ZERO] = 300.0
    skills: tuple[SkillEntry, ...] = ()
    context: JudgeContext = Field(default_factory=JudgeContext)
    output: JudgeOutput | None = None

    _agent: Engine | None = PrivateAttr(None)
    _skills: SkillLayout = PrivateAttr(default_factory=SkillLayout)

    @model_validator(mode="after")
    def _resolve(self, info: ValidationInfo) -> Self:
        if self._agent:
            return self
        if not self.criteria:
            raise ValueError("checks nothing: it needs at least one of 'criteria'")
        suite = sources(info)
        skills = [skill for entry in self.skills if (skill := _own_skill(entry, suite))]
        if engine := choose(self.engine, self.model, info):
            self._agent = engine
            self._skills = lay_out(skills, engine)
            if not (engine.capabilities.has_tools or skills):
                from skilled_plugins.graders.agent_judge.without_tools import require_sendable

                require_sendable(self.context, engine.capabilities)
            elif not engine.capabilities.in_sandbox and (skills or self.context.needs_files):
                raise ValueError(
                    f"the engine '{engine.name}' cannot read files, as 'skills', 'file_ref' and binary attachments need"
                )
        return self

    @property
    def agent(self) -> Engine | None:
        return self._agent

    @property
    def threshold(self) -> float:
        return self.pass_threshold

    @property
    def reads_skill(self) -> bool:
        return False

    def rubric(self) -> object:
        lacks_tools = self._agent and not self._agent.capabilities.has_tools
        return (
            ({"tools": False} if lacks_tools else {})
            | {
                "prompt": PROMPT_VERSION,
                "criteria": self.criteria,
                "threshold": self.pass_threshold,
                "model": self._agent and _model_name(self._agent),
                "context": self.context.rubric(),
                "skills": sorted(file.sha256 for file in self._skills.files.values()),
            }
            | ({"effort": self._agent.model.effort} if self._agent and self._agent.model.effort else {})
        )

    def obstacle(self, engine: Engine, inputs: Tree) -> str | None:
        """The documents that are known beforehand must be readable here."""
        names = [each.filename for each in self.context.attachments]
        if self.context.shows("documents", is_named=True):
            names += [word.strip("`'\"()[].,;:!?") for criterion in self.criteria for word in criterion.split()]
        names += inputs if self.context.shows("documents") else ()
        if not (documents := [*filter(DOCUMENT_NAME.search, names)]):
            return None
        from skilled_plugins.graders.agent_judge.documents import missing_extra

        return next(filter(None, map(missing_extra, documents)), None)

    def sees_more_than_format_1(self, workspace: Workspace) -> bool:
        return self._has_documents_or_pictures(workspace)

    def grade(self, work: Work) -> Findings:
        if not (engine := self._agent):
            raise GraderError("an agent judge outside a suite needs an 'engine'")
        seen = blind(work.workspace, work.installed)
        sent = self._material(seen, work, engine)
        has_markers = bool(work.evidence.redactions)
        brief = write_prompt(self.criteria, sent.parts, self.context.limits, self._skills, engine, has_markers)
        workspace = judge_workspace(seen, Tree({**sent.stand_ins, **brief.files}), self._skills.files, engine)
        quotable = VerdictLikeTexts.of(
            sent.parts, seen if engine.capabilities.in_sandbox else None, bool(sent.pictures)
        )
        session = JudgeSession(
            engine, work.case_id, self._skills.folders, self.timeout_seconds, quotable, sent.pictures, sent.is_whole
        )
        verdicts = session.hold(work.open_copy(workspace), brief.prompt, len(self.criteria))
        checks = [
            Check(["criterion", criterion], criterion, verdict.passed, verdict.evidence)
            for criterion, verdict in zip(self.criteria, verdicts, strict=True)
        ]
        warnings = [*sent.warnings, *brief.warnings, *session.warnings]
        return Findings(checks, usage=session.usage, warnings=warnings, model=session.model)

    def _material(self, seen: Workspace, work: Work, engine: Engine) -> Sent:
        parts, can = gather(seen, self.context), engine.capabilities
        if not can.has_tools:
            from skilled_plugins.graders.agent_judge.without_tools import with_files

            return with_files(parts, seen, work, self.criteria, self.context, can)
        if not self._has_documents_or_pictures(seen):
            lost = (path for path, file in seen.evidence.written.items() if file.kind == "listed")
            return Sent(parts, is_whole=all(map(bulk_folder, lost)))
        from skilled_plugins.graders.agent_judge.with_tools import with_documents_and_pictures

        return with_documents_and_pictures(parts, seen, work, self.criteria, self.context, can)

    def _has_documents_or_pictures(self, seen: Workspace) -> bool:
        names = [*seen.evidence.written, *seen.inputs, *(each.filename for each in self.context.attachments)]
        return any(DOCUMENT_NAME.search(name) or PICTURE_NAME.search(name) for name in names)


def _own_skill(entry: SkillEntry, suite: Sources) -> Skill | None:
    """A judge's Skill is the suite's own, so the agent never gets it."""
    suite.owned.add(folder := suite.locate(entry.path))
    if not folder.is_dir():
        raise ValueError(f"the Skill '{entry.path}' is not a folder")
    return None if suite.skim else suite.once(("judge's Skill", entry), lambda: read_skill(entry, folder))


def _model_name(engine: Engine) -> str:
    """With no model named, it is the engine that chooses one."""
    provider, name = engine.model.provider, engine.model.name
    if not name:
        return f"the default of {engine.name}"
    return f"{provider}/{name.removeprefix(f'{provider}/')}" if provider else name
