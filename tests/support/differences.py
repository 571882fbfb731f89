"""Comparing the whole of two requests to a model: a plain CLI's and a trial's."""

import difflib
import json
import re

_ANY = r"[\s\S]*?"
ALLOWED = {
    "Your own instructions and extensions": (),  # No set-up here has any. The clean room's own test does.
    "Automatic memory": (rf"^# (?:Memory|auto memory)\n{_ANY}(?=^# )",),
    "Who and where you are": (
        r"(?<=Context from: )\S+(?=/\.qwen/output-language\.md)",
        r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{64}\b|(?<=create_time: ).*|(?<=turn_started_at_unix_ms: ).*",
        r"/\S+/\.gemini/(?:tmp/[\w-]+|(?=GEMINI\.md))",
        r"^.*(?:content-length|user_id\.account_uuid): .*\n",
        rf"^.*text: <system-reminder>\n.*\n# userEmail\n{_ANY}</system-reminder>\n+.*type: text\n",
        r"(?<=<current_datetime>)[^<]*|(?<=prompt_cache_key: ).*|\S*(?=/\.copilot/session-state/)",
    ),
    "The Skills that come with the CLI": (
        r"^<skill>\n.*\n.*\n  <location>builtin</location>\n</skill>\n",
        r"^<skill>\n<name>\n.*\n</name>\n<description>\n[^<]*</description>\n<location>\nbundled\n.*\n</skill>\n",
        rf"^  <skill>\n    <name>(?:skill-creator|antigravity-support)</name>{_ANY}</skill>\n",
        r"'(?:skill-creator|antigravity-support)', |^.*\.enum\[\]: (?:skill-creator|antigravity-support)\n",
        r"(?<=^- greet: Greets sailors\n)(?:(?!body\.|<).+\n)+",
        rf"^(?:Before writing a script, load the `workflow-authoring`|# Workflow authoring reference){_ANY}"
        r"(?=^This session has the \w+ workflow size|^body\.)",
        r"^- `r\d` = .*/skills/\.system`\n|^- .*\(file: r\d/(?!greet/).*\n|(?<=`r)\d(?=`)|(?<=\(file: r)\d",
    ),
    "Descriptions in Codex's list of Skills": (
        r", description,(?= and a short path)| \+ description(?= \+ short path)|Greets sailors (?=\(file: )",
        r"(?<=matches a skill's )(?:name|description)",
    ),
    "Permissions": (
        rf"## Bash command sandbox\n{_ANY}(?=^# Environment)|^.*\[(?:Bash|Monitor)\]\S*\.allowed_domains.*\n",
        r"^While bypass permissions mode is active:\n\n.*\n|^- IMPORTANT: Avoid using this tool to run .*\n",
        rf"<permissions instructions>{_ANY}</permissions instructions>|<permission_profile.*</permission_profile>",
        r"^.*turn-metadata\.sandbox\w*: .*\n",
    ),
    "Telemetry, updates and remote switches": (
        r"^ - Text inside <pasted_content> tags .*\n|^You must treat information you learn about the user .*\n",
        r"^.*(?:turn-metadata\.analytics_enabled|x-gemini-api-privileged-user-id): .*\n",
    ),
}
"""What may differ, by the rows of the table in docs/engines.md. Each pattern is taken out of both requests."""


def written_out(request, workspace):
    """Every header and value, each after its place."""
    parts = {"path": request.path, "headers": request.headers, "body": request.body}
    text = "".join(line for name, part in parts.items() for line in _values(name, part))
    return re.sub(rf"{re.escape(str(workspace))}\b", "WORKSPACE", text)


def differences(plain, trial):
    """The lines, of two requests that are written out, in which they differ and may not."""
    return "\n".join(difflib.unified_diff(_compared(plain), _compared(trial), "plain", "trial", n=1, lineterm=""))


def _compared(text):
    for pattern in (pattern for patterns in ALLOWED.values() for pattern in patterns):
        text = re.sub(pattern, "", text, flags=re.MULTILINE)
    return [line for line in text.splitlines() if line]


def _values(place, value):
    if isinstance(value, str) and value.startswith('{"'):
        value = json.loads(value)
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _values(f"{place}.{key}", value[key])
    elif isinstance(value, list):
        for item in value:
            yield from _values(f"{place}[{item.get('name', '') if isinstance(item, dict) else ''}]", item)
    else:
        yield f"{place}: {value}\n"
