"""A drafting's report in words."""

import shlex
from collections.abc import Iterator, Sequence

from skilled.plugin.documents import display_path
from skilled_plugins.authoring.drafting.report import MODEL_WRITTEN, Draft, DraftReport, TriedDraft
from skilled_plugins.wording import Spending, count, listed

_KINDS = {None: "task", True: "should trigger", False: "should not trigger"}
_FINDINGS = {
    "helps": "Did better with the Skill:",
    "harms": "Did worse with the Skill. The Skill or the draft may be wrong:",
    "always_passes": "Passed without the Skill too, so these may not test it:",
    "never_passes": "Failed with the Skill too. The Skill or the draft may be wrong:",
    "same": "Did equally well both ways:",
    "trigger_test": "Trigger tests:",
    "not_measured": "Not measured:",
}


def describe(report: DraftReport) -> str:
    """What `skilled init --draft` prints."""
    if report.options.dry_run:
        return "\n".join(_preview(report))
    parts = (_kept(report), _not_kept(report), _tried(report), _spent(report), _cautions(report), _next_step(report))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _preview(report: DraftReport) -> Iterator[str]:
    options, missing = report.options, report.wanted - len(report.kept)
    if report.is_drafted:
        rest = "run those of their trials that are missing" if options.tries else "pay for nothing"
        yield f"The drafts in {display_path(report.folder)} are written already. It would {rest}."
        return
    yield (
        f"Would ask {report.agent}, in the sandbox {report.sandbox}, "
        f"to draft {count(missing, 'case')} for {report.skill_name}."
    )
    if report.drafts:
        yield f"It would go on from the {count(len(report.drafts), 'draft')} in {display_path(report.folder)}."
    if report.why_no_commands:
        yield f"A draft that runs a command would be refused, since {report.why_no_commands}."
    shown = [f"the prompts of {count(report.existing_cases, 'case')}"] if report.existing_cases else []
    shown += [f"the descriptions of {count(report.siblings, 'other Skill')}"] if report.siblings else []
    yield f"The agent would see {listed(['a copy of the Skill', *shown])}."
    new = f", with a new {display_path(report.suite)}" if report.is_new_suite else ""
    yield f"Drafts that pass `skilled check` would go into {display_path(report.cases_folder)}{new}."
    yield "It would pay for one turn to write, at most one to mend, and the checking of any draft with an agent judge."
    if options.tries:
        yield f"Trying them would take up to {count(2 * report.wanted * options.tries, 'trial')}."
    caps = {"--max-trials": options.max_trials, "--max-cost": options.max_cost}
    if given := [f"{flag} {value:.10g}" for flag, value in caps.items() if value]:
        yield f"All of it is capped by {listed(given)}."


def _kept(report: DraftReport) -> Iterator[str]:
    if not (kept := report.kept):
        wrote = "No draft was kept" if report.drafts else "The agent wrote no draft"
        yield f"{wrote}, so the Skill's folder is as it was."
        return
    if report.is_new_suite:
        yield f"Wrote {display_path(report.suite)} for {report.agent} in the sandbox {report.sandbox}."
    yield f"Kept {len(kept)} of the {report.wanted} asked for, in {display_path(report.cases_folder)}:"
    width = max(len(each.id) for each in kept)
    for each in kept:
        facts = [_KINDS[each.should_trigger], *["mended"] * each.was_mended, *["runs a command"] * each.runs_commands]
        yield f"  {each.id:{width}}  {', '.join(facts)}"
        yield from (f"    note: {note}" for note in each.notes)


def _not_kept(report: DraftReport) -> Iterator[str]:
    refused = [each for each in report.drafts if each.status == "refused"]
    unchecked = [each for each in report.drafts if each.status == "unchecked"]
    if refused:
        yield "Dropped:" if report.is_drafted else "Refused, and not yet mended:"
    for each in refused:
        yield f"  {each.id}" + ", even after mending" * each.was_mended
        yield from (f"    - {problem}" for problem in each.problems)
    if unchecked:
        why = "Left out, since there were enough" if report.is_drafted else "Not checked yet"
        yield f"{why}: {_ids(unchecked)}."
    if file := next((each.file for each in (*refused, *unchecked) if each.file), None):
        yield f"Their text is in {display_path(file.parent)}."


def _ids(drafts: Sequence[Draft]) -> str:
    return listed(each.id for each in drafts)


def _tried(report: DraftReport) -> Iterator[str]:
    width = max((len(each.id) for each in report.tried), default=0)
    for finding, heading in _FINDINGS.items():
        if group := [each for each in report.tried if each.finding == finding]:
            yield heading
            yield from (f"  {each.id:{width}}  {_counts(each)}".rstrip() for each in group)
    if any(each.finding not in ("trigger_test", "not_measured") and not each.is_beyond_chance for each in report.tried):
        yield "Agents vary. Unless a line says 'beyond chance', it may go another way next time."
    if report.trials_folder:
        yield f"Results: {display_path(report.trials_folder)}"


def _counts(tried: TriedDraft) -> str:
    passes, trials, passes_without, trials_without = tried.counts
    if tried.finding in ("trigger_test", "not_measured"):
        return f"as expected in {passes} of {trials}" * (tried.finding == "trigger_test")
    both = f"passed {passes} of {trials} with it, {passes_without} of {trials_without} without"
    return both + ", beyond chance" * tried.is_beyond_chance


def _spent(report: DraftReport) -> Iterator[str]:
    spent, spending = report.spent, Spending(report.spent.usage)
    numbers = {"drafting turn": spent.turns, "judge call": spent.judge_calls, "trial": spent.trials}
    if calls := [count(number, noun) for noun, number in numbers.items() if number]:
        cached = f", and {spending.cached_tokens:,} cached" if spending.cached_tokens else ""
        yield f"Paid for {listed(calls)}. Tokens: {spending.tokens_text}{cached}. Cost: {spending.cost_text}."
    else:
        yield "No model was called."


def _cautions(report: DraftReport) -> Iterator[str]:
    if not report.kept:
        return
    yield "A model wrote these cases. Their checks fit its own samples, but it may have misread the Skill."
    if not report.is_isolated:
        yield "This suite's sandbox does not isolate, so in a run the agent acts on their prompts on this machine."
    if report.unlisted:
        yield f"`skilled run` leaves them out until you add them to cases.files in {display_path(report.suite)}."
    for tests in report.importable:
        yield f"To bring in the tests that you have: {shlex.join(['skilled', 'import', display_path(tests), '--add'])}"


def _next_step(report: DraftReport) -> Iterator[str]:
    run = ["skilled", "run", display_path(report.suite)]
    if report.stop:
        yield f"Stopped: {report.stop.reason}"
    if report.is_drafted and not report.is_finished:
        yield "To run the trials that are missing, give the same command again. To do without them, leave out --try."
    elif not report.is_finished:
        yield "What was paid for is kept. To go on, give the same command again."
    elif not report.kept:
        yield f"What the agent said and did is in {display_path(report.folder)}."
    elif report.tried:
        yield "Next: read them, and correct or delete any that expects the wrong thing."
    else:
        baseline = ["--baseline"] if report.is_isolated else []
        yield f"Next: read them, and then {shlex.join([*run, '--tag', MODEL_WRITTEN, *baseline])}"
