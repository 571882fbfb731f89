"""Choosing the files of a plugin that lie outside its Skills."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skilled.contract.tree import File, Tree, parents
from skilled.plugin.sources import read_tree
from skilled.plugin.walk import is_test_name
from skilled_plugins.git import GitError, run_git
from skilled_plugins.skills.excluded_files import is_secret
from skilled_plugins.skills.links import text_in
from skilled_plugins.skills.manifests import ABOUT, MANIFEST, DeclaredPlugin, paths_in
from skilled_plugins.skills.other_tests.shapes import is_test_file
from skilled_plugins.skills.shared_files import SharedFiles

COMPONENTS = {
    "commands": ("commands", "commands"),
    "subagents": ("agents", "agents"),
    "hooks": ("hooks", "hooks"),
    "MCP servers": (".mcp.json", "mcpServers"),
    "language servers": (".lsp.json", "lspServers"),
    "output styles": ("output-styles", "outputStyles"),
    "monitors": ("monitors", "monitors"),
    "workflows": ("workflows", "workflows"),
    "programs in bin/": ("bin", ""),
    "settings": ("settings.json", "settings"),
}
"""What Claude Code loads besides Skills: its usual place, and its key in the manifest."""
_FOR_DEVELOPERS = re.compile(
    r"\..*|docs?|spec|e2e|benchmarks?|Jenkinsfile|azure-pipelines\.yml|"
    r"(README|CHANGELOG|CHANGES|HISTORY|RELEASE.NOTES|CONTRIBUTING|CODE_OF_CONDUCT|CODEOWNERS|SECURITY|LICEN[CS]E|NOTICE"
    r"|CLAUDE|AGENTS|GEMINI)([._-][\w-]+)?\.(md|txt|rst)|README|LICEN[CS]E|NOTICE|CODEOWNERS",
    re.IGNORECASE,
)
_PACKAGES = "node_modules"
_PACKAGE_IMPORT = re.compile(r"""(?:require\(|import\(?|from) *["'](@?\w[\w.-]*)[/"']""")


def component_paths(plugin: DeclaredPlugin) -> set[str]:
    named = (paths_in(value) for key, value in plugin.manifest.items() if key not in (*ABOUT, "name", "skills"))
    return {place for place, _ in COMPONENTS.values()}.union(*named) - {"."}


def is_at_or_below(path: str, places: set[str] | frozenset[str]) -> bool:
    return path in places or not places.isdisjoint(parents(path))


@dataclass(frozen=True)
class PluginFiles:
    """Reads a plugin as `--plugin-dir` would find it, less its Skills and what only its developers need."""

    plugin: DeclaredPlugin
    shared: SharedFiles

    def read(self) -> Tree:
        """Raises ValueError."""
        manifest = File(json.dumps(self.plugin.manifest, indent=2).encode())
        if "." in self.plugin.places:
            return Tree({MANIFEST: manifest})
        components, ignored = component_paths(self.plugin), self._ignored()
        on_the_way = components.union(*map(parents, components))

        def is_left_out(path: str) -> bool:
            top = path.partition("/")[0]
            is_needed = path in on_the_way or is_at_or_below(path, components)
            is_for_developers = _FOR_DEVELOPERS.fullmatch(top) or is_test_name(top)
            return path in ignored or path.endswith(_PACKAGES) or bool(is_for_developers and not is_needed)

        files = self._read(".", is_left_out) | {MANIFEST: manifest}
        return Tree(sorted(files.items()))

    def needed_by(self, linked: Tree, installed: Tree) -> Tree:
        """Built files and packages, which git ignores, come whole or not at all."""
        root, ignored = self.plugin.root, self._ignored()
        folders = {folder for path in linked for folder in parents(path) if folder in ignored}
        for path, file in installed.items():
            names = _PACKAGE_IMPORT.findall(text_in(file)) if path.endswith((".js", ".mjs", ".cjs", ".ts")) else ()
            for folder in [*(f"{above}/{_PACKAGES}" for above in parents(path)), _PACKAGES] if names else ():
                if not folder.startswith("..") and any(os.path.isdir(root / folder / each) for each in names):
                    folders.add(folder)
        outside_skills = (each for each in sorted(folders) if not is_at_or_below(each, set(self.plugin.places)))
        return Tree({path: file for each in outside_skills for path, file in self._read(each, lambda _: False).items()})

    def _read(self, folder: str, is_left_out: Callable[[str], bool]) -> Tree:
        root, bounds, through_links = self.plugin.root, self.shared.bounds, Tree()
        is_package = folder.endswith(_PACKAGES)

        def would_dangle(link: Path) -> bool:
            target = Path(os.path.realpath(link))
            if not target.is_relative_to(root / folder):
                return True
            path = target.relative_to(root).as_posix()
            return any(map(is_left_out, (path, *parents(path)))) and not self._overlaps_a_skill(target)

        def skip(name: str) -> bool:
            path = name if folder == "." else f"{folder}/{name}"
            place = root / path
            if os.path.islink(place) and would_dangle(place):
                real = None if is_left_out(path) or is_package else bounds.real(place)
                if real and path != "skills" and not (root.is_relative_to(real) or self._overlaps_a_skill(real)):
                    tree = self.shared.read(real)
                    through_links.update({os.path.normpath(f"{path}/{each}"): file for each, file in tree.items()})
                return True
            if is_package:
                return False
            # Neither a Skill nor a plugin that is merely kept in its folder is part of it.
            is_another = os.path.exists(place / "SKILL.md") or os.path.exists(place / MANIFEST)
            return is_left_out(path) or is_another or not self.shared.is_allowed(place)

        found = (read_tree(root / folder, skip).under(folder) | through_links).items()
        kept = ((path, file) for path, file in found if file.kind != "folder" and not is_secret(path, file))
        return Tree({path: file for path, file in kept if is_package or not is_test_file(path, file)})

    def _overlaps_a_skill(self, real: Path) -> bool:
        """A copy of such a path would stay in that Skill's baseline."""
        return any(real.is_relative_to(each) or each.is_relative_to(real) for each in self.plugin.places.values())

    def _ignored(self) -> frozenset[str]:
        """What git ignores is its author's own, such as local settings, unless the plugin refers to it."""
        bounds = self.shared.bounds
        folder = (bounds.original or bounds.root) / self.plugin.root.relative_to(bounds.root)

        def ask() -> frozenset[str]:
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
            with suppress(GitError):  # It need not be in a repository.
                listing = run_git(folder, "ls-files", "-oiz", "--exclude-standard", "--directory", env=env)
                return frozenset(path.rstrip("/") for path in listing.split("\0") if path)
            return frozenset()

        return bounds.once(("ignored", folder), ask) if bounds.options.run_git else frozenset()
