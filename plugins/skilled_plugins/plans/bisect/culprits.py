"""From what a search found to the culprits of a verdict, in words that need no statistics."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from skilled.contract.fingerprints import first_few
from skilled.contract.tree import File, display_name
from skilled.contract.verdict import Bisection, BisectionState, Culprit
from skilled.errors import printable
from skilled_plugins.pages.matching import edits
from skilled_plugins.patches import unified_diff
from skilled_plugins.plans.bisect.confirming import Confirmation
from skilled_plugins.plans.bisect.mixtures import Mixtures
from skilled_plugins.plans.bisect.pieces import Stretch, lines_of
from skilled_plugins.plans.bisect.search import FoundCause
from skilled_plugins.wording import count, listed

MOST_DIFF_CHARACTERS, MOST_COMPARED_BYTES = 50_000, 500_000


def culprit_of(mixtures: Mixtures, part: int, cases: Sequence[str]) -> Culprit:
    """Where a part is and what it changes, with nothing yet said of it."""
    undone = mixtures.files_undoing([mixtures.parts[part]])
    now = {path: mixtures.changes[path].after for path in undone}
    # Of a file that was moved, the new place can be shown.
    first, *others = sorted(undone, key=lambda path: (not now[path], not path.endswith("SKILL.md")))
    old, new = lines_of(undone[first]), lines_of(now[first])
    found = edits(old, new) if old is not None and new else []
    # Lines that were only removed are marked by the one that follows them.
    line, end_line = (found[0].new.start + 1, found[-1].new.stop) if found else (0, 0)
    line = min(line, len(new or ()))
    return Culprit(
        file=display_name(_as_in_folder(first)),
        diff=_shortened(
            line for path in (first, *others) for line in _diff(_as_in_folder(path), undone[path], now[path])
        ),
        confirmed=False,
        line=line or None,
        end_line=max(line, end_line) or None,
        other_files=[display_name(_as_in_folder(path)) for path in others],
        cases=list(cases),
    )


def _as_in_folder(path: str) -> str:
    """The content of a SKILL.md that is a link out of its Skill is installed under another name."""
    return re.sub(r"(^|/)\.SKILL\.md$", r"\1SKILL.md", path)


def _diff(path: str, before: File | None, after: File | None) -> Iterator[str]:
    """The lines of a patch. What one cannot show is told in a line that `patch` and `git apply` pass over."""
    name, files = printable(display_name(path)), [file for file in (before, after) if file]
    what = "changed" if before and after else "was added" if after else "was removed"
    if not all(file.regular for file in files):
        was, now = (_described(file) for file in (before, after))
        yield f"# {name} was {was} and is now {now}\n"
        return
    if before and after and before.kind != after.kind:
        yield f"# {name} is {'now' if after.kind == 'executable' else 'no longer'} executable\n"
    if before and after and before.same_content(after):
        return
    if not all(file.size <= MOST_COMPARED_BYTES and lines_of(file) is not None for file in files):
        yield f"# {name} {what}, and is binary or too large to show\n"
    elif patch := unified_diff(path, before, after):
        if before and after and not Stretch(before.data.decode(), after.data.decode()).is_edited:
            yield f"# {name} changed only in its line endings or its byte order mark\n"
        yield from (line.decode() for line in io.BytesIO(patch))
    else:
        yield f"# {name} {what}, and is empty\n"


def _described(file: File | None) -> str:
    if file and file.kind == "link":
        return f"a link to {printable(display_name(os.fsdecode(file.data)))}"
    return "a file" if file else "absent"


def _shortened(diff: Iterable[str]) -> str:
    """Between lines, so that no credential is cut and then missed."""
    lines = list(diff)
    kept = sum(size <= MOST_DIFF_CHARACTERS for size in accumulate(map(len, lines)))
    return "".join(lines[:kept]) + f"# Left out: {count(len(lines) - kept, 'more line')}\n" * (kept < len(lines))


def only_culprit(mixtures: Mixtures, cases: Sequence[str], models_differ: bool) -> Culprit:
    """That of a change of one part, whose undoing the regression's own pairs have tested."""
    culprit = culprit_of(mixtures, 0, cases)
    culprit.confirmed = not models_differ
    doubt = ", but the two sides also ran on different models" if models_differ else ", so it needed no search"
    culprit.summary = f"This is the only edit{doubt}."
    return culprit


def culprits_of(mixtures: Mixtures, finding: FoundCause, case_ids: Sequence[str]) -> Iterator[Culprit]:
    cause, cases = finding.cause, [case_ids[case] for case in finding.cases]
    culprits = [culprit_of(mixtures, part, cases) for part in cause.parts]
    for part, culprit, partner in zip(cause.parts, culprits, culprits[::-1], strict=True):
        if test := finding.tests.get(part):
            culprit.confirmed = test.proven
            culprit.undone_passes, culprit.undone_trials = test.undone.good, sum(test.undone)
            culprit.kept_passes, culprit.kept_trials = test.kept.good, sum(test.kept)
        if partner is not culprit:
            culprit.partner, culprit.only_together = partner.place, cause.together
        culprit.summary = " ".join(_sentences(culprit, test))
        yield culprit


def _sentences(culprit: Culprit, test: Confirmation | None) -> Iterator[str]:
    case, *others = culprit.cases
    if culprit.partner and culprit.only_together:
        yield f"It seems to do harm only together with the edit to {culprit.partner}: undo either."
    elif culprit.partner:
        yield f"The edit to {culprit.partner} seems to do the same harm: undo both."
    if test and culprit.undone_trials and culprit.kept_trials:
        yield (
            f"With {'both edits' if test.also_undone else 'this edit'} undone, {case} did as well as before in "
            f"{culprit.undone_passes} of {count(culprit.undone_trials, 'fresh trial')}; "
            f"with {'only this one' if test.also_undone else 'it'} kept, "
            f"in {culprit.kept_passes} of {culprit.kept_trials}."
        )
    if not culprit.confirmed:
        yield f"The search points to it for {case}, but that could be luck."
    if others:
        yield f"It seems to be the cause for {first_few(others)} too."


def bisection_of(
    state: BisectionState, culprits: Sequence[Culprit], fallen: Sequence[str], parts: int, trials: int
) -> Bisection:
    """How the search ended. `fallen` are the cases that it had to explain."""
    confirmed = [culprit for culprit in culprits if culprit.confirmed]
    explained = {case for culprit in confirmed for case in culprit.cases}
    unexplained = [case for case in fallen if case not in explained]
    if confirmed:
        places = listed(dict.fromkeys(culprit.place for culprit in confirmed))
        sentences = [f"The {'causes are the edits' if confirmed[1:] else 'cause is the edit'} to {places}."]
        sentences += [f"No cause was confirmed for {first_few(unexplained)}."] * bool(unexplained)
    elif state != "finished":
        sentences = []
    elif not parts:
        sentences = ["No edit to a file can have reached the cases that fell, so the search could not tell the cause."]
    else:
        sentences = [
            f"The search could not tell which of {count(parts, 'edit')} is the cause. "
            "The fall may be too slight to trace, or more than two edits may share in it."
        ]
    if state != "finished":
        why = "stopped early" if state == "stopped_early" else "stopped, since its trials kept being lost to errors"
        sentences.append(f"The search for the cause {why}. Run again with --resume to go on.")
    return Bisection(state=state, parts=parts, trials=trials, unexplained=unexplained, summary=" ".join(sentences))
