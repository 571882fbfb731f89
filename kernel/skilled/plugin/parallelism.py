"""How many trials of a suite may be under way together."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

MOST_AT_ONCE = 256
MOST_WHEN_AUTO = 32
PLANNED_WHEN_AUTO = 4


def _with_one_error(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    try:
        return read(value)
    except ValidationError:
        raise ValueError(f"should be auto or a whole number from 1 to {MOST_AT_ONCE}, not {value!r:.60}") from None


Parallelism = Annotated[Annotated[int, Field(ge=1, le=MOST_AT_ONCE)] | Literal["auto"], WrapValidator(_with_one_error)]


class AtOnce(NamedTuple):
    """A suite's `parallelism`, with its default worked out."""

    most: int
    is_auto: bool = False
    """The run chooses the number as it goes, up to `most`."""
    shared: str | None = None
    """What keeps it at one trial at a time, if the suite does not say how many."""

    @property
    def planned(self) -> int:
        """The number for a plan or an estimate to count on. It stays the same through a run.

        Under `auto` it is modest: a plan that decides as it goes buys more trials when it keeps more under way.
        """
        return PLANNED_WHEN_AUTO if self.is_auto else self.most
