"""Pulling the suite's image, and preparing one from it."""

import gzip
import hashlib
import io
import json
import os
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skilled.errors import SkilledError
from skilled.plugin import Command, Program
from skilled.testing.sandbox import opened, printed
from skilled_plugins.sandboxes.docker import pull
from support.containers import BUSYBOX, client, containers_of, in_docker, needs_docker

pytestmark = needs_docker


def fresh(*steps, env=None, **settings):
    """An environment that no earlier test run has an image for."""
    steps = [step if isinstance(step, dict) else {"run": step} for step in steps]
    return in_docker(setup_steps=steps, env={"RUN": os.urandom(8).hex(), **(env or {})}, **settings)


def saved(provider):
    with client() as api:
        return b"".join(api.get_image(provider.image.id))


def pending(provider):
    return [step.run for step in provider.pending_steps]


def test_steps_run_once_until_an_input_changes():
    environment = fresh("cat /proc/sys/kernel/random/uuid | tee ~/made >made")

    def made(environment):
        with opened(environment) as sandbox:
            return printed(sandbox, "cmp made ~/made && cat made")

    first = made(environment)
    assert made(environment) == first
    assert made(environment.model_copy(update={"env": environment.env | {"MODE": "other"}})) != first


def test_a_step_that_leaves_a_service_and_those_after_it_run_in_each_trial():
    said, steps = [], ["echo >>first", "echo >>second; sleep 600 >/dev/null 2>&1 &", "echo >>third"]
    environment = fresh(*steps)
    assert pending(environment.prepare([], said.append)) == steps[1:]
    assert "step 2 leaves a process running" in " ".join(said)
    with opened(environment) as sandbox:
        assert printed(sandbox, "pidof sleep >/dev/null && cat first second third | wc -l") == "3"


def test_steps_wait_for_an_entrypoint_that_may_serve_them():
    assert pending(fresh("true", entrypoint=["httpd", "-f"]).prepare([], print)) == ["true"]
    assert pending(fresh("true", entrypoint=["sleep", "infinity"]).prepare([], print)) == []


def test_steps_see_credentials_and_the_image_does_not(monkeypatch):
    monkeypatch.setenv("PASSED", "planted-one")
    environment = fresh("env | grep -c 'plante[d]' >seen", env={"API_TOKEN": "planted-two"}, pass_env=["PASSED"])
    provider = environment.prepare([], print)
    assert not provider.pending_steps
    assert b"planted" not in saved(provider)
    rotated = environment.model_copy(update={"env": environment.env | {"API_TOKEN": "planted-new"}})
    assert rotated.prepare([], print).image.id == provider.image.id
    with opened(environment) as sandbox:
        assert printed(sandbox, "cat seen") == "2"


@pytest.mark.parametrize(
    "step", ["env >/tmp/all", 'echo "$API_TOKEN" | base64 >~/.netrc', "env | grep plante[d] | base64 >/tmp/auth"]
)
def test_a_step_that_stores_a_credential_runs_in_each_trial(step):
    provider = fresh(step, env={"API_TOKEN": "planted-value"}).prepare([], print)
    assert pending(provider) == [step]
    assert b"planted" not in saved(provider)


def test_a_failed_step_is_named_without_its_credentials():
    environment = fresh("true", "env | grep planted >&2; exit 7", env={"API_TOKEN": "planted-value"})
    with pytest.raises(SkilledError, match=r"set-up step 2 .* exited with 7: API_TOKEN=\[redacted API_TOKEN\]"):
        environment.prepare([], print)
    assert not containers_of(os.getpid())


def test_a_missing_program_is_installed_once_as_root_with_the_network():
    name, said = f"tool-{os.urandom(4).hex()}", []
    program = Program(name, f"ls /sys/class/net/eth0 && echo 'id -u' >/bin/{name} && chmod 755 /bin/{name}")
    environment = in_docker(kwargs={"user": "1234"})
    for _ in range(2):
        environment.prepare([Program("sh", "false"), program], said.append)
    assert said == [f"Installing {name}: {program.install}"]
    with opened(environment, Program("sh", "false"), program) as sandbox:
        assert printed(sandbox, name) == "1234"


def test_an_installer_has_no_network_where_the_suite_denies_it():
    program = Program("tool", f"ls /sys/class/net/eth0 && echo {os.urandom(4).hex()} >/bin/tool && chmod 755 /bin/tool")
    with pytest.raises(SkilledError, match=r"(?s)cannot add tool to the image .*deny_all"):
        in_docker(network_policy="deny_all").prepare([program], print)


def test_a_failed_install_says_why():
    with pytest.raises(SkilledError, match=r"cannot add tool to the image .*npm: not found"):
        in_docker().prepare([Program("tool", "npm install -g tool")], print)


def test_a_step_may_stand_in_for_an_installer_that_the_image_lacks():
    environment = fresh("echo 'echo added' >/bin/tool && chmod +x /bin/tool")
    with opened(environment, Program("tool", "npm install -g tool")) as sandbox:
        assert printed(sandbox, "tool") == "added"


def test_a_script_of_the_host_is_copied_alone_and_afresh(tmp_path):
    script = tmp_path / "my agent.sh"
    (tmp_path / "eval.yaml").touch()
    for version in ("one", "two"):
        script.write_text(f'#!/bin/sh\necho {version}; ls "${{0%/*}}"')
        with opened(in_docker(), Program(str(script))) as sandbox:
            assert sandbox.exec(Command([str(script)])).stdout == f"{version}\nmy agent.sh\n".encode()


@pytest.mark.parametrize(("name", "content"), [("python", b"\x7fELF\0"), ("keys.json", b"{}")])
def test_any_other_file_of_the_host_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SkilledError, match=f"does not have .*{name}"):
        in_docker().prepare([Program(str(tmp_path / name))], print)


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        kind, data = self.server.content.get(self.path, ("application/json", None))
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        if data and self.command == "GET":
            # Slowly enough for the engine to report progress.
            self.wfile.write(data[: len(data) * 3 // 4])
            time.sleep(0.3 if len(data) > 10_000 else 0)
            self.wfile.write(data[len(data) * 3 // 4 :])

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry():
    """Serves the image `tiny` on loopback, where the engine accepts plain HTTP."""

    def sha256(data):
        return f"sha256:{hashlib.sha256(data).hexdigest()}"

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        (member := tarfile.TarInfo("noise")).size = 2**21
        tar.addfile(member, io.BytesIO(os.urandom(member.size)))
    with client() as api:
        system = {"architecture": api.inspect_image(BUSYBOX)["Architecture"], "os": "linux"}
    config = json.dumps(system | {"rootfs": {"type": "layers", "diff_ids": [sha256(layer.getvalue())]}}).encode()
    blobs = {
        "container.image.v1+json": config,
        "image.rootfs.diff.tar.gzip": gzip.compress(layer.getvalue(), 1),
    }
    first, *rest = (
        {"mediaType": f"application/vnd.docker.{kind}", "size": len(data), "digest": sha256(data)}
        for kind, data in blobs.items()
    )
    kind = "application/vnd.docker.distribution.manifest.v2+json"
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": first, "layers": rest}).encode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.handle_error = lambda *hung_up: None
        server.content = {"/v2/": ("application/json", b"{}")}
        server.content |= {f"/v2/tiny/manifests/{name}": (kind, manifest) for name in ("latest", sha256(manifest))}
        server.content |= {f"/v2/tiny/blobs/{sha256(data)}": ("application/gzip", data) for data in blobs.values()}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_missing_image_is_pulled_with_progress(registry):
    said, image = [], f"{registry}/tiny"
    with client() as api:
        pull.find_or_pull(api, image, said.append)
        assert said[0] == f"Pulling {image}"
        assert said[1].endswith("of 2 MiB")
        with pytest.raises(SkilledError, match="/bin/sh: no such file"):
            in_docker(image).prepare([], print)
        api.remove_image(image, force=True)


def test_an_image_that_cannot_be_pulled_is_named(registry):
    with pytest.raises(SkilledError, match=f"cannot pull the image {registry}/absent"):
        in_docker(f"{registry}/absent").prepare([], print)
