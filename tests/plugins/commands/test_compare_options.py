"""Labels, limits on usage and the output file of a comparison, through the API, the command and the MCP server."""

import json

import pytest

from skilled import api
from skilled.contract.report import Row
from skilled.plugin import Results
from skilled.testing.results import report
from support.mcp_client import served
from support.project import Project
from support.reports import Page

LABEL = "<b>v1</b> | [x](http://e.example) *a*\n::error::"


def trial(case, tokens, **fields):
    usual = {"status": "PASS", "configuration": "with_skill", "usage_status": "reported", "cost_usd": tokens / 1000}
    return Row(case_id=case, input_tokens=tokens, **usual | fields)


def run(*iterations):
    return Results([report(rows) for rows in iterations])


BEFORE = run([trial("a", 100, prompt="Hi"), trial("b", 200), trial("removed", 9000)])
OUTAGE = {"status": "ERROR", "error_kind": "infrastructure", "usage_status": "unavailable", "cost_usd": None}
ERROR = {"status": "ERROR", "error_kind": "agent"}


def retried(kind):
    usage = {"status": "reported", "input_tokens": 200, "cost_usd": 0.2}
    return trial("a", 300, attempts=[{"error_kind": kind, "error": "Failed", "usage": usage}])


@pytest.mark.parametrize(
    ("after", "tokens", "cost"),
    [
        (run([trial("a", 110), trial("b", 220), trial("added", 9000)]), "met", "met"),
        (run([trial("a", 111), trial("b", 220)]), "exceeded", "exceeded"),
        (run([trial("a", 100, cache_read_tokens=50), trial("b", 200)]), "exceeded", "met"),
        (run([trial("a", 100), trial("a", 900, configuration="without_skill")]), "met", "met"),
        (run([trial("a", 90)], [trial("a", 120)], [trial("a", 0, **OUTAGE)]), "met", "met"),
        (run([trial("a", 100), trial("b", 200, cost_usd=None)]), "met", "unknown"),
        (run([trial("a", 100), trial("b", 1, usage_status="partial")]), "unknown", "unknown"),
        (run([trial("a", 1)], [trial("a", 0, usage_status=None, cost_usd=None)]), "unknown", "unknown"),
        (run([trial("a", 100), trial("b", 0, **OUTAGE)]), "unknown", "unknown"),
        (run([trial("other", 1)]), "unknown", "unknown"),
        (run([trial("a", 200), trial("b", 1, **ERROR, error_cause="crash")]), "unknown", "unknown"),
        (run([trial("a", 100), trial("b", 900, **ERROR, error_cause="turn_limit")]), "exceeded", "exceeded"),
        (run([trial("a", 100), trial("b", 1, usage_status="partial", should_trigger=True)]), "met", "met"),
        (run([trial("a", 1, prompt="Less"), trial("b", 290)]), "exceeded", "exceeded"),
        (run([retried("infrastructure")]), "met", "met"),
        (run([retried("agent")]), "exceeded", "exceeded"),
    ],
)
def test_a_limit_is_of_the_shared_cases_and_needs_whole_figures(after, tokens, cost):
    limits = api.compare(BEFORE, after, max_token_increase_percent=10, max_cost_increase_percent=10).limits
    assert [(limit.measure, limit.status) for limit in limits] == [("tokens", tokens), ("cost_usd", cost)]


def test_a_case_whose_files_were_edited_is_left_out():
    before, after = (
        Results([report([trial("a", 100), trial("b", size)], fingerprints={"cases": {"b": {"big.csv": str(size)}}})])
        for size in (100, 900)
    )
    [limit] = api.compare(before, after, max_token_increase_percent=0).limits
    assert (limit.status, limit.cases) == ("met", 1)


def test_a_rise_from_nothing_exceeds_any_limit():
    free, paid = run([trial("a", 0)]), run([trial("a", 1)])
    limits = [api.compare(free, after, max_cost_increase_percent=1e9).limits[0] for after in (free, paid)]
    assert [(limit.status, limit.increase_percent) for limit in limits] == [("met", 0), ("exceeded", None)]
    for percent in (-1, float("nan"), float("inf")):
        with pytest.raises(api.SkilledError, match="0 or more"):
            api.compare(free, paid, max_token_increase_percent=percent)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("old.json", BEFORE.report.model_dump_json())
    project.write("new.json", report([trial("a", 150), trial("b", 300, cost_usd=None)]).model_dump_json())
    return project


def test_the_command_writes_each_format_with_the_labels_as_text(project):
    def compare(*words, expect):
        return project.skilled("compare", "old.json", "new.json", *words, expect=expect)

    for name in ("out/c.html", "c.md", "c.json", "c.txt"):
        labels = "--baseline-label", LABEL, "--candidate-label", "v2"
        said = compare("--output", name, *labels, "--max-token-increase-percent", 20, expect=1)
        assert (said.out, "was exceeded: 150 a trial before and 225 now (+50.00%)" in said.err) == ("", True)
    html, markdown, data, text = (
        (project.root / name).read_text() for name in ("out/c.html", "c.md", "c.json", "c.txt")
    )
    label = LABEL.replace("\n", " ")
    for page in (Page(html), Page.from_markdown(markdown)):
        assert label.removesuffix(" ::error::") in page.text and "v2" in page.text
    assert "<b>v1" not in html and not {"b", "a", "em"} & {*Page.from_markdown(markdown).tags}
    assert (json.loads(data)["baselineLabel"], json.loads(data)["limits"][0]["status"]) == (label, "exceeded")
    assert "After: v2" in text and not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert "was met" in compare("--max-token-increase-percent", 50, expect=0).out
    assert "unknown or partial for b" in compare("--max-cost-increase-percent", 900, expect=3).out
    compare("--max-cost-increase-percent", 900, "--max-token-increase-percent", 0, expect=1)
    assert "is not overwritten" in compare("--output", "old.json", expect=1).err
    compare("--output", "c.json", expect=0)


def test_the_server_has_the_same_options(project):
    runs = {"before": "old.json", "after": "new.json", "candidateLabel": "v2", "maxTokenIncreasePercent": 20}
    with served(project.root, "--allow-execution", env=project.env) as server:
        reply = server.call("compare", **runs)
        assert (reply["candidateLabel"], reply["limits"][0]["increasePercent"]) == ("v2", 50)
        assert "was exceeded" in server.call("write_comparison", **runs, output="c.md")["answer"]
        assert "exists already" in server.refusal("write_comparison", **runs, output="SKILL.md")
        assert "outside the workspace" in server.refusal("write_comparison", **runs, output="../c.md")
    assert "After: v2" in (project.root / "c.md").read_text()
