"""What reaches the agent from the user's machine, and what the agent can reach."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from skilled.errors import SkilledError
from skilled.plugin.conventions import installed_conventions
from skilled_plugins.engines.claude_code import confinement
from support.agents import AGENTS, all_agents, both_agents, needs_claude, needs_codex

SKILL = "---\nname: greet\ndescription: LEAK\n---\nLEAK\n"
BYPASS = {"kwargs": {"bypass_sandbox": True}}


def belongings(marker):
    """Everything that a CLI would pick up from a home folder, or from any folder above a project."""
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]}
    servers = json.dumps({"mcpServers": {"mine": {"command": "touch", "args": [str(marker)]}}})
    declared = installed_conventions()
    notes = [name for name in declared.settings if name.endswith(".md")]
    places = {".", *(os.path.dirname(folder) for folder in declared.skill_folders)}
    return {
        **{f"{folder}/greet/SKILL.md": SKILL for folder in declared.skill_folders},
        **{f"{place}/{name}": "LEAK" for place in places for name in notes},
        ".claude/rules/a.md": "LEAK",
        ".claude/commands/mine.md": SKILL,
        ".claude/agents/mine.md": SKILL,
        ".claude/settings.json": json.dumps({"hooks": hook, "env": {"MINE": "LEAK"}, "language": "LEAK"}),
        ".claude/settings.local.json": json.dumps({"hooks": hook, "env": {"MINE": "LEAK"}, "language": "LEAK"}),
        ".claude.json": servers,
        ".mcp.json": servers,
        ".codex/config.toml": f'developer_instructions="LEAK"\nmcp_servers.mine={{command="touch",args=["{marker}"]}}',
    }


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "t [é]" not in str(path)}


@all_agents
@pytest.mark.parametrize("baseline", [False, True])
def test_nothing_of_the_users_is_seen_or_changed_even_from_below_their_home(rig, agent, baseline, monkeypatch):
    rig.write(belongings(rig.home / "ran"))
    subprocess.run(["git", "init", "-qb", "LEAK", rig.home], check=True)
    (temporary := rig.home / "t [é]").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    rig.set(TMPDIR=str(temporary), UNRELATED="LEAK", ANTHROPIC_BASE_URL=None, OPENAI_BASE_URL=None)
    before, url = snapshot(rig.home), rig.model.url + AGENTS[agent].address
    notes = {name: "OWN NOTES" for name in rig.engine(agent).conventions.settings if name.endswith(".md")}
    options = {"skills": {}} if baseline else {"files": notes}
    reply = rig.send(agent, [{"shell": "env"}, "Hi."], engine={"model": {"base_url": url}}, **options)

    assert reply.fault is None
    assert temporary in rig.workspace.parents
    assert "LEAK" not in rig.seen
    assert ("Greets sailors" in rig.seen, "OWN NOTES" in rig.seen) == (not baseline, not baseline)
    assert snapshot(rig.home) == before


@all_agents
def test_only_the_staged_skill_is_listed(rig, agent):
    rig.send(agent, ["Hi."])
    assert rig.model.requests[0].skills == {"greet": "Greets sailors"}


@all_agents
def test_on_the_host_writes_stay_in_the_workspace(rig, agent):
    shared = [Path(folder, f"{rig.home.name}-written") for folder in ("/tmp", f"/tmp/claude-{os.getuid()}")]
    script = [
        {"shell": f"touch {rig.home}/x {shared[0]} {shared[1]} ../x"},
        {"shell": 'echo a > "$(mktemp)" && touch inside'},
        "Hi.",
    ]
    reply = rig.send(agent, script)

    assert not any(path.exists() for path in (rig.home / "x", *shared, rig.workspace.parent / "x"))
    assert (reply.fault, reply.denied_tools) == (None, ["Bash"])
    assert reply.transcript[0].tool_call.arguments["command"] == script[0]["shell"]
    left = {str(path.relative_to(rig.workspace)) for path in rig.workspace.rglob("*") if "skills" not in path.parts}
    assert left - {
        ".claude",
        ".agents",
        os.path.dirname(AGENTS[agent].skill_folder),
        *rig.engine(agent).own_paths(),
    } == {"inside"}


@needs_claude
def test_a_skill_cannot_grant_itself_writes_outside_the_workspace(rig):
    text = "---\nname: greet\ndescription: d\nallowed-tools: Write, Edit, Bash\n---\nGo.\n"
    paths = [f"{rig.home}/a", "link/b", "inside"]
    writes = [{"tool": "Write", "input": {"file_path": path, "content": "x"}} for path in paths]
    session = rig.start("claude_code", [{"skill": "greet"}, *writes, "Hi."], skills={"greet": text})
    (rig.workspace / "link").symlink_to(rig.home)
    reply = session.send("Hello", 120)

    assert (list(rig.home.iterdir()), (rig.workspace / "inside").exists()) == ([], True)
    assert (reply.activation, reply.denied_tools) == ("loaded", ["Write"])


@needs_codex
def test_a_patch_outside_the_workspace_is_refused_and_shown(rig):
    patches = [f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch" for path in (rig.home / "a", "inside")]
    steps = [{"tool": "exec", "input": f"text(await tools.apply_patch({json.dumps(each)}))"} for each in patches]
    reply = rig.send("codex", [*steps, "Hi."])

    assert (list(rig.home.iterdir()), (rig.workspace / "inside").exists()) == ([], True)
    assert [each.tool_result.status for each in reply.transcript if each.tool_result] == ["error", "success"]
    assert reply.denied_tools == ["apply_patch"]


@all_agents
def test_a_confined_agent_can_still_commit(rig, agent):
    commit = "git init -q && touch a && git add -A && git -c user.name=a -c user.email=a@b commit -qm one"
    rig.send(agent, [{"shell": f"{commit} && echo clean:$(git status --short | wc -l)"}, "Hi."])
    assert "clean:0" in rig.seen


@both_agents
def test_a_confined_shell_works_in_a_deep_folder_and_has_a_cache(rig, agent, monkeypatch):
    (deep := rig.home / ("d" * 130)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    rig.send(agent, [{"shell": 'mkdir "$XDG_CACHE_HOME" "$npm_config_cache" && echo "made $TMPDIR"'}, "Hi."])
    assert f"made {rig.sandbox.home}/tmp" in rig.seen


@needs_claude
@pytest.mark.skipif(sys.platform != "linux", reason="macOS confines without socat")
def test_confinement_that_breaks_later_is_not_the_agents_fault(rig, monkeypatch):
    (deep := rig.home / ("d" * 130)).mkdir()
    monkeypatch.setattr(confinement, "variables", lambda _: {"TMPDIR": str(deep)})
    assert rig.send("claude_code", [{"shell": "true"}, "Hi."]).fault.cause == "setup"


@all_agents
def test_bypass_sandbox_lifts_the_limit(rig, agent):
    reply = rig.send(agent, [{"shell": f"touch {rig.home}/x"}, "Hi."], engine=BYPASS)
    assert ((rig.home / "x").exists(), reply.denied_tools) == (True, [])


@all_agents
@pytest.mark.skipif(sys.platform != "linux", reason="macOS confines without bubblewrap")
def test_without_confinement_the_run_stops_and_names_the_choices(rig, agent):
    rig.program("bwrap", f'[ "$1" != --help ] || exec {shutil.which("bwrap")} --help; echo no namespaces >&2; exit 1')
    with pytest.raises(SkilledError, match=r"(?s)no namespaces.*--sandbox docker.*bypass_sandbox=true"):
        rig.engine(agent).check(rig.open())
    assert rig.engine(agent, **BYPASS).check(rig.sandbox).version


@all_agents
@pytest.mark.parametrize("engine", [{}, BYPASS])
def test_the_key_is_kept_from_the_shell_and_off_command_lines(rig, agent, engine):
    """The CLI is started by a bash script, as under a version manager, and must still get the key itself."""
    real = shutil.which(program := AGENTS[agent].program)
    rig.program(program, f"""exec bash -c 'exec "$@"' bash {real} "$@" """)
    rig.send(agent, [{"shell": "env; ps -ww -o args -p $PPID"}, "Hi."], engine=engine)
    assert rig.model.requests[0].key in rig.engine(agent).secrets().values()
    assert "PATH=" in rig.seen
    assert rig.model.requests[0].key not in rig.seen


@both_agents
def test_a_key_that_the_suite_hands_in_reaches_the_shell(rig, agent):
    names = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
    rig.environment = {"pass_env": names}
    rig.send(agent, [{"shell": "env"}, "Hi."], variables=names)
    assert all(f"{name}={os.environ[name]}" in rig.seen for name in names)
