"""What was edited in the Skill between the two sides of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from markupsafe import Markup

from skilled.contract.report import WITH_SKILL, Role
from skilled.contract.tree import Tree, display_name
from skilled.errors import SkilledError
from skilled.plugin import Results
from skilled_plugins.pages.room import Room
from skilled_plugins.pages.templating import part

MOST_FILES = 100


@dataclass
class SkillChange:
    """Two versions of a Skill, or why they cannot be read."""

    before: Tree = field(default_factory=Tree)
    after: Tree = field(default_factory=Tree)
    problem: str = ""

    def as_html(self, room: Room) -> Markup:
        from skilled_plugins.pages.files import FileViews

        changed = [path for path in self.before | self.after if self.before.get(path) != self.after.get(path)]
        paths = sorted(changed, key=lambda path: (path != "SKILL.md", path))[:MOST_FILES]
        limit = room.longest_text([(self.after.get(path) or self.before[path]).size for path in paths])
        views = FileViews(room, limit, self.after, "the Skill's folder")
        files = [views.of_versions(path, self.before.get(path), self.after.get(path)) for path in paths]
        return part("skill_change.html", files=files, left_out=len(changed) - len(paths), problem=self.problem)


def skill_change(before: Results, role: Role, after: Results) -> SkillChange | None:
    """From the Skill that has this role in one run to the candidate of another. None unless both were stored."""
    try:
        old, new = _tested_skill(before, role), _tested_skill(after, "candidate")
    except SkilledError as error:
        return SkillChange(problem=str(error))
    return SkillChange(old, new) if old and new else None


def skill_changes(runs: Mapping[str, tuple[Results, Results]]) -> SkillChange | None:
    """Those of several Skills as one, with each Skill's files in a folder of its name. None if no file differs."""
    found = {name: change for name, (old, new) in runs.items() if (change := skill_change(old, "candidate", new))}
    before = Tree({f"{name}/{path}": file for name, each in found.items() for path, file in each.before.items()})
    after = Tree({f"{name}/{path}": file for name, each in found.items() for path, file in each.after.items()})
    problem = "; ".join(each.problem for each in found.values() if each.problem)
    return SkillChange(before, after, problem) if problem or before != after else None


def _tested_skill(results: Results, role: Role) -> Tree | None:
    """A run that tried several variants has no one Skill."""
    report = results.report
    arms = {str(sorted(arm.fingerprints.skill.items())): arm.id for arm in report.arms if arm.role == role}
    ids = [*arms.values()] if report.arms else [WITH_SKILL] * (role == "candidate")
    if len(ids) != 1 or not (layout := results.skills(ids[0])):
        return None
    # The Skill under test is installed first, and may have had another name.
    name = report.skill_name if report.skill_name in layout.folders else next(iter(layout.folders), None)
    return Tree({display_name(path): file for path, file in layout.files_of(name).items()})
