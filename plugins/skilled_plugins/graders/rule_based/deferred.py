"""Fields whose condition is imported only when a suite uses it, so that other suites start no slower."""

from importlib import import_module
from typing import Any, NamedTuple

from pydantic import ValidationInfo
from pydantic_core import CoreSchema, core_schema

from skilled_plugins.graders.rule_based.conditions import Condition


class Deferred(NamedTuple):
    """Annotates a `Condition` with the module and the name of its class. A lone text is short for the key `short`."""

    module: str
    name: str
    short: str | None = None

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> CoreSchema:
        by_own_class = core_schema.simple_ser_schema("any")
        return core_schema.with_info_plain_validator_function(self._read, serialization=by_own_class)

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> Any:
        self.model.model_rebuild()
        found = handler.generate_json_schema.generate_inner(self.model.__pydantic_core_schema__)
        return {"if": {"type": "string"}, "else": found} if self.short else found

    def _read(self, value: object, info: ValidationInfo) -> Condition:
        value = {self.short: value} if self.short and isinstance(value, str) else value
        return self.model.model_validate(value, context=info.context)

    @property
    def model(self) -> type[Condition]:
        model: type[Condition] = getattr(import_module(f"{__package__}.{self.module}"), self.name)
        return model
