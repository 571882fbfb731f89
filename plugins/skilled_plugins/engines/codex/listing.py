"""The Skills that Codex shows its model, in a message that `codex debug prompt-input` prints and rollouts record."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from skilled.contract.tree import File, Tree, resolve
from skilled.plugin import Sandbox, Session, yaml_data
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.agent_cli.records import events_with, records
from skilled_plugins.engines.codex.session import CLI, SKILLS, CodexSession
from skilled_plugins.engines.json_text import parse_json

_POLICY = "agents/openai.yaml"


class CodexListing(SkillListing):
    """How Codex lists Skills."""

    title, folders, call_sign, room = CLI.title, (SKILLS, ".codex/skills"), "$", 20_000
    searches_below = True
    own_files = (".agents/**", ".codex/**")

    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        source = frontmatter.source
        if files["SKILL.md"].kind == "link":
            yield Obstacle("SKILL.md is a link, which Codex does not list. Make it a file, or link the whole folder")
        if source.startswith(codecs.BOM_UTF8):
            yield Obstacle("SKILL.md starts with a byte-order mark, so Codex does not list it. Save it without one")
        elif source.decode(errors="ignore").encode() != source:
            yield Obstacle("SKILL.md is not UTF-8, so Codex does not list it. Save it as UTF-8")
        elif not frontmatter.description:
            yield Obstacle("SKILL.md does not start with frontmatter that has a description, so Codex does not list it")
        if _is_manual(files.get(resolve(files, _POLICY) or "", File())):
            message = (
                f"with 'allow_implicit_invocation: false' in {_POLICY}, Codex does not list it. "
                "Call it as $name in the prompt, or remove the key"
            )
            yield Obstacle(message, intended=True, loads_by_name=True)

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, CodexSession):
            return None
        try:
            return _entry(parse_json(session.ask("debug", "prompt-input").stdout), folder)
        except ValueError:
            return None

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        events = (event for each in records(sandbox, ".codex/sessions") for event in events_with(b'"developer"', each))
        return _entry([event.get("payload") for event in events], folder)


def _entry(items: Any, folder: str) -> ListedSkill | None:
    try:
        messages = [item for item in items if item.get("role") == "developer"]
        text = "\n".join(block.get("text", "") for message in messages for block in message.get("content", ()))
    except (AttributeError, LookupError, TypeError):
        return None
    if not text:
        return None
    name = re.escape(posixpath.basename(folder))
    shown = re.findall(rf"^- .*?:(?: (.*))? \(file: .*/{name}/SKILL\.md\)$", text, re.MULTILINE)
    mentioned = re.search(rf"/{name}/SKILL\.md|^- {name}:", text, re.MULTILINE)
    return ListedSkill(max(shown, key=len, default=None), is_certain=bool(shown) or not mentioned)


def _is_manual(settings: File) -> bool:
    try:
        return str(yaml_data.parse(settings.data)["policy"]["allow_implicit_invocation"]).lower() == "false"
    except (yaml_data.YamlError, LookupError, TypeError):
        return False
