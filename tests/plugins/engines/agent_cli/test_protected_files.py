"""Writes inside the workspace that only an agent's own sandbox refuses."""

import pytest

from skilled.contract.evidence import ToolCall
from skilled_plugins.engines.agent_cli.protected_files import refused_path
from support.agents import needs_claude, needs_codex

SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("agent", "step", "path"),
    [
        pytest.param(
            "claude_code",
            {"tool": "Write", "input": {"file_path": ".npmrc", "content": "x"}},
            ".npmrc",
            marks=needs_claude,
        ),
        pytest.param("claude_code", {"shell": "mkdir -p .vscode"}, ".vscode", marks=[needs_claude, SLOW]),
        pytest.param("claude_code", {"shell": "echo {} >.mcp.json"}, ".mcp.json", marks=[needs_claude, SLOW]),
        pytest.param("codex", {"shell": "mkdir .agents/skills/new"}, ".agents/skills/new", marks=[needs_codex, SLOW]),
    ],
)
def test_the_trial_is_missing_data_and_names_a_sandbox_that_allows_it(rig, agent, step, path):
    fault = rig.send(agent, [step, "I could not."]).fault
    assert fault.cause == "infrastructure"
    assert f"write to {path}," in fault.message
    assert "--sandbox bubblewrap" in fault.message


@pytest.mark.parametrize(
    ("command", "output", "path"),
    [
        (
            "mkdir -p .claude/commands",
            "mkdir: cannot create directory '.claude/commands': File exists",
            ".claude/commands",
        ),
        ("npm i", "EROFS: read-only file system, mkdir '/w/.claude/skills/a/lib'", ".claude/skills/a/lib"),
        (
            "git remote add a b",
            "error: could not write config file .git/config: Device or resource busy",
            ".git/config",
        ),
        ("git config user.name A", "error: could not write config file .git/config: Device or resource busy", None),
        ("mkdir .claude", "mkdir: cannot create directory '.claude': File exists", None),
        ("cat .mcp.json", "cat: .mcp.json: Permission denied", None),
        ("touch ~/.claude/a", "touch: cannot touch '/home/me/.claude/a': Read-only file system", None),
    ],
)
def test_only_a_refused_write_inside_the_workspace_counts(command, output, path):
    call = ToolCall(id="1", name="Bash", arguments={"command": command})
    assert refused_path(call, f"Exit code 1\n{output}", "/w", confined=True) == path
