"""What a baseline adds to the view of a run."""

from collections.abc import Iterator
from dataclasses import replace

from skilled.contract.repeats import Lift, distinct
from skilled.contract.statistics import ALPHA, FEWEST_MOVED_CASES
from skilled_plugins.headlines import SingleAgentRun, sentence
from skilled_plugins.headlines.lift import effect_of, paired_rates
from skilled_plugins.view_model.figures import lift_figures
from skilled_plugins.view_model.findings import trigger_bars
from skilled_plugins.view_model.parts import WITH, WITHOUT, Bar, ReportView, bars
from skilled_plugins.wording import chance, count, one_line, rate_change


def with_lift(view: ReportView, run: SingleAgentRun) -> ReportView:
    """The headline says whether the Skill helps, so what failed comes second."""
    view = replace(view, summary=sentence(f"with the Skill, {run.outcome.answer}"))
    lift, rates = run.analysis.lift, paired_rates(run.analysis)
    if not (lift and lift.difference and rates):
        return view
    figures, (ours, theirs) = lift_figures(distinct(run.rows)), rates
    size = Bar("Lift", lift.difference, signed=True, shown_as=rate_change(ours.value, theirs.value))
    is_open = not lift.is_of_the_skill or lift.missing_could_change
    return replace(
        view,
        alerts=[*view.alerts, *_crashes_without(run)],
        findings=[*([] if is_open else _outlook(lift, run)), *view.findings],
        methods=[*([] if is_open else _tests(lift)), *view.methods],
        bars=[
            *bars((WITH, ours), (WITHOUT, theirs)),
            *trigger_bars(run.analysis),
            *bars(("Activation", lift.activation)),
            *[size] * lift.is_of_the_skill,
        ],
        measures=figures.table,
        caption=figures.caption,
    )


def _crashes_without(run: SingleAgentRun) -> Iterator[str]:
    """They raise the lift, and a baseline's failures are listed nowhere else."""
    graded = [row for row in run.rows if row.is_baseline and not row.is_missing]
    if crashed := [row for row in graded if row.error_cause == "crash"]:
        yield (
            f"Without the Skill, the agent crashed in {len(crashed):,} of {count(len(graded), 'trial')}, and a crash "
            f"counts as a failure. In {crashed[0].case_id}: {one_line(crashed[0].error or '', 300)}"
        )


def _outlook(lift: Lift, run: SingleAgentRun) -> Iterator[str]:
    """What to expect of other tasks, or what it would take to know."""
    if lift.on_new_tasks != "unclear":
        yield f"Expect it to {'help' if lift.on_new_tasks == 'helps' else 'hurt'} on new tasks like these too."
        return
    if run.stopped:
        yield "The run stopped too early to speak for other tasks."
        return
    if not lift.moved:
        yield "Every task went the same way with the Skill and without, which does not prove that it has no effect."
    elif effect_of(lift) == "unclear":
        yield "More repeats (--iteration) may tell."
    if not lift.too_small:
        yield "Its effect on other tasks is not clear. More cases may tell."
        return
    planned = len(run.analysis.with_skill.cases) if run.analysis.with_skill else 0
    fault = "This run is too small" if planned < FEWEST_MOVED_CASES else "Too few results changed"
    advice = "Run the whole suite." if run.reports[-1].filtered_out else "Add cases that need the Skill."
    yield (
        f"{fault} to speak for other tasks: that takes {FEWEST_MOVED_CASES} whose result differs with the Skill, "
        f"and {lift.moved} of {lift.cases} did. {advice}"
    )


def _tests(lift: Lift) -> Iterator[str]:
    yield (
        f"Whether the Skill has an effect on these {count(lift.cases, 'task')} is tested case by case: "
        f"{chance(lift.p_these_cases)}. An effect counts at p = {ALPHA} or less."
    )
    yield "It is expected on new tasks only if the lift's interval leaves out zero."
