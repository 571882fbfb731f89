"""The Skills that Qwen Code shows its model."""

import html
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from skilled.contract.tree import Tree
from skilled.plugin import Sandbox, Session
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.agent_cli.records import records
from skilled_plugins.engines.qwen_code.chat_records import FOLDER
from skilled_plugins.engines.qwen_code.session import CLI, QwenSession

_REPLY = json.dumps({"choices": [{"delta": {"content": "-"}, "finish_reason": "stop"}]})
_NO_SERVER = "data:text/event-stream," + quote(f"data: {_REPLY}\n\n") + "#"
_DRY_RUN = (
    *("--auth-type=openai", "--model=none", "--openai-api-key=none", f"--openai-base-url={_NO_SERVER}"),
    *("--no-chat-recording", "--output-format=stream-json", "--prompt=Hello"),
)
"""A turn whose address holds its own reply, so that the CLI builds its request and makes no connection."""
_ENTRY = re.compile(r"<skill>\\n<name>\\n([^<]*)\\n</name>\\n<description>\\n([^<]*?)(?: \(\w+\))?\\n</description>")


class QwenListing(SkillListing):
    """How Qwen Code lists Skills."""

    title, folders, call_sign, room = CLI.title, (".qwen/skills", ".agents/skills"), "/", 8_000
    own_files = (".qwen/**", ".agents/**")
    listed_keys = ("when_to_use",)

    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        paths = frontmatter.value("paths")
        if not (frontmatter.description and frontmatter.value("name")):
            yield Obstacle("SKILL.md lacks frontmatter with a name and a description, so Qwen Code does not list it")
        elif paths and not isinstance(paths, list):
            message = "'paths' is not a list, so Qwen Code does not load it. Write it as [pattern, ...]"
            yield Obstacle(message, "paths", suits_other_agents=True)
        elif paths:
            message = (
                "with 'paths', Qwen Code does not list it until the agent's file tools touch a matching file. "
                "Give the case such a file and name it in the prompt, or remove 'paths'"
            )
            yield Obstacle(message, "paths", intended=True, loads_by_name=True, until_touched=list(map(str, paths)))
        if str(frontmatter.value(key := "disable-model-invocation")).lower() == "true":
            message = f"with '{key}', Qwen Code does not list it. Call it as /name in the prompt, or remove the key"
            yield Obstacle(message, key, intended=True, loads_by_name=True)

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, QwenSession):
            return None
        log = f"{sandbox.home}/.skilled/unsent"
        session.ask(*_DRY_RUN, "--openai-logging", f"--openai-logging-dir={log}")
        requests = [file.data for _, file in sandbox.get(log) if file.regular]
        is_understood = any(re.search(rb"<available_skills>|No skills are currently", each) for each in requests)
        return ListedSkill(_description(requests, folder)) if is_understood else None

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        """Its records have only the Skills that were added to the list on the way."""
        chats = records(sandbox, FOLDER)
        return ListedSkill(_description(chats, folder), is_certain=False) if chats else None


def _description(texts: Iterable[bytes], folder: str) -> str | None:
    """The texts are JSON, in one of whose strings the list stands."""
    entries = (entry for text in texts for entry in _ENTRY.findall(text.decode(errors="replace")))
    shown = (description for name, description in entries if name == posixpath.basename(folder))
    return max((html.unescape(json.loads(f'"{each}"')) for each in shown), key=len, default=None)
