"""What a matrix shows, in words: the answer, the table and the differences that are more than luck."""

import math
from collections.abc import Iterator
from itertools import compress

from skilled.contract.fingerprints import MAX_NAMED, first_few
from skilled.contract.matrix import ArmDifference, ArmLine, Matrix, Substitution
from skilled_plugins.wording import (
    UNKNOWN,
    chance,
    count,
    duration,
    listed,
    money,
    percent,
    rate_change,
    table_as_lines,
)

NOT_MEASURED = "not measured"


class MatrixWords:
    """The sentences and the table of one matrix. They hold the names of models, which are a user's text."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._lines = {line.arm: line for line in matrix.lines}
        self._pairs = {frozenset((each.first, each.second)): each for each in matrix.differences}
        self._has_gaps = any(line.missing for line in matrix.lines)
        self._lead = next((each for each in matrix.substitutions if each.is_cheaper), None)
        # With no cheaper agent, two are set against each other at the top. Of more, no pair comes first.
        self._on_top = 1 if self._lead else 2 if len(matrix.substitutions) <= 2 else 0

    def headline(self) -> str:
        """Whether the cheapest agent with the Skill can stand in for the dearest without, or else which did best."""
        answer = self._substitution(self._lead) if self._lead else self._ranking()
        absent = [line.name for line in self._matrix.lines if not line.pass_rate]
        if self._matrix.cases and (left_out := len(self._matrix.cases_left_out)):
            answer = f"{answer.removesuffix('.')}; this leaves out {count(left_out, 'task')} that not all measured."
        # The headline is often shown alone, and an arm that is absent may be the best.
        return f"{answer} Not measured: {first_few(absent)}." if absent and self._matrix.differences else answer

    def left_out(self) -> list[str]:
        """A warning about the tasks that the table does not cover, if there are any."""
        if not (self._matrix.cases and (cases := self._matrix.cases_left_out)):
            return []
        return [f"The table leaves out {count(len(cases), 'task')} that not every line measured: {first_few(cases)}."]

    def findings(self) -> list[str]:
        """What follows the headline."""
        return [*self._opening(), *self._luck()]

    def methods(self) -> list[str]:
        """How sure the findings are, in the terms of statistics."""
        differences, lines = self._matrix.differences, []
        if len(differences) > 1:
            lines += [
                f"Each of the {len(differences)} pairs of lines is tested case by case. The p-values allow for all of "
                "them (Holm's method), and a difference counts at p = 0.05 or less."
            ]
        for pair in sorted(differences, key=lambda pair: pair.p):
            if round(pair.p, 2) < 1:
                lines += [f"{self._lines[pair.first].name} against {self._lines[pair.second].name}: {chance(pair.p)}."]
        if any(each.answer == "at_most_worse" for each in self._matrix.substitutions):
            lines += ["A larger gap than the one given is ruled out with 95% confidence. More cases would narrow it."]
        return lines

    def other_substitutions(self) -> list[str]:
        """The questions that neither the headline nor the findings answer. Many without an answer share a sentence."""
        rest = self._matrix.substitutions[self._on_top :]
        answered = [each for each in rest if each.answer not in ("too_few_cases", "incomplete")]
        if (unanswered := len(rest) - len(answered)) <= 2:
            return list(map(self._substitution, rest))
        lack = self._lack(next(each for each in rest if each not in answered))
        pairs = f"{unanswered} {'other ' * bool(answered or self._on_top)}such pairs"
        return [
            *map(self._substitution, answered),
            f"{lack} to say whether the one is as good as the other in {pairs}.",
        ]

    def proven(self) -> list[str]:
        """Each difference that is more than luck, the largest first."""
        found = [each for each in self._matrix.differences if each.on_these_cases != "unclear"]
        return [self._difference(each) for each in sorted(found, key=lambda each: -abs(each.difference.value))]

    def table(self) -> list[tuple[str, ...]]:
        """A heading, and a line for each arm."""
        lines = self._matrix.lines
        is_shown = {
            "": True,
            "Pass rate": True,
            "Lift": any(line.baseline for line in lines),
            "Skill loaded": any(line.activation_rate is not None for line in lines),
            "Time": True,
            "Tokens": any(line.tokens is not None for line in lines),
            "Cost": True,
            "Cost per pass": True,
        }
        return [tuple(compress(row, is_shown.values())) for row in (is_shown, *map(self._cells, lines))]

    def caption(self) -> str:
        """What the table's figures are of."""
        matrix = self._matrix
        mark = " A lift marked * is more than luck." * any(map(self._has_proven_lift, matrix.lines))
        has_tokens = any(line.tokens is not None for line in matrix.lines)
        spent = "Time, tokens (cached ones too)" if has_tokens else "Time"
        return (
            f"All figures are of the same {count(len(matrix.cases), 'task')}. {spent} and cost are the agent's, for "
            f"one trial, without judges.{mark}"
        )

    def as_sentences(self) -> list[str]:
        """All but the methods, for a format that has only plain lines."""
        figures = [*table_as_lines(self.table()), self.caption(), *self.left_out()] if self._matrix.cases else []
        return [self.headline(), *self.findings(), *figures, *self.proven(), *self.other_substitutions()]

    def _cells(self, line: ArmLine) -> tuple[str, ...]:
        if not (rate := line.pass_rate):
            return line.name, NOT_MEASURED, "", "", "", "", "", ""
        loaded = line.activation_rate
        return (
            line.name,
            percent(rate.value),
            self._lift(line),
            "" if line.role == "baseline" else UNKNOWN if loaded is None else percent(loaded),
            duration(line.time_seconds or 0),
            UNKNOWN if line.tokens is None else "at least " * line.tokens_are_partial + f"{line.tokens:,.0f}",
            _cost(line, line.cost_usd),
            _cost(line, line.cost_per_pass_usd) if rate.value else "no passes",
        )

    def _lift(self, line: ArmLine) -> str:
        if line.baseline is None or line.lift is None:
            return NOT_MEASURED if line.baseline else ""
        if line.never_loaded:
            return "never loaded"
        if self._lines[line.baseline].always_crashed:
            return "baseline crashed"
        return rate_change(_rate(line), _rate(self._lines[line.baseline])) + "*" * self._has_proven_lift(line)

    def _has_proven_lift(self, line: ArmLine) -> bool:
        pair = self._pairs.get(frozenset((line.arm, line.baseline or "")))
        is_void = line.never_loaded or (line.baseline and self._lines[line.baseline].always_crashed)
        return bool(pair and pair.on_these_cases != "unclear" and not is_void)

    def _opening(self) -> Iterator[str]:
        if lead := self._lead:
            ours, theirs = self._lines[lead.candidate], self._lines[lead.baseline]
            costs = " and ".join(f"{_cost(line, line.cost_usd)} on {line.name}" for line in (ours, theirs))
            dearer = " So the Skill uses up the saving." * ((ours.cost_usd or 0) >= (theirs.cost_usd or 0))
            yield f"A trial cost {costs}.{dearer * (not theirs.cost_is_partial)}"
            yield self._ranking()
        elif self._matrix.substitutions[: self._on_top]:
            yield "The reported costs do not show which agent is cheaper, so each is set against the other."
            yield from map(self._substitution, self._matrix.substitutions[:2])

    def _substitution(self, question: Substitution) -> str:
        ours, theirs = self._lines[question.candidate], self._lines[question.baseline]
        one, other, rates = _named(ours), _named(theirs), _rates(ours, theirs)
        one = f"the cheaper agent, {one}," if question.is_cheaper else one
        if question.answer in ("better", "worse"):
            pair = self._pairs[frozenset((ours.arm, theirs.arm))]
            scope = " on these cases" * (pair.on_new_tasks == "unclear")
            sentence = f"{one} is {question.answer} than {other}{scope}: {rates}, more than luck would explain."
        elif question.answer == "at_most_worse" and question.at_most_worse:
            bound = count(max(math.ceil(round(question.at_most_worse * 100, 6)), 1), "point")
            doubt = f"though it could be up to {bound} behind on other tasks"
            sentence = f"{one} is not clearly worse than {other}: {rates} here, {doubt}."
        elif question.answer == "at_most_worse":
            sentence = f"{one} is no worse than {other} on tasks like these: {rates} here."
        else:
            return f"{self._lack(question)} to say whether {one} is as good as {other}: {rates}."
        return f"T{sentence[1:]}" if question.is_cheaper else sentence

    def _lack(self, question: Substitution) -> str:
        is_cut = question.answer == "incomplete" or self._has_gaps
        return "Too many trials are missing" if is_cut else "There are too few cases"

    def _ranking(self) -> str:
        """Among the arms that have a Skill, or among all if only one has."""
        measured = [line for line in self._matrix.lines if line.pass_rate]
        if not (self._matrix.cases or self._matrix.cases_left_out):
            return "No pass rates were compared, since there are no tasks, only trigger tests."
        if len(measured) < 2:
            return "Nothing was compared: no task has a graded trial on each side."
        skilled = [line for line in measured if line.role != "baseline"]
        best, *rest = sorted(skilled if len(skilled) > 1 else measured, key=lambda line: -_rate(line))
        pairs = {line.arm: self._pairs[frozenset((best.arm, line.arm))] for line in rest}
        if beaten := [line for line in rest if pairs[line.arm].on_these_cases != "unclear"]:
            close = [line for line in rest if line not in beaten]
            but = f", but has no clear lead over {_listed(close)}" if close else ""
            return f"{_named(best)} ({percent(_rate(best))}) clearly did better than {_listed(beaten)} here{but}."
        if any(pair.missing_could_change for pair in pairs.values()):
            return f"Missing trials could decide which is best of {_listed([best, *rest])}."
        if not self._has_gaps and all(_rate(line) == 1 for line in (best, *rest)):
            names = listed(map(_named, (best, *rest)))
            if len(rest) > 2 and not any(line.never_loaded for line in (best, *rest)):
                names = f"all {len(rest) + 1} agents" + " with the Skill" * (len(skilled) < len(measured))
            return f"Every task passed on {names}, which does not prove that they are equal on other tasks."
        return f"There is no clear best among {_listed([best, *rest])}, which does not prove that they are equal."

    def _luck(self) -> Iterator[str]:
        differences = self._matrix.differences
        unclear = sum(each.on_these_cases == "unclear" for each in differences)
        if unclear == len(differences):
            advice = "" if self._has_gaps else " More cases or repeats (--iteration) may tell."
            if any(each.difference.value for each in differences):
                yield f"Any difference in pass rate could be luck.{advice}"
        elif unclear:
            proven = len(differences) - unclear
            verb = "are" if proven > 1 else "is"
            yield f"Of the {len(differences)} differences in pass rate, {proven} {verb} more than luck."
        if doubtful := sum(each.missing_could_change for each in self._matrix.differences):
            yield f"Trials that are missing or never ran could change the answer to {count(doubtful, 'comparison')}."

    def _difference(self, pair: ArmDifference) -> str:
        worse, better = sorted((self._lines[pair.first], self._lines[pair.second]), key=_rate)
        scope = "on these cases" if pair.on_new_tasks == "unclear" else "here, and should on new tasks like these"
        return f"{_named(better)} beats {_named(worse)} {scope}: {_rates(better, worse)}."


def _named(line: ArmLine) -> str:
    if line.always_crashed:
        return f"{line.name} (it crashed in every trial)"
    return f"{line.name} (the Skill never loaded)" if line.never_loaded else line.name


def _rate(line: ArmLine) -> float:
    return line.pass_rate.value if line.pass_rate else 0


def _rates(one: ArmLine, other: ArmLine) -> str:
    return f"{percent(_rate(one))} against {percent(_rate(other))}"


def _listed(lines: list[ArmLine]) -> str:
    named = [_named(line) if line.always_crashed else f"{line.name} ({percent(_rate(line))})" for line in lines]
    return listed(named) if len(named) <= MAX_NAMED else first_few(named)


def _cost(line: ArmLine, dollars: float | None) -> str:
    return UNKNOWN if dollars is None else "at least " * line.cost_is_partial + money(dollars)
