"""What, in a plugin, can reach the trials of one of its Skills. Only an edit to that is a change for the Skill."""

import json
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from skilled.contract.identity import digest
from skilled.contract.tree import Tree, display_name, resolve
from skilled.plugin import AgentPlugin, Skill
from skilled.plugin.frontmatter import split_frontmatter
from skilled_plugins.skills.links import text_in
from skilled_plugins.skills.manifests import ABOUT, MANIFEST

_WORD = re.compile(r"\w[\w-]*")
_EVERY_SKILL = re.compile(r"""[*"']/?SKILL\.md""")


class PluginReach:
    """The fingerprints for the Skills of one plugin.

    Everything outside the Skills counts for them all, and so does each Skill's frontmatter. The rest of a Skill counts
    for another only if that one names it, or something does that is always there, such as a hook.
    """

    def __init__(self, plugin: AgentPlugin, components: Tree) -> None:
        """`components` are the files that the agent loads, with those that they link to."""
        self._plugin, self._components = plugin, components
        self._texts = {place: Tree(skill.files | skill.shared) for place, skill in plugin.skills.items()}
        self._texts |= {path: Tree({path: file}) for path, file in components.items() if path.startswith("commands/")}
        self._named_as: dict[str, list[str]] = {}
        for place in self._texts:
            names = {posixpath.basename(place).removesuffix(".md")}
            for name in names | ({plugin.skills[place].name} if place in plugin.skills else set()):
                self._named_as.setdefault(name, []).append(place)
        self._names: dict[str, set[str]] = {}

    def parts(self, place: str, own: Skill, said: Iterable[str]) -> dict[str, str]:
        """For the Skill at a place, with its files as its suite chose them, and what the suite's cases say."""
        name, skills = self._plugin.name, self._plugin.skills
        waiting = [*self._always, *self._named([*said, *_texts(own.files), *_texts(own.shared)])]
        reached = {place}
        while waiting:
            if (other := waiting.pop()) not in reached:
                reached.add(other)
                if other not in self._names:
                    self._names[other] = self._named(_texts(self._texts[other]))
                waiting += self._names[other]
        others = (each for each in reached - {place} if each in skills)
        parts = {f"{name}:{skills[each].name}": self._texts[each].digest for each in others}
        # A sum, so that each Skill can leave its own out without going through all the others.
        if listed := self._all_listed - self._listed.get(place, 0):
            parts[f"the frontmatter of the other Skills of {name}"] = digest(str(listed))
        return self._common | parts

    def _named(self, texts: Iterable[str]) -> set[str]:
        words = {word for text in texts for word in _WORD.findall(text)}
        return {place for word in words for place in self._named_as.get(word, ())}

    @cached_property
    def _always(self) -> set[str]:
        """A command is not always there, and a manifest names Skills only to list them."""
        files = {path: file for path, file in self._components.items() if path != MANIFEST and path not in self._texts}
        texts = _texts(Tree(files)) + [json.dumps(self._manifest.get(key)) for key in ("hooks", "mcpServers")]
        return set(self._plugin.skills) if any(map(_EVERY_SKILL.search, texts)) else self._named(texts)

    @cached_property
    def _manifest(self) -> dict[str, object]:
        written = json.loads(self._plugin.files[MANIFEST].data)
        return {key: value for key, value in written.items() if key not in (*ABOUT, "skills")}

    @cached_property
    def _common(self) -> dict[str, str]:
        by_top: dict[str, Tree] = {}
        for path, file in self._plugin.files.items():
            by_top.setdefault(path if path.startswith("..") else path.partition("/")[0], Tree())[path] = file
        digests = {top: tree.digest for top, tree in by_top.items()}
        digests[posixpath.dirname(MANIFEST)] = digest(json.dumps(self._manifest, sort_keys=True))
        return {f"{self._plugin.name}/{display_name(top)}": value for top, value in digests.items()}

    @cached_property
    def _listed(self) -> dict[str, int]:
        return {
            place: int(digest([place, _frontmatter(each.files)]), 16) for place, each in self._plugin.skills.items()
        }

    @cached_property
    def _all_listed(self) -> int:
        return sum(self._listed.values())


def _texts(files: Tree) -> list[str]:
    return [text_in(file) for path, file in files.items() if "node_modules/" not in path]


def _frontmatter(files: Tree) -> str:
    """Without a description, an agent lists a Skill by its first words."""
    text = text_in(file).lstrip("\ufeff") if (file := files.get(resolve(files, "SKILL.md") or "")) else ""
    head = split_frontmatter(text)[0]
    return head if head and "description" in head else text
