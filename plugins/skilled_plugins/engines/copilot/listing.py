"""The Skills that Copilot shows its model."""

import html
import posixpath
import re
from collections.abc import Iterator

from skilled.contract.tree import Tree
from skilled.plugin import Sandbox, Session, yaml_data
from skilled.plugin.frontmatter import Frontmatter, split_frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.agent_cli.records import events_with, records
from skilled_plugins.engines.copilot.session import CLI, CopilotSession
from skilled_plugins.engines.copilot.settings import SKILL_FOLDERS

MAX_DESCRIPTION = 1024
_LIST = re.compile(r"<available_skills>(.*?)</available_skills>", re.DOTALL)


class CopilotListing(SkillListing):
    """How Copilot lists Skills."""

    title, folders, call_sign, room = CLI.title, SKILL_FOLDERS, "/", 15_000
    searches_below = True
    own_files = (".agents/**", ".claude/**", ".github/skills/**", ".github/copilot/**")

    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        if not frontmatter.is_present:
            yield Obstacle("SKILL.md does not start with frontmatter, so Copilot does not list it")
        elif not _is_yaml(frontmatter):
            message = "its frontmatter is not valid YAML, so Copilot does not list it. Put the values in quotes"
            yield Obstacle(message, suits_other_agents=True)
        elif isinstance(frontmatter.value("argument-hint"), list | dict):
            message = "its 'argument-hint' is not text, so Copilot does not list it. Put the value in quotes"
            yield Obstacle(message, "argument-hint", suits_other_agents=True)
        if len(frontmatter.description_before_comment or frontmatter.description) > MAX_DESCRIPTION:
            message = f"its description is over {MAX_DESCRIPTION:,} characters, so Copilot does not list it. Shorten it"
            yield Obstacle(message, "description")
        if str(frontmatter.value("disable-model-invocation")).lower() == "true":
            message = (
                "with 'disable-model-invocation: true', Copilot does not list it, and loads it by name only in "
                "a terminal. Remove the key to test it there"
            )
            yield Obstacle(message, "disable-model-invocation", intended=True)

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, CopilotSession):
            return None
        session.rehearse()
        return self.recorded(sandbox, folder)

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        kept = records(sandbox, ".copilot/session-state")
        prompts = [each for record in kept for each in events_with(b'{"type":"system.message"', record)]
        listed = "".join(found for each in prompts for found in _LIST.findall(str(each["data"].get("content"))))
        name = re.escape(posixpath.basename(folder))
        shown = re.findall(rf"<name>{name}</name>\s*<description>(.*?)</description>", listed, re.DOTALL)
        if shown:
            return ListedSkill(html.unescape(shown[0]))
        is_named = re.search(rf"^Additional skills available.*[:,] {name}(,|$)", listed, re.MULTILINE)
        return ListedSkill("" if is_named else None) if prompts else None


def _is_yaml(frontmatter: Frontmatter) -> bool:
    text, _ = split_frontmatter(frontmatter.source.decode("utf-8-sig", errors="replace"))
    try:
        yaml_data.parse((text or "").encode())
    except yaml_data.YamlError:
        return False
    return True
