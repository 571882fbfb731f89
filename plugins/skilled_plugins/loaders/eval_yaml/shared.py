"""skilled.yaml: the settings that all the suites of a repository share, laid under each suite's own."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from skilled.errors import InvalidInput, Problem
from skilled.plugin import Expect, LoadOptions
from skilled.plugin.documents import Document, Place, texts_in
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.layout import read_mapping
from skilled_plugins.loaders.eval_yaml.overrides import SANDBOXES_OWN
from skilled_plugins.loaders.eval_yaml.schema import EvalFile, McpBlock, SuiteJudges
from skilled_plugins.loaders.eval_yaml.unknown_keys import remove_unknown_keys
from skilled_plugins.settings.fields import engine_plugin_keys, gives_defaults
from skilled_plugins.settings.judges import SuiteSources

_Keys = tuple[str | int, ...]
_OF_ONE_SUITE: tuple[_Keys, ...] = (("skills",), ("cases", "files"))
_EXPECT, _CONTEXT = ("cases", "defaults", "expect"), ("cases", "defaults", "context")
_READ_APART: tuple[_Keys, ...] = (("judge",), ("judges",), ("mcp",), _EXPECT, _CONTEXT)
"""These name files, so they are read where they are written and joined with the suite's afterwards."""
_TAKEN_WHOLE: tuple[_Keys, ...] = (("user_simulator",), ("optimizer",), ("cases", "retry_policy"))


class _Blocks(NamedTuple):
    """The blocks that mean the same for every suite, and the files that they name."""

    mcp: McpBlock
    expect: Expect
    context: Context
    owned: set[Path]


@dataclass
class _Merged(Document):
    """A suite's file with the shared settings in its data. A problem is reported where its value is written."""

    shared: Document | None = None
    inherited: set[_Keys] = field(default_factory=set)

    def problem(self, place: Place, message: str) -> Problem:
        is_inherited = any(tuple(place[:length]) in self.inherited for length in range(1, len(place) + 1))
        if self.shared and is_inherited and tuple(place[:2]) not in _OF_ONE_SUITE:
            return self.shared.problem(place, message)
        return super().problem(place, message)


@dataclass
class SharedSettings:
    """A skilled.yaml that has been read. The suites of a repository use the same one."""

    document: Document
    warnings: list[Problem]
    _blocks: _Blocks | None = None
    _judges: tuple[SuiteJudges, set[Path]] | None = None

    @classmethod
    def read(cls, file: Path, options: LoadOptions) -> "SharedSettings":
        """Raises `InvalidInput`."""
        return options.once(("shared settings", file), lambda: cls._read(file))

    @classmethod
    def _read(cls, file: Path) -> "SharedSettings":
        document = read_mapping(file)
        errors, warnings = remove_unknown_keys(document, EvalFile)
        misplaced = (keys for keys in _OF_ONE_SUITE if _at(document.data, keys) is not None)
        errors += (
            document.problem(keys, "differs from suite to suite, so it belongs in eval.yaml") for keys in misplaced
        )
        if errors:
            raise InvalidInput(errors)
        return cls(document, warnings)

    @property
    def must_contain_any(self) -> tuple[str, ...]:
        """That of its default gates, once a suite has been completed."""
        return self._blocks.expect.must_contain_any if self._blocks else ()

    def text(self, *keys: str) -> str | None:
        """A setting that is text."""
        return value if isinstance(value := _at(self.document.data, keys), str) else None

    def lifted_policy(self, own: Document) -> list[Problem]:
        """A warning if the suite opens a network that these settings limit. It may be a stranger's."""
        place = "environment", "network_policy"
        if _at(own.data, place) != "allow_all" or not _differs(self.document.data, own.data, *place):
            return []
        return [own.problem(place, f"opens the whole network, which {self.document.path.name} limits")]

    def under(self, own: Document, sources: SuiteSources) -> Document:
        """The suite's file with what it inherits. It tells `sources` what the judges inherit, and which paths."""
        shared = _without(deepcopy(self.document.data), _READ_APART)
        is_another_engine = _fit_to(shared, own.data)
        merged = _Merged(own.path, None, own.source, self.document)
        merged.data = _merge(shared, own.data, (), merged.inherited)
        judges = self._judge_blocks(is_another_engine)
        sources.judges.shared = judges
        if gives_defaults(judges.get("judge")):
            sources.judges.defaults = judges["judge"]
        used = [sources.judges.defaults, *(_at(merged.data, keys) for keys in merged.inherited)]
        sources.inherit(self.document.path, texts_in(used))
        sources.owned |= {self.document.path, self.document.path.resolve()}
        if _at(own.data, (*_CONTEXT, "git")) is None and _at(self.document.data, (*_CONTEXT, "git")) is not None:
            merged.inherited.add((*_CONTEXT, "git"))
        return merged

    def _judge_blocks(self, is_another_engine: bool) -> dict[str, Any]:
        """A judge that names only a model keeps the engine that the model was named for."""
        data = self.document.data
        blocks = deepcopy({key: data[key] for key in ("judge", "judges") if data.get(key) is not None})
        members = blocks["judges"] if isinstance(blocks.get("judges"), list) else []
        for judge in (blocks.get("judge"), *members) if is_another_engine else ():
            if isinstance(judge, dict) and judge.get("model") and not judge.get("engine"):
                judge["engine"] = deepcopy(data["engine"])
        return blocks

    def completing(self, settings: EvalFile | None, sources: SuiteSources, has_judge: bool) -> EvalFile | None:
        """The settings with the blocks that were read apart. Raises `InvalidInput` for a fault in those."""
        mcp, expect, context, owned = self._read_blocks(sources)
        judges, of_judges = self._read_judges(sources)
        sources.owned |= owned | of_judges
        if not settings:
            return None
        servers = {server.name: server for server in (*mcp.servers, *settings.mcp.servers)}
        own = settings.cases.defaults
        defaults = own.model_copy(update={"expect": own.expect.over(expect), "context": own.context.over(context)})
        update = {
            "mcp": mcp.model_copy(update={"servers": tuple(servers.values())}),
            "cases": settings.cases.model_copy(update={"defaults": defaults}),
        }
        return settings.model_copy(update=update | ({} if has_judge else dict(judges)))

    def _sources(self, suites: SuiteSources) -> SuiteSources:
        judges = replace(suites.judges, defaults={})
        file = self.document.path
        return SuiteSources(file.parent, suites.within, run_files=suites.run_files, judges=judges, holder=file.name)

    def _read_blocks(self, suites: SuiteSources) -> _Blocks:
        if not self._blocks:
            sources, blocks, problems = self._sources(suites), list[Any](), list[Problem]()
            for model, keys in ((McpBlock, ("mcp",)), (Expect, _EXPECT), (Context, _CONTEXT)):
                try:
                    is_absent = _at(self.document.data, keys) is None
                    blocks.append(model() if is_absent else self.document.read(model, sources, keys))
                except InvalidInput as invalid:
                    problems += invalid.problems
            if problems:
                raise InvalidInput(problems)
            self._blocks = _Blocks(blocks[0], blocks[1], blocks[2], sources.owned)
        return self._blocks

    def _read_judges(self, suites: SuiteSources) -> tuple[SuiteJudges, set[Path]]:
        """Those that ask a model are read for each suite, since they may take its engine."""
        if self._judges:
            return self._judges
        sources = self._sources(suites)
        judges = replace(self.document, data=suites.judges.shared).read(SuiteJudges, sources)
        graders = filter(None, (judges.judge, *(judges.judges or ())))
        if suites.judges.default_engine and not (sources.judges.defaults or any(each.agent for each in graders)):
            self._judges = judges, sources.owned
        return judges, sources.owned


def _fit_to(shared: dict[str, Any], own: dict[str, Any]) -> bool:
    """Drop the shared settings of a plugin or a provider that the suite replaces. True if that is the engine."""
    if _differs(shared, own, "environment", "type"):
        _without(shared, tuple(("environment", key) for key in SANDBOXES_OWN))
    engines = [data.get("engine") for data in (shared, own)]
    if not (isinstance(engines[0], dict) and isinstance(engines[1], dict)):
        return False
    if engine_plugin_keys(engines[1]) or _differs(shared, own, "engine", "name"):
        replaced = shared.pop("engine")
        return bool(replaced.get("name") or engine_plugin_keys(replaced))
    for data in (shared, own):
        if isinstance(model := data["engine"].get("model"), str):
            data["engine"] = data["engine"] | {"model": {"name": model}}
    for key in ("provider", "base_url"):
        if _at(own, ("engine", "model", key)) not in (None, _at(shared, ("engine", "model", key))):
            shared["engine"].pop("model", None)
    return False


def _differs(shared: Any, own: Any, *keys: str) -> bool:
    theirs, ours = _at(shared, keys), _at(own, keys)
    return theirs is not None and ours is not None and theirs != ours


def _merge(shared: Any, own: Any, place: _Keys, inherited: set[_Keys]) -> Any:
    if own is None:
        inherited.add(place)
        return shared
    if not (isinstance(shared, dict) and isinstance(own, dict)) or place in _TAKEN_WHOLE:
        return own
    if place == ("environment", "env"):  # There, a key with no value sets its variable to nothing.
        inherited.update((*place, key) for key in shared.keys() - own.keys())
        return shared | own
    return own | {key: _merge(value, own.get(key), (*place, key), inherited) for key, value in shared.items()}


def _at(data: Any, keys: _Keys) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _without(data: dict[str, Any], places: tuple[_Keys, ...]) -> dict[str, Any]:
    for *above, key in places:
        if isinstance(block := _at(data, tuple(above)), dict):
            block.pop(key, None)
    return data
