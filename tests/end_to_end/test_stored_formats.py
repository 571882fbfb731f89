"""Runs stored by released versions. If one of these fails, write a migration: never regenerate the fixture."""

import json
import shutil

import pytest

from skilled.api import read_results
from skilled.contract.report import FORMAT_VERSION
from support.project import REPOSITORY, Project

VERDICTS = {"crashes": "ERROR", "fails": "FAIL", "gated": "FAIL", "missing": "ERROR", "passes": "PASS"}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    project, fixture = Project(tmp_path, "notes"), REPOSITORY / f"tests/fixtures/format-{request.param}"
    shutil.copytree(fixture / "notes", project.root, dirs_exist_ok=True)
    shutil.copytree(fixture / "results", project.output)
    return project


def keeps(new, old):
    if isinstance(old, dict):
        return all(key in new and keeps(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(keeps, new, old)) if isinstance(old, list) else new == old


def test_it_opens_whole(stored):
    results = read_results(stored.output)
    assert keeps(json.loads(results.report.to_json()), stored.report())
    evidence = results.evidence(results.rows[-1])
    assert (evidence.written["notes.txt"].data.decode(), evidence.deleted) == ("日本語\n", ["old.txt"])
    assert evidence.transcript[1].tool_call.arguments == {"path": "notes.txt"}
    stored.skilled("report", "--format", "html", "--format", "junit", "--format", "markdown", expect=0)


def test_it_can_be_resumed(stored):
    samples = {case: row["sample_id"] for case, row in stored.rows().items()}
    suite = stored.root / "evals/eval.yaml"  # Format 1 was stored under another default for the limit.
    suite.write_text(suite.read_text().replace("defaults: {", "defaults: {max_turns: 12, "))
    stored.run("--resume", expect=1)
    assert stored.statuses() == VERDICTS
    assert [case for case, row in stored.rows().items() if row["sample_id"] != samples[case]] == ["missing"]


def test_it_regrades_to_comparable_scores(stored):
    stored.skilled("regrade", stored.iteration(1), expect=1)
    assert stored.statuses(2) == VERDICTS
    compared = stored.skilled("compare", stored.iteration(1), stored.iteration(2), "--format", "json", expect=0)
    assert {"changed": 0, "comparableScores": 2}.items() <= json.loads(compared.out)["summary"].items()
