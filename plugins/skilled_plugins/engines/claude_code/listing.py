"""The Skills that Claude Code shows its model, which its transcript records as `skill_listing` attachments."""

import posixpath
import re
from collections.abc import Iterator

from skilled.contract.tree import Tree
from skilled.plugin import Sandbox, Session
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.agent_cli.records import events_with, records
from skilled_plugins.engines.claude_code.session import CLI, SKILLS, ClaudeSession


class ClaudeListing(SkillListing):
    """How Claude Code lists Skills."""

    title, folders, call_sign, room, own_files = CLI.title, (SKILLS,), "/", 30_000, (".claude/**",)
    listed_keys = ("when_to_use",)

    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        if globs := _globs(frontmatter.value("paths")):
            yield Obstacle(
                "with 'paths', Claude Code does not list it until the agent reads or writes a matching file with its "
                "file tools. Give the case such a file and name it in the prompt, or remove 'paths'",
                "paths",
                intended=True,
                until_touched=globs,
            )
        if str(frontmatter.value(key := "disable-model-invocation")).lower() in ("true", "yes", "on", "1"):
            message = f"with '{key}', Claude Code does not list it. Call it as /name in the prompt, or remove the key"
            yield Obstacle(message, key, intended=True, loads_by_name=True)

    def misplaced(self, folder: str) -> Obstacle | None:
        project, nested, _ = folder.partition(f"/{SKILLS}/")
        if not nested:
            return super().misplaced(folder)
        message = (
            f"it is installed in {folder}, so Claude Code does not list it until the agent reads or writes a file in "
            f"{project}, and never under its own confinement. Name such a file in the prompt and use a sandbox that "
            "isolates, or remove its 'target'"
        )
        return Obstacle(message, intended=True, until_touched=[f"{project}/**"])

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, ClaudeSession):
            return None
        output, name = session.start_without_model().stdout, posixpath.basename(folder)
        recorded = self.recorded(sandbox, folder)
        if recorded and recorded.is_certain:
            return recorded
        # The lists of the first event are only roughly the model's, but what is in neither was not found at all.
        for event in events_with(b'"init"', output):
            lists = [event.get("skills"), event.get("slash_commands")]
            if all(isinstance(names, list) and name not in names for names in lists):
                return ListedSkill(None)
        return recorded

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not (transcripts := records(sandbox, ".claude/projects")):
            return None
        attachments = (event.get("attachment") for each in transcripts for event in events_with(b"skill_listing", each))
        lists = [each.get("content") for each in attachments if isinstance(each, dict) and "content" in each]
        # A Skill in a subfolder has that folder before its name, and one with another name in its frontmatter has both.
        name = re.escape(posixpath.basename(folder))
        line = re.compile(rf"^- (?:[^\s:]+:)?{name}(?: \([^\n]*?\))?(?:: (.*))?$", re.MULTILINE)
        shown = [description for text in lists for description in line.findall(str(text))]
        return ListedSkill(max(shown, key=len, default=None), is_certain=bool(lists))


def _globs(paths: object) -> list[str]:
    """`paths` is a list, or text with commas, of patterns as in .gitignore. `**` alone sets no condition."""
    written = paths if isinstance(paths, list) else [paths or ""]
    patterns = [part.strip() for each in written for part in re.split(r",(?![^{]*\})", str(each)) if part.strip()]
    if all(pattern == "**" for pattern in patterns):
        return []
    rooted = [each.strip("/") if "/" in each.rstrip("/") else f"**/{each.rstrip('/')}" for each in patterns]
    return [glob for each in rooted for glob in (each, f"{each}/**")]
