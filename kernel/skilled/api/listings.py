"""Validating or listing every suite of a repository. A broken one does not stop the others."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skilled.api.notices import network_notice
from skilled.api.suites import list_cases, validate_suite
from skilled.contract.evidence import as_fault
from skilled.errors import InvalidInput, Problem
from skilled.plugin.loader import CaseSummary
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.request import Overrides


class SuiteListing(NamedTuple):
    """What was read of one Skill's suite. For a Skill that has none, `found.suite` is None."""

    found: FoundSkill
    cases: tuple[CaseSummary, ...] = ()
    warnings: tuple[Problem, ...] = ()
    error: str | None = None
    """Why the suite is broken."""
    network: str | None = None
    """Its `network_notice`, if it was validated."""


def validate_repository(
    repository: Repository,
    strict: bool = False,
    *,
    loader: str | None = None,
    within: Path | None = None,
    run_git: bool = True,
) -> Iterator[SuiteListing]:
    """`validate_suite` for each Skill that `find_repository` found."""

    def read(found: FoundSkill) -> SuiteListing:
        suite = validate_suite(
            found.suite, strict, loader=loader, within=within, run_git=run_git, repository=repository
        )
        cases = tuple(CaseSummary(case.id, case.tags, case.title) for case in suite.cases)
        return SuiteListing(found, cases, suite.warnings, network=network_notice(suite))

    return _each(repository, read)


def list_repository_cases(
    repository: Repository, *, loader: str | None = None, within: Path | None = None, tags: Sequence[str] = ()
) -> Iterator[SuiteListing]:
    """`list_cases` for each Skill that `find_repository` found. It is enough that one suite has each of `tags`."""

    def read(found: FoundSkill) -> SuiteListing:
        return SuiteListing(found, tuple(list_cases(found.suite, loader, within=within, repository=repository)))

    return _tagged(list(_each(repository, read)), Overrides(tags=tags)) if tags else _each(repository, read)


def _tagged(listings: list[SuiteListing], asked: Overrides) -> Iterator[SuiteListing]:
    unknown = asked.unknown_tags(tag for listing in listings for case in listing.cases for tag in case.tags)
    if unknown and not any(listing.error for listing in listings):
        raise InvalidInput(unknown)
    for listing in listings:
        cases = tuple(case for case in listing.cases if asked.selects(case.id, case.tags))
        yield from [listing._replace(cases=cases)] if cases or listing.error else ()


def _each(repository: Repository, read: Callable[[FoundSkill], SuiteListing]) -> Iterator[SuiteListing]:
    for found in repository.skills:
        try:
            listing = read(found) if found.suite else SuiteListing(found)
        except Exception as error:  # A plugin's fault in one suite must not stop the others either.
            listing = SuiteListing(found, error=as_fault(error).message)
        yield listing
