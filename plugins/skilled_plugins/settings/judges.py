"""What a block takes from outside itself: where its paths start, and for a judge the engine and the defaults."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from skilled.plugin import Engine
from skilled.plugin.documents import display_path, texts_in
from skilled.plugin.sources import Sources, sources


@dataclass
class JudgeSettings:
    """What the judges of one suite inherit. It is filled in as the suite is read."""

    engine_name: str | None = None
    model_name: str | None = None
    """These two come from the command line, and replace those of every judge."""
    engine_block: Any = None
    """The suite's `engine` before the command line changed the agent. None if that changed nothing."""
    engine_problem: str | None = None
    """Why that block cannot be read. It matters only if a judge needs it."""
    default_engine: Engine | None = None
    """That block once it has been read: the engine of judges that name none. The agent's options never change it."""
    agent: Engine | None = None
    """The engine under test."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """A suite-level `judge` that has no criteria."""
    shared: dict[str, Any] = field(default_factory=dict)
    """The `judge` or `judges` of the shared settings, as they hold for this suite."""

    def with_defaults(self, block: Any) -> Any:
        """A judge's block, laid over the suite's defaults for judges of its type."""
        if not (self.defaults and isinstance(block, dict) and block.get("type") == self.defaults["type"]):
            return block
        defaults = {key: value for key, value in self.defaults.items() if key != "id"}
        if block.get("engine"):  # A model's name means nothing to another engine.
            defaults |= {"engine": None, "model": None}
        if block.get("model"):
            defaults["model"] = None
        return _merged(defaults, block)


def _merged(defaults: Any, own: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: _merged(defaults.get(key), value) for key, value in own.items()}
    return defaults if own is None else own


@dataclass
class SuiteSources(Sources):
    """A suite's files, with what its judges inherit."""

    judges: JudgeSettings = field(default_factory=JudgeSettings)
    other_starts: tuple[Path, ...] = ()
    """For a suite apart from its Skill: where else a path may start. The first is the suite's own folder."""
    skill: Path | None = None
    """What `.` means in such a suite."""
    holder: str | None = None
    """The name of the file that is being read, if it is no suite's own."""
    written: Any = None
    """The data of the file that is being read, less what it inherits."""
    filled: dict[str, Callable[[], str]] = field(default_factory=dict)
    """The texts in it that have a row's values, each with what refuses it if those would lead a path elsewhere."""
    _inherited: dict[str, Path] = field(default_factory=dict)

    def inherit(self, file: Path, texts: Iterable[str]) -> None:
        """Note the texts that come from another file. Any that is a path starts at that file's folder."""
        self._inherited = dict.fromkeys(texts, file)

    def start_of(self, name: str) -> Path:
        name = self.filled[name]() if name in self.filled else name
        if file := self._inherited.get(name):
            if name not in texts_in(self.written):
                return file.parent
            return self._only_start(name, [self.root, file.parent], f"Write it as './{name}' in one of the two files")
        if not self.other_starts or os.path.isabs(name):
            return self.root
        if self.skill and os.path.normpath(name) == ".":
            return self.skill
        return self._only_start(name, [self.root, *self.other_starts], "Put the name of its folder in front")

    def _only_start(self, name: str, starts: list[Path], advice: str) -> Path:
        """The first from which the name leads to something. The first two must not lead to different things."""
        paths = {start: Path(os.path.realpath(start / name)) for start in starts}
        allowed = {start: path for start, path in paths.items() if path.is_relative_to(self.within or "/")}
        found = {start: path for start, path in allowed.items() if os.path.exists(path)}
        if len(both := {found[start] for start in starts[:2] if start in found}) > 1 and name.strip("./"):
            raise ValueError(f"'{name}' could be {' or '.join(sorted(map(display_path, both)))}. {advice}")
        return next(iter(found), self.root)

    def where_paths_start(self, name: str) -> str:
        if (file := self._inherited.get(name)) and name not in texts_in(self.written):
            return f"the folder of {file.name}, {file.parent}"
        if self.holder:
            return f"the folder of {self.holder}, {self.root}"
        return f"the suite's folder, {self.other_starts[0]}" if self.other_starts else super().where_paths_start(name)


def judge_settings(info: ValidationInfo) -> JudgeSettings:
    suite = sources(info)
    return suite.judges if isinstance(suite, SuiteSources) else JudgeSettings()
