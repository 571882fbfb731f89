"""Whose fault it is when a call to the model fails."""

import re

from skilled.contract.evidence import Cause

_NO_SUCH_MODEL = re.compile(r"(?i)model_not_found|(invalid|unknown|unsupported) model|model.{0,80}(not |invalid)")


def cause_of(status: int | None, message: str, answered: bool) -> Cause:
    """`status` is None when no HTTP reply came. `answered` says that the model had replied before."""
    if status is None or status in (408, 409, 429) or status >= 500:
        return "outage"
    if status == 401 and answered:
        return "outage"  # The token ran out meanwhile. The next attempt looks up a new one.
    if status in (401, 402) or (not answered and (status in (403, 404, 405) or _NO_SUCH_MODEL.search(message))):
        return "setup"
    return "agent" if status == 413 else "infrastructure"
