"""Whether a case can be run, and measured fairly, with the rest of its suite."""

import re
from collections.abc import Iterator, Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.tree import File, Tree, is_inside
from skilled.plugin import Case, Engine, Skill
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.obstacles import not_offered, obstacles, prospect
from skilled.plugin.skill_layout import SkillLayout, levels_up
from skilled_plugins.loaders.eval_yaml.schema import EvalFile
from skilled_plugins.loaders.eval_yaml.skill_up import reads_variant
from skilled_plugins.loaders.eval_yaml.skills import SuiteSkills
from skilled_plugins.settings.variant import VARIANT

_NEEDS_A_FILE = r"[\w./ -]*pip3? install[\w =-]* -r ([\w.][\w./-]*)[\w =-]*|npm (?:ci|install)(?: --(?!global)[\w=-]+)*"
KeyProblem = tuple[tuple[str, ...], str]


def suite_errors(settings: EvalFile, chosen: SuiteSkills) -> Iterator[KeyProblem]:
    skill, skills = chosen.under_test, chosen.installed
    if settings.benchmark.enabled and settings.skills == ():
        yield ("skills",), "a baseline needs a Skill to leave out"
    for other in skills if settings.benchmark.enabled else ():
        if skill and other is not skill and (copy := _copy_of(skill, other.files)):
            yield ("skills",), f"{other.name} holds a copy of the Skill, {copy}, which the baseline would find"
    if settings.benchmark.enabled and skill and skill.plugin and skill.place:
        for place, member in skill.plugin.skills.items():
            if place != skill.place and (copy := _copy_of(skill, member.files)):
                yield (
                    ("skills",),
                    f"its plugin holds a copy of the Skill, {place}/{copy}, which the baseline would find",
                )


def listing_warnings(settings: EvalFile, chosen: SuiteSkills, cases: Sequence[Case]) -> Iterator[KeyProblem]:
    """Of Skills that the model will not be offered, which are installed all the same, and of steps that never run."""
    skill, skills, staging = chosen.under_test, chosen.installed, chosen.layout
    listing = settings.engine.skill_listing
    yield from _steps_never_run(settings, cases)
    for each in (each for each in skills if each.name in staging.folders):
        folder = staging.folders[each.name]
        if not each.is_plugin and not any(path.lower() == "skill.md" for path in each.files):
            yield ("skills",), f"{each.folder} has no SKILL.md"
        for obstacle in obstacles(each.files, [listing] if listing else [], folder):
            if each is not skill or not listing:
                yield from () if obstacle.intended else [(("skills",), not_offered(each.name, obstacle))]
                continue
            chances = {case.id: prospect(obstacle, case, listing, each.name, folder) for case in cases}
            if lost := [case_id for case_id, chance in chances.items() if chance in ("none", "possible")]:
                outlook = "This may leave unmeasured" if obstacle.until_touched else "This leaves unmeasured"
                yield ("skills",), f"{not_offered(each.name, obstacle)}. {outlook}: {first_few(lost)}"
    if listing and (size := sum(len(Frontmatter(each.files).description) for each in skills)) > listing.room:
        message = (
            f"the descriptions of these Skills have {size:,} characters, and {listing.title}'s list of Skills holds "
            f"about {listing.room:,} by default, so the model will not be shown them all. Install fewer Skills"
        )
        yield ("skills",), message


def suite_warnings(settings: EvalFile, chosen: SuiteSkills) -> Iterator[KeyProblem]:
    skill, skills = chosen.under_test, chosen.installed
    if settings.benchmark.enabled and (kept := [other.name for other in skills if other is not skill]):
        yield ("skills",), f"the baseline keeps {', '.join(kept)}"
    yield from ((("skills",), warning) for warning in dict.fromkeys(_surroundings(settings, chosen)))
    yield from _steps_without_files(settings)
    if settings.benchmark.enabled and any(map(reads_variant, settings.environment.setup_steps)):
        yield ("environment", "setup_steps"), f"a step reads {VARIANT}, so the lift is that of the Skill and its set-up"
    for name in (name for name, value in settings.environment.env.items() if "${" in value and name != "PATH"):
        yield ("environment", "env", name), "is passed as it is written. For a host variable, use pass_env"
    for each in (each for each in skills if each.other_tests.kept):
        tests = first_few(sorted(each.other_tests.kept))
        found = f"{each.name} refers to what look like tests, so they are installed: {tests}"
        yield ("skills",), f"{found}. If they hold answers, move them to evals/"
    left_out = skill and ".env" not in skill.files and (skill.folder / ".env").exists()
    if skill and left_out and b".env" in skill.files.get("SKILL.md", File()).data:
        yield ("skills",), ".env may hold credentials, so it is installed only if 'include' names it"


def _surroundings(settings: EvalFile, chosen: SuiteSkills) -> Iterator[str]:
    """Of what the Skills' users have around them, and their trials or their baseline lack."""
    for skill in chosen.installed:
        yield from skill.warnings
        folder = chosen.layout.folders.get(skill.name)
        if folder and (lost := [path for path in skill.shared if not is_inside(f"{folder}/{path}")]):
            target = f"{'skills/' * levels_up(skill.shared)}{skill.name}"
            found = f"{skill.name} links to {first_few(lost)}, which would lie outside the workspace"
            yield f"{found}. To have it installed, give the Skill a 'target' as deep as {target}"
    if settings.benchmark.enabled and (tested := chosen.under_test) and not tested.plugin:
        folders = (path.removesuffix("/SKILL.md") for path in tested.shared if path.endswith("/SKILL.md"))
        listed = {each.folder for each in chosen.installed}
        if others := [path for path in folders if (tested.folder / path).resolve() not in listed]:
            found = f"{tested.name} links to other Skills, which the baseline lacks too: {first_few(others)}"
            yield f"{found}. To keep them in it, list them under 'skills'"


def _steps_without_files(settings: EvalFile) -> Iterator[KeyProblem]:
    """Only the first step is sure to start in an empty folder."""
    for step in settings.environment.setup_steps[:1]:
        if not (step.files or step.case_files) and (found := re.fullmatch(_NEEDS_A_FILE, step.run.strip())):
            name = found[1] or "package.json"
            advice = "Name it under the step's 'files', or under 'case_files' if it is a case's own"
            yield ("environment", "setup_steps"), f"set-up starts in an empty folder, with no {name}. {advice}"


def _steps_never_run(settings: EvalFile, cases: Sequence[Case]) -> Iterator[KeyProblem]:
    for step in (step for step in settings.environment.setup_steps if step.case_files):
        if not any(case.inputs and case.inputs.has(path) for case in cases for path in step.case_files):
            found = f"none of these cases has {' or '.join(step.case_files)}"
            yield ("environment", "setup_steps"), f"{found}, so `{step.run.strip()}` is not run"


def _clashes(inputs: Tree, layout: SkillLayout) -> Iterator[str]:
    """A case's own file takes the place of a shared one."""
    staged = layout.files
    yield from (path for path in inputs.folders if path in staged)
    for path, file in inputs.items():
        differs = staged.get(path, file) != file and path not in layout.shared
        yield from [path] if differs or (file.kind != "folder" and path in staged.folders) else ()


def errors(case: Case, settings: EvalFile, chosen: SuiteSkills) -> Iterator[KeyProblem]:
    skill = chosen.under_test
    engine, can = f"the engine '{settings.engine.name}'", settings.engine.capabilities
    if case.is_multi_turn and not (can.multi_turn or (can.batches and not _needs_each_reply(case))):
        yield ("input",), f"needs a reply to each turn, but {engine} keeps no session (see conversation_mode: stateful)"
    if case.needs_simulator and not settings.user_simulator:
        yield ("input",), "a simulated user needs a 'user_simulator' block in the suite"
    if case.mcp_servers and not can.mcp:
        yield ("mcp",), f"{engine} cannot give MCP servers to its agent"
    if case.checks.should_trigger is not None and not (can.reports_activation and skill):
        yield ("should_trigger",), f"needs an installed Skill, and {engine} to report whether it was used"
    yield from _grader_obstacles(case, settings.engine)
    if not can.has_tools:
        yield from _needs_of_tools(case, f"{engine} has no tools")
    if not case.inputs:
        return
    if taken := [path for path in settings.engine.own_paths() if path in case.inputs]:
        yield ("context",), f"{engine} would overwrite {taken[0]}"
    if clashes := sorted(_clashes(case.inputs, chosen.layout)):
        yield ("context",), f"{clashes[0]} would overwrite part of the Skill; give the Skill a 'target' or 'exclude' it"
    if settings.benchmark.enabled and skill and (copy := _copy_of(skill, case.inputs)):
        yield ("context",), f"{copy} is a copy of the Skill, which the baseline would find"


def _grader_obstacles(case: Case, engine: Engine) -> Iterator[KeyProblem]:
    for judge in case.checks.judges:
        if reason := judge.obstacle(engine, case.inputs):
            yield ("judges" if case.checks.is_panel else "judge",), reason


def _needs_of_tools(case: Case, lack: str) -> Iterator[KeyProblem]:
    if case.inputs:
        yield ("context",), f"{lack}, so its model could not read {min(case.inputs)}. Put the text in the prompt"
    if case.checks.expect.needs_tools:
        yield ("expect",), f"a gate is about files, but {lack}. Check the reply, or choose another engine"
    if any(judge.needs_tools for judge in case.checks.judges):
        yield ("judge",), f"a check is about files or tool calls, but {lack}. Check the reply, or choose another engine"


def _last_turn_checked(case: Case) -> int:
    return max((judge.last_turn for judge in case.checks.judges), default=0)


def _needs_each_reply(case: Case) -> bool:
    watched = any(turn.post_condition or turn.capture for turn in case.turns)
    return watched or case.needs_simulator or _last_turn_checked(case) > 0


def _copy_of(skill: Skill, inputs: Tree) -> str | None:
    own = skill.files.get("SKILL.md")
    return next((path for path, file in inputs.items() if own and own.data and file.data == own.data), None)


def _called_instead(tool: str, engine: Engine) -> Sequence[str]:
    """What an engine calls in place of another engine's tool. Nothing for its own, and for one that none declares."""
    own = engine.conventions.tools
    if not own or any(tool in names for names in own.values()):
        return ()
    if respelled := [name for names in own.values() for name in names if name.casefold() == tool.casefold()]:
        return respelled
    kind = next((kind for kind, names in installed_conventions().tools.items() if tool in names), None)
    by_shell = () if kind in ("web", "subagent") else own.get("shell", ())
    return own.get(kind) or by_shell if kind else ()


def warnings(case: Case, settings: EvalFile, chosen: SuiteSkills) -> Iterator[KeyProblem]:
    skill = chosen.under_test
    checks, post_conditions = case.checks, (turn.post_condition for turn in case.turns)
    if not case.is_open_ended and (last := _last_turn_checked(case)) > len(case.turns):
        yield ("judge",), f"a rule is about turn {last}, which case '{case.id}' does not have"
    if any((turn.timeout_seconds or 0) > case.timeout_seconds for turn in case.turns):
        yield ("input",), f"a turn's timeout_seconds is over the whole case's, {case.timeout_seconds:g}, which holds"
    judged = any(not judge.is_empty for judge in checks.judges) or checks.should_trigger is not None
    if not (judged or checks.expect.rules or any(rule and rule.on_fail == "fail" for rule in post_conditions)):
        yield (), f"case '{case.id}' has no checks, so it passes whenever the agent finishes"
    tools = dict.fromkeys(name for judge in checks.judges for name in judge.tool_names)
    for tool in tools:
        # A case that names both is written for several engines.
        if (instead := _called_instead(tool, settings.engine)) and tools.keys().isdisjoint(instead):
            found = f"a rule is about the tool {tool}, which the engine '{settings.engine.name}' never calls"
            yield ("judge",), f"{found}. It uses {' or '.join(instead)} for that"
    measures_choice = settings.benchmark.enabled or checks.should_trigger is not None
    if measures_choice and skill and re.search(rf"(^|\s)[/$]([\w.-]+:)?{re.escape(skill.name)}(?![\w/-])", case.prompt):
        yield ("input",), "the prompt calls the Skill by name, which is unfair to a baseline or a trigger test"
