"""What model calls consumed. What is unknown stays unknown: it is never added up as zero."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
UsageStatus = Literal["reported", "partial", "unavailable"]


class Record(BaseModel):
    """Base of all that is stored. Readers ignore the fields that they do not know."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        """Build the schemas of the records inside first, or pydantic works each out anew for all that hold it."""
        if not cls.__pydantic_complete__:
            for field in cls.model_fields.values():
                if field.default_factory is list:
                    field.default_factory = _new_list
                for inner in {*_records_in(field.annotation)} - {cls}:
                    inner.model_rebuild(raise_errors=False)
        return super().model_rebuild(**options)


def _new_list() -> list[Any]:
    """pydantic inspects each factory's signature, and that of `list` has to be parsed from text."""
    return []


def _records_in(annotation: object) -> Iterator[type[Record]]:
    if isinstance(annotation, type) and issubclass(annotation, Record):
        yield annotation
    for argument in get_args(annotation):
        yield from _records_in(argument)


class Usage(Record):
    """The tokens and cost of model calls. `input_tokens` leaves out cache reads and writes. The default is unknown."""

    status: UsageStatus = "unavailable"
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost_usd: Amount | None = None
    at_least_usd: Amount | None = None
    """When the cost of only some calls is known: theirs."""

    @property
    def known_usd(self) -> float | None:
        return self.at_least_usd if self.cost_usd is None else self.cost_usd

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cached_tokens(self) -> int:
        """The input that was read from the provider's cache or written to it, which `tokens` leaves out."""
        return self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        known = [cost for cost in (self.known_usd, other.known_usd) if cost is not None]
        whole = self.cost_usd is not None and other.cost_usd is not None
        return Usage(
            status=self.status if self.status == other.status else "partial",
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost_usd=sum(known) if whole else None,
            at_least_usd=sum(known) if known and not whole else None,
        )


def total(usages: Iterable[Usage | None]) -> Usage | None:
    """Add up usages. None stands for no call at all, both going in and coming out."""
    calls = [usage for usage in usages if usage is not None]
    return sum(calls[1:], calls[0]) if calls else None
