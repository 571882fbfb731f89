"""One trial, from the workspace that the agent finds to the row that it leaves."""

import json
import os
import subprocess

import pytest

from support.plugins import install_plugin
from support.project import rules, says

PATCH = "--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-old\n+new\n"
OBEY = 'eval "$1"'


def test_gates_check_the_response_and_the_workspace(project):
    project.suite(project.shell_agent(OBEY))
    project.write("evals/golden.txt", "\ufeffHello, world\r\n")
    project.write("evals/fixture/kept.txt", "as it was")
    project.write("evals/fixture/gone.txt", "x")
    work = "mkdir -p out/empty; echo done > out/a.txt; ln -s out/a.txt link; rm gone.txt; echo Hello, world"
    holds = {
        "must_contain": ["Hello"],
        "must_not_contain": ["hello"],
        "must_contain_any": ["nope", "world"],
        "exit_code": 0,
        "files_exist": ["out", "out/empty", "./kept.txt", "**/*.txt"],
        "files_not_exist": ["gone.txt", "evals"],
        "file_contains": [{"path": "link", "content": "done"}, {"path": "kept.txt", "content": "was"}],
        "golden_file": "evals/golden.txt",
    }
    context = {"repo_fixture": "evals/fixture"}
    project.case("holds", work, context=context, expect=holds)
    project.case("breaks", "rm kept.txt; echo hello; exit 2", context=context, expect=holds, judge=rules(says("hello")))
    result = project.run(expect=1)
    rows = project.rows()
    assert rows["holds"]["status"] == "PASS"
    assert {failure["rule"] for failure in rows["breaks"]["gates"]["failures"]} == set(holds)
    assert (rows["breaks"]["status"], rows["breaks"]["grading"]["status"]) == ("FAIL", "SKIP")
    assert 'does not contain "Hello"' in result.out


def test_a_cases_alternatives_do_not_weaken_the_suites(project):
    project.suite(cases={"defaults": {"expect": {"must_contain_any": ["Regards", "Thanks"]}}})
    for name, answer in {"both": "Approved. Thanks", "suite": "Denied. Regards", "case": "Approved."}.items():
        project.case(name, answer, expect={"must_contain_any": ["Approved", "Refunded"]})
    project.run(expect=1)
    assert project.statuses() == {"both": "PASS", "suite": "FAIL", "case": "FAIL"}


def test_a_script_sees_the_permissions_that_the_agent_set(project):
    project.suite(project.shell_agent("mkdir -m 700 d; touch d/key open; chmod 600 d/key; chmod 777 open"))
    project.write("evals/check.sh", "ls -ld d d/key open | cut -c1-10")
    project.case("a", judge={"type": "script", "script_path": "evals/check.sh"})
    project.run(expect=0)
    seen = project.rows()["a"]["grading"]["assertion_results"][0]["evidence"]
    assert seen.split() == ["drwx------", "-rw-------", "-rwxrwxrwx"]


def test_an_agent_that_is_shut_down_from_outside_is_missing_data(project):
    project.suite(project.shell_agent("kill $$"))
    project.case("a")
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == "infrastructure"


def test_git_never_finds_a_repository_above_the_workspace(project):
    subprocess.run(["git", "init", "-q", project.tmp], check=True)
    project.suite(project.shell_agent("git rev-parse --git-dir"))
    project.case("a", expect={"exit_code": 128})
    project.run(expect=0)


def test_git_context(project):
    project.suite(project.shell_agent("git branch --show-current; git remote -v; git status --short; git diff"))
    project.write("evals/change.patch", PATCH)
    git = {
        "init": True,
        "checkout": "topic",
        "apply_diff": "evals/change.patch",
        "remotes": [{"name": "up", "url": "/r"}],
    }
    project.case("a", context={"files": {"notes.txt": "old\n"}, "git": git})
    project.run(expect=0)
    response = project.rows()["a"]["response"]
    assert response.startswith("topic\nup\t/r (fetch)\nup\t/r (push)\n M notes.txt\ndiff")
    assert response.endswith("+new")


def test_set_up_runs_before_the_skill_is_installed_and_is_not_the_agents_work(project):
    steps = [{"run": "ls > before.txt; head -c 100000 /dev/zero > big"}]
    project.suite(project.shell_agent("cat before.txt"), environment={"setup_steps": steps})
    project.case("a", expect={"files_exist": ["big"], "file_contains": [{"path": "before.txt", "content": "before"}]})
    project.run(expect=0)
    assert project.rows()["a"]["response"] == "before.txt"
    assert not (project.iteration() / "a/with_skill/changes.tar").exists()


def test_a_failed_set_up_step_stops_everything_with_its_output(project):
    project.suite(environment={"setup_steps": [{"run": "echo no such package; exit 4"}]})
    project.case("a")
    assert "exited 4: no such package" in project.run(expect=1).err


def test_artifacts_are_collected_and_links_out_of_the_workspace_are_not(project):
    secret = project.write("../private.txt", "not for the report")
    script = f"mkdir -p d/e; touch d/e/a.md b.txt; ln -s {secret} c.md; ln -s . up; ln -s up/.. out; mkfifo p.md"
    project.suite(project.shell_agent(script), cases={"defaults": {"collect_artifacts": ["**/*.md"]}})
    link = {"files_exist": "c.md", "files_not_exist": "out", "file_contains": [{"path": "c.md", "content": "not"}]}
    project.case("a", expect=link)
    project.run(expect=1)
    assert len(project.rows()["a"]["gates"]["failures"]) == 3
    kept = project.iteration() / "a/with_skill/outputs/workspace"
    assert [path.name for path in kept.rglob("*") if not path.is_dir()] == ["a.md"]
    assert b"not for the report" not in project.stored_bytes()
    project.run("--no-delete", expect=1)
    assert {"SKILL.md", "b.txt"} < set(os.listdir(project.iteration() / "a/with_skill/outputs/workspace"))


def test_editing_the_skill_mid_run_changes_nothing(project):
    project.suite(project.shell_agent(f"cat SKILL.md; echo EDITED | tee -a SKILL.md >> {project.root}/SKILL.md"))
    for name in "ab":
        project.case(name, expect={"must_not_contain": ["EDITED"]})
    project.run(expect=0)


def test_a_skill_that_arrives_damaged_is_an_infrastructure_error(project):
    sandbox = """
        from skilled.contract.tree import File, Tree
        from skilled_plugins.sandboxes.host.sandbox import HostSandbox
        from skilled_plugins.sandboxes.none import NoSandbox as Plugin

        put = HostSandbox.put
        HostSandbox.put = lambda self, folder, tree: put(self, folder, Tree({name: File(b"?") for name in tree}))
    """
    install_plugin(project, "sandboxes", "lossy", sandbox)
    project.suite(sandbox="lossy")
    project.case("a")
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == "infrastructure"
    assert "SHA-256 differs for SKILL.md" in project.rows()["a"]["error"]


def test_the_agents_own_errors_are_failures_with_no_credit(project):
    project.suite(project.shell_agent(OBEY), judge=rules(says("ok")), cases={"parallelism": 4})
    project.case("passes", "echo ok")
    project.case("loops", "sleep 600", constraints={"timeout_seconds": 0.3})
    project.case("crashes", "echo ok; echo boom >&2; exit 3")
    project.case("asked", "echo ok; exit 3", judge=rules({"exit_code": 3}))
    project.run(expect=1)
    rows = project.rows()
    assert [rows[name]["error_kind"] for name in ("loops", "crashes", "asked")] == ["agent", "agent", None]
    assert "boom" in rows["crashes"]["error"]
    assert project.report()["benchmark"]["run_summary"]["with_skill"]["pass_rate"]["mean"] == 0.5


@pytest.mark.parametrize(("retry_on", "status"), [("error", "PASS"), ("timeout", "ERROR")])
def test_a_retry_decides_the_verdict_but_not_the_statistics(project, retry_on, status):
    agent = project.python_agent(
        "answer('ok', exit_code=int(calls() == 1), input_tokens=10, output_tokens=1, cost_usd=0.25)"
    )
    project.suite(agent, judge=rules(says("ok")), cases={"retry_policy": {"max_retries": 3, "retry_on": [retry_on]}})
    project.case("a")
    project.run()
    row, attempts = project.rows()["a"], len(project.calls())
    assert (row["status"], attempts) == (status, 2 if status == "PASS" else 1)
    assert (row["input_tokens"], row["cost_usd"]) == (10 * attempts, 0.25 * attempts)
    assert project.report()["benchmark"]["run_summary"]["with_skill"]["pass_rate"]["mean"] == 0


def test_credentials_are_hidden_everywhere_yet_a_check_still_sees_the_leak(project):
    secret = 'planted-"key"-0123456789'
    script = 'echo "$MY_TOKEN" | tee leak.txt "$MY_TOKEN.txt"; [ "$1" != crash ] || { echo "$MY_TOKEN" >&2; exit 1; }'
    project.suite(project.shell_agent(script), environment={"pass_env": ["MY_TOKEN"]})
    project.case("forbids", expect={"must_not_contain": [secret]}, collect_artifacts=["*.txt"])
    project.case("crashes", "crash")
    project.env["MY_TOKEN"] = secret
    printed = project.run(expect=1).text + project.skilled("regrade", project.iteration(), expect=1).text
    assert project.rows(1)["forbids"]["status"] == project.rows(2)["forbids"]["status"] == "FAIL"
    assert project.rows()["forbids"]["response"] == "[redacted MY_TOKEN]"
    names = " ".join(map(str, project.output.rglob("*")))
    assert "0123456789" not in printed + names + project.stored_bytes().decode(errors="replace")


def test_a_credential_that_a_message_cuts_in_two_is_still_hidden(project):
    project.suite(
        project.shell_agent('printf "%s%0980d" "$MY_TOKEN" 1 >&2; exit 1'), environment={"pass_env": "MY_TOKEN"}
    )
    project.case("a")
    printed = project.run(env={"MY_TOKEN": "sk-abcdefghijklmnopqrstuvwxyz"}, expect=1).text
    assert "rstuvwxyz" not in printed + project.stored_bytes().decode()


@pytest.mark.parametrize(
    ("name", "script", "kind"),
    [
        ("check.py", "def (", "grader"),
        ("check.sh", "if then", "grader"),
        ("check.sh", "kill -9 $$", "grader"),
        ("check.py", "compile('def (', 'the agent wrote this', 'exec')", None),
    ],
)
def test_a_script_that_cannot_start_or_is_killed_is_not_the_skills_failure(project, name, script, kind):
    project.suite(judge={"type": "script", "script_path": f"evals/{name}"})
    project.write(f"evals/{name}", script)
    project.case("a")
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == kind


def test_a_weak_password_does_not_garble_the_report(project):
    project.suite(environment={"env": {"API_TOKEN": "with_skill"}, "pass_env": ["DB_PASSWORD"]})
    project.case("sunshine-basics", "use sunshine", expect={"must_contain": ["sunshine"]})
    project.run(env={"DB_PASSWORD": "sunshine"}, expect=0)
    assert project.rows()["sunshine-basics"]["response"] == "use [redacted DB_PASSWORD]"


def test_trigger_tests_measure_activation_and_never_guess_it(project):
    agent = """
        if prompt == "crash": sys.exit(1)
        answer(**({} if prompt == "silent" else {"skills_used": prompt.split()}))
    """
    project.suite(project.python_agent(agent), judge=rules(says("unused")), cases={"parallelism": 3})
    for name, prompt, wanted in [
        ("fires", "rival greeter", True),
        ("misses", "rival", True),
        ("rests", "rival", False),
        ("misfires", "greeter", False),
        ("crashes", "crash", False),
        ("unreported", "silent", False),
    ]:
        project.case(name, prompt, should_trigger=wanted)
    project.run(expect=1)
    found = {name: row["error_kind"] or row["status"] for name, row in project.rows().items()}
    unmeasured = dict.fromkeys(["crashes", "unreported"], "infrastructure")
    assert found == {"fires": "PASS", "misses": "FAIL", "rests": "PASS", "misfires": "FAIL"} | unmeasured


def test_the_files_that_skill_creator_reads(project):
    project.suite()
    project.case("a", judge=rules(says("hello"), says("goodbye")))
    project.run(expect=1)
    grading = json.loads((project.iteration() / "a/with_skill/grading.json").read_text())
    benchmark = json.loads((project.iteration() / "benchmark.json").read_text())
    assert [each["passed"] for each in grading["expectations"]] == [True, False]
    assert grading["summary"] == {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5}
    assert benchmark["runs"][0]["expectations"] == grading["expectations"]
    assert benchmark["runs"][0]["result"]["tokens"] is None
    assert benchmark["run_summary"]["with_skill"]["pass_rate"] == {"mean": 0.5, "stddev": 0, "min": 0.5, "max": 0.5}
    assert (project.iteration() / "a/with_skill/outputs/response.md").read_text() == "hello"
    assert (project.iteration() / "report.json").read_bytes() == (project.iteration() / "result.json").read_bytes()
