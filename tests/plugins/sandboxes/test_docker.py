"""What a container is like from inside, and how it ends."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest
from pydantic import ValidationError

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.plugin import Command
from skilled.testing.sandbox import eventually, files_of, opened, printed, sh
from skilled_plugins.sandboxes.docker import daemon
from support.containers import (
    BASE,
    BUSYBOX,
    HOST,
    client,
    containers_of,
    derived_image,
    in_docker,
    needs_docker,
)

pytestmark = needs_docker


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"image": None}, "needs an image"),
        ({"kwargs": {"memory": "512"}}, "not a size"),
        ({"kwargs": {"memory": "lots"}}, "not a size"),
        ({"kwargs": {"privileged": True}}, "privileged"),
        ({"kwargs": {"network": "lab"}, "network_policy": "deny_all"}, "deny_all"),
        ({"workspace_mount": "/home"}, "home folder"),
        ({"workspace_mount": "/."}, "home folder"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        in_docker(**settings)


def test_a_container_is_confined_and_shows_no_credential(monkeypatch):
    monkeypatch.setenv("PASSED", "planted-one")
    limits = {"memory": "0.5Gi", "pids": 100, "cpus": 0.5}
    environment = in_docker(pass_env=["PASSED"], env={"API_TOKEN": "planted-two"}, kwargs=limits)
    with opened(environment) as sandbox, client() as api:
        seen = []

        def look(line):
            details = api.inspect_container(sandbox.id)
            seen.extend([details, *map(api.exec_inspect, details["ExecIDs"]), api.top(sandbox.id)])
            return 0

        sh(sandbox, "echo; sleep 60", env={"KEY": "planted-three"}, on_line=look)
        status = printed(sandbox, "grep -E 'CapBnd|NoNewPrivs' /proc/self/status").split()
        assert printed(sandbox, "find / -xdev -type s") == ""
    assert "planted" not in str(seen)
    assert status == ["CapBnd:", "00000000000000eb", "NoNewPrivs:", "1"]
    host = seen[0]["HostConfig"]
    assert (host["Memory"], host["MemorySwap"], host["PidsLimit"], host["NanoCpus"]) == (
        2**29,
        2**29,
        100,
        5e8,
    )
    assert (seen[0]["Mounts"], host["Privileged"]) == ([], False)
    assert not containers_of(os.getpid())


def test_the_network_is_open_unless_denied():
    with socket.create_server(("", 0)) as server:
        port = server.getsockname()[1]
        with opened(in_docker(BASE)) as sandbox:
            printed(sandbox, f"""python3 -c 'import socket; socket.create_connection(("{HOST}", {port}))'""")
    step = {"run": "ls /sys/class/net >during-set-up"}
    with opened(in_docker(network_policy="deny_all", setup_steps=[step])) as sandbox:
        devices = printed(sandbox, "cat during-set-up; ls /sys/class/net").split()
    assert devices.count("lo") == 2
    assert "eth0" not in devices


def test_a_bare_image_will_do():
    with opened(in_docker(workspace_mount="/deep/work space/")) as sandbox:
        sandbox.put(sandbox.workspace, Tree({"a/b": File(b"in")}))
        assert printed(sandbox, "pwd; cat a/b - >c", stdin=b"put") == "/deep/work space"
        assert sh(sandbox, "sleep 60", timeout=0.2).ended == "timeout"
        assert not list(sandbox.get("/it's/missing"))
        sandbox.stop()
        assert files_of(sandbox) == {"a/b": File(b"in"), "c": File(b"input")}


def test_files_move_without_the_images_tar():
    with opened(in_docker()) as sandbox:
        printed(sandbox, "rm /bin/tar && echo >made && ln made same && ln -s / root && mkfifo pipe")
        sandbox.put(sandbox.workspace, Tree({"a/b": File(b"in")}))
        assert files_of(sandbox).keys() == {"a/b", "made", "same", "root", "pipe"}
        assert dict(sandbox.get(f"{sandbox.workspace}/root")) == {".": File(b"/", "link")}


def test_an_images_user_entrypoint_and_volumes_do_not_get_in_the_way():
    changes = ["USER 1234:1234", 'ENTRYPOINT ["false"]', "VOLUME /workspace /home"]
    with (
        derived_image(changes) as image,
        opened(in_docker(image, setup_steps=[{"run": "id -u | tee ~/made >made"}])) as sandbox,
    ):
        assert files_of(sandbox) == {"made": File(b"1234\n")}


def test_the_entrypoint_runs_beside_the_agent():
    with opened(in_docker(entrypoint=["sh", "-c", "echo >/tmp/up; sleep 600"])) as sandbox:
        eventually(lambda: sh(sandbox, "test -e /tmp/up").exit_code == 0)
    with (
        pytest.raises(FaultError, match="entrypoint absent is not in the image"),
        opened(in_docker(entrypoint="absent")),
    ):
        pass
    assert not containers_of(os.getpid())


def test_an_agent_that_kills_everything_keeps_its_work():
    with opened(in_docker(BASE)) as sandbox:
        sh(sandbox, "echo >work; for s in INT TERM HUP STOP KILL; do kill -$s 1; done; kill -KILL -1")
        assert printed(sandbox, "ls") == "work"


def test_a_fork_bomb_can_be_stopped():
    with opened(in_docker(BASE, kwargs={"pids": 32})) as sandbox:
        bomb = "import os, time\nwhile True:\n try: os.fork() or os.setsid()\n except OSError: time.sleep(0.05)"
        printed(sandbox, "echo >work")
        assert sandbox.exec(Command(["python3", "-c", bomb], timeout=0.5)).ended == "timeout"
        sandbox.stop()
        assert "work" in files_of(sandbox)


@pytest.mark.parametrize("image", [BUSYBOX, BASE])
def test_orphans_are_reaped_during_a_command(image):
    with opened(in_docker(image)) as sandbox:
        printed(sandbox, "pid=$(sh -c 'true & echo $!'); while [ -e /proc/$pid ]; do sleep 0.05; done")


def test_a_sandbox_ends_at_its_time_limit():
    with opened(in_docker(sandbox_timeout_seconds=0.5)) as sandbox:
        with pytest.raises(FaultError, match="sandbox_timeout_seconds") as raised:
            sh(sandbox, "sleep 600", timeout=600)
        assert raised.value.fault.cause == "infrastructure"


def test_running_out_of_memory_is_named_and_is_the_agents_doing():
    hog = ["python3", "-c", "b'x' * 2**28"]
    with opened(in_docker(BASE, kwargs={"memory": "32m"})) as sandbox:
        assert not sandbox.init_shell.memory(32 * 2**20).reached_limit
        with pytest.raises(FaultError, match=r"python3 ran out of memory .* 32 MiB.*kwargs.memory") as raised:
            sandbox.exec(Command(hog))
        assert raised.value.fault.kind == "agent"
        assert sandbox.exec(Command(["sh", "-c", '"$@"; true', "sh", *hog])).exit_code == 0
        assert sh(sandbox, "kill -9 $$").exit_code == 137


def test_a_command_line_too_long_to_start_is_explained():
    with opened(in_docker()) as sandbox:
        done = sandbox.exec(Command(["echo", "x" * 200_000]))
    assert done.exit_code == 126
    assert "too long" in done.complaint


def test_a_container_removed_from_outside_is_not_an_empty_workspace():
    with opened(in_docker()) as sandbox, client() as api:
        with pytest.raises(FaultError) as during:
            sh(sandbox, "echo; sleep 60", on_line=lambda line: api.remove_container(sandbox.id, force=True))
        sandbox.stop()
        with pytest.raises(FaultError) as after:
            files_of(sandbox)
    assert during.value.fault.cause == after.value.fault.cause == "infrastructure"


def test_a_killed_process_takes_its_busy_container_along():
    script = f"""
from skilled.testing.sandbox import opened, sh
from skilled_plugins.sandboxes.docker import Docker
with opened(Docker(type="docker", image="{BUSYBOX}")) as sandbox:
    sh(sandbox, "echo; sleep 600", on_line=lambda line: print("busy", flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"busy\n"
        assert containers_of(run.pid)
        run.kill()
    eventually(lambda: not containers_of(run.pid))


def test_only_dead_runs_of_this_machine_are_cleared():
    with subprocess.Popen(["true"]) as ended:
        pass
    machine = daemon.owner().partition(":")[0]
    owners = {
        "dead": f"{machine}:{ended.pid}",
        "live": f"{machine}:{os.getppid()}",
        "far": f"far:{ended.pid}",
    }
    with client() as api, contextlib.ExitStack() as cleanup:
        made = {}
        for name, owner in owners.items():
            made[name] = api.create_container(BUSYBOX, labels={daemon.OWNER_LABEL: owner})["Id"]
            cleanup.callback(daemon.remove, api, made[name])
        in_docker().prepare([], print)
        left = {each["Id"] for each in api.containers(all=True)}
    assert {name for name, container in made.items() if container in left} == {"live", "far"}
