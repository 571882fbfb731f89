"""The scoring contract, statement by statement, through the installed command."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from support.containers import needs_bubblewrap
from support.grading import agent_judge, judge_engine, outcomes, script
from support.project import Project, rules, says

FOUR = rules(says("a"), says("b"), says("c"), says("d"))
GUARDED = rules(says("a"), says("b"), says("c"), failure=[says("x"), says("y")])
GATE = {"must_contain": ["!"]}
ONE_PER_WORD = """\
import json, os
listed = [{"text": f"has {word}", "passed": word != "wrong"} for word in os.environ["EVAL_FINAL_MESSAGE"].split()]
json.dump({"assertions": listed}, open(os.environ["EVAL_RESULT_PATH"], "w"))
"""


def credits(project):
    runs = json.loads((project.iteration() / "benchmark.json").read_text())["runs"]
    return {run["eval_name"]: run["result"]["pass_rate"] for run in runs if run["configuration"] == "with_skill"}


def means(project, configuration="with_skill"):
    """The assertion benchmark and the case pass rate."""
    measures = project.report()["benchmark"]["run_summary"][configuration]
    return measures["pass_rate"]["mean"], measures["case_pass_rate"]["mean"]


def counts(row):
    return tuple(row["grading"]["summary"][name] for name in ("passed", "failed", "total"))


def ids(row):
    return [assertion["id"] for assertion in row["grading"]["assertion_results"]]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """One run of an agent that repeats its prompt."""
    project = Project(tmp_path_factory.mktemp("p"))
    varying = script(project, "evals/words.py", ONE_PER_WORD)
    judge = agent_judge(judge_engine(project), "has a", "has b", "has c", "has d", pass_threshold=0.75)
    project.suite(report={"formats": ["json", "junit", "markdown", "html"]})
    for case, prompt, fields in [
        ("gated", "a b c d", {"expect": GATE, "judge": FOUR}),
        ("one-of-four", "a !", {"expect": GATE, "judge": FOUR}),
        ("four-of-four", "a b c d !", {"expect": GATE, "judge": FOUR}),
        ("script-gated", "one two three four five", {"expect": GATE, "judge": varying}),
        ("script-partial", "! one two wrong", {"expect": GATE, "judge": varying}),
        ("forbidden", "a b c x", {"judge": GUARDED}),
        ("allowed", "a b c", {"judge": GUARDED}),
        ("at-threshold", "a b c", {"judge": judge}),
        ("below-threshold", "a b", {"judge": judge}),
        ("gates-only", "!", {"expect": GATE}),
        ("gates-only-failed", "a", {"expect": GATE}),
        ("empty-rubric", "!", {"expect": GATE, "judge": rules()}),
        ("empty-rubric-gated", "a", {"expect": GATE, "judge": rules()}),
        ("unchecked", "a", {}),
    ]:
        project.case(case, prompt, **fields)
    project.said = project.run(expect=1)
    return project


def test_a_failed_gate_skips_the_judge_and_earns_nothing(scored):
    row = scored.rows()["gated"]
    assert (row["status"], row["grading"]["status"]) == ("FAIL", "SKIP")
    assert row["grading"]["skip_reason"] == "expect_gate_failed"
    assert (outcomes(row), counts(row), credits(scored)["gated"]) == ([], (0, 0, 0), 0)
    assert [failure["rule"] for failure in row["gates"]["failures"]] == ["must_contain"]


@pytest.mark.parametrize(("case", "status", "passed"), [("one-of-four", "FAIL", 1), ("four-of-four", "PASS", 4)])
def test_gates_that_hold_never_become_assertions(scored, case, status, passed):
    row = scored.rows()[case]
    assert (row["status"], row["grading"]["status"], row["gates"]["passed"]) == (status, status, True)
    assert (counts(row), credits(scored)[case]) == ((passed, 4 - passed, 4), passed / 4)


def test_a_failed_gate_cannot_outscore_a_script_with_a_varying_number_of_assertions(scored):
    assert outcomes(scored.rows()["script-gated"]) == []
    assert (credits(scored)["script-gated"], credits(scored)["script-partial"]) == (0, 0.75)


def test_only_an_agent_judge_passes_with_an_assertion_failed(scored):
    verdicts = {case: (row["status"], counts(row)) for case, row in scored.rows().items() if row["grading"]}
    assert verdicts["script-partial"] == ("FAIL", (3, 1, 4))
    assert verdicts["at-threshold"] == ("PASS", (3, 1, 4))
    assert verdicts["below-threshold"] == ("FAIL", (2, 2, 4))


def test_every_grade_names_its_scoring_and_ids_do_not_follow_the_outcome(scored):
    rows = scored.rows()
    gradings = [row["grading"] for row in rows.values() if row["grading"]]
    assert all(grading["scoring_version"] == "skilled/2" and grading["rubric_id"] for grading in gradings)
    assert len({rows[case]["grading"]["rubric_id"] for case in ("gated", "one-of-four", "four-of-four")}) == 1
    for one, other in [("one-of-four", "four-of-four"), ("forbidden", "allowed"), ("at-threshold", "below-threshold")]:
        assert ids(rows[one]) == ids(rows[other]) and len(set(ids(rows[one]))) == len(ids(rows[one]))


def test_a_matching_failure_rule_skips_the_success_rules_which_still_count(scored):
    row = scored.rows()["forbidden"]
    listed = [(each["passed"], each["skipped"]) for each in row["grading"]["assertion_results"]]
    assert listed == [(False, False), (True, False), (False, True), (False, True), (False, True)]
    assert (row["status"], counts(row)) == ("FAIL", (1, 4, 5))
    assert counts(scored.rows()["allowed"]) == (5, 0, 5)


def test_skipped_assertions_survive_json_and_every_format_sets_them_apart(scored):
    again = scored.base / "again"
    formats = [f"--format={name}" for name in ("json", "junit", "markdown", "html")]
    scored.skilled("report", scored.iteration() / "report.json", "--output-dir", again, *formats, expect=0)
    reread = {row["case_id"]: row for row in json.loads((again / "report.json").read_text())["case_results"]}
    assert reread["forbidden"]["grading"] == scored.rows()["forbidden"]["grading"]
    for name in ("report.md", "report.html"):
        assert "skipped" in (again / name).read_text().lower()
    case = next(
        each for each in ElementTree.parse(again / "report.xml").iter("testcase") if "forbidden" in each.get("name")
    )
    observed, _, skipped = case.find("failure").text.lower().partition("skipped")
    assert case.find("skipped") is None
    assert '"x"' in observed and '"b"' in skipped and '"b"' not in observed


def test_the_benchmark_is_the_mean_credit_of_the_scored_cases(scored):
    unscored = {case for case, credit in credits(scored).items() if credit is None}
    assert unscored == {"gates-only", "gates-only-failed", "empty-rubric", "unchecked"}
    assert credits(scored)["empty-rubric-gated"] == 0
    assert means(scored) == pytest.approx(((0.25 + 1 + 0.75 + 0.2 + 1 + 0.75 + 0.5) / 10, 6 / 14))


def test_only_a_case_with_no_check_at_all_draws_a_warning(scored):
    warnings = [line for line in scored.said.err.splitlines() if "no checks" in line]
    assert len(warnings) == 1 and "'unchecked'" in warnings[0]


@pytest.mark.parametrize("case", ["gated", "forbidden", "script-partial", "at-threshold"])
def test_debug_judge_grades_as_the_run_did_and_exits_0(scored, case):
    written, row = yaml.safe_load((scored.root / f"evals/cases/{case}.yaml").read_text()), scored.rows()[case]
    del written["input"]
    given = scored.write(f"../{case}.json", json.dumps({"case_id": case, "final_message": row["response"], **written}))
    scored.skilled("debug", "judge", given, "--output", output := scored.base / f"{case}.out", expect=0)
    assert json.loads(output.read_text()) == row["grading"]


def test_the_rubric_follows_the_configuration_and_not_its_spelling(project):
    def case(name, judge):
        project.write(f"evals/cases/{name}.yaml", f"input: {{prompt: a b}}\njudge:\n{judge}")

    project.suite()
    case("plain", "  type: rule_based\n  success: [{output_contains: {all: [a], not: [z]}}, {exit_code: 0}]")
    case(
        "respelled",
        "  failure: []  # none\n  success:\n  - output_contains: {not: z, any: [], all: ['a']}\n  - exit_code: 0\n"
        "  type: rule_based",
    )
    case("changed", "  type: rule_based\n  success: [{output_contains: {all: [b], not: [z]}}, {exit_code: 0}]")
    for name, helper, code in [("one", "true", ""), ("other-helper", ": other", ""), ("other-bytes", "true", "\n")]:
        project.write(f"evals/{name}/lib.sh", helper)
        project.case(name, judge=script(project, f"evals/{name}/check.sh", f'. "$(dirname "$0")/lib.sh"{code}'))
    project.run(expect=0)
    rows = project.rows()
    rubric = {name: row["grading"]["rubric_id"] for name, row in rows.items()}
    assert rubric["plain"] == rubric["respelled"] != rubric["changed"]
    assert rubric["one"] == rubric["other-helper"] != rubric["other-bytes"]
    assert ids(rows["plain"]) == ids(rows["respelled"])
    assert [old == new for old, new in zip(ids(rows["plain"]), ids(rows["changed"]), strict=True)] == [False, True]


def test_each_member_of_a_panel_grades_its_own_copy_and_counts_once(project):
    vandal = script(project, "evals/vandal.sh", "rm out.txt; exit 1", id="vandal")
    reader = script(project, "evals/reader.sh", "test -e out.txt", id="reader")
    broken = script(project, "evals/broken.sh", "#!/no/such/shell", id="broken")
    many = FOUR | {"id": "many"}
    judge = agent_judge(judge_engine(project, "reply(verdicts('out.txt' in files))"), "made it", id="judge")
    project.suite(project.shell_agent("touch out.txt; echo a b c d"))
    project.case("fails", judges=[vandal, reader, judge, many])
    project.case("passes", judges=[reader, many])
    project.case("errs", judges=[broken, vandal, reader])
    project.case("gated", judges=[reader, many], expect=GATE)
    project.run(expect=1)
    rows = project.rows()
    members = {case: [member["status"] for member in row["judge_results"]] for case, row in rows.items()}
    assert project.statuses() == {"fails": "FAIL", "passes": "PASS", "errs": "ERROR", "gated": "FAIL"}
    assert members == {
        "fails": ["FAIL", "PASS", "PASS", "PASS"],
        "passes": ["PASS", "PASS"],
        "errs": ["ERROR", "FAIL", "PASS"],
        "gated": ["SKIP", "SKIP"],
    }
    assert outcomes(rows["fails"]) == [False, True, True, True] and rows["errs"]["error_kind"] == "grader"
    assert credits(project) == {"fails": 0.75, "passes": 1, "errs": None, "gated": 0}


@needs_bubblewrap
def test_the_baseline_touches_neither_the_headline_nor_the_exit_code_nor_junit(project):
    project.suite(project.shell_agent("cat SKILL.md || true"), sandbox="bubblewrap")
    project.case("a", judge=rules(says("hello")))
    said = project.run("--baseline", "--format", "junit", expect=0)
    assert (means(project), means(project, "without_skill")) == ((1, 1), (0, 0))
    assert "100%" in said.out
    assert not list(ElementTree.parse(project.iteration() / "report.xml").iter("failure"))


FAULTY = """
if prompt == "hangs": time.sleep(60)
if prompt == "crashes": answer("a", exit_code=3)
if prompt == "outage": answer(exit_code=1, error_kind="infrastructure")
if prompt == "second try" and calls() == 1: answer(exit_code=3)
answer("a")
"""


def test_the_agents_errors_score_zero_and_the_others_are_missing_until_resumed(project):
    project.suite(project.python_agent(FAULTY), judge=rules(says("a")), cases={"parallelism": 2})
    project.case("passes")
    project.case("hangs", "hangs", constraints={"timeout_seconds": 0.3})
    project.case("crashes", "crashes")
    project.case("crash-asked-about", "crashes", judge=rules({"exit_code": 3}))
    project.case("outage", "outage")
    ready = project.base / "shell"
    project.case("no-grader", judge=script(project, "evals/check.sh", f"#!{ready}"))
    project.run(expect=1)
    kinds = {case: row["error_kind"] for case, row in project.rows().items() if row["status"] == "ERROR"}
    assert kinds == {"hangs": "agent", "crashes": "agent", "outage": "infrastructure", "no-grader": "grader"}
    assert [credits(project)[case] for case in ("hangs", "crashes", "outage", "no-grader")] == [0, 0, None, None]
    assert means(project) == (0.5, 0.5)
    before = len(project.calls())
    ready.symlink_to("/bin/sh")
    project.run("--resume", expect=1)
    assert (project.calls()[before:], project.statuses()["no-grader"]) == (["outage with_skill"], "PASS")


def test_a_run_that_measured_nothing_does_not_exit_0_and_keeps_the_row_that_stopped_it(project):
    project.suite(project.shell_agent("exit 127"), judge=rules(says("a")))
    project.case("first")
    project.case("second")
    project.run(expect=1)
    assert project.rows()["first"]["error_kind"] == "infrastructure"
    assert "PASS" not in project.statuses().values() and not project.report()["complete"]


def test_a_retry_decides_the_verdict_but_not_the_statistics(project):
    project.suite(project.python_agent(FAULTY), cases={"retry_policy": {"max_retries": 1, "retry_on": ["error"]}})
    project.case("a", "second try", judge=rules(says("a")))
    project.run(expect=0)
    assert (project.statuses(), means(project)) == ({"a": "PASS"}, (0, 0))
