"""Runs stored by released versions. If one of these fails, write a migration: never regenerate the fixture."""

import json
import shutil

import pytest

from skilled.api import read_results, stored_iteration
from skilled.contract.report import FORMAT_VERSION
from support.project import REPOSITORY, Project

VERDICTS = {"crashes": "ERROR", "fails": "FAIL", "gated": "FAIL", "missing": "ERROR", "passes": "PASS"}

KINDS = ["format-1/baseline", "format-1/against", "format-1/killed", "format-1/regraded", "format-2/matrix"]
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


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
    suite.write_text(suite.read_text().replace("defaults: {collect", "defaults: {max_turns: 12, collect"))
    stored.run("--resume", expect=1)
    assert stored.statuses() == VERDICTS
    assert [case for case, row in stored.rows().items() if row["sample_id"] != samples[case]] == ["missing"]


def test_it_regrades_to_comparable_scores(stored):
    stored.skilled("regrade", stored.iteration(1), expect=1)
    assert stored.statuses(2) == VERDICTS
    compared = stored.skilled("compare", stored.iteration(1), stored.iteration(2), "--format", "json", expect=0)
    assert {"changed": 0, "comparableScores": 2}.items() <= json.loads(compared.out)["summary"].items()


def restored(project, kind):
    """Put the greeter and one of its runs in place. Returns the samples that the run has."""
    fixture = REPOSITORY / "tests/fixtures" / kind
    shutil.copytree(fixture.parent / "greeter", project.root, dirs_exist_ok=True)
    shutil.copytree(fixture, project.output)
    manifest, earlier = project.iteration() / "_store/run.json", fixture.parent / "earlier"
    manifest.write_text(manifest.read_text().replace("/stored/earlier", str(earlier)))
    return samples(project)


def samples(project):
    return {trial.evidence.sample_id for trial in stored_iteration(project.iteration()).stored.values()}


@needs_bubblewrap
@pytest.mark.parametrize(("kind", "rows"), list(zip(KINDS, [4, 2, 1, 1, 6], strict=True)))
def test_each_kind_of_run_is_reported_regraded_and_compared(project, kind, rows):
    restored(project, kind)
    results, source = read_results(project.output), project.iteration()
    assert [results.evidence(row).final_message for row in results.rows] == [row.response for row in results.rows]
    assert len(results.rows) == rows
    if (source / "result.json").exists():
        assert keeps(json.loads(results.report.to_json()), project.report())
    if kind.endswith("against"):
        assert [row.status for row in (*results.old_rows, *results.new_rows)] == ["FAIL", "FAIL", "PASS", "PASS"]
    project.skilled("report", source, "--format", "html", "--format", "junit", "--format", "markdown", expect=0)
    project.skilled("regrade", source)
    assert project.iteration() != source
    assert samples(project) == {row.sample_id for row in results.rows}
    compared = project.skilled("compare", source, project.iteration(), "--format", "json", expect=0)
    assert {"changed": 0, "comparableScores": rows}.items() <= json.loads(compared.out)["summary"].items()


@needs_bubblewrap
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_run_is_resumed_with_the_trials_that_it_has(project, kind):
    earlier, folder = restored(project, kind), project.iteration()
    project.run("--resume", "--drop-caps", expect=int(kind.endswith("matrix")))
    results = read_results(project.output)
    assert (project.iteration(), results.can_resume) == (folder, False)
    assert samples(project) >= earlier
    assert {row.arm for row in results.rows} <= {arm.id for arm in results.report.arms}
    assert not results.verdict or results.verdict.verdict == "improved"


@needs_bubblewrap
def test_a_baseline_of_format_1_can_be_reused(project):
    restored(project, "format-1/baseline")
    project.run("--reuse-baseline", "--reuse-days", 100_000, "--sandbox", "bubblewrap", expect=0)
    assert {row["reused_from"] for row in project.rows(2, "without_skill").values()} == {"iteration-1"}
