"""The variable by which skill-up's suites tell a trial with the Skill from one without."""

VARIANT = "SKILL_UP_VARIANT"


def require_blind(code: str) -> None:
    """Raises ValueError for a check whose code names it: the check would find it unset, and go wrong in silence."""
    if VARIANT in code:
        reason = "which no judge is given, since both sides must be marked alike"
        raise ValueError(f"reads {VARIANT}, {reason}. Check the same thing on both")
