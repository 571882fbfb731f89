"""What to run and how: the one request behind the commands, the Python API and the MCP server."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from skilled.errors import InvalidInput, Problem, SkilledError, did_you_mean
from skilled.plugin.block import Many, Text
from skilled.plugin.documents import dotted, explain
from skilled.plugin.parallelism import Parallelism


def _one_or_several(value: Any) -> Any:
    if not (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)):
        return value
    names = tuple(dict.fromkeys(value))
    return names if len(names) > 1 else next(iter(names), None)


Names = Annotated[str | tuple[str, ...] | None, BeforeValidator(_one_or_several)]
_Positive = Annotated[float, Field(gt=0)]


class _InvalidField(SkilledError, ValueError):
    """pydantic also calls `__init__` for a request inside a stored record, and adds the place only to a ValueError."""


class _Fields(BaseModel):
    """Checked fields. A wrong value raises `SkilledError`, as does an unknown field: a mistyped cap costs money."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = dotted(error["loc"][:1])
            if error["type"] == "extra_forbidden":
                hint = did_you_mean(name, type(self).model_fields)
                raise _InvalidField(f"{type(self).__name__} has no field '{name}'. {hint}") from None
            raise _InvalidField(f"{name}: {explain(error)}" if name else explain(error)) from None

    def replace(self, **fields: Any) -> Self:
        """A copy with some fields changed, checked like a new one."""
        return type(self)(**dict(self) | fields)


class Overrides(_Fields):
    """What to measure, laid over the suite."""

    engine: Names = Field(None, description="The agent to run. Several make a matrix.")
    model: Names = Field(None, description="The agent's model, which never changes the judge. Several make a matrix.")
    provider: str | None = Field(None, description="The model's provider.")
    effort: str | None = Field(None, description="How hard the model reasons. By default, as in the user's own CLI.")
    engine_kwargs: dict[str, str] = Field(default_factory=dict, description="Settings of the engine.")
    judge_engine: str | None = Field(None, description="The engine of every agent judge, in place of the suite's.")
    judge_model: str | None = Field(None, description="The model of every agent judge, in place of the suite's.")
    sandbox: str | None = Field(None, description="Where trials run.")
    image: str | None = Field(None, description="The sandbox's container image.")
    sandbox_kwargs: dict[str, str] = Field(default_factory=dict, description="Settings of the sandbox.")
    parallelism: Parallelism | None = Field(
        None,
        description="How many trials run at once, or auto for as many as the provider and the machine allow. "
        "By default as in the suite, or else auto where trials cannot disturb each other, and 1 elsewhere.",
    )
    baseline: bool | None = Field(None, description="Also run each case without the Skill.")
    include: Many[str] = Field((), description="Run only the cases whose ids match one of these globs.")
    exclude: Many[str] = Field((), description="Leave out the cases whose ids match one of these globs.")
    tags: Many[Text] = Field((), description="Run only the cases that have one of these tags.")

    @field_validator("model", "provider", "judge_model")
    @classmethod
    def _names_no_variable(cls, value: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        """It would be filled in like a suite's setting, and whoever gave it could then read the host's variable."""
        if any("${" in text for text in (value if isinstance(value, tuple) else [value or ""])):
            raise ValueError("should be the value itself. Only a suite may refer to a variable as ${NAME}")
        return value

    @property
    def overrides(self) -> "Overrides":
        """These fields alone, of a request that has more."""
        return Overrides(**{name: getattr(self, name) for name in Overrides.model_fields})

    def each_agent(self) -> list["Overrides"]:
        """The same overrides for each combination of one engine and one model."""
        engines, models = (names if isinstance(names, tuple) else (names,) for names in (self.engine, self.model))
        return [self.overrides.replace(engine=engine, model=model) for engine in engines for model in models]

    def over(self, stored: "Overrides") -> Self:
        """A copy with a stored run's overrides where none is given anew. A judge's model goes with its engine."""
        kept = dict(stored) | self.overrides.model_dump(exclude_defaults=True)
        if self.judge_engine not in (None, stored.judge_engine):
            kept["judge_model"] = self.judge_model
        kept["engine_kwargs"] = stored.engine_kwargs | self.engine_kwargs
        is_same_sandbox = self.sandbox in (None, stored.sandbox)
        kept["sandbox_kwargs"] = (stored.sandbox_kwargs if is_same_sandbox else {}) | self.sandbox_kwargs
        return self.replace(**kept)

    @property
    def has_filter(self) -> bool:
        """Whether it may leave some cases out."""
        return bool(self.include or self.exclude or self.tags)

    def selects(self, case_id: str, tags: Iterable[str] | None = None) -> bool:
        """Whether `include` and `exclude` let a case run, and `tags` too if the case's are given."""
        if self.tags and tags is not None and not self.tags_among(tags):
            return False
        return (not self.include or _matches(case_id, self.include)) and not _matches(case_id, self.exclude)

    def narrowed_to(self, cases: Iterable[tuple[str, Sequence[str], str]]) -> Self | None:
        """For one suite of several, from its `CaseSummary`s: the filters that match in it. None if no case is left."""
        tags = {case_id: own for case_id, own, _ in cases}
        if not any(self.selects(*case) for case in tags.items()):
            return None
        known = self.tags_among(tag for own in tags.values() for tag in own)
        return self.replace(include=self.include_among(tags), tags=known)

    def require_matches(self, cases: Sequence[tuple[str, Sequence[str], str]]) -> None:
        """Refuse a filter that matches none of the `CaseSummary`s of all the suites."""
        matched = {*self.include_among({case_id for case_id, _, _ in cases})}
        if unmatched := [each for each in self.include if each not in matched]:
            raise SkilledError(f"--include-case-name: no case in any suite matches '{unmatched[0]}'")
        if unknown := self.unknown_tags(tag for _, tags, _ in cases for tag in tags):
            raise InvalidInput(unknown)

    def include_among(self, ids: Collection[str]) -> list[str]:
        """Those of `include` that match one of these ids."""
        return [each for each in self.include if each in ids or any(fnmatchcase(case_id, each) for case_id in ids)]

    def tags_among(self, known: Iterable[str]) -> list[str]:
        """Those of `tags` that are among some others, letter case aside."""
        folded = {tag.casefold() for tag in known}
        return [tag for tag in self.tags if tag.casefold() in folded]

    def unknown_tags(self, known: Iterable[str]) -> list[Problem]:
        """A problem for each of `tags` that no case has. A mistyped one would silently run fewer cases."""
        found = self.tags_among(tags := set(known))
        hints = {tag: did_you_mean(tag, tags) if tags else "None has any." for tag in self.tags if tag not in found}
        return [Problem("--tag", None, f"no case has the tag '{tag}'. {hint[:300]}") for tag, hint in hints.items()]


def _matches(case_id: str, patterns: tuple[str, ...]) -> bool:
    return case_id in patterns or any(fnmatchcase(case_id, pattern) for pattern in _globs(patterns))


@lru_cache(maxsize=8)
def _globs(patterns: tuple[str, ...]) -> list[str]:
    """`failed` can make a filter of thousands of plain ids."""
    return [pattern for pattern in patterns if not {*pattern}.isdisjoint("*?[")]


class Options(_Fields):
    """How to carry out a run, apart from what it measures."""

    output_dir: Path | None = Field(
        None,
        description="Where results go. By default `<skill>-workspace` beside the Skill, "
        "or `skilled-workspace` in a repository.",
    )
    formats: Many[str] = Field(
        (), description="The report formats to write. By default those of the suite, or else json."
    )
    resume: bool = Field(
        False,
        description="Continue the newest unfinished run in `output_dir`, or the run of that iteration's folder.",
    )
    max_trials: int | None = Field(
        None, ge=1, description="Stop after this many trials. A resume keeps each cap that is not given anew."
    )
    max_cost: _Positive | None = Field(None, description="Stop before spending more US dollars than this.")
    drop_caps: bool = Field(False, description="On a resume, keep only the caps that are given again.")
    keep_workspaces: bool = Field(False, description="Keep each whole workspace in its outputs folder.")
    executor: str | None = Field(None, description="Which machines run the trials. By default, this one.")
    executor_kwargs: dict[str, str] = Field(default_factory=dict, description="Settings of the executor.")
    event_log: Path | None = Field(None, description="A file to which events are written as JSON lines.")
    env_file: Path | None = Field(
        None, description="A file of NAME=value lines, such as keys, to set for this run. A resume needs it again."
    )
    verbose: bool = Field(False, description="Have observers say more, and the text report give the methods.")


class Request(Overrides, Options):
    """All that can be asked of a run. A field that has the name of an installed plan chooses that plan."""

    path: Path | None = Field(
        None,
        description="A suite's file, a Skill's folder, or a repository or other folder of Skills. "
        "By default the current folder, or that of a stored run.",
    )
    paths: Many[Path] = Field((), description="Several such paths, to run as one, in place of `path`.")
    loader: str | None = Field(None, description="The suite's format. By default, whichever recognises the path.")
    iterations: int | None = Field(None, ge=1, le=1000, description="Run everything this many times.")
    failed: bool = Field(False, description="Run only the cases that did not pass in the suite's newest run.")
    against: Text | None = Field(
        None,
        description="Test for a change from the earlier Skill in this folder or git revision. Takes repeats.",
    )
    bisect: bool = Field(False, description="With `against`: go on from a regression to the edit that caused it.")
    reuse_baseline: bool = Field(False, description="Take baseline trials from earlier runs where nothing changed.")
    reuse_days: _Positive | None = Field(None, description="The age of the oldest trial to reuse. By default 7.")
    reuse_from: Many[Path] = Field((), description="More output folders to reuse trials from, besides the run's own.")
    regrade: Path | None = Field(
        None, description="Grade the trials in this iteration's folder again, without calling the agent."
    )
    plan: str | None = Field(None, description="Another installed plan, to choose the trials.")
    plan_kwargs: dict[str, JsonValue] = Field(default_factory=dict, description="Settings of that plan.")

    @property
    def named_paths(self) -> tuple[Path, ...]:
        """`path` or `paths`, whichever was given."""
        return (self.path,) if self.path else self.paths

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (log := self.event_log) and log.suffix in (".yaml", ".yml", ".md") and log.is_file():
            raise ValueError(f"--event-log would overwrite {log}")
        if self.event_log and self.env_file and self.event_log.resolve() == self.env_file.resolve():
            raise ValueError(f"--event-log would overwrite {self.env_file}")
        if self.path and self.paths:
            raise ValueError("give either path or paths")
        if self.drop_caps and not self.resume:
            raise ValueError("--drop-caps needs --resume")
        if self.bisect and not (self.against or self.resume):
            raise ValueError("--bisect needs --against")
        if self.reuse_days and not self.reuse_baseline:
            raise ValueError("--reuse-days needs --reuse-baseline")
        if self.reuse_from and not (self.reuse_baseline or self.resume or self.failed):
            raise ValueError("--reuse-from needs --reuse-baseline")
        if self.failed and self.regrade:
            raise ValueError("a regrade is of all of a run's trials, so it cannot be combined with --failed")
        return self
