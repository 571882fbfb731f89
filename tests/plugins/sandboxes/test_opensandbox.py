"""The real SDK against a stand-in for the server."""

import contextlib
import os

import pytest
from pydantic import ValidationError

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command, Program
from skilled.testing.sandbox import SandboxConformance, files_of, opened, printed
from skilled_plugins.sandboxes.opensandbox import OpenSandbox, server
from support.containers import needs_bubblewrap
from support.opensandbox_stand_in import KEY, StandIn

pytestmark = [needs_bubblewrap, pytest.mark.skipif(os.geteuid() != 0, reason="the stand-in needs root")]


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    with contextlib.closing(StandIn()) as running:
        monkeypatch.setenv("OPENSANDBOX_BASE_URL", running.url)
        monkeypatch.setenv("OPENSANDBOX_API_KEY", KEY)
        yield running


def environment(**settings):
    return OpenSandbox(**{"type": "opensandbox", "image": "example"} | settings)


class TestOpenSandbox(SandboxConformance):
    def environment(self):
        return environment()


def test_an_interrupt_reaches_a_program_behind_its_launcher():
    program = "trap 'echo interrupted; exit' INT; echo ready; while :; do sleep 0.1; done"
    lines = []
    with opened(environment()) as sandbox:
        argv = ["sh", "-c", 'trap : INT; sh -c "$0"; true', program]
        sandbox.exec(Command(argv, on_line=lambda line: lines.append(line.strip()) or 0))
    assert lines == [b"ready", b"interrupted"]


def test_settings_reach_the_server_and_variables_do_not(stand_in):
    kwargs = {"memory": "1Gi", "extensions": '{"profile": "ci"}'}
    settings = {"sandbox_timeout_seconds": 90, "entrypoint": ["sleep", "900"]}
    with opened(environment(**settings, env={"API_TOKEN": "hunter22"}, kwargs=kwargs)):
        request = stand_in.created[-1]
    assert (request["image"]["uri"], request["entrypoint"], request["timeout"]) == (
        "example",
        ["sleep", "900"],
        90,
    )
    assert (request["resourceLimits"]["memory"], request["extensions"]) == ("1Gi", {"profile": "ci"})
    assert "hunter22" not in str(request)
    assert not stand_in.boxes


@pytest.mark.filterwarnings("ignore:use_server_proxy is deprecated")
def test_a_template_labels_the_proxy_and_a_longer_path_are_honoured(stand_in):
    more = {"sandbox_template": "python", "metadata": {"team": "docs"}, "use_server_proxy": True}
    settings = environment(image=None, env={"PATH": "/opt:$PATH"}, **more)
    with opened(settings) as sandbox:
        assert {"/opt", "/bin"} <= {*printed(sandbox, "echo $PATH").split(":")}
    request = stand_in.created[-1]
    assert (request["image"]["uri"], request["metadata"]) == ("python", {"created-by": "skilled", "team": "docs"})
    assert server._connection(settings).use_server_proxy
    assert environment(**more).model_dump() == environment().model_dump()


def test_a_sandbox_is_leased_and_renewed_while_in_use(stand_in, monkeypatch):
    monkeypatch.setattr(server, "RENEW_SECONDS", 0)
    with opened(environment()):
        assert stand_in.created[-1]["timeout"] == 600
    assert stand_in.renewals


def test_a_missing_program_is_installed_in_each_sandbox():
    install = "mkdir /opt && printf 'echo installed' >/opt/tool && chmod +x /opt/tool"
    with opened(environment(env={"PATH": "/opt:/usr/bin:/bin"}), Program("tool", install)) as sandbox:
        assert printed(sandbox, "tool") == "installed"


def test_a_failed_start_leaves_no_sandbox(stand_in):
    with pytest.raises(SkilledError, match="broken"):
        environment().prepare([Program("tool", "echo broken; false")], print)
    assert stand_in.created
    assert not stand_in.boxes


def test_a_wrong_key_stops_the_run(monkeypatch):
    monkeypatch.setenv("OPENSANDBOX_API_KEY", "wrong")
    with pytest.raises(FaultError, match="OPENSANDBOX_API_KEY") as raised:
        environment().prepare([], print)
    assert raised.value.fault.cause == "setup"


def test_a_server_that_is_down_stops_the_run(stand_in):
    stand_in.close()
    with pytest.raises(FaultError, match="server's address") as raised:
        environment().prepare([], print)
    assert raised.value.fault.cause == "setup"


def test_there_is_no_default_server(monkeypatch):
    monkeypatch.delenv("OPENSANDBOX_BASE_URL")
    with pytest.raises(SkilledError, match="OPENSANDBOX_BASE_URL"):
        environment().prepare([], print)


def test_a_sandbox_that_expired_is_not_an_empty_workspace(stand_in):
    with opened(environment()) as sandbox:
        stand_in.boxes.popitem()[1].remove()
        sandbox.stop()
        with pytest.raises(FaultError) as raised:
            files_of(sandbox)
    assert raised.value.fault.cause == "infrastructure"


@pytest.mark.parametrize("settings", [{"image": None}, {"sandbox_timeout_seconds": 5}, {"kwargs": {"base_url": "x"}}])
def test_what_the_server_would_refuse_is_refused_first(settings):
    with pytest.raises(ValidationError):
        environment(**settings)
