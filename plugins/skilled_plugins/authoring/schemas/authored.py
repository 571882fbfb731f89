"""The schema of files that people write, as an editor's YAML parser sees them.

skilled reads every scalar as text and lets the field decide. An editor has made `404` a number by then, so wherever
text is wanted a number or a boolean must do.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from skilled import entry_points
from skilled.errors import SkilledError
from skilled.plugin import Block, registry
from skilled_plugins.loaders.eval_yaml.samples import SamplesBlock
from skilled_plugins.loaders.eval_yaml.schema import read_samples
from skilled_plugins.settings.fields import AnyEngine, AnyEnvironment, AnyGrader, AnySimulator, SuiteGrader

SCALAR = ["string", "number", "boolean"]
_PLUGIN_FIELDS = {
    "engines": (AnyEngine, "name"),
    "sandboxes": (AnyEnvironment, "type"),
    "graders": (AnyGrader, "type"),
    "simulators": (AnySimulator, "protocol"),
}
_KIND_BY_VALIDATOR = {get_args(field)[1].func: kind for kind, (field, _) in _PLUGIN_FIELDS.items()}


class EditorSchemaGenerator(GenerateJsonSchema):
    """Makes the schema of a suite or a case, with the settings of every installed plugin."""

    _open: frozenset[type[Block]] = frozenset()

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": SCALAR}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return _or_a_column(super().bool_schema(schema))

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return _or_a_column(super().int_schema(schema))

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return _or_a_column(super().float_schema(schema))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A key with nothing after it is as good as absent."""
        found = self.generate_inner(schema["schema"])
        simple = isinstance(default := schema.get("default"), str | int | float)
        return _or_null(found) | ({"default": default} if simple else {})

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return _or_null(self.generate_inner(schema["schema"]))

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """On a field, such a validator is there to take a short form: one item for a list, a name for a block."""
        found = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema or _is_a_models_own(schema):
            return found
        if found.get("type") == "array":
            return {"if": {"type": "array"}, "then": found, "else": found.get("items", {})}
        return {"if": {"type": [*SCALAR, "null"]}, "else": found}

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        if kind := _KIND_BY_VALIDATOR.get(schema["function"]["function"]):
            return self._any_plugin(kind)
        if schema["function"]["function"] is get_args(SuiteGrader)[1].func:
            return self._any_plugin("graders", optional="criteria")
        if schema["function"]["function"] is read_samples:
            return self._plugin(SamplesBlock, None)
        return super().function_plain_schema(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        """A plugin's field of a type that JSON Schema cannot describe takes anything."""
        return {}

    def _any_plugin(self, kind: str, optional: str | None = None) -> JsonSchemaValue:
        key, names = _PLUGIN_FIELDS[kind][1], list(entry_points.names(kind))
        rules: list[JsonSchemaValue] = [
            {"if": _names(kind, name), "then": self._plugin(model, optional)}
            for name, model in _load_plugins(kind)[0].items()
        ]
        listed = {"properties": {key: {"enum": [*names, *entry_points.aliases(kind)]}}, "required": [key]}
        if kind == "engines":
            rules.append({"if": {"not": _has_any(names)}, "then": listed})
        elif kind == "simulators":
            by_provider = {"properties": {"provider": {"enum": names}}, "required": ["provider"]}
            rules.append({"if": {"required": [key]}, "then": listed, "else": by_provider})
        else:
            rules.append(listed)
        return {"type": "object", "allOf": rules}

    def _plugin(self, model: type[Block], optional: str | None) -> JsonSchemaValue:
        """A plugin may hold others of its own kind, and so itself."""
        if model in self._open:
            return {}
        outer, self._open = self._open, self._open | {model}
        model.model_rebuild()
        found = self.generate_inner(model.__pydantic_core_schema__)
        self._open = outer
        if optional in model.model_fields:
            own = (self.get_schema_from_definitions(found["$ref"]) or {}) if "$ref" in found else found
            return {**own, "required": [key for key in own.get("required", ()) if key != optional]}
        return found


def _is_a_models_own(validator: Any) -> bool:
    inner = validator["schema"]
    return _is_a_models_own(inner) if inner["type"] == "function-before" else inner["type"] == "model-fields"


def _or_a_column(schema: JsonSchemaValue) -> JsonSchemaValue:
    """A case with `for_each` may have `{{column}}` for it."""
    return {**schema, "type": [schema["type"], "string"], "pattern": r"\{\{.+\}\}"}


def _or_null(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Not `anyOf`, for which validators can only say that nothing fitted."""
    if "type" in schema and not schema.keys() & {"enum", "const", "allOf"}:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return {**schema, "type": list(dict.fromkeys([*types, "null"]))}
    return schema if schema.get("if") == {"type": "null"} else {"if": {"type": "null"}, "else": schema}


@cache
def _load_plugins(kind: str) -> tuple[dict[str, type[Block]], dict[str, SkilledError]]:
    """The plugins that load, and why the others do not."""
    models, failures, interface = {}, {}, get_args(_PLUGIN_FIELDS[kind][0])[0]
    for name in entry_points.names(kind):
        try:
            models[name] = registry.load_class(kind, name, interface)
        except SkilledError as error:
            failures[name] = error
    return models, failures


def plugin_warnings() -> Iterator[str]:
    """One for each plugin whose settings the schema cannot describe."""
    for kind in _PLUGIN_FIELDS:
        for name, error in _load_plugins(kind)[1].items():
            yield f"the schema will accept any settings for '{name}', since {error}"


def _has_any(keys: list[str]) -> JsonSchemaValue:
    return {"anyOf": [{"required": [key]} for key in keys]}


def _is(key: str, name: str) -> JsonSchemaValue:
    return {"properties": {key: {"const": name}}, "required": [key]}


def _names(kind: str, name: str) -> JsonSchemaValue:
    """When a block is this plugin's."""
    named = _is(_PLUGIN_FIELDS[kind][1], name)
    if kind == "engines":
        others = [_is("name", alias) for alias, real in entry_points.aliases(kind).items() if real == name]
        named = {"anyOf": [named, *others]} if others else named
        return {"anyOf": [{"required": [name]}, {**named, "not": _has_any(list(entry_points.names(kind)))}]}
    if kind == "simulators":
        return {"anyOf": [named, {**_is("provider", name), "not": {"required": ["protocol"]}}]}
    return named
