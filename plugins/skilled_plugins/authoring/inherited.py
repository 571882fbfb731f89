"""What a new suite takes from skilled.yaml, and so need not be chosen for it."""

from pathlib import Path
from typing import NamedTuple

from skilled import entry_points
from skilled.plugin import LoadOptions
from skilled_plugins.loaders.eval_yaml.reader import shared_settings
from skilled_plugins.machine.choice import Choice, choose


class Inherited(NamedTuple):
    """The engine, the sandbox and the image that the shared settings name."""

    engine: str | None = None
    sandbox: str | None = None
    image: str | None = None

    @classmethod
    def by(cls, suite: Path) -> "Inherited":
        if not (shared := shared_settings(suite, LoadOptions())):
            return cls()
        return cls(
            shared.text("engine", "name"), shared.text("environment", "type"), shared.text("environment", "image")
        )

    def choice(self, skill: Path, engine: str | None, sandbox: str | None, image: str | None) -> Choice:
        """As `choose`, with these in place of what the user has not named."""
        known = (*entry_points.names("engines"), *entry_points.aliases("engines"))
        shared_engine = self.engine if self.engine in known else None
        return choose(
            skill, engine or shared_engine, sandbox or self.sandbox, image or (None if sandbox else self.image)
        )
