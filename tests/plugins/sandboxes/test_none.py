import os

import psutil

from support.project import finish, wait_for

ESCAPES = """
    loop='echo $$ >> {pids}; trap "" INT TERM; while :; do date > "$0/late"; sleep 0.05; done'
    for how in "" nohup setsid "setsid env -i"; do
        ( cd /; $how /bin/sh -c "$loop" "$OLDPWD" & )
    done
    until [ "$(wc -l < {pids})" -ge 4 ]; do sleep 0.01; done
"""


def test_every_process_is_gone_before_grading_however_it_detached(project):
    pids = project.write("../pids", "")
    project.suite(
        project.shell_agent('[ "$1" = look ] && exec xargs ps -o pid= -p < ' + f"{pids}\n" + ESCAPES.format(pids=pids))
    )
    project.case("a-escapes")
    project.case("b-looks", "look", expect={"exit_code": 123})
    project.run(expect=0)
    assert project.rows()["b-looks"]["response"] == ""
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split())
    assert not os.listdir(project.tmp)


def test_one_trials_end_does_not_touch_anothers_background_process(project):
    script = f"""
        if [ "$1" = quick ]; then until [ -e {project.base}/up ]; do sleep 0.01; done; echo done; exit; fi
        setsid env -i /bin/sh -c 'echo $$ > pid; exec sleep 600' &
        until [ -s pid ]; do sleep 0.01; done; touch {project.base}/up
        until [ -e {project.output}/iteration-1/quick/with_skill/grading.json ]; do sleep 0.01; done
        kill -0 "$(cat pid)" && echo alive
    """
    project.suite(project.shell_agent(script), cases={"parallelism": 2})
    project.case("quick", "quick")
    project.case("slow", expect={"must_contain": ["alive"]})
    project.run(expect=0)


def test_the_agent_gets_only_the_basics_and_what_the_suite_hands_in(project):
    environment = {"env": {"GIVEN": "1.10"}, "pass_env": ["PASSED"]}
    project.suite(project.shell_agent("env"), environment=environment)
    project.case("a")
    project.run(env={"PASSED": "yes", "UNRELATED": "no", "https_proxy": "http://127.0.0.1:9"}, expect=0)
    seen = dict(line.split("=", 1) for line in project.rows()["a"]["response"].splitlines())
    assert (seen["GIVEN"], seen["PASSED"], seen["https_proxy"]) == ("1.10", "yes", "http://127.0.0.1:9")
    assert "UNRELATED" not in seen
    assert seen["HOME"] != str(project.home)


def test_each_trial_starts_afresh(project):
    project.suite(project.shell_agent("ls . ~; touch mine ~/mine"), cases={"parallelism": 8})
    for number in range(24):
        project.case(f"c{number}", expect={"must_not_contain": ["mine"]})
    project.run(expect=0)


def test_the_next_run_clears_a_folder_that_nothing_was_left_to_remove_but_not_a_live_one(project):
    project.suite(project.shell_agent(f'[ "$1" = wait ] || exec echo done; touch {project.base}/up; sleep 600'))
    project.case("quick")
    project.case("slow", "wait")
    live = project.start("run", "--include-case-name", "slow")
    wait_for((project.base / "up").exists)
    in_use = os.listdir(project.tmp)
    project.write("../tmp/skilled-run-0000/7/workspace/file", "x")
    project.run("--include-case-name", "quick", expect=0)
    assert os.listdir(project.tmp) == in_use
    live.terminate()
    finish(live, expect=130)
