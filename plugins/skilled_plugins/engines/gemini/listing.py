"""The Skills that Gemini CLI shows its model, which `gemini skills list` prints."""

import codecs
import re
from collections.abc import Iterator

from skilled.contract.tree import Tree
from skilled.plugin import Sandbox, Session, get_file
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled_plugins.engines.gemini.preferences import setting
from skilled_plugins.engines.gemini.session import CLI, GeminiSession
from skilled_plugins.engines.json_text import parse_commented_json

_ENTRY = re.compile(r"\[(Enabled|Disabled)\]\n  Description: (.*?)\n  Location: +([^\n]+)\n", re.DOTALL)
_HEADINGS = ("Discovered Agent Skills:", "No skills discovered.")


class GeminiListing(SkillListing):
    """How Gemini CLI lists Skills. It gives every description in full."""

    title, folders, call_sign, room = CLI.title, (".agents/skills", ".gemini/skills"), "/", 1_000_000
    own_files = (".gemini/settings.json",)

    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        is_utf16 = frontmatter.source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # It reads that too.
        if not (is_utf16 or (frontmatter.value("name") and frontmatter.description)):
            fact = "SKILL.md does not start with frontmatter that has a name and a description"
            yield Obstacle(f"{fact}, so {CLI.title} does not list it")

    def is_called(self, name: str, text: str) -> bool:
        """Without a terminal, it has no command that loads a Skill."""
        return False

    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        if not isinstance(session, GeminiSession):
            return None
        output = session.ask("skills", "list").stdout.decode(errors="replace")
        if not any(heading in output for heading in _HEADINGS):
            return None
        path = f"/{folder}/SKILL.md"
        found = [entry for entry in _ENTRY.findall(output) if entry[2].endswith(path)]
        shown = [description for state, description, _ in found if state == "Enabled"]
        return ListedSkill(shown[0] if shown else None, is_certain=bool(found) or path not in output)

    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        """It keeps no record of its list. Only a case's own settings can make that differ from the preview."""
        try:
            own = parse_commented_json((get_file(sandbox, f"{sandbox.workspace}/{self.own_files[0]}") or b"").decode())
            disabled = [name.lower() for name in setting(own, "skills.disabled") or ()]
        except (ValueError, TypeError, AttributeError):
            return None
        is_off = setting(own, "skills.enabled") is False or folder.rpartition("/")[2].lower() in disabled
        return ListedSkill(None) if is_off else None
