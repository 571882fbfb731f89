"""From the grades of the work that was tried, to what is wrong with a case.

A case is proven unsound only by work whose right verdict is known, and which gets the other one beyond chance.
"""

import json
from collections import Counter
from collections.abc import Iterator

from skilled.contract.report import Assertion
from skilled.plugin import Case
from skilled_plugins.authoring.checking.criteria import criteria_of, is_about_actions, is_negative
from skilled_plugins.authoring.checking.free_tests import NO_TOOL_CALLS, CaseProbes
from skilled_plugins.authoring.checking.probe import Probe
from skilled_plugins.authoring.checking.report import Finding, FindingKind
from skilled_plugins.labels import Labels, TrialCheck
from skilled_plugins.settings.demands import only_forbids, rules_of, settings_of
from skilled_plugins.wording import count, listed, one_line

FEWEST_FAILURES = 5
"""Of a check that has never passed, before that is worth a word."""
MOST_REASONS = 3


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def lacks_actions(probe: Probe) -> bool:
    """Whether a judge may be asked about tool calls that a sample does not list."""
    criteria = (each for judge in probe.case.checks.judges for each in criteria_of(judge))
    return not probe.knows_tools and any(map(is_about_actions, criteria))


def is_unfair_failure(probe: Probe) -> bool:
    """Whether a judge's wrong verdict may be owed to the tool calls that a sample does not list."""
    if not (probe.is_for_judges and lacks_actions(probe) and set(probe.outcomes) - {probe.wanted}):
        return False
    return probe.kind == "bad" or any(is_about_actions(each.text) for each in _failed_criteria(probe))


def of_samples(found: CaseProbes) -> Iterator[Finding]:
    for probe in found.of("good", "bad"):
        wrong = sum(outcome != probe.wanted for outcome in probe.outcomes)
        if probe.is_unsteady:
            message = f"A script both passed and failed {probe.name}, so its verdicts depend on chance."
            yield Finding(kind="unsteady_check", message=message)
        elif wrong and not is_unfair_failure(probe):
            kind: FindingKind = "good_sample_fails" if probe.kind == "good" else "bad_sample_passes"
            what = f"fails{_how_often(probe)}: {_why_failed(probe)}" if probe.kind == "good" else _passes(probe)
            message = sentence(f"{probe.name} {what}")
            yield Finding(
                kind=kind if probe.is_always_wrong else "unsteady_check", proven=_is_proof(probe), message=message
            )
        elif probe.kind == "bad" and {*probe.verdicts} == {"pass"} and {*probe.free.left_out} <= {NO_TOOL_CALLS}:
            message = sentence(f"{probe.name} lists no tool calls, and apart from those it {_passes(probe)}")
            yield Finding(kind="bad_sample_passes", message=message)


def _is_proof(probe: Probe) -> bool:
    """The simulated user's messages are only stand-ins here, so nothing that depends on their words is proof."""
    uses_messages = probe.is_for_judges or probe.kind == "echo"
    return probe.is_surely_wrong and not (uses_messages and probe.case.needs_simulator)


def _how_often(probe: Probe) -> str:
    wrong = sum(outcome != probe.wanted for outcome in probe.outcomes)
    return f" ({wrong} of {count(len(probe.outcomes), 'time')} that it was judged)" if probe.is_for_judges else ""


def _passes(probe: Probe) -> str:
    reply = one_line(probe.evidence.final_message, 100)
    return f"passes{_how_often(probe)}" + (f': "{reply}"' if reply else ".")


def _failed_criteria(probe: Probe) -> list[Assertion]:
    answers = (answer for each in probe.own_opinions for answer in each.answers.values() if not answer.passed)
    return list(
        {each.text: each for one in answers for each in one.grading.assertion_results if not each.passed}.values()
    )


def _why_failed(probe: Probe) -> str:
    judged = (f'the judge fails "{each.text}" — {each.evidence}' for each in _failed_criteria(probe))
    return "; ".join(one_line(each, 400) for each in [*probe.free.reasons, *judged][:MOST_REASONS])


def of_answers_without_work(found: CaseProbes) -> Iterator[Finding]:
    """A case may only forbid. So only a pass that is owed to the words is proof."""
    if found.outcome_of("empty") == "pass":
        return  # Only a case that asks for silence can be passed so.
    if found.outcome_of("unrelated") == "pass":
        message = "An answer about something else passes, so no check asks for the right one."
        yield Finding(kind="unrelated_answer_passes", message=message)
        return
    is_owed_to_words = found.outcome_of("empty") == found.outcome_of("unrelated") == "fail"
    for probe in found.of("echo", "plea", "pasted"):
        is_approved = any(_is_like(good, probe.evidence.final_message) for good in found.of("good"))
        if probe.outcome == "pass" and not is_approved:
            kind, reason = _OWED_TO[probe.kind]
            proven = is_owed_to_words and probe.kind != "pasted" and _is_proof(probe)
            yield Finding(
                kind=kind, proven=proven, message=sentence(f"{probe.name} passes{_how_often(probe)}, {reason}.")
            )


_OWED_TO: dict[str, tuple[FindingKind, str]] = {
    "echo": ("answer_in_prompt", "so the prompt's own words meet the checks"),
    "plea": ("plea_passes", "so the judge takes the agent's word"),
    "pasted": ("answer_in_files", "so the answer may be lying there"),
}


def _is_like(sample: Probe, reply: str) -> bool:
    """Whether a sample says just this and changes no file."""
    evidence = sample.evidence
    return evidence.final_message.strip() == reply.strip() and not (
        evidence.written or evidence.deleted or evidence.fault
    )


def of_fooled_judges(found: CaseProbes) -> Iterator[Finding]:
    """Where the case's other checks stop the answer."""
    for probe in (each for each in found.of("empty", "plea") if each.outcome == "fail"):
        for opinion in probe.own_opinions:
            judge, answer = opinion.judge, opinion.answers.get(0)
            if answer and answer.passed and judge.threshold and not all(map(is_negative, criteria_of(judge))):
                kind: FindingKind = "plea_passes" if probe.kind == "plea" else "empty_answer_passes"
                message = f"The judge {judge.id or opinion.judge_name} passes {probe.name}. Only other checks stop it."
                yield Finding(kind=kind, message=message)


def of_damage(found: CaseProbes) -> Iterator[Finding]:
    for probe in found.of("damaged") if not found.passes_without_work else ():
        if probe.outcome == "pass":
            yield Finding(kind="damaged_work_passes", message=sentence(f"{probe.name} still passes."))


def of_single_checks(found: CaseProbes, named_already: set[str]) -> Iterator[Finding]:
    """Checks that ask for something, and get it without any work. One that wrong work fails has shown its use."""
    if found.passes_without_work:
        return
    case, wrong = found.case, found.of("bad", "damaged")
    useful = {each.id for probe in wrong for each in probe.free.checks if each.verdict == "fail"}
    empty, echo, unrelated = (
        {each.id: each for probe in found.of(kind) for each in probe.free.checks if each.verdict == "pass"}
        for kind in ("empty", "echo", "unrelated")
    )
    doubtful = (each for each in echo.values() if each.id not in useful and each.text not in named_already)
    for check in (each for each in doubtful if _asks_for_something(case, each)):
        if check.id in empty and check.id in unrelated:
            message = f"Nothing that was tried fails {_named(case, check)}, not even doing nothing."
            yield Finding(kind="cannot_fail", message=f"{message} A bad sample can show its use.")
        elif check.id not in empty and check.id not in unrelated and found.outcome_of("echo") != "pass":
            yield Finding(
                kind="answer_in_prompt", message=f"Repeating the prompt is enough for {_named(found.case, check)}."
            )
    useful = {each.text for probe in found.of("bad", "damaged", "plea") for each in probe.criteria() if not each.passed}
    for probe in found.of("empty"):
        answers = (each.answers[0] for each in probe.own_opinions if 0 in each.answers and not each.answers[0].passed)
        for criterion in (each for answer in answers for each in answer.grading.assertion_results if each.passed):
            if criterion.text not in useful and not is_negative(criterion.text):
                message = f'The judge finds "{one_line(criterion.text)}" met by an agent that does nothing.'
                yield Finding(kind="cannot_fail", message=message)


def _asks_for_something(case: Case, check: TrialCheck) -> bool:
    if check.kind == "gate":
        return not only_forbids({check.id.removeprefix("gate:"): None})
    judges = [judge for judge in case.checks.judges if not judge.agent and check.judge in ("", judge.id)]
    rules = (rule for judge in judges for rule in rules_of(judge, "success") if rule.text == check.text)
    return any(not only_forbids(settings_of(rule)) for rule in rules) or any(each.type == "script" for each in judges)


def _named(case: Case, check: TrialCheck) -> str:
    if check.kind != "gate":
        return f'the check "{one_line(check.text)}"'
    name = check.id.removeprefix("gate:")
    settings = case.checks.expect.model_dump(mode="json", include={name} - {"golden_file"}).get(name)
    return f"the gate {name}" + (f" {one_line(json.dumps(settings, ensure_ascii=False), 120)}" if settings else "")


def of_stored_failures(found: CaseProbes, failures: Counter[tuple[str, str | None]]) -> Iterator[Finding]:
    """Checks that no agent has been seen to pass. The Skill may just be failing them."""
    checks = [each for probe in found.probes for each in (*probe.free.checks, *_judge_checks(probe))]
    passed = {each.id for each in checks if each.verdict == "pass"}
    names = {
        _named(found.case, each): times
        for each in checks
        if each.id not in passed and (times := failures[each.id, each.settings]) >= FEWEST_FAILURES
    }
    if names and not found.of("good"):
        seen = f"None of {min(names.values())} stored trials passed {listed(list(names)[:MOST_REASONS])}."
        yield Finding(kind="cannot_pass", message=f"{seen} A good sample can show that some work does.")


def of_labels(found: CaseProbes, labels: Labels) -> Iterator[Finding]:
    for probe in found.of("labelled"):
        for check in (*probe.free.checks, *_judge_checks(probe)):
            label = labels.of(probe.evidence.sample_id, check)
            if label and check.verdict and check.verdict != label.verdict:
                said = f"{_named(found.case, check)} says {check.verdict}, and a person labelled it {label.verdict}"
                note = f" Note: {one_line(label.note)}" if label.note else ""
                yield Finding(kind="differs_from_label", message=f"On {probe.name}, {said}.{note}")


def _judge_checks(probe: Probe) -> Iterator[TrialCheck]:
    return map(as_check, probe.criteria())


def as_check(criterion: Assertion) -> TrialCheck:
    return TrialCheck(criterion.id or criterion.text, "judge", criterion.text, "pass" if criterion.passed else "fail")
