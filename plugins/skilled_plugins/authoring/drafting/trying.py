"""What the trials of drafts show, with the Skill and without."""

from collections.abc import Sequence
from contextlib import suppress

from skilled import api
from skilled.contract.report import Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.statistics import CaseCounts, holm, significant, stratified_p
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration, Suite
from skilled_plugins.authoring.drafting.report import Draft, TriedDraft
from skilled_plugins.authoring.drafting.session import DraftingSession


def begun_trials(session: DraftingSession, suite: Suite, tries: int) -> list[StoredIteration]:
    """The iterations of the newest run that has tried these drafts in the same way, if there is one."""
    found = []
    for iteration in api.stored_iterations(session.folder.parent):
        with suppress(SkilledError):
            manifest = iteration.manifest
            if str(manifest.header.start_time) < str(session.drafted_at):
                break
            if (manifest.overrides, manifest.iterations) == (suite.overrides, tries):
                found.append(iteration)
    return [each for each in found if each.manifest.run_id == found[0].manifest.run_id]


def tried_drafts(drafts: Sequence[Draft], rows: Sequence[Row]) -> list[TriedDraft]:
    """Among many drafts one will differ by chance, so the test allows for their number."""
    tried = [_tried(draft, [row for row in rows if row.case_id == draft.id]) for draft in drafts]
    compared = [each for each in tried if each.finding not in ("trigger_test", "not_measured")]
    for each, p in zip(compared, holm([stratified_p([each.counts]) for each in compared]), strict=True):
        each.is_beyond_chance = significant(p)
    return tried


def _tried(draft: Draft, rows: Sequence[Row]) -> TriedDraft:
    sides = ([first_try_passed(row) for row in rows if row.is_baseline == side] for side in (False, True))
    counts = CaseCounts(*(n for side in sides for n in (side.count(True), len(side) - side.count(None))))
    lead = counts.first_passes * counts.second_trials - counts.second_passes * counts.first_trials
    tried = TriedDraft(id=draft.id, counts=counts, finding="same")
    if not counts.first_trials or (draft.should_trigger is None and not counts.second_trials):
        tried.finding = "not_measured"
    elif draft.should_trigger is not None:
        tried.finding = "trigger_test"
    elif lead:
        tried.finding = "helps" if lead > 0 else "harms"
    elif counts.first_passes in (0, counts.first_trials):
        tried.finding = "always_passes" if counts.first_passes else "never_passes"
    return tried
