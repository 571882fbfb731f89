"""The user's own choices of how their CLI's model works, which a trial follows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skilled.contract.identity import digest
from skilled.contract.tree import Tree


@dataclass(frozen=True)
class Preferences:
    """What changes a request to the model, and is no credential. `files` go in the sandbox's home."""

    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    files: Tree = field(default_factory=Tree)

    @property
    def details(self) -> dict[str, str]:
        """Fingerprint parts. What the files mean for a trial is for the engine to add."""
        variables = {f"variable {name}": digest(value) for name, value in self.variables.items()}
        return variables | {f"setting {name}": digest(value) for name, value in self.settings.items()}


def matching(values: Mapping[str, Any], *patterns: str) -> dict[str, Any]:
    """The entries whose whole name fits one of these regular expressions."""
    wanted = re.compile("|".join(patterns))
    return {name: value for name, value in values.items() if wanted.fullmatch(name)}
