"""JSON Schemas, made from the models that read and write the files."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from skilled import entry_points
from skilled.api import JournalEntry
from skilled.contract.comparison import Comparison
from skilled.contract.report import FORMAT_VERSION, SCHEMA_VERSION, Report
from skilled.contract.summary import RepositorySummary
from skilled.contract.verdict import Verdict
from skilled.plugin import Manifest
from skilled_plugins.authoring.schemas.authored import EditorSchemaGenerator, plugin_warnings
from skilled_plugins.loaders.eval_yaml.list_schema import CaseEntry, CaseList
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile
from skilled_plugins.loaders.eval_yaml.skill_up import IdleKeys

_STORED: dict[str, type[BaseModel]] = {
    "report": Report,
    "verdict": Verdict,
    "summary": RepositorySummary,
    "comparison": Comparison,
    "manifest": Manifest,
    "journal": JournalEntry,
}


def schema_warnings(name: str) -> list[str]:
    """What a schema leaves unchecked."""
    return [] if name in _STORED else list(plugin_warnings())


def json_schema(name: str) -> dict[str, Any]:
    """The schema of the file that `skilled schema` calls `name`."""
    if name in _STORED:
        version, schema = f"format {FORMAT_VERSION}", _STORED[name].model_json_schema()
    elif name == "case":
        version, schema = SCHEMA_VERSION, _case_or_list()
    else:
        version, schema = SCHEMA_VERSION, EvalFile.model_json_schema(schema_generator=EditorSchemaGenerator)
        schema["additionalProperties"] = True  # Authors keep their own notes at the top level.
        _allow_inheriting(schema)
        _allow_idle_keys(schema)
        if name == "settings":
            schema["properties"]["skills"] = schema["$defs"]["CasesBlock"]["properties"]["files"] = False
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": f"skilled {name}, {version}"}


def _case_or_list() -> dict[str, Any]:
    models = [(CaseFile, "validation"), (CaseList, "validation")]
    references, schema = models_json_schema(models, schema_generator=EditorSchemaGenerator)  # type: ignore[arg-type]
    for model in (CaseFile, CaseList, CaseEntry):  # Authors keep their own notes in these.
        schema["$defs"][model.__name__]["additionalProperties"] = True
    case, listed = references.values()
    return {"if": {"required": ["cases"]}, "then": listed, "else": case, **schema}


def _allow_idle_keys(schema: dict[str, Any]) -> None:
    idle = IdleKeys.model_json_schema(schema_generator=EditorSchemaGenerator)["properties"]
    for block in schema["$defs"].values():
        if "setup_steps" in block.get("properties", ()):  # That of some sandbox.
            block["properties"] = idle | block["properties"]


def _allow_inheriting(schema: dict[str, Any]) -> None:
    """skilled.yaml and eval.yaml may each leave the engine and the sandbox, or just their names, to the other."""
    del schema["required"]
    for key, names in (("engine", ["name", *entry_points.names("engines")]), ("environment", ["type"])):
        is_named = {"anyOf": [{"required": [name]} for name in names]}
        schema["properties"][key] = {"if": is_named, "then": schema["properties"][key]}
