"""The hosts that a network policy opens for each kind of account. Nothing here connects."""

import json
import re

import pytest

from skilled.errors import SkilledError
from skilled.plugin.hosts import HostRule

AWS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "eu-west-1"}
BEDROCK, VERTEX = {"CLAUDE_CODE_USE_BEDROCK": "1", **AWS}, {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "global"}
GOOGLE_LOGIN = {".config/gcloud/application_default_credentials.json": "{}"}
CHATGPT_LOGIN = {".codex/auth.json": json.dumps({"tokens": {"access_token": "dummy"}})}


def codex_on(provider):
    return {".codex/config.toml": f'model_provider = "{provider}"'}


@pytest.mark.parametrize(
    ("agent", "variables", "files", "hosts"),
    [
        ("claude_code", {}, {}, "api.anthropic.com:443"),
        ("claude_code", {"ANTHROPIC_BASE_URL": "http://me:secret@Gateway:4000/v1"}, {}, "gateway:4000"),
        ("claude_code", BEDROCK, {}, "bedrock.eu-west-1.amazonaws.com:443 bedrock-runtime.eu-west-1.amazonaws.com:443"),
        ("claude_code", BEDROCK | {"ANTHROPIC_BEDROCK_BASE_URL": "https://own.example"}, {}, "own.example:443"),
        (
            "claude_code",
            VERTEX | {"VERTEX_REGION_CLAUDE_HAIKU": "us-east5"},
            GOOGLE_LOGIN,
            "aiplatform.googleapis.com:443 us-east5-aiplatform.googleapis.com:443 oauth2.googleapis.com:443",
        ),
        (
            "claude_code",
            {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "ours", "AZURE_CLIENT_ID": "dummy"},
            {},
            "ours.services.ai.azure.com:443 login.microsoftonline.com:443",
        ),
        ("codex", {}, {}, "api.openai.com:443"),
        ("codex", {"OPENAI_API_KEY": None}, CHATGPT_LOGIN, "chatgpt.com:443"),
        ("codex", {}, codex_on("ollama"), "localhost:11434"),
        ("codex", AWS, codex_on("amazon-bedrock"), "bedrock-mantle.eu-west-1.api.aws:443"),
    ],
)
def test_an_engine_names_the_hosts_of_its_account(rig, agent, variables, files, hosts):
    rig.set(**{"ANTHROPIC_BASE_URL": None, "OPENAI_BASE_URL": None} | variables)
    rig.write(files)
    assert [str(HostRule.of_url(url)) for url in rig.engine(agent).model_addresses()] == hosts.split()


@pytest.mark.parametrize(
    ("variables", "whole", "in_part"),
    [
        ({"COPILOT_PROVIDER_BASE_URL": "https://own.example"}, "own.example", set()),
        ({}, r"api\.(\w+\.)?githubcopilot\.com", {"api.github.com"}),
        ({"GH_HOST": "ours.ghe.com"}, "copilot-api.ours.ghe.com", {"api.ours.ghe.com"}),
    ],
)
def test_copilot_never_gets_the_whole_of_githubs_api(rig, variables, whole, in_part):
    rig.set(**{"COPILOT_PROVIDER_BASE_URL": None} | variables)
    rules = [*map(HostRule.of_url, rig.engine("copilot").model_addresses())]
    assert {bool(re.fullmatch(whole, rule.host)) for rule in rules if not rule.only_path} == {True}
    assert {rule.host for rule in rules if rule.only_path} == in_part


@pytest.mark.parametrize("version", ["https://a.test/a.tgz", "npm:other", "1.2.3/repository"])
def test_a_version_cannot_name_another_package_to_install(rig, version):
    with pytest.raises(SkilledError, match="should be exact"):
        rig.engine("codex", version=version).programs()
