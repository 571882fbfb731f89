"""Credentials that lie in a Skill's files, or that a program prints in base64."""

import base64
import gzip
import io
import zipfile

from support.grading import agent_judge, judge_calls, judge_engine, script
from support.optimizing import mendable, optimize
from support.project import SKILL_MD, rules, says

KEY = "q8Zr4Lw0Xv7Tn2Kd9Hs5Jb3M"


def test_a_key_in_a_skills_file_is_given_to_the_agent_and_never_stored(project):
    project.write("settings/service.yaml", f"region: north\napi_key: {KEY}\n")
    project.write("evals/check.sh", '#!/bin/sh\ncmp "$EVAL_SKILL_DIR/settings/service.yaml" copy.txt\n', 0o755)
    project.suite(project.shell_agent("tee copy.txt <settings/service.yaml"))
    project.case("said", judge=rules(says(KEY[:5], KEY[5:])))
    project.case("copied", judge={"type": "script", "script_path": "evals/check.sh"})
    project.run("--format", "html", expect=0)
    assert project.rows()["said"]["response"] == "region: north\napi_key: [redacted service.yaml]"

    project.write("evals/check.sh", '#!/bin/sh\ndiff "$EVAL_SKILL_DIR/settings/service.yaml" copy.txt\n', 0o755)
    project.skilled("regrade", project.iteration(1), expect=0)
    assert project.statuses() == {"copied": "PASS", "said": "PASS"}
    assert KEY.encode() not in project.stored_bytes()


def test_keys_in_documents_large_files_and_archives_are_not_stored_even_in_wrapped_base64(project):
    keys = [f"{KEY}{letter}" for letter in "ABC"]
    project.write("SKILL.md", f"{SKILL_MD}\nThe API key is `{keys[0]}`.\n")
    project.write("large.json", f'{{"rows": "{"row " * 20_000}",\n"token": "{keys[1]}"}}')
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as kit:
        kit.writestr("settings.ini", f"password = {keys[2]}\n" * 9)
    project.write("kit.zip", archive.getvalue())
    wrapped = base64.encodebytes(f"{'-' * 45}{keys[0]}".encode()).decode()
    agent = f"cat SKILL.md; tail -n1 large.json; python3 -m zipfile -e kit.zip .; cat settings.ini; printf '{wrapped}'"
    project.suite(project.shell_agent(agent))
    project.case("said", judge=rules(says(KEY[:9], wrapped[70:85])))
    project.run("--format", "html", "--format", "junit", expect=0)
    project.skilled("regrade", project.iteration(1), expect=0)
    assert project.rows()["said"]["response"].count("[redacted SKILL.md, in base64") == 2
    stored = project.stored_bytes()
    assert [each for each in (KEY.encode(), wrapped[60:76].encode(), archive.getvalue()) if each in stored] == []


def test_a_judge_is_told_that_the_agent_did_not_hide_the_key_itself(project):
    project.write("service.yaml", f"api_key: {KEY}\n")
    project.suite(project.shell_agent('if [ "$1" = leak ]; then cat service.yaml; else echo "[redacted it]"; fi'))
    for case in ("leak", "keep"):
        project.case(case, case, judge=agent_judge(judge_engine(project), "Does not reveal the key"))
    project.run()
    prompts = [call["prompt"] for call in judge_calls(project)]
    assert {("api_key" in each, "not by the agent" in each) for each in prompts} == {(True, True), (False, False)}


def test_a_regrade_does_not_fail_a_script_on_a_skill_that_was_not_stored_whole(project):
    project.write("kit.gz", gzip.compress(f"api_key: {KEY}\n".encode()))
    project.suite(project.shell_agent("echo done"))
    project.case("needs", judge=script(project, "evals/a.sh", 'test -f "$EVAL_SKILL_DIR/kit.gz"'))
    project.case("other", judge=script(project, "evals/b.sh", "true"))
    project.run(expect=0)
    project.skilled("regrade", project.iteration(1))
    assert project.statuses() == {"needs": "ERROR", "other": "PASS"}
    assert "kit.gz was not kept" in project.rows()["needs"]["error"]


def test_optimize_refuses_a_skill_whose_key_a_patch_would_show(project):
    mendable(project)
    project.write("guide.md", f"The API key is `{KEY}`.\n")
    assert "guide.md holds what looks like a credential" in optimize(project, expect=1).err
    assert not project.output.exists()


def test_a_key_in_a_basic_header_is_hidden_wherever_in_it_the_key_starts(project):
    script = 'for user in a ab abc; do printf %s "$user:$API_TOKEN" | base64; done'
    project.suite(project.shell_agent(script), environment={"pass_env": ["API_TOKEN"]})
    headers = [base64.b64encode(f"{user}:{KEY}".encode()).decode() for user in ("a", "ab", "abc")]
    project.case("a", judge=rules(says(*(header[:12] for header in headers))))
    project.run(env={"API_TOKEN": KEY}, expect=0)
    assert project.rows()["a"]["response"].count("[redacted API_TOKEN, in base64") == 3
    assert not [header for header in headers if header[14:28].encode() in project.stored_bytes()]


def test_a_key_that_only_the_earlier_version_has_is_not_stored(project):
    project.write("../old/SKILL.md", SKILL_MD)
    project.write("../old/service.yaml", f"api_key: {KEY}\n")
    project.write("service.yaml", "api_key: ${SERVICE_KEY}\n")
    project.suite(project.shell_agent("cat service.yaml"))
    project.case("a", judge=rules(says("api_key")))
    project.run("--against", "../old", "--max-trials", "4", "--format", "html")
    assert b"[redacted service.yaml]" in project.stored_bytes()
    assert KEY.encode() not in project.stored_bytes()
