"""A case's `samples`, as they are written."""

import codecs
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from skilled.contract.sample import Sample, SampleCall
from skilled.contract.tree import Tree
from skilled.plugin import Block
from skilled.plugin.block import Data, Many, MaybeEmpty, Positive, Text, WorkspacePath
from skilled.plugin.sources import SuiteFile, sources
from skilled_plugins.loaders.eval_yaml.context import Context


def _withheld_copy(name: Any, info: ValidationInfo) -> Tree:
    """It holds answers, so unlike a case's `copy_files` it is never installed with the Skill."""
    if not isinstance(name, str) or not name:
        raise ValueError("should be a path")
    suite = sources(info)
    suite.owned.add(suite.locate(name))
    return suite.copy(name)


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


_Copy = Annotated[Tree, PlainValidator(_withheld_copy, json_schema_input_type=str)]


class CallEntry(Block):
    """A tool call that the work made."""

    name: Text
    args: dict[str, Data] = Field(default_factory=dict)
    result: str = ""
    turn: Positive | None = None


class SampleEntry(Block):
    """One piece of work: what was said, and what was done."""

    name: Text | None = None
    reply: Many[str] = ()
    files: dict[WorkspacePath, MaybeEmpty] = Field(default_factory=dict)
    copy_files: dict[WorkspacePath, _Copy] = Field(default_factory=dict)
    run: Text | None = None
    script_path: SuiteFile | None = None
    tool_calls: Many[Annotated[CallEntry, _short_for("name")]] | None = None
    exit_code: int = 0

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.run and self.script_path:
            raise ValueError("give 'run' or 'script_path', not both")
        if (
            (script := self.script_path)
            and script.data
            and not (script.path.endswith(".sh") or b"#!" in script.data[:5])
        ):
            raise ValueError(f"{script.path} needs a first line such as #!/usr/bin/env python3, to say what runs it")
        turns = max(len(self.reply), 1)
        if late := [call for call in self.tool_calls or () if (call.turn or 0) > turns]:
            raise ValueError(f"{late[0].name} is called in turn {late[0].turn}, which has no reply")
        self._files().require_fit()
        return self

    def _files(self) -> Context:
        return Context.model_construct(copy_files=self.copy_files, files=self.files)

    def as_sample(self, name: str, is_good: bool) -> Sample:
        script = self.script_path.data if self.script_path else (self.run or "").encode()
        calls = (SampleCall(call.name, call.args, call.result, call.turn) for call in self.tool_calls or ())
        return Sample(
            name=f"{name} ({self.name})" if self.name else name,
            is_good=is_good,
            replies=tuple(map(str, self.reply)),
            files=self._files().tree,
            script=script.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"),
            tool_calls=None if self.tool_calls is None else tuple(calls),
            exit_code=self.exit_code,
        )


_Entries = Many[Annotated[SampleEntry, _short_for("reply")]]


class SamplesBlock(Block):
    """Work that must pass the case, and work that must fail it. Only `skilled check` uses it."""

    good: _Entries = ()
    bad: _Entries = ()

    def as_samples(self) -> Iterator[Sample]:
        for kind, entries in (("good", self.good), ("bad", self.bad)):
            for number, entry in enumerate(entries, 1):
                yield entry.as_sample(f"{kind} sample {number}", is_good=kind == "good")
