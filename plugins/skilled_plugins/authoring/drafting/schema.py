"""The format of a draft, for the agent. It is made from the models that read a case, so it cannot fall behind them."""

import json
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import PydanticOmit, core_schema

from skilled.plugin import Grader, registry
from skilled_plugins.authoring.drafting.allowed import JUDGES, KEYS
from skilled_plugins.loaders.eval_yaml.context import Context, Git
from skilled_plugins.loaders.eval_yaml.samples import SamplesBlock
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, read_samples
from skilled_plugins.settings.fields import AnyGrader


class _DraftSchemaGenerator(GenerateJsonSchema):
    """Leaves out what a draft may not hold, and the spellings that only lengthen a schema."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": "string"}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"type": "integer"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        return self.generate_inner(schema["schema"]) | ({"default": default} if isinstance(default, float) else {})

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Such a validator lets one text stand for a list of them."""
        found = super().function_before_schema(schema)
        return found | {"type": ["string", "array"]} if found.get("items", {}).get("type") == "string" else found

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        keys = {CaseFile: KEYS["case"], Context: KEYS["context"], Git: KEYS["git"]} | _judges()
        found = super().model_schema(schema)
        if allowed := keys.get(schema["cls"]):
            found["properties"] = {key: found["properties"][key] for key in allowed}
        found.pop("title", None)
        return found

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        function = schema["function"]["function"]
        if function is get_args(AnyGrader)[1].func:
            return {"oneOf": [self._model(judge) for judge in _judges()]}
        if function is read_samples:
            return self._model(SamplesBlock)
        if schema.get("json_schema_input_schema", {}).get("type") == "str":
            raise PydanticOmit  # Such a key names a file.
        return super().function_plain_schema(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}

    def _model(self, model: Any) -> JsonSchemaValue:
        model.model_rebuild()
        return self.generate_inner(model.__pydantic_core_schema__)


def _judges() -> dict[type, tuple[str, ...]]:
    return {registry.load_class("graders", name, Grader): keys for name, keys in JUDGES.items()}


def draft_schema() -> str:
    """The JSON Schema of a draft, as text."""
    return json.dumps(CaseFile.model_json_schema(schema_generator=_DraftSchemaGenerator), indent=1)
