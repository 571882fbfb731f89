"""Finding and reading suites, through whichever loader knows their format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from skilled.api.discovery import find_repository, find_with_loader
from skilled.errors import InvalidInput, Problem, SkilledError
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.files import StrPath
from skilled.plugin.loader import CaseSummary, Loader, LoadOptions
from skilled.plugin.repository import Repository
from skilled.plugin.request import Overrides
from skilled.plugin.suite import Agent, Suite
from skilled.run.process_variables import loaded_env_files


def find_suite(path: StrPath | None = None, loader: str | None = None, *, within: Path | None = None) -> Path:
    """The suite file that a path means. It need not exist."""
    return find_with_loader(path, loader, within)[1]


def _to_read(path: StrPath | None, loader: str | None, within: Path | None) -> tuple[Loader, Path]:
    """Reports call a Skill by its name, so at the top of a repository that is often typed in place of its folder."""
    if path and not (loader or within or os.path.lexists(path)) and os.path.lexists(".git"):
        from difflib import get_close_matches

        skills = repository.skills if (repository := find_repository([])) else ()
        folders = {name: each.folder for each in skills if each.folder for name in (each.folder.name, each.name)}
        if nearest := get_close_matches(Path(path).name, folders, n=1, cutoff=0.8):
            raise refuse(Path(path), f"does not exist. Did you mean {display_path(folders[nearest[0]])}?")
    return find_with_loader(path, loader, within)


def load_suite(
    path: StrPath | None = None,
    overrides: Overrides | None = None,
    *,
    loader: str | None = None,
    outputs: Iterable[Path] = (),
    within: Path | None = None,
    run_git: bool = True,
    repository: Repository | None = None,
) -> Suite:
    """Read a suite's file, or the one in a Skill's folder. Raises `InvalidInput` with every problem.

    `outputs` are never installed with the Skill. With `within`, no path in the suite may leave that folder.
    Without `run_git` no program is started and `context.git` is left out: such a suite is for checking only.
    """
    reader, file = _to_read(path, loader, within)
    asked = (overrides or Overrides()).overrides
    compares_engines = isinstance(asked.engine, tuple)
    outputs = *outputs, *loaded_env_files()
    options = LoadOptions(outputs, within, run_git, compares_engines=compares_engines, repository=repository)
    # Each agent is checked against the cases like a suite of its own, but only the first one's judges are kept.
    suites, problems = list[Suite](), list[Problem]()
    for each in asked.each_agent():
        chosen = suites[0].overrides if suites else each
        try:
            suite = reader.load(file, chosen.replace(engine=each.engine or chosen.engine, model=each.model), options)
            suites.append(replace(suite, cases=()) if suites else suite)
        except InvalidInput as invalid:
            problems += invalid.problems
    if problems:
        raise InvalidInput(problems)
    first, others = replace(suites[0], repository=repository), suites[1:]
    if asked.tags and not all(asked.tags_among(case.tags) for case in first.cases):
        raise SkilledError(f"--tag: the loader of {display_path(file)} does not choose cases by their tags")
    if not others:
        return first
    return replace(
        first,
        agents=_labelled([agent for suite in suites for agent in suite.agents], asked),
        overrides=first.overrides.replace(engine=asked.engine or first.overrides.engine, model=asked.model),
        warnings=tuple(dict.fromkeys(warning for suite in suites for warning in suite.warnings)),
    )


def _labelled(agents: list[Agent], asked: Overrides) -> tuple[Agent, ...]:
    """A label has the engine, the model or both: whichever varies."""
    varying = [name for name in ("engine", "model") if isinstance(getattr(asked, name), tuple)]
    # The engine's own name, since the one asked for may be an alias.
    named = (each.replace(engine=agent.engine.name) for each, agent in zip(asked.each_agent(), agents, strict=True))
    labels = [" ".join(getattr(each, name) for name in varying) for each in named]
    if len({agent.engine.model_dump_json() for agent in agents}) < len(agents):
        raise SkilledError(f"two of these are the same engine and model: {', '.join(labels)}")
    return tuple(replace(agent, label=label) for agent, label in zip(agents, labels, strict=True))


def validate_suite(
    path: StrPath | None = None,
    strict: bool = False,
    *,
    loader: str | None = None,
    within: Path | None = None,
    run_git: bool = True,
    repository: Repository | None = None,
) -> Suite:
    """Check a suite without needing its agent or sandbox to work here. `strict` makes its warnings errors."""
    reader, file = _to_read(path, loader, within)
    suite = reader.load(file, Overrides(), LoadOptions((), within, run_git, will_run=False, repository=repository))
    has_tools = any(agent.engine.capabilities.has_tools for agent in suite.agents)
    if suite.baseline and has_tools and not suite.environment.isolated:
        message = "benchmark.enabled needs a sandbox that isolates: `run` will ask for --sandbox or --no-baseline"
        suite = replace(suite, warnings=(*suite.warnings, Problem(display_path(suite.path), None, message)))
    if strict and suite.warnings:
        raise InvalidInput(suite.warnings)
    return suite


def list_cases(
    path: StrPath | None = None,
    loader: str | None = None,
    *,
    within: Path | None = None,
    repository: Repository | None = None,
    tags: Sequence[str] = (),
) -> list[CaseSummary]:
    """The id, tags and title of each case, or of each with one of `tags`.

    It needs none of the plugins or fixtures that the suite names.
    """
    (reader, file), asked = _to_read(path, loader, within), Overrides(tags=tags)
    cases = list(reader.list_cases(file, LoadOptions(within=within, repository=repository)))
    if unknown := asked.unknown_tags(tag for case in cases for tag in case.tags):
        raise InvalidInput(unknown)
    return [case for case in cases if asked.selects(case.id, case.tags)]
