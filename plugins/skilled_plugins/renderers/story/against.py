"""The story of `run --against`. The verdict comes with its own words."""

from skilled.contract.repeats import by_case
from skilled.contract.verdict import Answer, CaseVerdict, Verdict
from skilled.plugin.renderer import Results
from skilled_plugins.renderers.story.figures import change_table, facts, in_common, warnings
from skilled_plugins.renderers.story.findings import dormancy
from skilled_plugins.renderers.story.parts import AFTER, BEFORE, CaseStory, Story, Tone, bars
from skilled_plugins.wording import one_line, percent, verdict_counts

TONES: dict[Answer, Tone] = {"regressed": "bad", "improved": "good", "no_change_found": "plain", "incomplete": "warn"}


def against_story(results: Results, verdict: Verdict) -> Story:
    report, old_rows, new_rows = results.report, results.old_rows, results.new_rows or results.rows
    old, new = by_case(old_rows), by_case(new_rows)
    stopped = report.stop_reason if verdict.verdict == "incomplete" else None
    cases = [
        CaseStory(
            case.case_id,
            _label(case, verdict.verdict),
            [old.get(case.case_id, []), new.get(case.case_id, [])],
            new.get(case.case_id, []),
            _note(case),
        )
        for case in verdict.cases
    ]
    shown = facts(results, [*old_rows, *new_rows])
    if len(old_rows) + len(new_rows) < verdict.trials:
        # The report was copied without its folder, and holds only some of what was spent.
        shown = {name: shown[name] for name in ("Engine", "Model") if name in shown}
    return Story(
        name=report.skill_name,
        tone=TONES[verdict.verdict],
        headline=verdict.summary,
        alerts=[
            *([f"The run stopped early: {one_line(stopped, 600)}"] if stopped else []),
            *dormancy(report, new_rows),
        ],
        findings=verdict.notes,
        bars=bars(("Whole suite, first round", verdict.difference), signed=True),
        measures=change_table(*in_common(old_rows, new_rows)),
        sides=[BEFORE, AFTER],
        cases=cases,
        sections={"Warnings": [warning for warning in warnings(results) if warning not in verdict.notes]},
        facts=shown,
    )


def _label(case: CaseVerdict, answer: Answer) -> str:
    if case.suspect:
        return "regressed" if case.confirmed else "suspect"
    if not (case.old_trials and case.new_trials):
        return "missing"
    return "improved" if case.improved and answer == "improved" else "changed" if case.improved else "unchanged"


def _note(case: CaseVerdict) -> str:
    old, new = case.old_score, case.new_score
    if old is None or new is None or old == new:
        return verdict_counts(case)
    return f"{verdict_counts(case)}, score {percent(old)} → {percent(new)}"
