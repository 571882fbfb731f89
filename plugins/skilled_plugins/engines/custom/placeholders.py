"""`${...}` in a custom engine's settings. It is filled in one pass, so a value is never read as a placeholder."""

import json
import os
import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

from skilled.contract.json_text import value_as_text
from skilled.errors import did_you_mean
from skilled.plugin.credentials import HOST_VARIABLE, host_value, names_a_credential, secrets_among

_ALSO_AS_TEXT = ("session_input", "messages", "kwargs")
NAMES = (
    *("workspace", "skill_dir", "prompt", "input_file", "output_file", "case_id", "variant"),
    *("model", "model_provider", "model_name", "effort", "max_turns", "timeout_seconds"),
    *("session_input", "messages", "session_id", "base_url", "api_key", "kwargs"),
    *(f"{name}_json" for name in _ALSO_AS_TEXT),
)
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{(?P<name>kwargs\.[^}]+|[A-Za-z_][A-Za-z0-9_]*)(?:(?::-|:?\?)[^}]*)?\}")
Values = Mapping[str, JsonValue]


def names_in(template: str) -> list[str]:
    return [match["name"] for match in _PLACEHOLDER.finditer(template) if match["name"]]


def with_json_texts(values: Values) -> dict[str, JsonValue]:
    """With those that stay text even where they stand alone in a request's body."""
    return {**values, **{f"{name}_json": json.dumps(values[name], ensure_ascii=False) for name in _ALSO_AS_TEXT}}


def is_fixed(template: str) -> bool:
    """Whether it is the same in every trial."""
    return not any(name in NAMES for name in names_in(template))


def private(template: str) -> str:
    """A validator for a field that no other process can read."""
    for name in (name for name in names_in(template) if name.islower() and name not in NAMES):
        import difflib

        if difflib.get_close_matches(name, NAMES, cutoff=0.8):
            raise ValueError(f"${{{name}}} is not a placeholder. {did_you_mean(name, NAMES)}")
    return template


def public(template: str) -> str:
    """A validator for a field that shows in process lists."""
    values = {name: os.environ.get(name, "") for name in names_in(template) if "." not in name}
    if exposed := {*filter(names_a_credential, values), *(values.keys() & secrets_among(values).keys())}:
        raise ValueError(f"${{{min(exposed)}}} would put a credential on a command line; pass it in 'env'")
    return private(template)


def fill(template: str, values: Values, escape: Callable[[str], str] = str) -> str:
    """`escape` is applied to a trial's values, and not to the host's, which may be whole addresses."""

    def replacement(match: re.Match[str]) -> str:
        name = match["name"]
        if name is None:
            return "${"
        if name in values:
            text = value_as_text(values[name])
            return escape(text) if name in NAMES else text
        host = HOST_VARIABLE.fullmatch(match[0])
        return host_value(host) if host else match[0]

    return _PLACEHOLDER.sub(replacement, template)


def fill_data(data: JsonValue, values: Values) -> JsonValue:
    """A text that is one placeholder and nothing else becomes that value, with its type."""
    if isinstance(data, dict):
        return {key: fill_data(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [fill_data(item, values) for item in data]
    if not isinstance(data, str):
        return data
    whole = _PLACEHOLDER.fullmatch(data)
    return values[whole["name"]] if whole and whole["name"] in values else fill(data, values)
