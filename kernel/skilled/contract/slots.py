"""How a trial is identified. Its slot is its arm's id, followed by "/" and its repeat if it has one."""

TrialPlace = tuple[str, str]
"""A case's id, and a trial's `slot`."""
TrialKey = tuple[int, str, str]
"""A trial's iteration and its place, which identify it within a run."""


def arm_and_repeat(slot: str) -> tuple[str, int]:
    """The arm's id and the repeat that a slot stands for. The repeat is 0 if it has none."""
    arm, _, repeat = slot.partition("/")
    return arm, int(repeat or 0)
