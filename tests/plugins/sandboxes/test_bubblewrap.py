import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import venv

import psutil
import pytest
from pydantic import ValidationError

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command, Program
from skilled.testing.sandbox import IsolatedSandboxConformance, eventually, files_of, opened, printed, sh
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.host import memory
from support.containers import needs_bubblewrap

pytestmark = needs_bubblewrap
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def bubblewrap(**settings):
    return Bubblewrap(type="bubblewrap", **settings)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def visible_files(sandbox, folder):
    return sorted(printed(sandbox, 'cd "$F" && find . -type f', env={"F": str(folder)}).split())


class TestBubblewrap(IsolatedSandboxConformance):
    def environment(self):
        return bubblewrap()


@pytest.mark.parametrize(
    "settings",
    [{"image": "x"}, {"sandbox_timeout_seconds": 9}, {"kwargs": {"memory": "1g"}}, {"kwargs": {"read_only": "x"}}],
)
def test_settings_that_cannot_be_honoured_are_refused(settings):
    with pytest.raises(ValidationError):
        bubblewrap(**settings)


def test_the_system_is_read_only_and_its_secrets_are_hidden():
    with opened(bubblewrap()) as sandbox:
        assert printed(sandbox, "grep -E 'CapBnd|NoNewPrivs' /proc/self/status").split()[1::2] == ["0" * 16, "1"]
        assert sh(sandbox, "test -w /usr || test -w /etc/passwd").exit_code == 1
        assert sh(sandbox, "cat /etc/shadow").stdout == b""
        assert sh(sandbox, "ls -d /run /var/lib /var/log /mnt /srv").stdout == b""
        assert printed(sandbox, "id -un && getent hosts localhost")


def test_denying_the_network_leaves_the_trial_its_own_loopback():
    connect = "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", %d))'"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with opened(bubblewrap()) as sandbox:
            printed(sandbox, connect % port)
        with opened(bubblewrap(network_policy="deny_all")) as sandbox:
            assert b"refused" in sh(sandbox, connect % port).stderr
            printed(sandbox, f"python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &")
            eventually(lambda: sh(sandbox, connect % port).exit_code == 0)


def test_a_command_that_the_machine_killed_for_memory_is_not_blamed(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "COUNTERS", counters := write(tmp_path / "vmstat", "pgfault 3\noom_kill 7\n"))
    killed = ["sh", "-c", "echo; kill -9 $$"]

    def run_short(line):
        counters.write_text("oom_kill 8\n")

    with opened(bubblewrap()) as sandbox:
        with pytest.raises(FaultError, match="ran out of memory") as raised:
            sandbox.exec(Command(killed, on_line=run_short))
        assert (raised.value.fault.cause, sandbox.exec(Command(killed)).exit_code) == ("infrastructure", 137)


def test_tools_that_install_themselves_in_the_home_folder_are_there(tmp_path):
    uv = write(tmp_path / ".local/bin/uv", "#!/bin/sh\necho ran")
    with opened(bubblewrap(env={"PATH": f"{uv.parent}:/usr/bin:/bin"})) as sandbox:
        assert printed(sandbox, "uv") == "ran"


def test_a_script_runs_without_the_folder_around_it(tmp_path):
    interpreter = write(tmp_path / "tools/shell", '#!/bin/sh\necho through; exec sh "$@"')
    script = write(tmp_path / "real/evals/agent", "#!/usr/bin/env -S shell -e\necho ran")
    write(tmp_path / "real/evals/eval.yaml", "")
    (tmp_path / "alias").symlink_to("real")
    path, alias = f"{interpreter.parent}:/usr/bin:/bin", str(tmp_path / "alias/evals/agent")
    with opened(bubblewrap(env={"PATH": path}), Program(alias)) as sandbox:
        assert sandbox.exec(Command([alias])).stdout == b"through\nran\n"
        assert visible_files(sandbox, tmp_path) == ["./real/evals/agent", "./tools/shell"]
        assert sandbox.exec(Command(["chmod", "777", str(script)])).exit_code != 0


def test_a_virtual_environment_runs_even_if_it_is_the_skills_folder(tmp_path):
    venv.create(tmp_path, symlinks=True)
    write(next(tmp_path.glob("lib/*/site-packages")) / "installed.py", "print('imported')")
    write(tmp_path / "SKILL.md", "")
    python = str(tmp_path / "bin/python")
    with opened(bubblewrap(), Program(python)) as sandbox:
        assert sandbox.exec(Command([python, "-c", "import ssl, installed"])).stdout == b"imported\n"
        assert "./SKILL.md" not in visible_files(sandbox, tmp_path)


def test_an_npm_package_brings_its_dependencies_and_no_neighbour(tmp_path):
    modules = tmp_path / "node_modules"
    write(modules / "@our/cli/package.json", json.dumps({"optionalDependencies": {"native": "1", "absent": "1"}}))
    write(modules / "@our/cli/bin/cli", '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../../../native/text"')
    write(modules / ".pnpm/native@1/node_modules/native/text", "found")
    write(modules / "some-skill/SKILL.md", "")
    (modules / "native").symlink_to(".pnpm/native@1/node_modules/native")
    (modules / ".bin").mkdir()
    (modules / ".bin/cli").symlink_to("../@our/cli/bin/cli")
    with opened(bubblewrap(env={"PATH": f"{modules}/.bin:/usr/bin:/bin"}), Program("cli")) as sandbox:
        assert printed(sandbox, "cli") == "found"
        assert "./some-skill/SKILL.md" not in visible_files(sandbox, modules)


def test_a_version_managers_shim_finds_its_version(tmp_path):
    real = write(tmp_path / ".pyenv/versions/3/bin/python3", "#!/bin/sh\necho managed")
    shim = write(tmp_path / ".pyenv/shims/python3", f"#!/bin/sh\nexec {real}")
    with opened(bubblewrap(env={"PATH": f"{shim.parent}:/usr/bin:/bin"})) as sandbox:
        assert printed(sandbox, "python3") == "managed"


def test_a_node_that_is_built_as_a_library_brings_it(tmp_path):
    library = write(tmp_path / "conda/lib/libnode.so.137", "loaded")
    node = write(tmp_path / "conda/bin/node", f"#!/bin/sh\ncat {library}")
    with opened(bubblewrap(env={"PATH": f"{node.parent}:/usr/bin:/bin"})) as sandbox:
        assert printed(sandbox, "node") == "loaded"


def test_a_suite_can_ask_for_more_but_not_for_the_other_trials(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "bin/tool", "#!/bin/sh\necho tool")
    write(tmp_path / "data/table", "")
    write(tmp_path / "data/tmp/trial", "")
    write(tmp_path / "private", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "data/tmp"))
    with opened(bubblewrap(kwargs={"programs": "~/bin/tool", "read_only": "~/data"})) as sandbox:
        assert visible_files(sandbox, tmp_path) == ["./bin/tool", "./data/table"]
    with pytest.raises(SkilledError, match="absent, which does not exist"):
        bubblewrap(kwargs={"read_only": "~/absent"}).prepare([], print)


def test_a_workspace_moves_aside_for_the_hosts_programs(tmp_path):
    script = write(tmp_path / "repository/agent", "#!/bin/sh\necho ran")
    for mount in (str(tmp_path), "/usr/src/app"):
        with opened(bubblewrap(workspace_mount=mount), Program(str(script))) as sandbox:
            assert printed(sandbox, f"{script} >out; pwd") == sandbox.workspace
            assert list(files_of(sandbox)) == ["out"]


def test_a_machine_that_forbids_namespaces_is_told_so(tmp_path, monkeypatch):
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(SkilledError, match=r"uid map: Permission denied.*--sandbox docker"):
        bubblewrap().prepare([], print)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    with pytest.raises(SkilledError, match="bwrap is not installed"):
        bubblewrap().prepare([], print)


def test_an_agent_that_kills_everything_keeps_its_work():
    with opened(bubblewrap()) as sandbox:
        sh(sandbox, "echo >work; for s in INT TERM HUP STOP KILL; do kill -$s 1; done; kill -KILL -1")
        assert printed(sandbox, "ls") == "work"


def test_a_killed_process_leaves_no_process_or_folder(tmp_path):
    script = """
from skilled.testing.sandbox import opened, sh
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
with opened(Bubblewrap(type="bubblewrap")) as sandbox:
    sh(sandbox, "setsid sleep 600 & echo; sleep 600", env={"KEY": "planted"}, on_line=lambda line: print(flush=True))
"""
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=variables) as run:
        run.stdout.readline()
        started = psutil.Process(run.pid).children(recursive=True)
        assert not any("planted" in str(process.cmdline()) for process in started if is_live(process))
        run.kill()
    eventually(lambda: not any(map(is_live, started)) and not os.listdir(tmp_path))


def is_live(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@needs_root
def test_a_full_disk_is_blamed_on_whoever_filled_it(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", tmp_path], check=True)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        with opened(bubblewrap()) as sandbox, pytest.raises(FaultError, match="the trial filled") as raised:
            sh(sandbox, "cat /dev/zero >big; true")
        assert raised.value.fault.kind == "agent"
        with opened(bubblewrap()) as sandbox, pytest.raises(FaultError, match="is full") as raised:
            (tmp_path / "other").write_bytes(bytes(16 * 2**20 - 8192))
            sh(sandbox, "true")
        assert raised.value.fault.cause == "setup"
