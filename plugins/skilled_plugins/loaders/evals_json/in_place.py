"""An evals.json as a suite, converted in memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from skilled.errors import InvalidInput, Problem
from skilled.plugin import LoadOptions, Overrides, Suite
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.skill_md import skill_name, skill_root
from skilled_plugins.loaders.eval_yaml import EvalYaml
from skilled_plugins.loaders.evals_json.draft import ConvertedCase, by_message, finish
from skilled_plugins.loaders.evals_json.reader import read_evals_json
from skilled_plugins.machine.choice import completed, placeholder_choice


def converted_cases(file: Path) -> tuple[list[ConvertedCase], list[str]]:
    """The cases, and the losses that concern no one case."""
    root = skill_root(file)
    source = read_evals_json(file, skill_name(root) if (root / "SKILL.md").is_file() else None)
    return finish(source.drafts, lambda path: os.path.relpath(path, root)), list(source.losses)


def read_in_place(file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
    """The suite in an evals.json. The file is checked first, so that its faults are heard of before this machine's."""
    root, (cases, losses) = skill_root(file), converted_cases(file)
    selected = [case for case in cases if overrides.selects(case.id)]
    if not (root / "SKILL.md").is_file():
        advice = "Move it into the Skill, or use `skilled import FILE --output SKILL/evals`"
        raise refuse(file, f"has no SKILL.md in or above its folder. {advice}")
    if obstacles := by_message((case.id, case.obstacles) for case in selected):
        advice = "put that right, or leave those cases out with --exclude-case-name"
        raise InvalidInput(_problems(file, [*obstacles, advice]))
    chosen = completed(overrides, root) if options.will_run and options.run_git else placeholder_choice(overrides)
    # What `import` wrote beside the file holds the same checks.
    imported = [file.with_name("eval.yaml"), file.with_name("cases")] if file.with_name("eval.yaml").exists() else []
    options = replace(options, outputs=(*options.outputs, *imported))
    suite = EvalYaml().load_converted(file, {}, [case.data for case in cases], chosen, options)
    warnings = _problems(file, [*losses, *by_message((case.id, case.losses) for case in selected)])
    return replace(suite, warnings=(*warnings, *suite.warnings), notices=(*_notices(overrides, chosen, options),))


def _notices(asked: Overrides, chosen: Overrides, options: LoadOptions) -> Iterator[str]:
    """What was chosen for the user."""
    if chosen != asked:
        flags = {
            "engine": not options.compares_engines and chosen.engine,
            "sandbox": chosen.sandbox,
            "image": chosen.image,
        }
        yield "Using " + " ".join(f"--{flag} {value}" for flag, value in flags.items() if value)
    if options.compares_engines and not chosen.judge_engine:
        yield f"The judge of every engine's work is {chosen.engine}. Choose another with --judge-engine"


def _problems(file: Path, messages: Iterable[str]) -> list[Problem]:
    return [Problem(display_path(file), None, message) for message in messages]
