"""One AWS identity as variables, so that no sandbox needs the user's ~/.aws."""

import configparser
import json
import re
from collections.abc import Mapping
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled_plugins.engines.agent_cli.account import output_of, read_settings

AWS_VARIABLE = r"AWS_(?!PROFILE|DEFAULT_PROFILE|CONFIG_FILE|SHARED_CREDENTIALS_FILE)\w+"
_AWS_KEYS = {
    "AWS_ACCESS_KEY_ID": "AccessKeyId",
    "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
    "AWS_SESSION_TOKEN": "SessionToken",
}


def aws_variables(env: Mapping[str, str], export_command: str | None = None) -> dict[str, str]:
    """The user's AWS variables, with the keys and region of their profile."""
    own = {name: value for name, value in env.items() if re.fullmatch(AWS_VARIABLE, name)}
    return _from_profile(env, export_command) | own


def aws_region(env: Mapping[str, str]) -> str:
    return env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"


def aws_sign_in_addresses(env: Mapping[str, str]) -> list[str]:
    """Where a CLI trades a web identity for keys. Any other kind of identity is handed to it as keys."""
    if "AWS_WEB_IDENTITY_TOKEN_FILE" not in env:
        return []
    return [env.get("AWS_ENDPOINT_URL_STS") or f"https://sts.{aws_region(env)}.amazonaws.com"]


def _from_profile(env: Mapping[str, str], export_command: str | None) -> dict[str, str]:
    profile = env.get("AWS_PROFILE", "default")
    config = _section(env.get("AWS_CONFIG_FILE", "~/.aws/config"), profile)
    stored = config | _section(env.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), profile)
    region = {"AWS_REGION": stored["region"]} if "region" in stored and "AWS_DEFAULT_REGION" not in env else {}
    if env.keys() & {"AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"}:
        return region
    if command := export_command or stored.get("credential_process"):
        return region | _exported(["sh", "-c", command], "the AWS credential command")
    if stored.keys() & {"role_arn", "sso_account_id", "login_session"}:
        export = ["aws", "configure", "export-credentials", "--profile", profile]
        return region | _exported(export, "`aws configure export-credentials`")
    return region | {name: stored[name.lower()] for name in _AWS_KEYS if name.lower() in stored}


def _section(path: str, profile: str) -> dict[str, str]:
    sections = read_settings(Path(path).expanduser(), _parse_ini)
    return dict(sections.get(f"profile {profile}") or sections.get(profile) or {})


def _parse_ini(text: str) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        raise ValueError("it is not an INI file") from None  # The parser's own message quotes the line.
    return parser


def _exported(argv: list[str], what: str) -> dict[str, str]:
    try:
        output = dict(json.loads(output_of(argv, what)))
    except (ValueError, TypeError):
        raise FaultError("setup", f"{what} did not print a JSON object") from None
    keys = output.get("Credentials", output)
    return {name: keys[key] for name, key in _AWS_KEYS.items() if keys.get(key)}
