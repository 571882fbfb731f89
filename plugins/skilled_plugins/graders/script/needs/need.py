"""Something that a script's own code uses."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Need:
    """A module, program or file that a script uses."""

    kind: Literal["program", "python", "node"]
    name: str
    is_reached: bool = True
    """Whether every run that gets so far uses it. One in a branch may never be used."""
    is_silent: bool = False
    """Whether the complaint about its absence would be thrown away."""
    from_workspace: bool = False
    """Whether it is looked for among the agent's files too."""
    may_be_installed: bool = False
    """Whether the script installs things or enters an environment, so that there is no telling whose it is."""
    interpreter: str = ""
    statement: str = ""
    """A Python import as it is written, or all of the name that JavaScript asks for."""
