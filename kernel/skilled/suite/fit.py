"""Whether a case can be run, and measured fairly, with the rest of its suite."""

import re
from collections.abc import Iterator

from skilled.contract.tree import Tree
from skilled.suite.case import Case
from skilled.suite.schema import EvalFile
from skilled.suite.skill import Skill

Finding = tuple[tuple[str, ...], str]


def errors(case: Case, settings: EvalFile, skill: Skill | None, staged: Tree) -> Iterator[Finding]:
    engine, can = f"the engine '{settings.engine.name}'", settings.engine.capabilities
    if case.is_multi_turn and not can.multi_turn:
        yield ("input",), f"{engine} takes single turns only, as it is set up. It must keep a session (be stateful)"
    if case.needs_simulator and not settings.user_simulator:
        yield ("input",), "a simulated user needs a 'user_simulator' block in the suite"
    if case.mcp_servers and not can.mcp:
        yield ("mcp",), f"{engine} cannot give MCP servers to its agent"
    if case.checks.should_trigger is not None and not (can.reports_activation and skill):
        yield ("should_trigger",), f"needs an installed Skill, and {engine} to report whether it was used"
    if not case.inputs:
        return
    if taken := [path for path in settings.engine.own_paths() if path in case.inputs]:
        yield ("context",), f"{engine} would overwrite {taken[0]}"
    if clashes := sorted(
        path for path, file in staged.items() if (case.inputs.get(path, file) != file or path in case.inputs.folders)
    ) or sorted(staged.folders & {path for path, file in case.inputs.items() if file.kind != "folder"}):
        yield ("context",), f"{clashes[0]} would overwrite part of the Skill; give the Skill a 'target' or 'exclude' it"
    if settings.benchmark.enabled and skill and (copy := _copy_of(skill, case.inputs)):
        yield ("context",), f"{copy} is a copy of the Skill, which the baseline would find"


def _copy_of(skill: Skill, inputs: Tree) -> str | None:
    own = skill.files.get("SKILL.md")
    return next((path for path, file in inputs.items() if own and own.data and file.data == own.data), None)


def warnings(case: Case, settings: EvalFile, skill: Skill | None) -> Iterator[Finding]:
    checks = case.checks
    judged = any(not judge.is_empty for judge in checks.judges) or checks.should_trigger is not None
    if not (judged or checks.expect.rules or any(turn.post_condition for turn in case.turns)):
        yield (), f"case '{case.id}' has no checks, so it passes whenever the agent finishes"
    measures_choice = settings.benchmark.enabled or checks.should_trigger is not None
    if measures_choice and skill and re.search(rf"(^|\s)[/$]{re.escape(skill.name)}(?![\w/-])", case.prompt):
        yield ("input",), "the prompt calls the Skill by name, which is unfair to a baseline or a trigger test"
