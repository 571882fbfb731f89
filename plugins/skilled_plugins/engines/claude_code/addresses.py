"""The servers that Claude Code calls for its model, which a network policy must allow."""

from collections.abc import Callable, Iterator, Mapping

from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.aws import aws_region, aws_sign_in_addresses
from skilled_plugins.engines.agent_cli.vertex import vertex_address
from skilled_plugins.engines.claude_code import cloud

_Env = Mapping[str, str]


def model_addresses(account: Account) -> list[str]:
    # The files that variables name are in the home folder, under those variables' names.
    env = {**dict.fromkeys((path.rpartition("/")[2] for path in account.files), "file"), **account.env}
    if cloud.chosen(env) != account.provider:  # A suite may give a gateway the name of a cloud.
        return [account.endpoint or "https://api.anthropic.com"]
    variable, usual = _PROVIDERS[account.provider]
    return [*([env[variable]] if variable in env else usual(env)), *_sign_in(account.provider, env)]


def _bedrock(env: _Env) -> Iterator[str]:
    """The first lists the account's inference profiles."""
    fips = "-fips" if env.get("AWS_USE_FIPS_ENDPOINT") == "true" else ""
    yield f"https://bedrock{fips}.{aws_region(env)}.amazonaws.com"
    yield (
        env.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME") or f"https://bedrock-runtime{fips}.{aws_region(env)}.amazonaws.com"
    )


def _vertex(env: _Env) -> Iterator[str]:
    of_models = (value for name, value in env.items() if name.startswith("VERTEX_REGION_"))
    return map(vertex_address, dict.fromkeys((env.get("CLOUD_ML_REGION", "us-east5"), *of_models)))


def _foundry(env: _Env) -> Iterator[str]:
    if resource := env.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        yield f"https://{resource}.services.ai.azure.com"


def _aws_service(name: str) -> Callable[[_Env], Iterator[str]]:
    return lambda env: iter([f"https://{name}.{aws_region(env)}.api.aws"])


def _sign_in(provider: str, env: _Env) -> list[str]:
    """Where it trades what it was given for a token."""
    if provider == "vertex" and "GOOGLE_APPLICATION_CREDENTIALS" in env:
        return ["https://oauth2.googleapis.com"]
    if provider == "foundry" and "AZURE_CLIENT_ID" in env:
        return [env.get("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com")]
    return aws_sign_in_addresses(env)


_PROVIDERS = {
    "bedrock": ("ANTHROPIC_BEDROCK_BASE_URL", _bedrock),
    "mantle": ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", _aws_service("bedrock-mantle")),
    "anthropic_aws": ("ANTHROPIC_AWS_BASE_URL", _aws_service("aws-external-anthropic")),
    "vertex": ("ANTHROPIC_VERTEX_BASE_URL", _vertex),
    "foundry": ("ANTHROPIC_FOUNDRY_BASE_URL", _foundry),
}
"""For each cloud: the variable that names a gateway, and its own servers."""
