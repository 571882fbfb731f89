"""Cases from rows, through the installed command."""

from pathlib import Path

from skilled_plugins.commands.pre_commit import to_validate
from support.project import Project, rules

ROWS = "sum;total;tags\r\n1+1;2;easy\r\n2+2;5;easy\r\npeek;77001;\r\n"
AGENT = """
    import subprocess
    if prompt != "peek":
        answer(str(sum(map(int, prompt.split("+")))))
    command = f"grep peek {os.environ['SKILL']}/data/sums.csv".replace("%", "/")
    found = subprocess.check_output(command, shell=True, text=True)
    call = {"role": "tool_call", "tool_call": {"id": "1", "name": "Bash", "arguments": {"command": command}}}
    result = {"role": "tool_result", "tool_result": {"call_id": "1", "status": "success", "content": found}}
    answer(found, transcript=[call, result])
"""


def test_rows_are_checked_run_corrected_and_regraded(project):
    project.suite(project.python_agent(AGENT), environment={"env": {"SKILL": str(project.root).replace("/", "%")}})
    project.write("data/sums.csv", ROWS.encode("utf-8-sig"))
    judge = rules({"output_matches": {"all": r"\b{{total}}\b"}})
    samples = {"good": "It is {{total}}", "bad": "It is 1{{total}}"}
    project.case("add", "{{sum}}", for_each="data/sums.csv", tags="{{tags}}", judge=judge, samples=samples)
    project.skilled("check", "--tag", "easy", expect=0)

    result = project.run(env={"GITHUB_ACTIONS": "true"})
    right, wrong, peek = project.rows().values()
    assert (right["status"], wrong["status"]) == ("PASS", "FAIL")
    assert "void: the agent read" in peek["error"]
    assert f"title={wrong['case_id']} failed,file=evals/cases/add.yaml::" in result.err

    project.write("data/sums.csv", "sum,total,tags\n2+2,4,easy\n1+1,2,easy\n")
    project.skilled("regrade", project.iteration(), expect=0)
    assert project.statuses() == {wrong["case_id"]: "PASS", right["case_id"]: "PASS"}


def test_the_pre_commit_hook_follows_rows_outside_the_skill(tmp_path, monkeypatch):
    for name in ("one", "two"):
        (project := Project(tmp_path, name)).suite()
        project.case("a", "{{q}}", for_each=f"../{name}.csv")
        (tmp_path / f"{name}.csv").write_text("q\nHello\n")
    monkeypatch.chdir(tmp_path)
    for rows in ("q\nHello\n", "q\n", "other\nHello\n", "q,a\n1,2,3\n"):
        (tmp_path / "two.csv").write_text(rows)
        assert to_validate(["two.csv"]) == [Path("two/SKILL.md"), Path("two/evals/eval.yaml")]
