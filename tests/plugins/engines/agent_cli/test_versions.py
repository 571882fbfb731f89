"""Which releases of the agents' CLIs are accepted, and how to install them."""

import re

import pytest

from skilled.errors import SkilledError
from skilled_plugins.engines.claude_code.session import CLI as CLAUDE
from support.agents import AGENTS
from support.project import REPOSITORY


@pytest.mark.parametrize(
    ("agent", "command", "printed", "lowest"),
    [
        ("claude_code", "claude", "2.1.317 (Claude Code)", "2.1.318"),
        ("claude_code", "claude", "2.1.99 (Claude Code)", "2.1.318"),
        ("codex", "codex", "codex-cli 0.172.0-alpha.999", "0.177.3"),
    ],
)
def test_a_run_refuses_an_old_cli_and_names_the_lowest_that_works(project, agent, command, printed, lowest):
    program = project.write(f"../bin/{command}", f"#!/bin/sh\necho '{printed}'", 0o755)
    project.suite({"name": agent})
    project.case("a")
    refusal = project.run(env={"PATH": f"{program.parent}:{project.env['PATH']}"}, expect=1).err
    assert re.search(rf"too old.*{lowest}.*npm install -g", " ".join(refusal.split()))
    assert not project.output.exists()


@pytest.mark.parametrize("version", ["2.1.318", "2.1.1000", "2.2.0", "10.0.0-beta.1"])
def test_later_releases_are_accepted(rig, version):
    rig.program("claude", f"echo {version}")
    assert CLAUDE.version(rig.open(), None) == CLAUDE.version(rig.sandbox, "latest") == version


def test_nobody_is_told_to_install_a_pinned_version_that_would_be_refused(rig):
    rig.program("claude", "echo 2.1.358")
    with pytest.raises(SkilledError, match=r"Raise engine\.version.*2\.1\.318") as raised:
        CLAUDE.version(rig.open(), "v2.1.240")
    assert "npm" not in str(raised.value)


def test_the_docs_give_the_lowest_versions():
    versions = " | ".join(AGENTS[name].engine().cli.lowest_version for name in sorted(AGENTS))
    assert f"| Lowest version | {versions} |" in (REPOSITORY / "docs/engines.md").read_text()


def test_every_command_that_installs_claude_code_lets_its_script_run():
    texts = [path.read_text() for path in (*REPOSITORY.glob("docs/**/*.md"), REPOSITORY / "contrib/docker/Dockerfile")]
    text = "\n".join([*texts, CLAUDE.program(None).install]).replace("\\\n", "")
    commands = re.findall(rf"npm install.*?{CLAUDE.package}.*", text)
    assert len(commands) > 2
    assert [each for each in commands if f"--allow-scripts={CLAUDE.package}" not in each] == []
