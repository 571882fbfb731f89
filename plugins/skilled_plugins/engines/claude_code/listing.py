"""The Skills that Claude Code shows its model, which its transcript records as `skill_listing` attachments."""

import posixpath
import re
from collections.abc import Iterator

from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin import Sandbox, Session, get_file
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.agent_cli.records import events_with, records
from skilled_plugins.engines.claude_code.folders import NESTED, SKILLS, plugin_in, why_not_loaded
from skilled_plugins.engines.claude_code.session import CLI, ClaudeSession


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
        if plugin_in(folder) or folder.startswith(f"{NESTED}/"):
            return None
        project, nested, _ = folder.partition(f"/{SKILLS}/")
        if not nested:
            return super().misplaced(folder)
        message = (
            f"it is installed in {folder}, so Claude Code does not list it until the agent reads or writes a file in "
            f"{project}, and never under its own confinement. Name such a file in the prompt and use a sandbox that "
            "isolates, or remove its 'target'"
        )
        return Obstacle(message, intended=True, until_touched=[f"{project}/**"])

    def is_called(self, name: str, text: str) -> bool:
        """A plugin's name may come first."""
        return super().is_called(name, re.sub(r"(?<![\w/.])/[\w.-]+:", "/", text))

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, ClaudeSession):
            return None
        output, own = session.start_without_model().stdout, _names(sandbox, folder)
        for failure in filter(None, (why_not_loaded(event, folder) for event in events_with(b'"init"', output))):
            raise SkilledError(f"{failure}\nTo install the Skill alone, give it `plugin: false` under `skills`.")
        recorded = self.recorded(sandbox, folder)
        if recorded and recorded.is_certain:
            return recorded
        # The lists of the first event are only roughly the model's, but what is in neither was not found at all.
        for event in events_with(b'"init"', output):
            lists = [event.get("skills"), event.get("slash_commands")]
            if all(isinstance(names, list) and own.isdisjoint(names) for names in lists):
                return ListedSkill(None)
        return recorded

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not (transcripts := records(sandbox, ".claude/projects")):
            return None
        attachments = (event.get("attachment") for each in transcripts for event in events_with(b"skill_listing", each))
        lists = [each.get("content") for each in attachments if isinstance(each, dict) and "content" in each]
        # A Skill in a subfolder has that folder before its name, and one with another name in its frontmatter has both.
        is_below = f"/{SKILLS}/" in folder and not folder.startswith(".claude/")
        name = r"(?:[^\s:]+:)?" * is_below + f"(?:{'|'.join(map(re.escape, _names(sandbox, folder)))})"
        line = re.compile(rf"^- {name}(?: \([^\n]*?\))?(?:: (.*))?$", re.MULTILINE)
        shown = [description for text in lists for description in line.findall(str(text))]
        return ListedSkill(max(shown, key=len, default=None), is_certain=bool(lists))


def _names(sandbox: Sandbox, folder: str) -> set[str]:
    """A plugin's Skill has the plugin's name first. If the manifest names its folder, its frontmatter names it."""
    name = posixpath.basename(folder)
    if not (plugin := plugin_in(folder)):
        return {name}
    text = get_file(sandbox, f"{sandbox.workspace}/{folder}/SKILL.md") or b""
    return {f"{plugin}:{each}" for each in (name, Frontmatter(Tree({"SKILL.md": File(text)})).value("name") or name)}


def _globs(paths: object) -> list[str]:
    """`paths` is a list, or text with commas, of patterns as in .gitignore. `**` alone sets no condition."""
    written = paths if isinstance(paths, list) else [paths or ""]
    patterns = [part.strip() for each in written for part in re.split(r",(?![^{]*\})", str(each)) if part.strip()]
    if all(pattern == "**" for pattern in patterns):
        return []
    rooted = [each.strip("/") if "/" in each.rstrip("/") else f"**/{each.rstrip('/')}" for each in patterns]
    return [glob for each in rooted for glob in (each, f"{each}/**")]
