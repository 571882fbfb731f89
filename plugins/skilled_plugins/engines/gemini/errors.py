"""What Gemini CLI says on standard error about its calls to the model. Its events give no status and no retry."""

import re
from dataclasses import dataclass

from skilled.contract.evidence import Cause
from skilled_plugins.provider_errors import cause_of

RETRY = re.compile(r"Attempt (\d+) failed")
GAVE_UP = "Max attempts reached"
END_OF_RETRY = re.compile(rf"Retrying with backoff|Retrying after \d+ms|{GAVE_UP}")
"""The provider's message comes before it, and may have several lines."""
SUBAGENT_FAILED = re.compile(r"^Subagent '.*?' failed: ", re.MULTILINE)
AGENT_FAILED = re.compile(r"^Error when talking to Gemini API.*?\.json ", re.MULTILINE)
_REPORT = re.compile(r".*?(?:^\}$|\Z)", re.DOTALL | re.MULTILINE)
_STATUS = re.compile(r'\b(?:status|code)"?[: ]{1,2}([1-5]\d\d)\b')
_MEANT = {
    401: "API_KEY_INVALID|API key (not valid|expired)|UnauthorizedError|invalid_grant|load the default credentials",
    403: "location is not supported|ForbiddenError|AccountSuspendedError",
    404: "unexpected model name",
    413: "input token count.{0,40}exceeds",
    429: r"Retrying after \d+ms",
}
"""Google answers most of these with 400, and the CLI drops the status of the rest."""


@dataclass(frozen=True)
class ModelError:
    """A failed call to the model, as Node prints the exception."""

    text: str

    @classmethod
    def after(cls, opening: re.Pattern[str], log: str) -> "list[ModelError]":
        """Each one that the log reports after these words."""
        return [cls(_REPORT.findall(rest)[0]) for rest in opening.split(log)[1:]]

    @property
    def status(self) -> int | None:
        stated = (int(status) for status in _STATUS.findall(self.text))
        return next((status for status, words in _MEANT.items() if re.search(words, self.text)), next(stated, None))

    @property
    def retry_after(self) -> float | None:
        found = re.search(r"retryDelayMs: ([\d.]+)|Retrying after (\d+)ms", self.text)
        return float(found[1] or found[2]) / 1000 if found else None

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def is_the_providers(self) -> bool:
        return bool(self.status) or "fetch failed" in self.text

    def cause(self, answered: bool) -> Cause:
        """The CLI calls a quota terminal when waiting would not help, and also when the model is merely busy."""
        is_used_up = "TerminalQuotaError" in self.text and not self.retry_after and "capacity" not in self.text.lower()
        return "setup" if is_used_up else cause_of(self.status, self.text, answered)


def own_delay(attempt: int) -> float:
    """The seconds that the CLI waits after an attempt, give or take 30%, unless the provider names a time."""
    return min(5.0 * 2 ** (min(attempt, 10) - 1), 30)
