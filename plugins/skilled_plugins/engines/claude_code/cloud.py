"""Claude Code on a cloud provider. The sandbox gets one identity, never the user's whole credential store."""

import re
import shutil
from collections.abc import Mapping
from typing import Any

from skilled_plugins.engines.agent_cli.account import output_of
from skilled_plugins.engines.agent_cli.aws import AWS_VARIABLE, aws_variables
from skilled_plugins.engines.agent_cli.named_files import google_credentials

_Env = Mapping[str, str]
_VARIABLES = {
    "bedrock": AWS_VARIABLE,
    "mantle": AWS_VARIABLE,
    "anthropic_aws": AWS_VARIABLE,
    "vertex": r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GCLOUD_PROJECT|GOOGLE_(CLOUD_\w+|APPLICATION_CREDENTIALS)",
    "foundry": r"AZURE_(CLIENT_\w+|TENANT_ID|AUTHORITY_HOST|FEDERATED_TOKEN_FILE)",
}
_AZURE_TOKEN = "az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken -o tsv"


def chosen(env: _Env) -> str | None:
    switches = {name: env.get(f"CLAUDE_CODE_USE_{name.upper()}", "") for name in _VARIABLES}
    return next((name for name, on in switches.items() if on.lower() in ("1", "true", "yes", "on")), None)


def variables(provider: str, env: _Env, settings: Mapping[str, Any]) -> dict[str, str]:
    switches = "|".join(_VARIABLES).upper()
    wanted = re.compile(rf"{_VARIABLES[provider]}|CLAUDE_CODE_(USE_({switches})|SKIP_\w+_AUTH)")
    found = {name: value for name, value in env.items() if wanted.fullmatch(name)}
    if any(name.endswith("_AUTH") for name in found):  # A gateway in front of the provider does the signing.
        return found | {name: env[name] for name in ["ANTHROPIC_AUTH_TOKEN"] if name in env}
    if provider == "vertex":
        return google_credentials(env) | found
    return (_azure(env) if provider == "foundry" else aws_variables(env, settings.get("awsCredentialExport"))) | found


def _azure(env: _Env) -> dict[str, str]:
    given = env.keys() & {"ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AZURE_CLIENT_ID"}
    if given or not shutil.which("az"):
        return {}
    return {"ANTHROPIC_FOUNDRY_AUTH_TOKEN": output_of(_AZURE_TOKEN.split(), "`az account get-access-token`")}
