"""The frontmatter of a SKILL.md, read as forgivingly as agents read it."""

import re
from typing import Any

from skilled.contract.tree import File, Tree, resolve
from skilled.plugin import yaml_data

FENCED = re.compile(r"---[ \t\r]*\n((?:.*\n)*?)---[ \t\r]*(?:\n|\Z)")
_NOT_PLAIN = ("'", '"', "|", ">", "*", "&")


def split_frontmatter(text: str) -> tuple[str | None, str]:
    """A Markdown file's frontmatter, which starts on line 2 and is None if there is none, and the text after it."""
    return (match[1], text[match.end() :]) if (match := FENCED.match(text)) else (None, text)


class Frontmatter:
    """The keys of a Skill's SKILL.md. Each key is read by itself, so that a fault in one does not hide the others."""

    def __init__(self, files: Tree) -> None:
        self.source = files.get(resolve(files, "SKILL.md") or "", File()).data
        text, _ = split_frontmatter(self.source.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
        self.is_present, self._text = text is not None, text or ""

    def value(self, key: str) -> Any:
        """Text, a list or a mapping. None if the key is absent or cannot be read."""
        written = self._written(key)
        try:
            return yaml_data.parse(f"key: {written}\n".encode())["key"]
        except yaml_data.YamlError:
            return None

    @property
    def description(self) -> str:
        """All that the author wrote, on one line, with what YAML would take for a comment."""
        text = self._written("description").strip()
        value = self.value("description") if text.startswith(_NOT_PLAIN) else re.sub(r"\n[ \t]+#.*", "", text)
        return " ".join(value.split()) if isinstance(value, str) else ""

    @property
    def description_before_comment(self) -> str | None:
        """What is left of an unquoted description that holds ` #`."""
        if self._written("description").strip().startswith(_NOT_PLAIN):
            return None
        kept, *comment = re.split(r"(?:^| )#", self.description, maxsplit=1)
        return kept if comment else None

    def _written(self, key: str) -> str:
        found = re.search(rf"""^["']?{re.escape(key)}["']?[ \t]*:(.*(?:\n(?:[ \t-].*)?)*)""", self._text, re.MULTILINE)
        return found[1] if found else ""
