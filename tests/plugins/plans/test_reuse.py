import shutil

import pytest

from support.project import SKILL_MD, rules, says

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
# The served model comes in a variable named like a credential, which no fingerprint covers.
AGENT = """
    [ -e SKILL.md ] && said=hello
    printf '{"exit_code": 0, "final_message": "%s", "model": "%s", "cost_usd": 1}' "$said $(date +%N)" "$SERVED_KEY"
"""


def suite(project, **environment):
    engine = project.shell_agent(AGENT, response_format="session_result")
    environment["pass_env"] = ["SERVED_KEY"]
    project.suite(engine, "bubblewrap", environment=environment, judge=rules(says("hello")), cases={"parallelism": 3})


@pytest.fixture
def measured(project):
    suite(project)
    project.case("a")
    project.case("b")
    project.env["SERVED_KEY"] = "m1"
    project.run("--baseline", expect=0)
    return project


def origins(project, number=None):
    return {case: row["reused_from"] for case, row in project.rows(number, "without_skill").items()}


def test_an_edit_to_the_skill_reuses_the_baseline_for_free(measured):
    measured.write("SKILL.md", SKILL_MD + "More.")
    measured.run("--reuse-baseline", "--max-trials", 2, "--max-cost", 2, expect=0)
    assert origins(measured) == {"a": "iteration-1", "b": "iteration-1"}
    assert measured.rows(2, "without_skill")["a"]["response"] == measured.rows(1, "without_skill")["a"]["response"]
    assert measured.rows(2)["a"]["reused_from"] is None
    assert measured.report()["benchmark"]["run_summary"]["delta"]["pass_rate"] == 1


def test_one_sample_is_never_counted_twice(measured):
    measured.run("--reuse-baseline", expect=0)
    measured.run("--reuse-baseline", "--iteration=2", "--max-trials=3", expect=3)
    measured.run("--resume", "--drop-caps", expect=0)
    rows = [measured.rows(number, "without_skill")["a"] for number in (3, 4)]
    assert len({row["sample_id"] for row in rows}) == 2
    assert sum(row["reused_from"] is not None for row in rows) == 1


def test_any_changed_input_another_model_or_age_means_a_new_trial(measured):
    measured.case("a", context={"files": {"new.txt": "x"}})
    measured.run("--reuse-baseline", expect=0)
    assert origins(measured) == {"a": None, "b": "iteration-1"}
    measured.run("--reuse-baseline", env={"SERVED_KEY": "m2"}, expect=0)
    measured.run("--reuse-baseline", "--reuse-days", "1e-9", expect=0)
    suite(measured, env={"TZ": "UTC"})
    measured.run("--reuse-baseline", expect=0)
    assert origins(measured, 3) == origins(measured, 4) == origins(measured, 5) == {"a": None, "b": None}


def test_a_trial_whose_folder_is_gone_is_run_again(measured):
    shutil.rmtree(measured.iteration() / "a")
    measured.run("--reuse-baseline", expect=0)
    assert origins(measured) == {"a": None, "b": "iteration-1"}
