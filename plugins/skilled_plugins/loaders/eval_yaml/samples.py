"""A case's `samples`, as they are written."""

import codecs
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from skilled.contract.sample import Sample, SampleCall
from skilled.contract.tree import Tree, parents
from skilled.plugin import Block
from skilled.plugin.block import Data, Many, MaybeEmpty, Positive, Text, WorkspacePath
from skilled.plugin.sources import sources
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.skills.excluded_files import is_never_installed


def _answers(name: Any, info: ValidationInfo) -> str:
    """A sample's file. In the Skill it would reach the agent, and withholding it would change what is tested."""
    if not isinstance(name, str) or not name:
        raise ValueError("should be a path")
    suite = sources(info)
    path = suite.locate(name)
    if path.is_relative_to(skill := getattr(suite, "skill", None) or suite.root):
        inside = path.relative_to(skill).as_posix()
        if (skill / "SKILL.md").exists() and not any(
            is_never_installed(skill, each) for each in (inside, *parents(inside))
        ):
            raise ValueError(f"'{name}' is part of the Skill, which the agent gets. Keep a sample's files in evals/")
    suite.owned.add(path)
    return name


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _copied(name: Any, info: ValidationInfo) -> Tree:
    return sources(info).copy(_answers(name, info))


def _script(name: Any, info: ValidationInfo) -> bytes:
    script = sources(info).file(_answers(name, info)).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    if script and not (name.endswith(".sh") or script.startswith(b"#!")):
        raise ValueError(f"'{name}' needs a first line such as #!/usr/bin/env python3, to say what runs it")
    return script


_Copy = Annotated[Tree, PlainValidator(_copied, json_schema_input_type=str)]
_Script = Annotated[bytes, PlainValidator(_script, json_schema_input_type=str)]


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
    script_path: _Script | None = None
    tool_calls: Many[Annotated[CallEntry, _short_for("name")]] | None = None
    exit_code: int = 0

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.run and self.script_path:
            raise ValueError("give 'run' or 'script_path', not both")
        turns = max(len(self.reply), 1)
        if late := [call for call in self.tool_calls or () if (call.turn or 0) > turns]:
            raise ValueError(f"{late[0].name} is called in turn {late[0].turn}, which has no reply")
        self._files().require_fit()
        return self

    def _files(self) -> Context:
        return Context.model_construct(copy_files=self.copy_files, files=self.files)

    def as_sample(self, name: str, is_good: bool) -> Sample:
        calls = (SampleCall(call.name, call.args, call.result, call.turn) for call in self.tool_calls or ())
        return Sample(
            name=f"{name} ({self.name})" if self.name else name,
            is_good=is_good,
            replies=tuple(map(str, self.reply)),
            files=self._files().tree,
            script=self.script_path or (self.run or "").encode(),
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
