"""JSON Schemas, made from the models that read and write the files."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from skilled import entry_points
from skilled.api import JournalEntry
from skilled.contract.comparison import Comparison
from skilled.contract.report import FORMAT_VERSION, SCHEMA_VERSION, Report
from skilled.contract.verdict import Verdict
from skilled.plugin import Manifest
from skilled_plugins.authoring.schemas.authored import EditorSchemaGenerator, plugin_warnings
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile

_STORED: dict[str, type[BaseModel]] = {
    "report": Report,
    "verdict": Verdict,
    "comparison": Comparison,
    "manifest": Manifest,
    "journal": JournalEntry,
}
_AUTHORED: dict[str, type[BaseModel]] = {"suite": EvalFile, "settings": EvalFile, "case": CaseFile}


def schema_warnings(name: str) -> list[str]:
    """What a schema leaves unchecked."""
    return list(plugin_warnings()) if name in _AUTHORED else []


def json_schema(name: str) -> dict[str, Any]:
    """The schema of the file that `skilled schema` calls `name`."""
    if name in _STORED:
        version, schema = f"format {FORMAT_VERSION}", _STORED[name].model_json_schema()
    else:
        version, schema = SCHEMA_VERSION, _AUTHORED[name].model_json_schema(schema_generator=EditorSchemaGenerator)
        schema["additionalProperties"] = True  # Authors keep their own notes at the top level.
        if name != "case":
            _allow_inheriting(schema)
        if name == "settings":
            schema["properties"]["skills"] = schema["$defs"]["CasesBlock"]["properties"]["files"] = False
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": f"skilled {name}, {version}"}


def _allow_inheriting(schema: dict[str, Any]) -> None:
    """skilled.yaml and eval.yaml may each leave the engine and the sandbox, or just their names, to the other."""
    del schema["required"]
    for key, names in (("engine", ["name", *entry_points.names("engines")]), ("environment", ["type"])):
        is_named = {"anyOf": [{"required": [name]} for name in names]}
        schema["properties"][key] = {"if": is_named, "then": schema["properties"][key]}
