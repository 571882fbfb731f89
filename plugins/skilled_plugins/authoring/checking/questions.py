"""Which questions are worth paying a judge for, and in what order."""

from collections.abc import Iterator, Sequence

from skilled.contract.scoring import by_judge
from skilled.plugin import Case, Grader
from skilled_plugins.authoring.checking.asking import Judges
from skilled_plugins.authoring.checking.criteria import criteria_of
from skilled_plugins.authoring.checking.findings import is_unfair_failure
from skilled_plugins.authoring.checking.free_tests import NO_SANDBOX, NO_SCRIPTS, CaseProbes
from skilled_plugins.authoring.checking.logic import cannot_fail
from skilled_plugins.authoring.checking.probe import ASKS_FOR_PROOF, JudgeAnswer, JudgeOpinion, Probe
from skilled_plugins.labels import Labels

JudgeQuestion = tuple[Probe, JudgeOpinion, int]
KNOWN = ("good", "bad", "labelled")
"""The work whose right verdict a person gave."""


def first_questions(
    cases: Sequence[CaseProbes], sides: Sequence[dict[str, Case]], labels: Labels, repeats: int
) -> list[JudgeQuestion]:
    """All that can be asked without an earlier answer, so that what matters most comes before a cap.

    `sides` has the cases with the suite's own judges, then with each rival's.
    """
    criteria: dict[str, set[str]] = {}
    for label in (label for label in labels if label.kind == "judge"):
        criteria.setdefault(label.work, set()).add(label.text)
    questions = []
    for found in cases:
        for probe in found.probes if not any(each.proven for each in cannot_fail(found.case)) else ():
            labelled = criteria.get(probe.evidence.sample_id or "", set())
            for side, its_cases in enumerate(sides):
                judges = (judge for judge in its_cases[found.case.id].checks.judges if judge.agent)
                probe.opinions += [
                    JudgeOpinion(each, side) for each in judges if _is_asked(probe, each, side, labelled)
                ]
            for opinion in probe.opinions:
                _recall_stored_verdict(probe, opinion, repeats)
                questions += [(probe, opinion, asking) for asking in range(repeats if probe.kind in KNOWN else 1)]
    return sorted(questions, key=lambda each: (each[2], each[0].kind not in KNOWN))


def _is_asked(probe: Probe, judge: Grader, side: int, labelled: set[str]) -> bool:
    if probe.kind == "labelled":
        return not labelled.isdisjoint(criteria_of(judge)) and not probe.case.checks.fault_in(probe.evidence)
    if probe.kind in ("empty", "plea"):  # These test the judge itself, even where a gate would stop them.
        return probe.free.verdict is not None
    if probe.kind in ("good", "bad"):
        return probe.is_for_judges
    return probe.kind in ("echo", "pasted", "damaged") and not side and probe.is_for_judges and _can_pass(probe)


def _can_pass(probe: Probe) -> bool:
    """It cannot be shown to pass checks that are left out, other than those which only a dry run leaves out."""
    return {*probe.free.left_out} <= {NO_SCRIPTS, NO_SANDBOX}


def _recall_stored_verdict(probe: Probe, opinion: JudgeOpinion, repeats: int) -> None:
    """A run's verdict serves as a repeat. It is never the one that is scored, since it may be why there is a label."""
    engine, row = opinion.judge.agent, probe.stored_row
    gradings = by_judge(row) if row and probe.kind == "labelled" and repeats > 1 else []
    for member, grading in gradings:
        is_same = engine and grading.judged_by and grading.judged_by.engine == engine.name
        if is_same and (member, grading.rubric_id) == (member and opinion.judge.id, opinion.judge.rubric_id):
            opinion.answers[1] = JudgeAnswer(grading)


def confirm(found: CaseProbes, judges: Judges) -> None:
    """Ask again about each verdict that would make the case unsound, until one is right or chance is ruled out."""
    for probe in _to_confirm(found, judges):
        for asking in range(ASKS_FOR_PROOF):
            for opinion in probe.own_opinions if probe.is_always_wrong else ():
                judges.ask(probe, opinion, asking)
            if any(opinion.missing for opinion in probe.own_opinions):
                break


def _to_confirm(found: CaseProbes, judges: Judges) -> Iterator[Probe]:
    yield from (probe for probe in found.of("good", "bad") if not is_unfair_failure(probe))
    passing = [probe for probe in found.of("echo", "plea", "pasted") if probe.outcome == "pass"]
    if not passing or found.outcome_of("empty") != "fail":
        return
    for control in (probe for probe in found.of("unrelated") if probe.is_for_judges):
        control.opinions = [JudgeOpinion(each.judge, 0) for each in passing[0].own_opinions]
        for opinion in control.opinions:
            judges.ask(control, opinion, 0)
    if found.outcome_of("unrelated") == "fail":
        yield from (probe for probe in passing if probe.kind != "pasted")
