"""An evals.json as a suite, converted in memory."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from skilled.api import InvalidInput, Overrides
from skilled.errors import Problem
from skilled.plugin import LoadOptions, Suite
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled.plugin.skill_md import skill_name, skill_root
from skilled_plugins.loaders.eval_yaml.reader import read_suite
from skilled_plugins.loaders.evals_json.draft import Converted, by_message, finish
from skilled_plugins.loaders.evals_json.reader import read_evals_json
from skilled_plugins.machine.choice import completed, placeholder_choice


@dataclass
class _Case(Document):
    id: str = ""

    def problem(self, place: Place, message: str) -> Problem:
        """The converted keys are not in the user's file, but the id leads to the case."""
        return Problem(display_path(self.path), None, message if f"'{self.id}'" in message else f"{self.id}: {message}")


def converted_cases(file: Path) -> tuple[list[Converted], list[str]]:
    """The cases, and the losses that concern no one case."""
    root = skill_root(file)
    source = read_evals_json(file, skill_name(root) if (root / "SKILL.md").is_file() else None)
    return finish(source.drafts, lambda path: os.path.relpath(path, root)), list(source.losses)


def read_in_place(file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
    """The file is checked first, so that its faults are heard of before this machine's."""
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
    documents = [_Case(file, case.data, id=case.id) for case in cases]
    suite = read_suite(Document(file, {}), documents, chosen, replace(options, outputs=(*options.outputs, *imported)))
    warnings = _problems(file, [*losses, *by_message((case.id, case.losses) for case in selected)])
    choice = f"Using --engine {chosen.engine} --sandbox {chosen.sandbox}" + (
        f" --image {chosen.image}" * bool(chosen.image)
    )
    return replace(suite, warnings=(*warnings, *suite.warnings), notices=(choice,) * (chosen != overrides))


def _problems(file: Path, messages: Iterable[str]) -> list[Problem]:
    return [Problem(display_path(file), None, message) for message in messages]
