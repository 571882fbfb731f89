"""The credentials that a run knows of.

A marker names the credential that it replaces. Checks therefore see what the agent really wrote, now or
in a regrade, and one that forbids a leak still fails.
"""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import quote

from skilled.errors import SkilledError
from skilled.plugin.credentials import secrets_in_files
from skilled.plugin.secret_values import SHORTEST, in_base64, is_placeholder, secrets_among, secrets_handed_in
from skilled.plugin.trial import Arm
from skilled.run.process_variables import loaded_variables
from skilled.run.redaction.finding import secrets_in_trees
from skilled.run.redaction.hiding import Redactor
from skilled.run.redaction.markers import new_marker
from skilled.run.redaction.revealing import Unredactor
from skilled.run.setup import Setup

SHORTEST_UNRELATED = 16  # A variable that the agent is not given must look the part, too.


class Secrets:
    """The credentials of one run. `hide` replaces them with markers, and `reveal` puts them back."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._markers, self._lock = setup, dict[str, str](), threading.Lock()
        self.hide, self.reveal = Redactor({}), Unredactor({})
        self._arms: set[str] = set()
        self.refresh()
        unrelated = {name: value for name, value in os.environ.items() if len(value) >= SHORTEST_UNRELATED}
        self._learn(server.secrets() for server in setup.mcp_servers)
        passed = setup.passed_variables()
        self._learn([secrets_handed_in(passed), secrets_in_files(passed)])
        self._learn([secrets_among(setup.environment.variables()), secrets_among(unrelated)])
        # A model's name can look like a key, and rows must say which model answered.
        models = {engine.model.name for engine in setup.engines}
        self._learn(
            [secrets_handed_in({name: text for name, text in loaded_variables().items() if text not in models})]
        )
        self._learn([setup.secrets_in_skill])

    def refresh(self) -> None:
        """Logins rotate while an agent runs. The old values stay hidden too."""
        for holder in (*self._setup.engines, self._setup.simulator):
            # A file that cannot be read is for the engine to report, and must not cost a finished trial.
            with suppress(SkilledError, OSError):
                self._learn([holder.secrets()] if holder else [])

    def learn_from(self, arm: Arm) -> None:
        """An arm may have another version of the Skill, and other Skills, with keys of their own."""
        if arm.id not in self._arms:
            self._learn([secrets_in_trees([arm.skills.files, *(skill.files for skill in arm.trigger_skills)])])
            self._arms.add(arm.id)

    def _learn(self, groups: Iterable[Mapping[str, str]]) -> None:
        spellings = [spelling for group in groups for item in group.items() for spelling in _spellings(*item)]
        with self._lock:
            markers = dict(self._markers)
            for label, value in spellings:
                if value not in markers:
                    markers[value] = new_marker(label, markers)
            if markers != self._markers:
                self._markers, self.hide, self.reveal = markers, Redactor(markers), Unredactor(markers)


def _spellings(name: str, value: str) -> list[tuple[str, str]]:
    value = value.strip()  # It is often saved with a line end, and printed without.
    if len(value) < SHORTEST or is_placeholder(value):
        return []
    import html

    escaped = [(f"{name}, escaped", json.dumps(value)[1:-1]), (f"{name}, in a URL", quote(os.fsencode(value), safe=""))]
    escaped.append((f"{name}, in XML", html.escape(value, quote=False)))
    encoded = [(f"{name}, in base64", text) for text in in_base64(value)]
    return [(name, value), *escaped, *encoded]
