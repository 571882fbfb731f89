"""Putting together all that was found of one case."""

from collections.abc import Iterator

from skilled.plugin.documents import display_path
from skilled_plugins.authoring.checking import findings, leaks, logic
from skilled_plugins.authoring.checking.archive import StoredWork
from skilled_plugins.authoring.checking.asking import INTERRUPTED
from skilled_plugins.authoring.checking.criteria import undecidable_criteria
from skilled_plugins.authoring.checking.free_tests import CaseProbes
from skilled_plugins.authoring.checking.options import CheckOptions
from skilled_plugins.authoring.checking.report import CaseCheck, Finding, Soundness, TriedWork
from skilled_plugins.wording import one_line

NO_JUDGES = "Agent judges were not asked."
NO_ACTIONS = (
    "A judge's criteria may be about tool calls, which a sample does not list. Give it 'tool_calls', even if it is []."
)


def case_check(found: CaseProbes, stored: StoredWork, options: CheckOptions, opposed: Finding | None) -> CaseCheck:
    case = found.case
    found_wrong = list({each.message: each for each in (*filter(None, [opposed]), *_findings(found, stored))}.values())
    missing, not_tried = list(dict.fromkeys(_missing(found))), list(dict.fromkeys(_not_tried(found, options)))
    verdicts: dict[Soundness, object] = {
        "unsound": any(each.proven for each in found_wrong),
        "incomplete": missing,
        "suspect": found_wrong,
        "partly_checked": not_tried,
    }
    return CaseCheck(
        id=case.id,
        file=display_path(case.file) if case.file else None,
        verdict=next((verdict for verdict, holds in verdicts.items() if holds), "no_fault_found"),
        is_trigger_test=case.checks.should_trigger is not None,
        good_samples=sum(sample.is_good for sample in case.samples),
        bad_samples=sum(not sample.is_good for sample in case.samples),
        findings=sorted(found_wrong, key=lambda each: not each.proven),
        missing=missing,
        not_tried=not_tried,
        work=[TriedWork(name=probe.name, kind=probe.kind, outcome=probe.outcome) for probe in found.probes],
    )


def _findings(found: CaseProbes, stored: StoredWork) -> Iterator[Finding]:
    case, name = found.case, stored.suite.name
    if case.checks.should_trigger is not None:
        yield from leaks.named_skill(case, name)
        return
    always_met = list(logic.cannot_fail(case))
    yield from (*logic.cannot_pass(case), *always_met, *undecidable_criteria(case, name))
    if any(each.proven for each in always_met):  # All the rest would say the same.
        return
    yield from findings.of_samples(found)
    yield from findings.of_answers_without_work(found)
    yield from findings.of_fooled_judges(found)
    yield from leaks.leaks(case, found.probes)
    yield from findings.of_damage(found)
    yield from findings.of_single_checks(found, set(logic.rules_that_always_hold(case)))
    yield from findings.of_stored_failures(found, stored.always_failed(case))
    yield from findings.of_labels(found, stored.labels)


def _missing(found: CaseProbes) -> Iterator[str]:
    if not found.is_finished:
        yield f"{findings.sentence(INTERRUPTED)}."
        return
    ungraded: dict[str, list[str]] = {}
    for probe in found.probes:
        if probe.free.verdict is None and not probe.stored_row:
            ungraded.setdefault(one_line(probe.free.reasons[0], 1000), []).append(probe.name)
        for reason in filter(None, (each.missing for each in probe.own_opinions)):
            yield f"The judge gave no verdict: {one_line(reason, 1000)}"
    for reason, names in ungraded.items():
        yield findings.sentence(f"{'some work' if names[1:] else names[0]} could not be graded: {reason}")


def _not_tried(found: CaseProbes, options: CheckOptions) -> Iterator[str]:
    yield from found.not_tried
    if not options.calls_judges and any(judge.agent for judge in found.case.checks.judges):
        yield NO_JUDGES
    for probe in found.probes:
        yield from probe.free.left_out if probe.free.verdict == "pass" else ()
        if probe.free.verdict is None and probe.stored_row:
            yield f"Stored work could not be graded again: {one_line(probe.free.reasons[0], 1000)}"
        if probe.kind in ("good", "bad") and findings.is_unfair_failure(probe):
            yield NO_ACTIONS
