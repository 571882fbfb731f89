"""Whether an edit copies a case's prompt or its answer."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from skilled.contract.tree import Tree
from skilled.plugin import Case
from skilled.plugin.skill_md import MAX_BYTES
from skilled_plugins.settings.demands import Demands

RUN_OF_WORDS = 8
SHORTEST_PROMPT, SHORTEST_ANSWER, SHORTEST_CODE, SHORTEST_FIGURE = 12, 20, 8, 3
"""In characters. A code has letters and digits. Anything shorter may well be part of a general rule."""
MOST_FIGURES = 2
SHARED_BY = 3
"""What this many cases have in common is the suite's wording, or a rule of the Skill."""
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")  # Japanese and Chinese have no spaces.


class Copying:
    """Compares words alone, so that letter case, punctuation and line breaks hide nothing."""

    def __init__(self, cases: Sequence[Case], original: Tree) -> None:
        self._cases, self._original = cases, original

    def what_is_copied(self, edited: Iterable[str]) -> str | None:
        """`edited` are the whole texts of the files that were changed."""
        text = _words(" ".join(edited))

        def copied(parts: Iterable[str]) -> list[str]:
            return [part for part in parts if part in text and part not in self._known]

        runs = set(_runs(text))
        if copied(self._whole_prompts) or copied(runs & self._prompt_runs):
            return "prompt"
        answers = copied(self._answers)
        figures = [each for each in answers if any(map(str.isdigit, each)) and len(each.strip()) >= SHORTEST_FIGURE]
        if any(map(_is_telling, answers)) or len(figures) > MOST_FIGURES or copied(runs & self._answer_runs):
            return "answer"
        return None

    @cached_property
    def _known(self) -> str:
        return "".join(_words(file.data[:MAX_BYTES].decode(errors="replace")) for file in self._original.values())

    @cached_property
    def _whole_prompts(self) -> set[str]:
        turns = _of_few(map(_words, (turn.text for turn in case.turns)) for case in self._cases)
        return {each for each in turns if len(each.strip()) >= SHORTEST_PROMPT and len(each.split()) > 2}

    @cached_property
    def _prompt_runs(self) -> set[str]:
        return _of_few(_runs(_words(case.prompt)) for case in self._cases)

    @cached_property
    def _answers(self) -> set[str]:
        return _of_few(map(_words, _answers_of(case)) for case in self._cases) - {_words("")}

    @cached_property
    def _answer_runs(self) -> set[str]:
        return _of_few((run for each in _answers_of(case) for run in _runs(_words(each))) for case in self._cases)


def required_texts(case: Case) -> Iterator[str]:
    """Those that a case's checks look for, in the reply or in a file."""
    yield from (text for options in Demands.of(case).texts for text in options)
    yield from (each.content for each in case.checks.expect.file_contains)


def _answers_of(case: Case) -> Iterator[str]:
    expect = case.checks.expect
    yield from required_texts(case)
    files = [expect.golden_file.data] if expect.golden_file else []
    for sample in (each for each in case.samples if each.is_good):
        yield from sample.replies
        files += (file.data for file in sample.files.values())
    yield from (data[:MAX_BYTES].decode(errors="replace") for data in files)


def _is_telling(answer: str) -> bool:
    is_code = any(map(str.isdigit, answer)) and any(map(str.isalpha, answer))
    return len(answer.strip()) >= (SHORTEST_CODE if is_code else SHORTEST_ANSWER)


def _of_few(by_case: Iterable[Iterable[str]]) -> set[str]:
    counts = Counter(part for parts in by_case for part in set(parts))
    return {part for part, cases in counts.items() if cases < SHARED_BY}


def _words(text: str) -> str:
    """With a space at both ends, so that one such text is in another only as whole words."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _runs(text: str) -> Iterator[str]:
    words = text.split()
    return (f" {' '.join(words[start : start + RUN_OF_WORDS])} " for start in range(len(words) - RUN_OF_WORDS + 1))
