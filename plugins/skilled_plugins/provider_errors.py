"""Whose fault it is when a model's provider answers with an error. Engines and simulated users share it."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from skilled.contract.evidence import Cause, FaultError


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Providers send all of these as 400, 403 or 429, so only the words or the code tell them apart.
_CANNOT_PAY = _any_of(
    "credit balance is too low|account is in good standing",
    "organization has been disabled|disabled organization|account_deactivated",
    "specified (workspace )?API usage limits|out of extra usage",
    "insufficient_quota|billing_(error|hard_limit|not_active)|(usage|spend)_limit_(exceeded|reached)",
)
_CLIENT_TOO_OLD = _any_of(r"version_too_old|version \S+ or newer is required|requires a newer version")
_FILTERED = _any_of("(cyber|bio|content)_policy|policy_violation|content_filter|content filtering|invalid_prompt")
_OUT_OF_TOKENS = _any_of("context_(length|window)_exceeded|prompt is too long|reason: max_output_tokens")
_NO_SUCH_MODEL = _any_of("model_not_found|(invalid|unknown|unsupported) model|model.{0,80}(not |invalid)")


def cause_of(status: int | None, message: str, answered: bool) -> Cause:
    """The cause of a failed call. `status` is None when no reply came; `answered` says that one had come before."""
    if _CANNOT_PAY.search(message) or _CLIENT_TOO_OLD.search(message):
        return "setup"
    if is_filtered(message):
        return "infrastructure"
    if status == 413 or _OUT_OF_TOKENS.search(message):
        return "agent"
    if status is None or status in (408, 409, 429) or status >= 500:
        return "outage"
    if status == 401 and answered:
        return "outage"  # The token ran out meanwhile. The next attempt looks up a new one.
    is_misdirected = status < 400 or status in (403, 404, 405) or _NO_SUCH_MODEL.search(message)
    return "setup" if status in (401, 402) or (is_misdirected and not answered) else "infrastructure"


def is_for_want_of_room(status: int | None) -> bool:
    """Whether an outage may come of too many calls at once. An error in the middle of a stream has no status."""
    return status in (None, 429, 503, 529)


def is_filtered(message: str) -> bool:
    """Whether a safety filter refused this one request."""
    return bool(_FILTERED.search(message))


def http_error(status: int, headers: Mapping[str, str], body: bytes, message: str) -> FaultError:
    """The error for a request that skilled wrote itself, whose size is therefore not the agent's doing."""
    cause = cause_of(status, body[:4000].decode(errors="replace"), answered=False)
    wait = retry_after(headers.get("retry-after", "")) if cause == "outage" else None
    return FaultError("infrastructure" if cause == "agent" else cause, message, wait)


def retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, whether it gives them or a date."""
    from email.utils import mktime_tz, parsedate_tz

    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
        return max(seconds, 0.0) if math.isfinite(seconds) else None
    return None
