"""An evals.json as a suite, converted in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skilled.contract.alike import about_cases
from skilled.errors import InvalidInput, Problem
from skilled.plugin import LoadOptions, Overrides, Suite
from skilled.plugin.documents import display_path, refuse
from skilled_plugins.loaders.eval_yaml import EvalYaml
from skilled_plugins.loaders.eval_yaml.layout import tags_in
from skilled_plugins.loaders.eval_yaml.place import SuitePlace
from skilled_plugins.loaders.eval_yaml.reader import shared_settings
from skilled_plugins.loaders.eval_yaml.unlisted import not_run
from skilled_plugins.loaders.evals_json.draft import ConvertedCase, by_message, cases_by_message, finish
from skilled_plugins.loaders.evals_json.placing import NEEDS_ISOLATION
from skilled_plugins.loaders.evals_json.reader import EvalsFile
from skilled_plugins.machine.choice import completed, placeholder_choice


class Converted(NamedTuple):
    """An evals.json as cases. `losses` concern no one case, and `declared` is the Skill that the file names."""

    place: SuitePlace
    cases: list[ConvertedCase]
    losses: Sequence[str]
    declared: str | None


def convert(file: Path, options: LoadOptions) -> Converted:
    written = EvalsFile.read(file)
    place = written.place(options.skills)
    place.require_within(options.skills)
    source = written.converted(place.tested, options.skills)
    return Converted(place, finish(source.drafts, place.spelled), source.losses, written.declared)


def read_in_place(file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
    """The suite in an evals.json. The file is checked first, so that its faults are heard of before this machine's."""
    place, cases, losses, declared = convert(file, options)
    selected = [case for case in cases if overrides.selects(case.id, tags_in(case.data))]
    if not place.tested:
        advice = "Give the Skill's name as 'skill_name', or move the file into the Skill"
        raise refuse(file, f"its Skill was not found: {place.why_no_skill(options.skills, declared)}. {advice}")
    if obstacles := by_message((case.id, case.obstacles) for case in selected):
        advice = "put that right, or leave those cases out with --exclude-case-name"
        raise InvalidInput(_problems(file, [*obstacles, advice]))
    chosen = _chosen(overrides, file, place.tested, options)
    # What `import` wrote beside the file holds the same checks.
    imported = [file.with_name("eval.yaml"), file.with_name("cases")] if file.with_name("eval.yaml").exists() else []
    options = replace(options, outputs=(*options.outputs, *imported))
    settings = {} if place.tested == place.root else {"skills": [{"path": str(place.tested)}]}
    suite = EvalYaml().load_converted(file, settings, [case.data for case in cases], chosen, options)
    lost = cases_by_message((case.id, case.losses) for case in selected)
    if suite.environment.isolated or not options.will_run:
        lost.pop(NEEDS_ISOLATION, None)
    warnings = _problems(file, [*losses, *(about_cases(message, ids) for message, ids in lost.items())])
    if not imported:
        advice = f"`skilled import {display_path(file)}` makes one suite of them and this file"
        warnings += not_run(file.parent.resolve() / "cases", file, suite.own_paths, advice)
    shared = shared_settings(file, options)
    notices = tuple(_notices(overrides, chosen, options, has_own_judge=bool(shared and shared.text("engine", "name"))))
    return replace(suite, warnings=(*warnings, *suite.warnings), notices=notices)


def _chosen(asked: Overrides, file: Path, skill: Path, options: LoadOptions) -> Overrides:
    """The overrides with an engine and a sandbox, where neither they nor the shared settings name one."""
    shared: dict[str, str | None] = {}
    if settings := shared_settings(file, options):
        shared = {"engine": settings.text("engine", "name")}
        if not asked.sandbox:
            shared |= {"sandbox": settings.text("environment", "type"), "image": settings.text("environment", "image")}
    inherited = {key: value for key, value in shared.items() if value and not getattr(asked, key)}
    known = asked.replace(**inherited) if inherited else asked
    if "sandbox" in inherited and known.engine:
        return asked
    if options.will_run and options.run_git:
        chosen = completed(known, skill, options.once, has_other_actors=bool(settings) or options.compares_engines)
    else:
        chosen = placeholder_choice(known, options.once)
    left = [key for key in inherited if key != "image" or "sandbox" in inherited]
    return chosen.replace(**dict.fromkeys(left))


def _notices(asked: Overrides, chosen: Overrides, options: LoadOptions, has_own_judge: bool) -> Iterator[str]:
    """What was chosen for the user."""
    if chosen != asked:
        flags = {
            "engine": not options.compares_engines and chosen.engine,
            "sandbox": chosen.sandbox,
            "image": chosen.image,
        }
        yield "Using " + " ".join(f"--{flag} {value}" for flag, value in flags.items() if value)
    if options.compares_engines and chosen.engine and not (chosen.judge_engine or has_own_judge):
        yield f"The judge of every engine's work is {chosen.engine}. Choose another with --judge-engine"


def _problems(file: Path, messages: Iterable[str]) -> list[Problem]:
    return [Problem(display_path(file), None, message) for message in messages]
