"""Finding out which of the installed Skills' files a trial read. A file counts as read unless it is shown not to be."""

import logging
from collections.abc import Callable
from typing import TypeVar

from skilled.contract.evidence import Evidence
from skilled.contract.tree import display_name
from skilled.plugin.sandbox import Sandbox, Watching
from skilled.plugin.skill_layout import SkillLayout
from skilled.plugin.trial import Trial
from skilled.run.listed_only import listed_only
from skilled.run.setup import Setup

MAX_WATCHED_FILES = 5000
T = TypeVar("T")


class Reads:
    """A watch on one trial's Skills, which begins when this is made: after they are installed and read back."""

    def __init__(self, setup: Setup, sandbox: Sandbox, trial: Trial, own: SkillLayout) -> None:
        """`own` are the suite's Skills, without the siblings that a trigger test gets."""
        self._setup, self._trial, self._own = setup, trial, own
        self._paths = paths = [path for path, file in own.files.items() if file.regular]
        self._untouched = None
        if (
            isinstance(sandbox, Watching)
            and setup.engine.capabilities.in_sandbox
            and 0 < len(paths) <= MAX_WATCHED_FILES
        ):
            self._untouched = _unless_it_fails(lambda: sandbox.watch(paths))

    def finish(self, evidence: Evidence) -> list[str] | None:
        """`skill_files_read`. Ask once the sandbox has been stopped, and before anything is read from it."""
        if (untouched := self._untouched and _unless_it_fails(self._untouched)) is None:
            return None
        read = {*self._paths}.difference(untouched)
        read -= listed_only(self._setup, self._trial, self._own, evidence, read)
        return sorted(map(display_name, read))


def _unless_it_fails(step: Callable[[], T]) -> T | None:
    """The trial is worth more than the observation."""
    try:
        return step()
    except Exception as error:
        logging.getLogger("skilled").debug("the Skill's files could not be watched", exc_info=error)
        return None
