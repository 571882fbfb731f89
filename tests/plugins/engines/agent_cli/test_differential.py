"""The first request of the plain CLI and of a trial agree, in all but what the clean room is documented to remove."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field

import pytest

from support.agents import AGENTS, SKILL_FOLDERS, both_agents, needs_claude
from support.differences import ALLOWED, differences, written_out
from support.logins import claude_login, codex_login
from support.plugin_kit import KIT, suite, write
from support.project import REPOSITORY

GREET = "---\nname: greet\ndescription: Greets sailors\n---\nSay AHOY.\n"


@dataclass
class User:
    """A set-up, in which URL stands for the scripted model. `shows` is what it must put in the plain request."""

    shows: list[str]
    variables: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    project: dict = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    model: dict = field(default_factory=dict)
    """The suite's way to say `flags`."""


def settings(**values):
    return {".claude/settings.json": json.dumps(values)}


def subscriber(kind, tier=None, **state):
    account = {"accountUuid": "someone", "emailAddress": "someone@example.com", "organizationUuid": "acme"}
    login = claude_login(subscriptionType=kind, rateLimitTier=tier)
    return {".claude/.credentials.json": login, ".claude.json": json.dumps({"oauthAccount": account} | state)}


KEY = {"ANTHROPIC_API_KEY": "made-up-key"}
TOKEN = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-token"}
OPUS, SONNET = "body.model: claude-opus", "body.model: claude-sonnet"
ORGANISATION = {"name": "claude-sonnet-4-6", "updated_at": "", "data_source": "", "orgUuid": "acme"}
CLAUDE_USERS = {
    "an API key": User([OPUS], KEY),
    "Pro": User([OPUS], files=subscriber("pro")),
    "Max, without the newest model": User(
        [f"{OPUS}-5-5"],
        files=subscriber(
            "max", "default_claude_max_20x", modelAccessCache=[{"apiName": "claude-opus-5-6", "entitled": False}]
        ),
    ),
    "Enterprise, whose default overrules the user's model": User(
        [f"{SONNET}-4-6"],
        files=subscriber("enterprise", orgModelDefaultCache=ORGANISATION | {"override_user_selection": True})
        | settings(model="haiku"),
    ),
    "a token beside a login": User([SONNET], TOKEN, subscriber("max")),
    "a token and its plan": User([OPUS], TOKEN | {"CLAUDE_CODE_SUBSCRIPTION_TYPE": "team"}),
    "a gateway in the settings": User(
        ["body.model: house-model", "x-team: blue", "made-up-beta", "body.temperature: 0.5"],
        {"ANTHROPIC_BASE_URL": None},
        settings(
            model="opus",
            env={
                "ANTHROPIC_BASE_URL": "URL/gateway",
                "ANTHROPIC_AUTH_TOKEN": "made-up-token",
                "ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue",
                "ANTHROPIC_DEFAULT_OPUS_MODEL": "house-model",
                "ANTHROPIC_BETAS": "made-up-beta",
                "CLAUDE_CODE_EXTRA_BODY": '{"temperature": 0.5}',
                "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
                "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
                "DISABLE_PROMPT_CACHING": "1",
            },
        ),
    ),
    "Foundry": User(
        ["path: /foundry", "effort: low"],
        {
            "CLAUDE_CODE_USE_FOUNDRY": "1",
            "ANTHROPIC_FOUNDRY_BASE_URL": "URL/foundry",
            "ANTHROPIC_FOUNDRY_API_KEY": "made-up-key",
        },
        settings(model="claude-opus-4-6", effortLevel="low"),
    ),
    "effort and limits in variables": User(
        ["effort: high", "max_tokens: 9000", "ttl: 1h", "default 7000, max 8000"],
        KEY
        | {"CLAUDE_CODE_EFFORT_LEVEL": "high", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "9000", "ENABLE_PROMPT_CACHING_1H": "1"}
        | {"BASH_DEFAULT_TIMEOUT_MS": "7000", "BASH_MAX_TIMEOUT_MS": "8000", "ENABLE_TOOL_SEARCH": "false"}
        | {"CLAUDE_CODE_DISABLE_CRON": "1", "CLAUDE_CODE_DISABLE_EXPLORE_PLAN_AGENTS": "1"}
        | {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1", "CLAUDE_CODE_SUBAGENT_MODEL": "haiku"}
        | {"CLAUDE_CODE_DISABLE_AGENT_VIEW": "1", "CLAUDE_CODE_WEB_FETCH_AGENT": "1"},
    ),
    "a thinking budget, where the settings overrule the shell": User(
        ["budget_tokens: 2000"],
        KEY | {"ANTHROPIC_MODEL": "claude-opus-4-6", "MAX_THINKING_TOKENS": "5000"},
        settings(env={"MAX_THINKING_TOKENS": "2000", "CLAUDE_CODE_DISABLE_ADAPTIVE_THINKING": "1"}),
    ),
    "settings of each kind": User(
        [f"{SONNET}-4-6", "effort: low", "context-1m", "thinking.type: disabled", "ttl: 1h"],
        KEY,
        settings(
            model="claude-sonnet-4-6[1m]",
            effortLevel="low",
            alwaysThinkingEnabled=False,
            promptCacheTtl="1h",
            includeGitInstructions=False,
            disableWorkflows=True,
            fastMode=True,
            advisorModel="opus",
        ),
    ),
    "an effortLevel that the default model ignores": User(
        ["effort: medium", "display: summarized"], KEY, settings(effortLevel="high", showThinkingSummaries=True)
    ),
    "an effort for one model, and a cap": User(
        ["effort: high"],
        KEY,
        settings(modelSettings={"claude-opus-5-6": {"effortLevel": "xhigh"}}, maxEffortLevel="high"),
    ),
    "a project's settings over the user's": User(
        [SONNET, "effort: low"],
        KEY,
        settings(model="haiku"),
        project=settings(model="sonnet") | {".claude/settings.local.json": '{"effortLevel": "low"}'},
    ),
    "the suite's model and effort": User(
        [SONNET, "effort: max"],
        KEY,
        settings(model="opus", effortLevel="low"),
        flags=["--model=sonnet", "--effort=max"],
        model={"name": "sonnet", "effort": "max"},
    ),
}


def config(text=""):
    """The scripted model cannot read the compressed requests of a ChatGPT login."""
    addresses = 'openai_base_url = "URL/v1"\nchatgpt_base_url = "URL/chatgpt"\n'
    return {".codex/config.toml": f"{addresses}features.enable_request_compression = false\n{text}"}


CODEX_KEY = {"CODEX_API_KEY": "made-up-key"}
CORP = """
    model_provider = "corp"
    [model_providers.corp]
    name = "Corp"
    base_url = "URL/corp"
    env_key = "OPENAI_API_KEY"
"""
CODEX_USERS = {
    "an API key": User(["organization: acme"], CODEX_KEY | {"OPENAI_ORGANIZATION": "acme"}, config()),
    "a stored key, and an effort": User(
        ["reasoning.effort: xhigh"],
        files=config('model_reasoning_effort = "xhigh"') | {".codex/auth.json": '{"OPENAI_API_KEY": "made-up-key"}'},
    ),
    "ChatGPT, and settings of each kind": User(
        ["chatgpt-account-id", "service_tier: priority", "verbosity: high", "summary: detailed", "There are 3 avail"],
        files={".codex/auth.json": codex_login(plan="pro")}
        | config("""
            model = "gpt-6.2-sol"
            model_reasoning_summary = "detailed"
            model_verbosity = "high"
            service_tier = "fast"
            model_context_window = 100000
            model_auto_compact_token_limit = 50000
            tool_output_token_limit = 3000
            agents = {max_concurrent_threads_per_session = 2, default_subagent_model = "gpt-6-luna"}
        """),
    ),
    "tools and features": User(
        ["external_web_access: True", "OWN NOTES"],
        CODEX_KEY,
        config("""
            model = "gpt-5.5"
            web_search = "live"
            tools.web_search = {allowed_domains = ["example.com"]}
            features.view_image = false
            features.goals = false
            include_environment_context = false
            project_doc_fallback_filenames = ["CLAUDE.md"]
        """),
        project={"CLAUDE.md": "OWN NOTES"},
    ),
    "a provider of the user's own": User(
        ["path: /corp/responses?v=1", "body.model: house-model", "reasoning.effort: high", "x-team: blue"],
        {"OPENAI_API_KEY": "made-up-key"},
        config(f"""
            model = "house-model"
            model_reasoning_effort = "high"
            {CORP}
            http_headers = {{X-Team = "blue"}}
            query_params = {{v = "1"}}
        """),
    ),
    "a key with its address": User(
        ["body.model: gpt-6-luna", "reasoning.effort: max"],
        {"OPENAI_API_KEY": "made-up-key", "OPENAI_BASE_URL": "URL/corp"},
        config(f'model = "gpt-6-luna"\nmodel_reasoning_effort = "max"\n{CORP}'),
    ),
    "the suite's model and effort": User(
        ["body.model: gpt-6-luna", "reasoning.effort: high"],
        CODEX_KEY,
        config('model = "gpt-5.5"\nmodel_reasoning_effort = "low"'),
        flags=["--model=gpt-6-luna", "--config=model_reasoning_effort=high"],
        model={"name": "gpt-6-luna", "effort": "high"},
    ),
}


def qwen(auth_type="openai", auth=None, **values):
    """Its memory would make requests of its own, and its statistics would leave the machine."""
    quiet = {"memory": {"enableManagedAutoMemory": False}, "privacy": {"usageStatisticsEnabled": False}}
    written = quiet | {"security": {"auth": {"selectedType": auth_type} | (auth or {})}} | values
    return {".qwen/settings.json": f"// Mine.\n{json.dumps(written)}"}


QWEN_KEY = {"OPENAI_API_KEY": "made-up-key", "OPENAI_BASE_URL": "URL/v1"}
HOUSE = {"id": "house-model", "baseUrl": "URL/corp", "envKey": "CORP_KEY"}
TUNING = {"samplingParams": {"temperature": 0.5}, "customHeaders": {"X-Team": "$TEAM"}, "extra_body": {"seed": 7}}
QWEN_USERS = {
    "a provider in the settings, beside a key for another": User(
        ["path: /corp/chat", "house-model", "Bearer made-up-key", "temperature: 0.5", "x-team: blue", "todo_write"],
        {"OPENAI_API_KEY": "key-for-another", "TEAM": "blue"},
        qwen(
            model={"name": "house-model", "baseUrl": "URL/corp"},
            modelProviders={"openai": [HOUSE | {"baseUrl": "URL/other"}, HOUSE | {"generationConfig": TUNING}]},
            env={"CORP_KEY": "made-up-key"},
            tools={"todoWrite": {"enabled": True}},
        ),
    ),
    "a key with its address, and no model": User(["body.model: qwen"], QWEN_KEY, qwen(), {"QWEN.md": "OWN NOTES"}),
    "a .env, an effort and a limit": User(
        ["body.model: house-model", "effort: high", "max_tokens: 9000"],
        {"QWEN_CODE_MAX_OUTPUT_TOKENS": "9000"},
        qwen(model={"reasoningEffort": "high"})
        | {".qwen/.env": "OPENAI_API_KEY=made-up-key\nexport OPENAI_BASE_URL='URL/v1'\nOPENAI_MODEL=house-model\n"},
    ),
    "a key in the settings": User(
        ["path: /corp/chat", "temperature: 0.5", "x-team: blue"],
        {"TEAM": "blue"},
        qwen(auth={"apiKey": "made-up-key", "baseUrl": "URL/corp"}, model={"name": "m", "generationConfig": TUNING}),
    ),
    "Anthropic's protocol": User(
        ["path: /corp/v1/messages"],
        {"CORP_KEY": "made-up-key"},
        qwen("anthropic", model={"name": "house-model"}, modelProviders={"anthropic": [HOUSE]}),
    ),
    "the Responses API, and the suite's model": User(
        ["path: /v1/responses", "body.model: gpt-5.5"],
        QWEN_KEY,
        qwen("openai-responses", model={"name": "house-model"}),
        flags=["--model=gpt-5.5"],
        model={"name": "gpt-5.5"},
    ),
}
COPILOT_USERS = {
    "a gateway, and the suite's model and effort": User(
        ["body.model: gpt-5.4", "reasoning_effort: high", "x-team: blue-team"],
        {"COPILOT_PROVIDER_HEADERS": "X-Team: blue-team"},
        {".copilot/settings.json": '// Mine\n{"model": "gpt-5-mini", "effortLevel": "low",}'},
        flags=["--model=gpt-5.4", "--reasoning-effort=high"],
        model={"name": "gpt-5.4", "effort": "high"},
    ),
    "a deployment on Azure, and a command for the key": User(
        ["path: /azure/openai/v1/responses", "body.model: house-model", "api-key: printed-key", "OWN NOTES"],
        {"COPILOT_PROVIDER_TYPE": "azure", "COPILOT_PROVIDER_BASE_URL": "URL/azure", "COPILOT_MODEL": None}
        | {"COPILOT_PROVIDER_MODEL_ID": "gpt-5.5", "COPILOT_PROVIDER_WIRE_MODEL": "house-model"}
        | {"COPILOT_PROVIDER_WIRE_API": "responses", "COPILOT_PROVIDER_API_KEY_COMMAND": "echo printed-key"},
        {".copilot/settings.json": '{"effortLevel": "low"}'},
        project={".github/copilot-instructions.md": "OWN NOTES"},
    ),
    "Anthropic's protocol, offline": User(
        ["path: /v1/messages", "effort: low"],
        {"COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_PROVIDER_BASE_URL": "URL/", "COPILOT_OFFLINE": "true"}
        | {"COPILOT_MODEL": "claude-sonnet-5"},
        flags=["--reasoning-effort=low"],
        model={"effort": "low"},
    ),
}


def gemini_settings(way, **values):
    return {".gemini/settings.json": "// Mine\n" + json.dumps({"security": {"auth": {"selectedType": way}}} | values)}


NO_GEMINI_KEY = {"GEMINI_API_KEY": None, "GOOGLE_GEMINI_BASE_URL": None}
GEMINI_USERS = {
    "a key in .env, and settings of each kind": User(
        ["path: /corp/v1beta/models/gemini-2.5-pro:", "thinkingBudget: 77", "x-team: blue", "OWN NOTES"],
        NO_GEMINI_KEY,
        {".gemini/.env": "GEMINI_API_KEY=Ab\nGOOGLE_GEMINI_BASE_URL=URL/corp\nGEMINI_CLI_CUSTOM_HEADERS='X-Team: blue'"}
        | gemini_settings(
            "gemini-api-key",
            model={"name": "gemini-2.5-pro"},
            modelConfigs={
                "customOverrides": [
                    {
                        "match": {"model": "gemini-2.5-pro"},
                        "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingBudget": 77}}},
                    }
                ]
            },
            context={"fileName": "AGENTS.md", "includeDirectoryTree": False},
            useWriteTodos=False,
        ),
        project={"AGENTS.md": "OWN NOTES"},
    ),
    "the router's choice": User(["-pro-", "SKILL.md"], files=gemini_settings("gemini-api-key")),
    "Vertex, and the suite's model": User(
        ["path: /corp/v1beta1/publishers/google/models/gemini-2.5-flash:"],
        NO_GEMINI_KEY | {"GOOGLE_API_KEY": "made-up-key", "GOOGLE_VERTEX_BASE_URL": "URL/corp", "GEMINI_MODEL": "pro"},
        gemini_settings("vertex-ai"),
        flags=["--model=gemini-2.5-flash"],
        model={"name": "gemini-2.5-flash"},
    ),
    "a Google token": User(
        ["path: /corp/v1internal:", "Bearer made-up-token", "body.project: scripted-project"],
        NO_GEMINI_KEY
        | {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": "made-up-token"}
        | {"CODE_ASSIST_ENDPOINT": "URL/corp", "GEMINI_MODEL": "gemini-2.5-pro"},
    ),
}
USERS = {
    "claude_code": CLAUDE_USERS,
    "codex": CODEX_USERS,
    "copilot": COPILOT_USERS,
    "gemini": GEMINI_USERS,
    "qwen_code": QWEN_USERS,
}
"""Each agent has some, and its first is tried even if the agent starts slowly."""


def set_up(rig, user):
    rig.set(ANTHROPIC_API_KEY=None, OPENAI_API_KEY=None, OPENAI_BASE_URL=None)
    url = re.compile(r"\bURL(?=/)")
    rig.set(**{name: value and url.sub(rig.model.url, value) for name, value in user.variables.items()})
    rig.write({name: url.sub(rig.model.url, text) for name, text in user.files.items()})


def plain_request(rig, agent, user, folder):
    rig.write({f"{SKILL_FOLDERS[agent]}/greet/SKILL.md": GREET} | user.project, folder)
    rig.model.requests.clear()
    row = AGENTS[agent]
    subprocess.run([*row.plain, *user.flags], input=row.said, text=True, cwd=folder, timeout=120, check=True)
    return written_out(rig.model.requests[0], folder)


@pytest.mark.parametrize(
    ("agent", "user"),
    [
        row.param(user, id=f"{row.program}: {name}", always=number == 0)
        for row in AGENTS.values()
        for number, (name, user) in enumerate(USERS[row.name].items())
    ],
)
def test_a_trial_asks_what_the_plain_cli_asks(rig, tmp_path, agent, user):
    set_up(rig, user)
    engine = rig.engine(agent, model=user.model)
    applied = engine.check(rig.open(*engine.programs()))
    assert rig.model.requests == []
    rig.send(agent, ["Hi."], skills={"greet": GREET}, files=user.project, engine={"model": user.model})
    request = rig.model.requests[0]
    plain = plain_request(rig, agent, user, tmp_path)

    assert [words for words in user.shows if words not in plain] == []
    assert not (found := differences(plain, written_out(request, rig.workspace))), found
    if not user.project:
        reasoning = request.body.get("output_config", request.body.get("reasoning", {}))
        assert applied.effort == reasoning.get("effort", request.body.get("reasoning_effort"))


@both_agents
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_so_does_the_command_in_an_isolating_sandbox(rig, project, tmp_path, agent):
    user = CLAUDE_USERS["Pro"] if agent == "claude_code" else CODEX_USERS["a stored key, and an effort"]
    set_up(rig, user)
    project.suite({"name": agent}, "bubblewrap")
    project.write("SKILL.md", GREET)
    project.case("a", "Say hello", expect={"must_contain": ["done"]})
    project.run(env=dict(os.environ) | {"PATH": project.env["PATH"]}, expect=3)
    trial = written_out(rig.model.requests[0], "/workspace")

    assert not (found := differences(plain_request(rig, agent, user, tmp_path), trial)), found
    assert f"effort: {project.report()['applied_configuration']['effort']}\n" in trial


@needs_claude
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.parametrize("prompt", ["/kit:greet", "/kit:sail west"])
def test_a_plugin_works_as_under_plugin_dir(rig, project, tmp_path, prompt):
    set_up(rig, CLAUDE_USERS["an API key"])
    kit = write(project.base / "kit", KIT | suite("skills/greet", cases={"a": {"input": {"prompt": prompt}}}))
    project.run(
        "--sandbox",
        "bubblewrap",
        cwd=kit / "skills/greet",
        env=dict(os.environ) | {"PATH": project.env["PATH"]},
        expect=0 if prompt == "/kit:greet" else 3,
    )
    trial = written_out(rig.model.requests[0], "/workspace").replace("WORKSPACE/.claude/plugins/kit", "KIT")

    rig.model.requests.clear()
    said = AGENTS["claude_code"].said.replace("Say hello", prompt)
    # The clean room has none of the CLI's own Skills, and here they would stand between the plugin's and the rest.
    env = os.environ | {"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1", "MCP_CONNECTION_NONBLOCKING": "false"}
    off = json.dumps({"skillOverrides": {"doctor": "off", "plugin-authoring": "off"}})
    argv = [*AGENTS["claude_code"].plain, f"--plugin-dir={kit}", f"--settings={off}"]
    subprocess.run(argv, input=said, text=True, cwd=tmp_path, env=env, timeout=120, check=True)
    plain = written_out(rig.model.requests[0], tmp_path).replace(str(kit), "KIT")

    called = "Run sh KIT/tools/word.sh" if prompt == "/kit:greet" else "SAIL TO west"
    shown = [called, "- kit:wave: ", "- kit:sail: ", "- kit:lookout: ", "HOOK-8", "mcp__plugin_kit_tides__next"]
    assert [words for words in shown if words not in plain] == []
    assert not (found := differences(plain, trial)), found


def test_the_differences_allowed_are_those_that_the_manual_lists():
    table = (REPOSITORY / "docs/engines.md").read_text().partition("| What differs |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| (\w.*?) \|", table, re.MULTILINE) == list(ALLOWED)
