"""History as JSON data, for programs."""

from collections.abc import Sequence

from skilled.contract.report import ArmRecord
from skilled.plugin.documents import display_path
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import HistoryStep, SkillHistory


def history_json(skills: Sequence[SkillHistory], case_id: str | None, limit: int) -> dict[str, object]:
    """The newest runs of each Skill, or those that had one case."""
    return {"skills": [_skill(skill, case_id, limit) for skill in skills]}


def _skill(skill: SkillHistory, case_id: str | None, limit: int) -> dict[str, object]:
    steps = skill.steps_of(case_id) if case_id else skill.steps
    runs = [_run(step, case_id) for step in steps[:limit]]
    return {"name": skill.name, "folder": display_path(skill.folder), "run_count": len(steps), "runs": runs}


def _run(step: HistoryStep, case_id: str | None) -> dict[str, object]:
    run = step.run
    return {
        "run_id": run.manifest.run_id,
        "folders": [display_path(each.folder) for each in run.iterations],
        "start_time": run.header.start_time,
        "state": run.state,
        "plan": run.manifest.plan,
        "source": run.manifest.source,
        "filtered": run.is_filtered,
        "verdict": run.verdict,
        "never_loaded": run.never_loaded,
        "commit": run.commit and run.commit._asdict(),
        "changes": step.changes,
        "arms": [_arm(run, arm, case_id) for arm in run.arms],
    }


def _arm(run: PastRun, arm: ArmRecord, case_id: str | None) -> dict[str, object]:
    totals = {"tasks": run.tasks(arm)._asdict(), "trigger_tests": run.trigger_tests(arm)._asdict()}
    cases = {case: run.case(arm, case)._asdict() for case in ([case_id] if case_id else run.cases)}
    return {**arm.model_dump(include={"id", "role", "engine", "model", "agent"}), **totals, "cases": cases}
