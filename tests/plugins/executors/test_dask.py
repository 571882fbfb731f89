"""`skilled run --executor dask` on a real scheduler and workers."""

import os
import random
import shutil
import signal
import socket
import subprocess
from contextlib import closing

import psutil
import pytest

from support.cluster import Cluster, Tap, kill
from support.grading import agent_judge, judge_engine
from support.plugins import install_plugin
from support.project import finish, rules, says, wait_for
from support.web import web_server

# Sandboxes lie below the worker's own TMPDIR, <worker>/tmp.
WHERE = """
worker = os.getcwd().rpartition("/tmp/")[0].rpartition("/")[2]
"""
# While the file `hold` exists, a case whose prompt is "wait" notes its worker and process, and waits.
AGENT = """
hold = log.with_name("hold")
if prompt == "wait" and hold.exists():
    log.with_name(f"waiting-{worker}-{os.getpid()}").touch()
    while hold.exists():
        time.sleep(0.02)
answer(f"done on {worker}", input_tokens=10, output_tokens=1, cost_usd=0.25)
"""
JUDGE = """
log.with_name(f"waiting-{worker}-{os.getpid()}").touch()
time.sleep(600 if calls == 1 else 0)
decide()
"""
SCRIPT = {"type": "script", "script_path": "evals/check.sh"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that harm nothing."""
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        cluster.workers = [cluster.worker(name, SERVICE_KEY="the-workers-own-key", REGION=name) for name in "ab"]
        cluster.wait_for(*cluster.workers)
        yield cluster


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        yield cluster


@pytest.fixture
def cluster(scheduler):
    """With no workers."""
    yield scheduler
    scheduler.stop_workers()


def on(cluster, *more):
    return ["--executor", "dask", "--executor-kwarg", f"address={cluster.address}", *more]


def write_suite(project, prompts, agent=AGENT, sandbox="none", pass_env=(), **settings):
    cases = {"parallelism": 4, "retry_policy": {"backoff_seconds": [0, 0, 0]}}
    environment = {"pass_env": list(pass_env)}
    project.suite(project.python_agent(WHERE + agent), sandbox, environment=environment, cases=cases, **settings)
    for case_id, prompt in prompts.items():
        project.case(case_id, prompt, expect={"must_contain": ["done"]})
    (project.base / "hold").touch()


def waiting(project, how_many):
    """The worker and process of each agent that waits, once there are enough."""
    wait_for(lambda: len(list(project.base.glob("waiting-*"))) >= how_many)
    return [(path.name.split("-")[1], int(path.name.split("-")[2])) for path in project.base.glob("waiting-*")]


def release(project):
    (project.base / "hold").unlink()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def leftovers(workers, agents=()):
    folders = [folder for worker in workers for folder in worker.tmp.glob("skilled-*")]
    return folders + [pid for _, pid in agents if is_running(pid)]


def read_until(process, words):
    assert any(words in line for line in process.stderr), f"it ended without saying {words!r}"


@pytest.mark.ci
def test_results_are_those_of_a_local_run(project, shared):
    write_suite(
        project, {}, agent='Path("out.txt").write_text(prompt); answer(prompt, input_tokens=3, output_tokens=4)'
    )
    project.write("evals/check.sh", "#!/bin/sh\ngrep -q yes out.txt\n", 0o755)
    for word in ("yes", "no"):
        project.case(f"rule-{word}", word, judge=rules(says("yes")), collect_artifacts=["out.txt"])
        project.case(f"script-{word}", word, judge=SCRIPT)
    project.run(expect=1)
    result = project.run("--executor", "dask", env={"DASK_SCHEDULER_ADDRESS": shared.address}, expect=1)

    def lasting(number):
        passing = ("duration_ms", "judge_duration_ms", "sample_id")
        return {case: row | dict.fromkeys(passing) for case, row in project.rows(number).items()}

    assert "2 workers, with room for 4 trials" in result.err
    assert project.statuses() == {"rule-yes": "PASS", "rule-no": "FAIL", "script-yes": "PASS", "script-no": "FAIL"}
    assert lasting(2) == lasting(1)
    assert project.report(2)["fingerprints"] == project.report(1)["fingerprints"]
    assert [path.read_text() for path in project.iteration().glob("rule-yes/**/workspace/out.txt")] == ["yes"]
    assert not leftovers(shared.workers)


def test_inputs_cross_once_a_worker_and_credentials_never(project, shared):
    agent = "answer(f\"done {os.environ['SERVICE_KEY'][::-1]} {os.environ['SERVICE_KEY']} {os.stat('big').st_size}\")"
    write_suite(project, {}, agent, pass_env=["SERVICE_KEY"])
    big = project.write("evals/fixtures/repo/big", random.Random(1).randbytes(500_000)).read_bytes()
    for number in range(8):
        context = {"repo_fixture": "evals/fixtures/repo", "files": {"own.txt": str(number)}}
        project.case(f"case-{number}", context=context, judge=rules(says("the-workers-own-key 500000")))
    with closing(Tap(shared.address)) as tap:
        project.run(*on(tap), env={"SERVICE_KEY": "the-clients-own-key"}, expect=0)
    sent = b"".join(tap.sent)
    assert sent.count(big[1000:1100]) == len(shared.workers)
    assert b"the-clients-own-key" not in sent
    assert "the-workers-own-key"[::-1] in project.rows()["case-0"]["response"]
    assert b"the-workers-own-key" not in project.stored_bytes()


def test_caps_and_resume(project, shared):
    write_suite(project, {f"case-{number}": "go" for number in range(5)})
    project.run(*on(shared), "--max-cost", "0.5", expect=3)
    assert len(project.calls()) == 2
    project.run(*on(shared), "--resume", "--max-cost", "2", expect=0)
    assert sorted(project.calls()) == [f"case-{number} with_skill" for number in range(5)]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.slow
def test_baseline_and_against(project, shared):
    agent = project.shell_agent("cat SKILL.md || true")
    project.suite(agent, "bubblewrap", cases={"parallelism": 4})
    for number in range(8):
        project.case(f"case-{number}", expect={"must_contain": ["Say hello"]})
    project.run(*on(shared), "--baseline", expect=0)
    assert set(project.statuses(configuration="without_skill").values()) == {"FAIL"}
    old = shutil.copytree(project.root, project.base / "old" / "greeter")
    project.write("SKILL.md", (old / "SKILL.md").read_text().replace("hello", "goodbye"))
    project.write("notes.md", "Harmless.")
    result = project.run(*on(shared), "--against", old, "--bisect", expect=1)
    assert '"regressed"' in (project.iteration() / "verdict.json").read_text()
    assert "The cause is the edit to SKILL.md line 5." in result.out


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_the_network_policy_holds_on_a_worker(project, shared):
    with web_server("127.0.0.2") as named, web_server("127.0.0.2") as other:
        fetch = "python3 -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1])' http://"
        agent = project.shell_agent(f"{fetch}{named.address} && ! {fetch}{other.address} && echo done")
        environment = {"network_policy": "allow_declared", "allowed_egress": [named.address]}
        project.suite(agent, "bubblewrap", environment=environment)
        project.case("fetch", expect={"must_contain": ["done"]})
        project.run(*on(shared), expect=0)
    assert (project.rows()["fetch"]["refused_hosts"], other.seen) == ([other.address], [])


def test_ctrl_c_ends_the_agents_and_can_be_resumed(project, shared):
    write_suite(project, {f"case-{number}": "wait" for number in range(6)})
    run = project.start("run", *on(shared), "--parallelism", "5")
    agents = waiting(project, 4)
    run.send_signal(signal.SIGINT)
    finish(run, expect=130)
    assert not leftovers(shared.workers, agents)
    assert {row["error_cause"] for row in project.rows().values()} == {"interrupted"}
    release(project)
    project.run(*on(shared), "--resume", expect=0)


def test_a_killed_client_leaves_nothing_on_the_workers(project, shared):
    write_suite(project, {"one": "wait", "two": "wait"})
    run = project.start("run", *on(shared))
    agents = waiting(project, 2)
    assert len(leftovers(shared.workers, agents)) == 4
    run.kill()
    finish(run)
    wait_for(lambda: not leftovers(shared.workers, agents))


def test_workers_with_different_agent_versions_are_refused_before_any_trial(project, shared):
    program = project.write("../bin/codex", '#!/bin/sh\necho "codex-cli 1.0.0-$$"\n', 0o755)
    variables = {"PATH": f"{program.parent}:{os.environ['PATH']}", "CODEX_API_KEY": "never-used"}
    engine = {"name": "codex", "kwargs": {"bypass_sandbox": True}}
    project.suite(engine, environment={"env": variables})
    project.case("one", expect={"must_contain": ["done"]})
    result = project.run(*on(shared), expect=1)
    assert "cannot take trials: its agent version is 1.0.0-" in result.err
    assert not list(project.output.glob("iteration-*"))
    wait_for(lambda: not leftovers(shared.workers))


def test_workers_with_different_variables_are_refused(project, shared):
    write_suite(project, {"one": "go"}, pass_env=["REGION"])
    assert "cannot take trials: its variable REGION is" in project.run(*on(shared), expect=1).err


def test_a_killed_worker_loses_no_result_and_its_attempt_is_not_free(project, cluster):
    """Its successor takes the same address, so Dask sends it the old task."""
    write_suite(project, {"held-1": "wait", "held-2": "wait", "quick-1": "go", "quick-2": "go"})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    doomed, other = cluster.worker("doomed", "--worker-port", port, threads=1), cluster.worker("other", threads=1)
    cluster.wait_for(doomed, other)
    run = project.start("run", *on(cluster), "--parallelism", "2")
    agents = waiting(project, 2)
    kill(doomed)
    wait_for(lambda: not leftovers([doomed], [agent for agent in agents if agent[0] == "doomed"]))
    cluster.worker("successor", "--worker-port", port, threads=1)
    waiting(project, 3)
    release(project)
    finish(run, expect=0)
    rows = project.rows()
    (retried,) = [row for row in rows.values() if row["attempts"]]
    assert len(project.report()["case_results"]) == len(rows) == 4
    assert len(project.calls()) == 5
    assert [attempt["error_cause"] for attempt in retried["attempts"]] == ["outage"]
    assert (retried["response"], retried["usage_status"], retried["cost_usd"]) == ("done on successor", "partial", None)


def test_late_workers_are_checked_and_a_lost_judge_is_not_free(project, cluster):
    write_suite(project, {})
    project.case("one", judge=agent_judge(judge_engine(project, WHERE + JUDGE), "ran on first"))
    first = cluster.worker("first")
    run = project.start("run", *on(cluster))
    waiting(project, 1)
    cluster.worker("outdated", "--preload", "import skilled; skilled.__version__ = '0.0.1'")
    read_until(run, "cannot take trials: its skilled-eval is 0.0.1")
    kill(first)
    cluster.worker("sound")
    finish(run, expect=0)
    # The other worker graded at the path that the agent had.
    assert [worker for worker, _ in waiting(project, 2)] == ["first", "first"]
    assert project.calls() == ["one with_skill"]
    assert project.rows()["one"]["judge_usage"]["status"] == "partial"


def test_isolation_is_proved_on_the_worker(project, cluster):
    code = """
        from skilled_plugins.sandboxes.none import NoSandbox
        class Plugin(NoSandbox):
            isolated = True
    """
    install_plugin(project, "sandboxes", "leaky", code)
    write_suite(project, {"one": "go"}, sandbox="leaky")
    cluster.worker("only", PYTHONPATH=project.env["PYTHONPATH"])
    result = project.run(*on(cluster), "--baseline", expect=1)
    assert "cannot take trials: the sandbox 'leaky' is not isolated" in result.err
    assert not project.calls()


def certificate(folder):
    cert, key = folder / "cert.pem", folder / "key.pem"
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=test"]
    subprocess.run(["openssl", "req", "-x509", *curve, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


def tls_settings(authority, cert, key):
    return [f"--executor-kwarg=tls_{name}" for name in (f"ca_file={authority}", f"cert={cert}", f"key={key}")]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.ci
def test_tls_and_a_dead_scheduler(project, tmp_path):
    cert, key = certificate(tmp_path)
    files, stranger = tls_settings(cert, cert, key), tls_settings(cert, *certificate(project.base))
    write_suite(project, {"a-quick": "go", "b-held": "wait", "c-unstarted": "go"})
    with Cluster(tmp_path, tls=(cert, key)) as cluster:
        worker = cluster.worker("only")
        refused = project.run(*on(cluster, *stranger, "--executor-kwarg=connect_seconds=1"), expect=1)
        assert "cannot connect to the Dask scheduler at tls://" in refused.err
        run = project.start("run", *on(cluster, *files), "--parallelism", "1")
        agents = waiting(project, 1)
        kill(cluster.scheduler)
        assert "connection to the Dask scheduler" in finish(run, expect=1).err
        wait_for(lambda: not leftovers([worker], agents))
    assert project.statuses() == {"a-quick": "PASS", "b-held": "ERROR"}
    release(project)
    project.run("--resume", expect=0)
    assert [call.split()[0] for call in project.calls()] == ["a-quick", "b-held", "b-held", "c-unstarted"]
    assert project.rows()["b-held"]["usage_status"] == "partial"


def test_a_cluster_with_no_worker_ends_the_wait(project, cluster):
    write_suite(project, {"one": "go"})
    assert "had no usable worker" in project.run(*on(cluster, "--executor-kwarg=wait_seconds=1"), expect=1).err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ([], "or set DASK_SCHEDULER_ADDRESS"),
        (["address=tcp://127.0.0.1:1", "tls_cert=SKILL.md"], "need an address that starts with tls://"),
        (["address=tls://127.0.0.1:1"], "needs tls_ca_file"),
        (["address=tcp://127.0.0.1:port"], "cannot connect to the Dask scheduler"),
    ],
)
def test_bad_settings_are_named(project, settings, message):
    write_suite(project, {"one": "go"})
    result = project.run("--executor", "dask", *(f"--executor-kwarg={each}" for each in settings), expect=1)
    assert message in result.err
    assert not project.output.exists()


@pytest.mark.slow
def test_a_large_workspace_travels_both_ways_without_filling_memory(project, shared):
    project.suite(project.shell_agent("yes | head -c 150000000 >big; ln big twin; echo 1 >small; pwd"))
    project.write(
        "evals/check.sh", '[ "$(wc -c <twin)" = 150000000 -a big -ef twin ] && [ "$PWD" = "$EVAL_FINAL_MESSAGE" ]'
    )
    project.case("a", judge=SCRIPT)
    assert project.peak_mib("run", *on(shared)) < 150
    shutil.rmtree(project.output)
