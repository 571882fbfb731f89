"""The tool that reads people's labels. None makes one, since a label is a person's word."""

from pydantic import Field

from skilled.plugin.documents import display_path, refuse
from skilled_plugins.history.labelled import SuiteLabels
from skilled_plugins.history.trials import FoundTrial, folders_of_labels, newest_trials
from skilled_plugins.labels import Label, TrialCheck, labels_path, read_labels
from skilled_plugins.servers.mcp.arguments import ShortText
from skilled_plugins.servers.mcp.reading_tools import Tool, problems_as_reply
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder


class ReadLabels(Tool):
    """What people said of a suite's checks: their verdict and note beside the machine's, disagreements first. Free.

    Read them before editing a Skill. Where the two verdicts differ, it is the check that is wrong.
    """

    name = "skilled_labels"
    path: ShortText = "."
    """A Skill's folder or its suite's file, relative to the workspace."""
    offset: int = Field(0, ge=0)
    """How many labels to skip, to read on after a reply that was cut."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        if not (path := workspace.inside(self.path)).exists():
            raise refuse(path, "does not exist")
        file = workspace.inside(labels_path(workspace.root / workspace.suite_file(path)))
        folders = filter(workspace.holds, folders_of_labels(labels := read_labels(file), file))
        iterations = [each for folder in folders for each in workspace.stored_iterations(folder)]
        found = SuiteLabels(file, labels, newest_trials(labels, iterations))
        entries = [
            *(_entry(each.label, found.trials[each.label.work], each.check) for each in found.review.checks),
            *(_entry(label, found.trials.get(label.work), None) for label in found.unmatched),
        ]
        entries.sort(key=lambda entry: entry["verdict"] == entry.get("machineVerdict", entry["verdict"]))
        return {
            "file": display_path(file),
            "labelCount": len(entries),
            "agreement": list(found.review.sentences()),
            "warnings": problems_as_reply(labels.problems),
            "labels": entries[self.offset :],
        }


def _entry(label: Label, trial: FoundTrial | None, check: TrialCheck | None) -> ToolReply:
    facts = {
        "caseID": label.case_id,
        "arm": label.arm,
        "kind": label.kind,
        "check": label.text,
        "verdict": label.verdict,
        "machineVerdict": check.verdict if check else label.machine_verdict,
        "machineReason": check and check.evidence,
        "note": label.note,
        "time": label.time.isoformat(timespec="seconds"),
        "evidence": trial and display_path(trial.folder / "outputs"),
    }
    return {name: value for name, value in facts.items() if value}
