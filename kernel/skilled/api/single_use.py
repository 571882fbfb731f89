"""The checks that come just before a prepared request is run."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Literal

from skilled.errors import SkilledError
from skilled.plugin.request import Request
from skilled.run.hooks import Observers
from skilled.run.process_variables import loaded_file, variables_of

ObserverChoice = Sequence[object] | Literal["installed"]


class SingleUse:
    """Lets a prepared request run at most once."""

    def __init__(self, request: Request, can_run: bool) -> None:
        self._request, self._env_file = request, loaded_file()
        self._refusal = None if can_run else "with run_git=False a request can be checked and previewed, but not run"

    def variables(self) -> AbstractContextManager[None]:
        """A block with the variables that the request was prepared with."""
        return variables_of(self._env_file)

    def begin(self, observers: ObserverChoice, of_repository: bool = False) -> Observers:
        """The run's observers. Raises `SkilledError` if it may not run."""
        if self._refusal:
            raise SkilledError(self._refusal)
        if self._request.event_log and not observers:
            raise SkilledError("event_log is written by an observer, and none was given")
        self._refusal = "this run has been carried out. Prepare the request again"
        return Observers.installed(self._request, of_repository) if observers == "installed" else Observers(observers)
