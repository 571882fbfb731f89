"""Engines that are far away, down or full."""

import contextlib
import os
import socket
import subprocess

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.plugin.hosts import HostRule
from skilled.testing.sandbox import eventually, files_of, opened, printed, sh
from support.containers import BASE, SpareEngine, in_docker, needs_docker
from support.web import web_server

pytestmark = needs_docker


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("tls", [False, True])
def test_an_engine_over_the_network(tls, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    listen = f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr"
    if tls:
        make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
        names = ["-subj", "/CN=engine", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
        (tmp_path / "ca.pem").symlink_to("cert.pem")
        listen = listen.replace("TCP", "OPENSSL") + ",cert=cert.pem,key=key.pem,verify=0"
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    engine = os.environ["DOCKER_HOST"].replace("unix://", "UNIX-CONNECT:")
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
    data, environment = os.urandom(2**20), in_docker(BASE, network_policy="allow_declared")
    with contextlib.ExitStack() as stack:
        relay = stack.enter_context(
            subprocess.Popen(["socat", listen, engine], cwd=tmp_path, stderr=subprocess.DEVNULL)
        )
        stack.callback(relay.kill)
        eventually(lambda: listens(port))
        sandbox = stack.enter_context(opened(environment))
        server = stack.enter_context(web_server())
        sandbox.allow([HostRule("localhost", server.port)])
        echo = f"import sys, urllib.request as r; print(len(r.urlopen('http://{server.address}', bytes(2**22)).read()))"
        assert printed(sandbox, 'python3 -c "$ECHO"', env={"ECHO": echo}) == str(2**22)
        sandbox.put(sandbox.workspace, Tree({"put": File(data)}))
        assert sh(sandbox, "sleep 0.7; tee piped", stdin=data).stdout == data
        sandbox.stop()
        assert files_of(sandbox) == {"put": File(data), "piped": File(data)}


def test_reaching_the_engine_needs_no_image(tmp_path, monkeypatch):
    assert in_docker("skilled-test:absent").reach().startswith("Docker ")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(FaultError, match="cannot reach"):
        in_docker().reach()


def test_an_unreachable_engine_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(
        FaultError, match=r"cannot reach the Docker engine at unix://.*No such file.*Start it"
    ) as raised:
        in_docker().prepare([], print)
    assert raised.value.fault.cause == "setup"


@pytest.mark.slow
def test_a_full_disk_is_blamed_on_whoever_filled_it(monkeypatch):
    with SpareEngine(disk="64m") as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.host)
        with opened(in_docker()) as sandbox, pytest.raises(FaultError, match="the trial filled") as raised:
            sh(sandbox, "cat /dev/zero >big; true")
        assert raised.value.fault.kind == "agent"
        with opened(in_docker()) as sandbox:
            subprocess.run(f"cat /dev/zero >{engine.folder}/other", shell=True, capture_output=True)
            for act in (
                lambda: sh(sandbox, "echo >small; true"),
                lambda: sandbox.put(sandbox.workspace, Tree({"file": File(b"x" * 99999)})),
            ):
                with pytest.raises(FaultError, match="disk is full") as raised:
                    act()
                assert raised.value.fault.cause == "setup"
            (engine.folder / "other").unlink()
            with pytest.raises(FaultError, match="another trial filled"):
                sh(sandbox, "true")
        with opened(in_docker()) as sandbox:
            assert printed(sandbox, "echo freed") == "freed"
