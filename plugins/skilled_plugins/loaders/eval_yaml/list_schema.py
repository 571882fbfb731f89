"""A list of cases as it is written, and how each lies over the list's defaults."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from skilled.plugin import Block
from skilled.plugin.block import Text
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, CaseKeys, McpBlock
from skilled_plugins.settings.fields import SuiteGrader


class ListDefaults(CaseKeys):
    """What holds for every case of the file that does not say otherwise."""

    judge: SuiteGrader = None


class _Defaults(Block):
    """They are read before the case's own keys, since a default judge with no criteria gives settings to its judges."""

    defaults: ListDefaults


class CaseWithDefaults(CaseFile, _Defaults):
    """The data of a `ListedCase`."""

    @property
    def alternatives(self) -> list[tuple[str, ...]]:
        return [expect.must_contain_any for expect in (self.defaults.expect, self.expect) if expect]

    def with_defaults(self) -> "CaseWithDefaults":
        """As with a suite's defaults, files, gates and lists add, and a judge replaces. Raises ValueError."""
        defaults = self.defaults
        judged = self if self.judge or self.judges else defaults
        servers = [server for block in (defaults.mcp, self.mcp) if block for server in block.servers]
        both = self.expect and defaults.expect and self.expect.over(defaults.expect)
        joined = {
            "context": self.context.over(defaults.context),
            "constraints": defaults.constraints.model_copy(update=self.constraints.model_dump(exclude_none=True)),
            "expect": both or self.expect or defaults.expect,
            "judge": judged.judge,
            "judges": judged.judges,
            "mcp": McpBlock.model_construct(servers=tuple(servers)),
            "collect_artifacts": (*defaults.collect_artifacts, *self.collect_artifacts),
            "samples": (*self.samples, *(replace(each, name=f"default {each.name}") for each in defaults.samples)),
        }
        return self.model_copy(update=joined)


class CaseEntry(CaseKeys):
    """One case of a list. It may leave its `input` to the defaults."""

    id: Text | None = None


class CaseList(Block):
    """Several cases in one file. Only the JSON Schema is made of this: they are read one at a time."""

    defaults: ListDefaults | None = None
    cases: Annotated[tuple[CaseEntry, ...], Field(min_length=1)]
