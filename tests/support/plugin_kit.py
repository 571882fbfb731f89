"""A Claude Code plugin with one of everything, for the tests of installing."""

import json

import yaml

SERVER = r"""
while IFS= read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"tides","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"next","description":"The next tide","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) result='{"content":[{"type":"text","text":"HIGH TIDE"}]}' ;;
    *) result= ;;
  esac
  [ -n "$result" ] && answer="\"result\":$result" || answer='"error":{"code":-32601,"message":"unknown"}'
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
"""  # noqa: E501


def skill_md(name, body, description=None):
    return f"---\nname: {name}\ndescription: {description or f'Is good for {name}.'}\n---\n{body}\n"


def _hook(command):
    return [{"hooks": [{"type": "command", "command": command}]}]


KIT = {
    ".claude-plugin/plugin.json": json.dumps({"name": "kit", "version": "1.0.0"}),
    "skills/greet/SKILL.md": skill_md(
        "greet", "Run sh ${CLAUDE_PLUGIN_ROOT}/tools/word.sh. See [it](../../notes/tone.md)."
    ),
    "skills/wave/SKILL.md": skill_md("wave", "Lift one hand."),
    "tools/word.sh": "echo AHOY-$((6 * 7))\n",
    "notes/tone.md": "BE WARM\n",
    "commands/sail.md": "---\ndescription: Sets sail\n---\nSAIL TO $ARGUMENTS\n",
    "agents/lookout.md": skill_md("lookout", "YOU ARE THE LOOKOUT"),
    "hooks/hooks.json": json.dumps({"hooks": {"SessionStart": _hook('sh "${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"')}}),
    "hooks/start.sh": "echo HOOK-$((2 * 4))\n",
    ".mcp.json": json.dumps({"mcpServers": {"tides": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/server.sh"]}}}),
    "server.sh": SERVER,
    "README.md": "About the kit.\n",
    "CLAUDE.md": "FOR DEVELOPERS\n",
    ".github/workflows/ci.yml": "on: push\n",
}


def write(folder, files):
    """Text is written as it is, and other data as YAML."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return folder


def suite(folder="", engine="claude_code", cases=None, **settings):
    """The files of a suite in a folder's evals/."""
    start = f"{folder}/evals" if folder else "evals"
    cases = cases or {"a": {"input": {"prompt": "Hello"}, "expect": {"must_contain": ["done"]}}}
    engine = {"name": engine} if isinstance(engine, str) else engine
    settings = {"environment": {"type": "none"}, "engine": engine, **settings}
    return {f"{start}/eval.yaml": settings} | {f"{start}/cases/{name}.yaml": case for name, case in cases.items()}
