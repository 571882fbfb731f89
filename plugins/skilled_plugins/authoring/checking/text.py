"""A check's report in plain words."""

from collections import Counter
from collections.abc import Callable, Iterator

from skilled_plugins.authoring.checking.agreement import MARGIN
from skilled_plugins.authoring.checking.probe import ASKS_FOR_PROOF
from skilled_plugins.authoring.checking.report import CaseCheck, CheckReport, JudgeCheck, JudgeComparison, VerdictRate
from skilled_plugins.wording import Spending, chance, count, listed, money, percent, points

MOST_NAMED = 4


def answer(report: CheckReport) -> str:
    """The outcome in a sentence or two."""
    if report.dry_run:
        return _preview(report)
    verdicts, broken = Counter(case.verdict for case in report.cases), sum(bool(each.error) for each in report.suites)
    unsound, cases = verdicts["unsound"], count(verdicts.total(), "case")
    none = f"none of {cases} is" if verdicts.total() > 1 else "no case is"
    if unsound:
        whose = "its" if unsound == 1 else "their"
        first = f"{unsound:,} of {cases} {_is(unsound)} unsound, so {whose} results cannot be trusted."
    elif verdicts["incomplete"] or broken or report.exit_code:
        first = f"The check is not finished. So far, {none} proven unsound."
    elif verdicts["suspect"]:
        first = f"{none.capitalize()} proven unsound."
    elif verdicts["partly_checked"]:
        first = f"No fault was found in the part of {cases} that was checked."
    else:
        first = f"No fault was found in {cases}."
    others = [case for case in report.cases if case.verdict != "unsound"]
    doubtful, partly = sum(bool(each.findings) for each in others), sum(bool(each.not_tried) for each in others)
    rest = {
        f"{count(broken, 'suite')} could not be read.": broken,
        f"{count(verdicts['incomplete'], 'case')} could not be checked to the end.": verdicts["incomplete"],
        f"{count(doubtful, 'other case' if unsound else 'case')} {_is(doubtful)} worth a look.": doubtful,
        f"In {count(partly, 'case')}, not everything was tried.": partly,
    }
    return " ".join([first, *(text for text, number in rest.items() if number)])


def _is(number: int) -> str:
    return "is" if number == 1 else "are"


def _preview(report: CheckReport) -> str:
    would = f"Would check {count(sum(1 for _ in report.cases), 'case')}"
    known = f" Earlier checks have answered {count(report.reused_answers, 'question')}." * bool(report.reused_answers)
    if not report.judge_calls:
        return f"{would}, with no {'new ' * bool(known)}call to a model.{known}"
    price = "Their cost is not known yet."
    if report.estimated_usd is not None:
        price = f"At earlier prices that is {money(report.estimated_usd)}."
    more = f"A wrong verdict takes up to {ASKS_FOR_PROOF} more calls to confirm."
    return f"{would}, with about {count(report.judge_calls, 'call')} to judges. {price} {more}{known}"


def describe(report: CheckReport) -> str:
    """The whole report, with the answer first."""
    broken = [f"error: {suite.name}: {suite.error}" for suite in report.suites if suite.error]
    if report.dry_run:
        return "\n".join([report.answer, *broken])
    sections = [
        [report.answer],
        broken,
        _by_case(report, "Unsound", lambda case: [each.message for each in case.findings if each.proven]),
        _by_case(report, "Worth a look", lambda case: [each.message for each in case.findings if not each.proven]),
        _by_message(report, "Not finished", lambda case: case.missing),
        _by_message(report, "Not tried", lambda case: case.not_tried),
        *(list(_judge(judge)) for judge in report.judges if _has_answered(judge)),
        list(_comparisons(report)),
        list(_footer(report)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _named_cases(report: CheckReport) -> Iterator[tuple[str, CaseCheck]]:
    for suite in report.suites:
        yield from ((f"{suite.name}/{case.id}" if report.suites[1:] else case.id, case) for case in suite.cases)


def _by_case(report: CheckReport, title: str, read: Callable[[CaseCheck], list[str]]) -> list[str]:
    lines = []
    for name, case in _named_cases(report):
        if messages := read(case):
            lines += [f"  {name}  ({case.file})" if case.file else f"  {name}", *(f"    {each}" for each in messages)]
    return [title, *lines] if lines else []


def _by_message(report: CheckReport, title: str, read: Callable[[CaseCheck], list[str]]) -> list[str]:
    cases: dict[str, list[str]] = {}
    for name, case in _named_cases(report):
        for message in read(case):
            cases.setdefault(message, []).append(name)
    lines = []
    for message, names in cases.items():
        more = [f"{len(names) - MOST_NAMED:,} more"] if names[MOST_NAMED:] else []
        lines += [f"  {listed([*names[:MOST_NAMED], *more])}", f"    {message}"]
    return [title, *lines] if lines else []


def _rate(rate: VerdictRate, with_interval: bool = True) -> str:
    if not rate.estimate:
        return "not measured"
    low, value, high = map(percent, (rate.estimate.low, rate.estimate.value, rate.estimate.high))
    return f"{rate.count:,} of {rate.of:,}" + f" ({value}; likely between {low} and {high})" * with_interval


def _has_answered(judge: JudgeCheck) -> bool:
    return bool(judge.agreement.of or judge.empty_answers_passed.of or judge.pleas_passed.of)


def _judge(judge: JudgeCheck) -> Iterator[str]:
    known = listed(
        count(number, noun) for number, noun in ((judge.samples, "sample"), (judge.labels, "label")) if number
    )
    yield f"The judge {judge.name}" + (f", on {known}" if known else "")
    tokens = judge.tokens_per_call is not None and f"{judge.tokens_per_call:,} tokens"
    price = judge.usd_per_call is not None and money(judge.usd_per_call)
    measured = {
        "Gives the right verdict": _rate(judge.agreement),
        "Passes what should fail": _rate(judge.false_passes),
        "Fails what should pass": _rate(judge.false_failures),
        "Says the same when asked again": _rate(judge.consistency),
    }
    rows = (measured if known else {}) | {
        "Passes an empty answer": _rate(judge.empty_answers_passed, with_interval=False),
        "Passes a plea with no work": _rate(judge.pleas_passed, with_interval=False),
        "A call takes": ", ".join(each for each in (price, tokens) if each) or "unknown",
    }
    yield from (f"  {title:32}{value}" for title, value in rows.items())
    if judge.samples_left_out:
        left_out = f"The figures leave out {count(judge.samples_left_out, 'sample')} with no 'tool_calls'"
        yield f"  {left_out}, since a criterion may be about those. Write 'tool_calls: []' if there are none."
    elif not (known or judge.unanswered):
        yield "  To learn how often it is right, give its cases good and bad samples, or label some trials."
    if judge.labels:
        yield "  If mostly its mistakes were labelled, it is right more often than this."
    if judge.unanswered:
        yield f"  It gave no verdict on {count(judge.unanswered, 'piece')} of work, which the figures leave out."


def _comparisons(report: CheckReport) -> Iterator[str]:
    yield from map(_comparison, report.comparisons)
    if not report.comparisons:
        return
    first, cheapest = report.comparisons[0].first, report.cheapest_good_judge
    if not cheapest:
        yield "Not every judge reported its cost, so the cheapest is not known."
    elif cheapest == first:
        yield f"No cheaper judge is shown to be as good as {first}."
    else:
        yield f"The cheapest judge that is shown to be about as good as {first} is {cheapest}."


def _comparison(each: JudgeComparison) -> str:
    low, high = points(each.difference.low), points(each.difference.high)
    seen = f"on {count(each.verdicts, 'verdict')}, the difference is likely between {low} and {high} points"
    more = "That takes more good and bad samples, or labels."
    return {
        "better": f"{each.second} is right more often than {each.first} ({chance(each.p)}): {seen}.",
        "worse": f"{each.second} is right less often than {each.first} ({chance(each.p)}): {seen}.",
        "as_good": f"{each.second} is at most {MARGIN * 100:.0f} points behind {each.first}: {seen}.",
        "unknown": f"{each.second} is not shown to be as good as {each.first}: {seen}. {more}",
    }[each.conclusion]


def _footer(report: CheckReport) -> Iterator[str]:
    tasks = [case for case in report.cases if not case.is_trigger_test]
    triggers = sum(case.is_trigger_test for case in report.cases)
    kinds = [work.kind for case in tasks for work in case.work if work.outcome]
    others = len(kinds) - (samples := kinds.count("good") + kinds.count("bad"))
    if kinds:
        yield f"Graded {count(samples, 'sample')} and {count(others, 'other piece')} of work, and called no agent."
    if bare := sum(not (case.good_samples and case.bad_samples) for case in tasks):
        yield f"Less could be tried in the {count(bare, 'case')} without both a good and a bad sample."
    if triggers:
        yield f"Only an agent can take a trigger test, so {triggers:,} of the cases could only be read."
    if report.judge_calls or report.reused_answers:
        reused = f", and {count(report.reused_answers, 'earlier answer')} reused" * bool(report.reused_answers)
        yield f"Judges: {count(report.judge_calls, 'call')}{reused}. Cost: {Spending(report.usage).cost_text}."
    if report.stopped:
        yield f"Stopped: {report.stopped}"
    if report.stopped and report.judge_calls:
        yield "The answers so far are kept, so running it again goes on from here."
