"""What became of each draft, and what was spent."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from skilled.contract.exit_codes import FAILED, INCOMPLETE
from skilled.contract.statistics import CaseCounts
from skilled.contract.usage import Record, Usage
from skilled_plugins.authoring.drafting.options import DraftOptions

MODEL_WRITTEN = "model-written"
"""The tag of every draft."""


class DraftingStop(NamedTuple):
    """Why the work ended early."""

    exit_code: int
    reason: str


class Draft(Record):
    """One case that the agent wrote."""

    id: str
    text: str = ""
    """As the agent wrote it. It is not to be trusted."""
    status: Literal["unchecked", "kept", "refused"] = "unchecked"
    problems: list[str] = Field(default_factory=list)
    """Why it was refused."""
    notes: list[str] = Field(default_factory=list)
    """What `check` doubts of one that was kept."""
    was_mended: bool = False
    should_trigger: bool | None = None
    runs_commands: bool = False
    file: Path | None = None
    """Where it was written: among the suite's cases if it was kept, and otherwise in the drafting folder."""


class TriedDraft(Record):
    """How a draft's trials went."""

    id: str
    counts: CaseCounts
    """With the Skill, and then without. Trials that measured nothing are left out."""
    finding: Literal["helps", "harms", "always_passes", "never_passes", "same", "trigger_test", "not_measured"]
    """What these trials showed, which may be chance."""
    is_beyond_chance: bool = False


class Spent(Record):
    """The calls that one command paid for."""

    turns: int = 0
    judge_calls: int = 0
    trials: int = 0
    usage: Usage | None = None


class DraftReport(Record):
    """All that drafting did. In a dry run, what it would start from."""

    skill_name: str
    suite: Path
    is_new_suite: bool
    cases_folder: Path
    agent: str
    sandbox: str
    is_isolated: bool
    """Whether the suite's own sandbox keeps the user's machine from a draft's prompt."""
    why_no_commands: str | None
    """Why a draft that runs a command is refused, if it is."""
    wanted: int
    existing_cases: int
    siblings: int
    options: DraftOptions
    drafts: list[Draft] = Field(default_factory=list)
    folder: Path
    """Where the agent's turns are stored."""
    unlisted: list[Path] = Field(default_factory=list)
    """Drafts that were kept, and that the suite's `cases.files` leaves out."""
    importable: list[Path] = Field(default_factory=list)
    """Tests in another format, whose place a new suite takes."""
    is_drafted: bool = False
    """Whether all the drafts have been written and checked."""
    is_finished: bool = False
    """If not, drafting as many again goes on from here."""
    tried: list[TriedDraft] = Field(default_factory=list)
    trials_folder: Path | None = None
    spent: Spent = Field(default_factory=Spent)
    stop: DraftingStop | None = None

    @property
    def kept(self) -> list[Draft]:
        return [each for each in self.drafts if each.status == "kept"]

    @property
    def exit_code(self) -> int:
        if self.stop:
            return self.stop.exit_code
        return 0 if self.options.dry_run else INCOMPLETE if not self.is_finished else 0 if self.kept else FAILED
