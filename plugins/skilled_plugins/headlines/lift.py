"""Does the Skill help?"""

from skilled.contract.benchmark import tally
from skilled.contract.repeats import Analysis, Effect, Lift, allowing_for, rates_of
from skilled.contract.statistics import Estimate
from skilled_plugins.headlines import SingleAgentRun, Tone, sentence
from skilled_plugins.verdict_wording import with_doubts
from skilled_plugins.wording import percent


def lift_answer(run: SingleAgentRun) -> tuple[Tone, str]:
    """The answer of a run with a baseline. Failures do not make a favourable one look bad."""
    lift, rates = run.analysis.lift, paired_rates(run.analysis)
    if not (lift and rates):
        words = "whether the Skill helps was not measured, since no task was graded both with it and without"
        return "warn", sentence(words, run.stopped)
    ours, theirs = (percent(rate.value) for rate in rates)
    seen = f"{ours} of the tasks passed with it and {theirs} without"
    tasks = len({row.case_id for row in run.rows if row.should_trigger is None})
    if left_out := 0 if run.stopped else tasks - lift.cases:
        seen += f", leaving out {left_out:,} of {tasks:,} that a side did not measure"
    effect, counts = effect_of(lift), tally(run.ours)
    if lift.never_loaded:
        words = "nothing can be said of the Skill's effect, since it never loaded"
    elif lift.baseline_crashed:
        words = "nothing can be said of the Skill's effect, since the agent crashed in every trial without it"
    elif lift.missing_could_change:
        words = f"whether the Skill helps depends on trials that are missing; so far {seen}"
    elif effect != "unclear":
        subject = "the Skill, with its change of model," if run.model_difference else "the Skill"
        words = f"{subject} {effect}{' on these tasks' * (lift.on_new_tasks == 'unclear')}: {seen}"
    elif lift.moved:
        words = f"it is not clear whether the Skill helps: {seen}, which could be luck"
    else:
        words = f"no effect of the Skill was seen: {seen}"
    is_incomplete = run.stopped or lift.missing_could_change or (lift.never_loaded and not counts.failed)
    has_faults = is_incomplete or left_out or not lift.is_of_the_skill or counts.passed < counts.total
    tone: Tone = "bad" if effect == "hurts" else "warn" if has_faults else "good" if effect == "helps" else "plain"
    return tone, with_doubts(sentence(words, is_incomplete), bool(run.model_difference))


def effect_of(lift: Lift) -> Effect:
    """What can be claimed. What would hold on new tasks holds on these."""
    if not lift.is_of_the_skill or lift.missing_could_change:
        return "unclear"
    return lift.on_new_tasks if lift.on_these_cases == "unclear" else lift.on_these_cases


def paired_rates(analysis: Analysis) -> tuple[Estimate, Estimate] | None:
    """The pass rates with the Skill and without, of the tasks that both measured. The intervals allow for the rest."""
    if not (analysis.with_skill and analysis.without_skill):
        return None
    sides = analysis.with_skill, analysis.without_skill
    shared = set.intersection(*({case.case_id for case in side.cases if case.trials} for side in sides))
    paired = (rates_of([case for case in side.cases if case.case_id in shared]) for side in sides)
    ours, theirs = (some and allowing_for(some.rate, side.rate) for some, side in zip(paired, sides, strict=True))
    return (ours, theirs) if ours and theirs else None
