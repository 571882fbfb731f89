"""What a converter gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skilled_plugins.loaders.evals_json.draft import CaseDraft


@dataclass(frozen=True)
class ForeignTests:
    """Another tool's tests, as drafts of cases."""

    drafts: Sequence[CaseDraft]
    losses: Sequence[str]
    """Those that concern no one case."""
    answers: Sequence[Path]
    """The files and folders that hold checks, which the agent must not see."""
    notes: Sequence[str] = ()
    """What the tests say of themselves."""


def skills_in(root: Path) -> list[Path]:
    """The Skill at a root, or else those of the plugin there."""
    return [root] if (root / "SKILL.md").is_file() else sorted(path.parent for path in root.glob("skills/*/SKILL.md"))
