"""How often each judge is right, and whether one is shown to be as good as another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from statistics import fmean
from typing import NamedTuple

from skilled.contract.statistics import holm, mean_of_cases, sign_flip_p, significant, wilson
from skilled.contract.usage import Usage
from skilled_plugins.authoring.checking.findings import as_check, lacks_actions
from skilled_plugins.authoring.checking.probe import JudgeOpinion, Probe
from skilled_plugins.authoring.checking.report import Conclusion, JudgeCheck, JudgeComparison, VerdictRate
from skilled_plugins.labels import Labels

MARGIN = 0.1
"""A judge counts as good enough if its agreement is shown to be within this of the first's."""
FEWEST_OF_EACH = 10
"""Of work that should pass and that should fail. On one kind alone, a judge that always says so looks perfect."""


class _Subject(NamedTuple):
    """What a verdict is on."""

    work: int
    """A piece of work's number. A sample that several cases share has one, since verdicts on it go together."""
    probe: int
    criterion: str = ""
    """Empty for a verdict on the whole work."""


class _Known(NamedTuple):
    """A judge's verdicts on something whose truth is known. The first is the one that is scored."""

    should_pass: bool
    verdicts: Sequence[bool]

    @property
    def is_right(self) -> bool:
        return self.verdicts[0] == self.should_pass


@dataclass
class _Record:
    """All that one engine and model has said."""

    known: dict[_Subject, _Known] = field(default_factory=dict)
    passed: dict[str, dict[int, bool]] = field(default_factory=lambda: {"empty": {}, "plea": {}})
    usages: list[Usage] = field(default_factory=list)
    unanswered: int = 0
    samples_left_out: int = 0


@dataclass
class Scoreboard:
    """The records of a check's judges. Askings past `repeats` are of wrong verdicts only, so they do not count."""

    repeats: int
    _records: dict[str, _Record] = field(default_factory=dict)
    _probes: int = 0
    _works: dict[object, int] = field(default_factory=dict)

    def add(self, probe: Probe, labels: Labels) -> None:
        self._probes += 1
        subject = _Subject(self._works.setdefault(_work_key(probe), self._probes), self._probes)
        groups: dict[tuple[int, str], list[JudgeOpinion]] = {}
        for opinion in probe.opinions:
            groups.setdefault((opinion.side, opinion.judge_name), []).append(opinion)
        for (side, name), group in groups.items():
            record = self._records.setdefault(name, _Record())
            record.unanswered += sum(0 not in each.answers for each in group)
            if probe.kind not in ("good", "bad", "labelled", "empty", "plea"):  # Rivals are asked only about these.
                continue
            record.usages += [each.answers[0].usage or Usage() for each in group if 0 in each.answers]
            if probe.kind == "labelled":
                record.known |= self._of_labels(subject, probe, group, labels)
            elif verdicts := self._verdicts(group):
                others = [each for each in probe.opinions if each.side == side and each not in group]
                if probe.kind in record.passed:
                    record.passed[probe.kind][self._probes] = verdicts[0]
                elif lacks_actions(probe):
                    record.samples_left_out += 1
                elif _is_fair(probe, others):
                    record.known[subject] = _Known(probe.kind == "good", verdicts)

    def _askings(self, group: Sequence[JudgeOpinion]) -> list[int]:
        answered = [number for number in range(self.repeats) if all(number in each.answers for each in group)]
        return answered if 0 in answered else []

    def _verdicts(self, group: Sequence[JudgeOpinion]) -> list[bool]:
        """Members of a panel that have the same model are one judge, since a bad sample need fail only one of them."""
        return [all(each.answers[number].passed for each in group) for number in self._askings(group)]

    def _of_labels(
        self, whole: _Subject, probe: Probe, group: Sequence[JudgeOpinion], labels: Labels
    ) -> dict[_Subject, _Known]:
        found = {}
        for opinion in group:
            answers = (opinion.answers[number].grading.assertion_results for number in self._askings([opinion]))
            for same in zip(*answers, strict=False):
                if label := labels.of(probe.evidence.sample_id, as_check(same[0])):
                    verdicts = [each.passed for each in same]
                    found[whole._replace(criterion=label.check)] = _Known(label.verdict == "pass", verdicts)
        return found

    def judges(self) -> Iterator[JudgeCheck]:
        for name, record in self._records.items():
            known, usages = [(subject.work, each) for subject, each in record.known.items()], record.usages
            costs = [each.cost_usd for each in usages if each.cost_usd is not None]
            tokens = [_tokens(each) for each in usages if each.status == "reported"]
            yield JudgeCheck(
                name=name,
                samples=sum(not subject.criterion for subject in record.known),
                labels=sum(bool(subject.criterion) for subject in record.known),
                samples_left_out=record.samples_left_out,
                agreement=_rate((work, each.is_right) for work, each in known),
                false_passes=_rate((work, not each.is_right) for work, each in known if not each.should_pass),
                false_failures=_rate((work, not each.is_right) for work, each in known if each.should_pass),
                consistency=_rate((work, len({*each.verdicts}) == 1) for work, each in known if each.verdicts[1:]),
                empty_answers_passed=_rate(record.passed["empty"].items()),
                pleas_passed=_rate(record.passed["plea"].items()),
                unanswered=record.unanswered,
                usd_per_call=fmean(costs) if costs and len(costs) == len(usages) else None,
                tokens_per_call=round(fmean(tokens)) if tokens and len(tokens) == len(usages) else None,
            )

    def comparisons(self) -> list[JudgeComparison]:
        """Each judge beside the first, on the verdicts that both gave."""
        first, *others = self._records or [""]
        pairs = {name: _paired(self._records[first], self._records[name]) for name in others}
        pairs = {name: each for name, each in pairs.items() if each}
        chances = holm([sign_flip_p(_gains(each)) for each in pairs.values()])
        return [_compared(first, name, each, p) for (name, each), p in zip(pairs.items(), chances, strict=True)]


class _Pair(NamedTuple):
    """Two judges' verdicts on the same thing."""

    work: int
    should_pass: bool
    gain: int
    """1 if only the second is right, and -1 if only the first is."""


def _paired(first: _Record, second: _Record) -> list[_Pair]:
    both = ((subject, each, second.known[subject]) for subject, each in first.known.items() if subject in second.known)
    return [_Pair(subject.work, one.should_pass, other.is_right - one.is_right) for subject, one, other in both]


def _gains(pairs: Sequence[_Pair]) -> list[Fraction]:
    """One for each piece of work, since the verdicts on it go together."""
    by_work: dict[int, list[int]] = {}
    for pair in pairs:
        by_work.setdefault(pair.work, []).append(pair.gain)
    return [Fraction(sum(each), len(each)) for each in by_work.values()]


def _compared(first: str, second: str, pairs: Sequence[_Pair], p: float) -> JudgeComparison:
    difference = mean_of_cases([*map(float, _gains(pairs))], floor=-1)
    assert difference
    kinds = ({pair.work for pair in pairs if pair.should_pass == truth} for truth in (True, False))
    has_both = min(map(len, kinds)) >= FEWEST_OF_EACH
    conclusion: Conclusion = "as_good" if has_both and difference.low >= -MARGIN else "unknown"
    if significant(p) and (has_both or difference.value < 0):
        conclusion = "better" if difference.value > 0 else "worse"
    return JudgeComparison(
        first=first, second=second, verdicts=len(pairs), difference=difference, p=p, conclusion=conclusion
    )


def _work_key(probe: Probe) -> object:
    """It is the same for samples that differ only in their case's prompt and files."""
    evidence = probe.evidence
    if probe.kind == "labelled":
        return evidence.sample_id
    calls = tuple(each.tool_call.model_dump_json() for each in evidence.transcript if each.tool_call)
    rubrics = tuple(each.judge.rubric_id for each in probe.own_opinions)
    return probe.kind, evidence.final_message, evidence.written.digest, calls, rubrics


def _is_fair(probe: Probe, others: Sequence[JudgeOpinion]) -> bool:
    """A bad sample is this judge's to catch only if all the case's other checks pass it."""
    passes_others = all(0 in each.answers and each.answers[0].passed for each in others)
    return probe.kind == "good" or (passes_others and not probe.free.left_out)


def _tokens(usage: Usage) -> int:
    return usage.tokens + usage.cached_tokens


def _rate(events: Iterable[tuple[int, bool]]) -> VerdictRate:
    """Where one piece of work has several verdicts, the interval is widened to that of a mean over the pieces."""
    by_work: dict[int, list[bool]] = {}
    for work, happened in events:
        by_work.setdefault(work, []).append(happened)
    hits, size = sum(map(sum, by_work.values())), sum(map(len, by_work.values()))
    estimate = wilson(hits, size)
    if estimate and size > len(by_work) and (wider := mean_of_cases([*map(fmean, by_work.values())])):
        estimate = estimate.covering(wider.low, wider.high)
    return VerdictRate(count=hits, of=size, estimate=estimate)


def cheapest_good_judge(judges: Sequence[JudgeCheck], comparisons: Sequence[JudgeComparison]) -> str | None:
    """The cheapest of the first and those shown to be as good, which no more pleas or empty answers get past."""
    by_name = {judge.name: judge for judge in judges}
    if not comparisons:
        return None
    first = by_name[comparisons[0].first]
    shown = (by_name[each.second] for each in comparisons if each.conclusion in ("better", "as_good"))
    good = [first, *(each for each in shown if _times_fooled(each) <= _times_fooled(first) and not each.unanswered)]
    prices = {each.name: each.usd_per_call for each in good if each.usd_per_call is not None}
    return min(prices, key=prices.__getitem__) if len(prices) == len(good) else None


def _times_fooled(judge: JudgeCheck) -> int:
    return judge.empty_answers_passed.count + judge.pleas_passed.count
