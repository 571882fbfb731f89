"""For the goal `trigger`: the Skill's siblings, and their prompts as tests that it must keep quiet on."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

from skilled import api
from skilled.errors import Problem, SkilledError
from skilled.plugin import Case, Checks, Skill, Suite
from skilled.plugin.documents import display_path
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.repository import Repository
from skilled.plugin.skill_md import is_shared_with_others, repository_top
from skilled_plugins.optimization.cases import OF_SIBLING
from skilled_plugins.skills.siblings import folders_matching
from skilled_plugins.wording import count, listed

MOST_SUITES, MOST_PROMPTS = 10, 10
"""Each prompt is a case, and costs trials."""


def among_siblings(suite: Suite, within: Path | None, run_git: bool) -> Suite:
    """A suite that lists no siblings gets the Skills of its repository, or without one, those beside it."""
    if not suite.skill:
        return suite
    if not (suite.repository or suite.agents[0].sibling_globs) and (around := _around(suite.skill.folder, within)):
        suite = api.load_suite(
            suite.path, suite.overrides, outputs=suite.own_paths, within=within, run_git=run_git, repository=around
        )
    siblings, others, unread = _nearest_first(suite), list[tuple[Skill, Suite]](), list[Problem]()
    for sibling, file in islice(_suite_files(siblings, suite.repository, within), MOST_SUITES):
        try:
            others.append((sibling, api.load_suite(file, within=within, run_git=run_git, repository=suite.repository)))
        except SkilledError:
            unread.append(Problem(display_path(file), None, "cannot be read, so its prompts are not tried"))
    in_turn = (case for cases in zip_longest(*(_prompts_of(*each, suite) for each in others)) for case in cases if case)
    borrowed = list({case.prompt: case for case in in_turn}.values())[:MOST_PROMPTS]
    names = listed([*(each.name for each in siblings[:3]), *["others"] * (len(siblings) > 3)])
    notice = f"The tests run among {count(len(siblings), 'other Skill')} ({names})"
    notice += f", with {count(len(borrowed), 'prompt')} of theirs that this one must leave alone." if borrowed else "."
    return replace(
        suite,
        cases=(*suite.cases, *borrowed),
        notices=(*suite.notices, *[notice] * bool(siblings)),
        warnings=(*suite.warnings, *unread),
        own_paths=(*suite.own_paths, *(path for _, other in others for path in other.own_paths)),
    )


def _around(folder: Path, within: Path | None) -> Repository | None:
    if top := repository_top(folder):
        paths = [top if top.is_relative_to(within or top) else within or top]
    else:
        pattern = f"{glob.escape(str(folder.parent))}/*"
        beside = [] if is_shared_with_others(folder.parent) else folders_matching(pattern)
        paths = [each for each in beside if each.is_relative_to(within or each)]
    return api.find_repository(paths, within=within) if paths else None


def _nearest_first(suite: Suite) -> list[Skill]:
    """By the share of words that their descriptions have in common with this one's."""

    def words(skill: Skill) -> set[str]:
        return set(re.findall(r"\w{3,}", Frontmatter(skill.files).description.casefold()))

    def distance(skill: Skill) -> tuple[float, str]:
        theirs = words(skill)
        return -len(ours & theirs) / (len(ours | theirs) or 1), skill.name

    assert suite.skill
    ours, agent = words(suite.skill), suite.agents[0]
    others = {each.name: each for each in (*agent.siblings, *agent.other_skills) if each.name != suite.skill.name}
    return sorted(others.values(), key=distance)


def _suite_files(
    skills: list[Skill], repository: Repository | None, within: Path | None
) -> Iterator[tuple[Skill, Path]]:
    known = {each.folder: each.suite for each in repository.skills} if repository else {}
    for skill in skills:
        with suppress(SkilledError):
            file = known.get(skill.folder) or api.find_suite(skill.folder, within=within)
            yield from [(skill, file)] if file.is_file() else []


def _prompts_of(sibling: Skill, theirs: Suite, ours: Suite) -> Iterator[Case]:
    """A prompt that this suite has already keeps the answer that it has here."""
    own = {case.prompt for case in ours.cases}
    for case in theirs.cases:
        if case.checks.should_trigger and case.prompt not in own and not case.mcp_servers:
            name = f"{sibling.name}+{case.id}"
            yield replace(case, id=name, checks=Checks(should_trigger=False), tags=(OF_SIBLING,))
