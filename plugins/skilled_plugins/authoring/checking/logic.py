"""What follows from a case's settings alone: checks that contradict each other, and checks that nothing can fail."""

from collections.abc import Iterator, Sequence
from typing import Any

from skilled.contract.identity import digest
from skilled.contract.text_checks import contains, quoted
from skilled.plugin import Case, Grader
from skilled_plugins.authoring.checking.report import Finding
from skilled_plugins.settings.demands import Demands, matches_all_that_holds, rules_of, settings_of
from skilled_plugins.wording import count


def cannot_pass(case: Case) -> Iterator[Finding]:
    for reason in dict.fromkeys([*_of_demands(case), *_of_rules(case), *_of_turns(case)]):
        yield Finding(kind="cannot_pass", proven=True, message=f"No work can pass: {reason}.")


def _of_demands(case: Case) -> Iterator[str]:
    demands = Demands.of(case)
    yield from (
        f"the reply must not match /{pattern}/, which matches any text"
        for pattern in demands.forbidden_patterns
        if matches_all_that_holds(pattern, "")
    )
    for options in demands.texts:
        if all(bans := [_ban_on(text, demands) for text in options]):
            yield f"the reply must contain {'one of ' * (len(options) > 1)}{quoted(options)}, and must not {bans[0]}"
    yield from (f"{path} must both exist and not exist" for path in demands.paths if path in demands.forbidden_paths)
    if golden := case.checks.expect.golden_file:
        text = golden.data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
        same = f"the reply must be the same as {golden.path}"
        if ban := _ban_on(text, demands, in_one_line=True):
            yield f"{same}, and must not {ban}"
        for options in demands.texts:
            if not any(contains(text, word) for each in options for word in each.split() or [""]):
                yield f"{same}, which does not contain {quoted(options)}"


def _ban_on(text: str, demands: Demands, in_one_line: bool = False) -> str | None:
    """What forbids every reply that holds a text. With `in_one_line`, however its lines end."""
    for part in text.split("\n") if in_one_line else [text]:
        for word in demands.forbidden_texts:
            if contains(part, word) and not word.isspace():
                return f"contain {quoted([word])}"
        for pattern in demands.forbidden_patterns:
            if matches_all_that_holds(pattern, part) and not matches_all_that_holds(pattern, ""):
                return f"match /{pattern}/"
    return None


def _of_rules(case: Case) -> Iterator[str]:
    forbidden = {rule.identity for judge in case.checks.judges for rule in rules_of(judge, "failure")}
    for rule in (rule for judge in case.checks.judges for rule in rules_of(judge, "success")):
        if rule.identity in forbidden:
            yield f'"{rule.text}" is both required and forbidden'
        if any(_contradicts_itself(*each) for each in settings_of(rule).items()):
            yield f'the rule "{rule.text}" contradicts itself'
        if rule.turn > len(case.turns) and not case.is_open_ended:
            yield f'"{rule.text}" is required, and the case has {count(len(case.turns), "turn")}'


def _contradicts_itself(key: str, wanted: Any) -> bool:
    """Of the searches that `Demands` does not compare: whether one forbids what it requires."""
    if key not in ("file_contains", "file_matches", "output_matches", "commands_match"):
        return False
    bans = wanted.get("not", ())

    def is_banned(item: str) -> bool:
        return item in bans or (key == "file_contains" and bool(_ban_on(item, Demands(forbidden_texts=bans))))

    return any(map(is_banned, wanted.get("all", ()))) or ("any" in wanted and all(map(is_banned, wanted["any"])))


def _of_turns(case: Case) -> Iterator[str]:
    for number, turn in enumerate(case.turns, 1):
        if (rule := turn.post_condition) and rule.on_fail == "fail":
            demands = Demands(forbidden_texts=[*rule.must_not_contain])
            for text in rule.must_contain_all:
                if ban := _ban_on(text, demands):
                    yield f"the reply to turn {number} must contain {quoted([text])}, and must not {ban}"


def cannot_fail(case: Case) -> Iterator[Finding]:
    """The case is unsound only if it has no other check."""
    judges, true_rules = case.checks.judges, list(rules_that_always_hold(case))
    idle = {id(judge): why for judge in judges if (why := _why_idle(judge))}
    reasons = [*idle.values(), *(f"any reply makes it true that {text}" for text in true_rules)]

    def can_fail(judge: Grader) -> bool:
        rules = rules_of(judge, "success")
        is_always_met = rules and not rules_of(judge, "failure") and all(rule.text in true_rules for rule in rules)
        return not (id(judge) in idle or is_always_met)

    conditions = (turn.post_condition for turn in case.turns)
    watches_turns = any(turn.capture for turn in case.turns) or any(
        each and each.on_fail == "fail" for each in conditions
    )
    if case.checks.expect.rules or watches_turns or any(map(can_fail, judges)):
        yield from (Finding(kind="cannot_fail", message=f"One check cannot fail: {reason}.") for reason in reasons)
    else:
        message = f"No work can fail: {'; '.join(reasons) or 'the case has no checks'}."
        yield Finding(kind="cannot_fail", proven=True, message=message)


def _why_idle(judge: Grader) -> str | None:
    name = f"the judge {judge.id}" if judge.id else f"its {judge.type} judge"
    return f"{name} checks nothing" if judge.is_empty else None if judge.threshold else f"{name} has a threshold of 0"


def rules_that_always_hold(case: Case) -> Iterator[str]:
    """The text of each required rule whose patterns match any reply."""
    for rule in (rule for judge in case.checks.judges for rule in rules_of(judge, "success")):
        wanted = settings_of(rule).get("output_matches")
        if wanted and wanted.keys() <= {"all", "any"}:
            every, some = ([matches_all_that_holds(each, "") for each in wanted.get(key, ())] for key in ("all", "any"))
            if all(every) and any(some or [True]):
                yield rule.text


def opposed_trigger_tests(cases: Sequence[Case]) -> dict[str, Finding]:
    """By a case's id: that another gives the agent the very same, and wants the opposite."""
    tests = [case for case in cases if case.checks.should_trigger is not None]
    given = {case.id: digest(case.fingerprint | {"limits": ""}) for case in tests}
    by_wish = {(given[case.id], case.checks.should_trigger): case.id for case in tests}
    return {
        case.id: Finding(
            kind="cannot_pass",
            proven=True,
            message=f"The case {other} has the same prompt and files, and expects the opposite. One is wrong.",
        )
        for case in tests
        if (other := by_wish.get((given[case.id], not case.checks.should_trigger)))
    }
