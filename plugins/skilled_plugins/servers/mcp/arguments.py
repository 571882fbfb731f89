"""What a client asks to have run."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from skilled import api
from skilled.plugin import Block, Plan
from skilled.plugin.plan import EveryCase
from skilled_plugins.plans.against.plan import Against
from skilled_plugins.servers.mcp.served_folder import ServedFolder

Name = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Globs = Annotated[list[Name], Field(max_length=100)]
CAPS = {"max_trials", "max_cost"}


class Arguments(Block):
    """An unknown argument is refused, since a mistyped cap would cost money."""

    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, strict=True, use_attribute_docstrings=True
    )


class RunArguments(Arguments):
    path: Name
    """An eval.yaml or a Skill's folder, relative to the workspace."""
    include: Globs = Field(default_factory=list)
    """Run only the cases whose ids match one of these globs."""
    exclude: Globs = Field(default_factory=list)
    """Leave out the cases whose ids match one of these globs."""
    against: Name | None = None
    """Test for a change from the earlier Skill in this folder or git revision. Takes several trials a case."""
    judge_engine: Name | None = None
    """The engine of every agent judge, in place of the suite's."""
    judge_model: Name | None = None
    """The model of every agent judge, in place of the suite's."""
    max_trials: int | None = Field(None, ge=1)
    """Stop after this many trials."""
    max_cost: float | None = Field(None, gt=0)
    """Stop before spending more US dollars than this."""

    def order(self, workspace: ServedFolder) -> "RunArguments":
        """Without a tool's other arguments, and with the one spelling of the path."""
        given = self.model_dump(include=set(RunArguments.model_fields), exclude_unset=True)
        return RunArguments.model_validate(given | {"path": workspace.suite_file(self.path)})

    def plan(self, workspace: ServedFolder, earlier: str | None = None) -> Plan:
        """`earlier` is what `against` stood for when the run began: HEAD may have moved since."""
        old = earlier or self.against
        if old:
            workspace.require_execution("'against'")
            workspace.skill(os.path.expanduser(old))
        overrides = api.Overrides(
            include=tuple(self.include),
            exclude=tuple(self.exclude),
            baseline=False if old else None,
            judge_engine=self.judge_engine,
            judge_model=self.judge_model,
        )
        suite = workspace.suite(self.path, overrides, run_git=workspace.may_execute)
        return Against(suite, old, self.max_trials) if old else EveryCase(suite)

    def options(self, plan: Plan, folder: Path, resume: bool = False) -> api.Options:
        return api.Options(
            output_dir=folder,
            formats=plan.suite.settings.report.formats or ["json"],
            resume=resume,
            max_trials=self.max_trials,
            max_cost=self.max_cost,
        )
