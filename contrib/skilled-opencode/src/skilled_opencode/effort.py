"""Reasoning effort, which opencode calls a model's variant."""

import json
from collections.abc import Mapping

from skilled.errors import SkilledError
from skilled.plugin import Command, Sandbox
from skilled.plugin.credentials import Access


def check_effort(sandbox: Sandbox, env: Mapping[str, str], found: Access, effort: str) -> None:
    """opencode passes over a variant that the model does not have."""
    name = f"{found.provider}/{found.model}"
    done = sandbox.exec(Command(["opencode", "models", str(found.provider), "--verbose", "--pure"], env))
    listed = f"\n{done.stdout.decode(errors='replace')}".partition(f"\n{name}\n")[2]
    try:
        variants = json.JSONDecoder().raw_decode(listed)[0].get("variants", {})
    except ValueError:
        raise SkilledError(f"opencode did not list the efforts of {name}. {done.complaint}") from None
    if effort not in variants:
        fix = f"Choose one of: {', '.join(variants)}." if variants else "It knows of none for that model."
        raise SkilledError(f"opencode has no effort '{effort}' for {name}. {fix}")
