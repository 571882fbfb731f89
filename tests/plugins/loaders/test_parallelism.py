"""Where `parallelism: auto` is the default, and where grading may overlap the next trial."""

import pytest

from skilled import api
from skilled.errors import SkilledError
from skilled.plugin import Engine, Environment
from skilled.plugin.sharing import private_model_server

DOCKER, NONE = {"type": "docker", "image": "any"}, {"type": "none"}
DECLARED = {"type": "bubblewrap", "network_policy": "allow_declared"}
CLAUDE, CHAT = {"name": "claude_code"}, {"name": "chat", "model": "anthropic/small"}
LOCAL_CHAT = {"name": "chat", "model": {"name": "small", "base_url": "http://localhost:8080/v1"}}
COMMAND = {"type": "rule_based", "success": [{"command_succeeds": "true"}]}


def custom(**settings):
    return {"name": "custom", "custom": {"response_format": "text", **settings}}


def judged_by(engine):
    return {"type": "agent_judge", "criteria": ["It is polite."], "engine": engine}


def mcp(**server):
    return {"mcp": {"servers": [{"name": "tickets", **server}]}}


@pytest.fixture
def load(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.setenv("GH_TOKEN", "not-a-real-token")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")

    def read(environment, engine, **more):
        project.suite(engine, environment=environment, **more)
        project.case("a", expect={"must_contain": ["hello"]})
        return api.load_suite(project.root)

    return read


@pytest.mark.parametrize(
    ("environment", "engine", "more", "shared"),
    [
        (DOCKER, CLAUDE, {}, None),
        (DOCKER, {"name": "codex"}, {}, None),
        (DOCKER, custom(local={"command": "sh"}), {}, None),
        (
            DOCKER | {"pass_env": ["ANTHROPIC_API_KEY"], "env": {"APP": "http://localhost:80", "A": "b"}},
            CLAUDE,
            {},
            None,
        ),
        (DOCKER | {"env": {"CLAUDE_CODE_OAUTH_TOKEN": "not-a-real-token"}}, CLAUDE, {}, None),
        (DOCKER | {"env": {"CODEX_API_KEY": "not-a-real-key"}}, {"name": "codex"}, {}, None),
        (DOCKER, CLAUDE, mcp(command="server"), None),
        (DOCKER, CLAUDE, mcp(command="server", args=["--token", "${GH_TOKEN}"]), "'tickets'"),
        ({"type": "bubblewrap", "network_policy": "deny_all", "pass_env": ["GH_TOKEN"]}, CLAUDE, {}, None),
        (DECLARED | {"allowed_egress": ["example.org", "*.github.com"]}, CLAUDE, {}, None),
        (DECLARED | {"allowed_egress": ["example.org", "localhost:5432"]}, CLAUDE, {}, "localhost:5432"),
        (DECLARED | {"allowed_egress": ["10.0.0.0/8"]}, CLAUDE, {}, "10.0.0.0/8"),
        (NONE, CHAT, {"judge": judged_by(CHAT)}, None),
        (NONE, CLAUDE, {}, "ports and files"),
        ({"type": "bubblewrap"}, CLAUDE, {}, "ports"),
        (DOCKER | {"kwargs": {"network": "host"}}, CLAUDE, {}, "network 'host'"),
        (DOCKER | {"kwargs": {"network": "container:db"}}, CLAUDE, {}, "network 'container:db'"),
        (DOCKER | {"pass_env": ["GH_TOKEN"]}, CLAUDE, {}, "GH_TOKEN"),
        (DOCKER | {"env": {"DB": "host.docker.internal:5432"}}, CLAUDE, {}, "DB"),
        (DOCKER, CLAUDE, mcp(endpoint="https://tickets.example/mcp"), "'tickets'"),
        (DOCKER, custom(http={"url": "https://agent.example"}), {}, "HTTP service"),
        (DOCKER, custom(local={"command": "sh"}, env={"TOKEN": "${GH_TOKEN}"}), {}, "GH_TOKEN"),
        (DOCKER, CLAUDE | {"model": {"base_url": "http://host.docker.internal:11434"}}, {}, "private model server"),
        (DOCKER, {"name": "codex", "model": {"provider": "ollama", "name": "small"}}, {}, "private model server"),
        (DOCKER, CLAUDE, {"judge": judged_by(LOCAL_CHAT)}, "private model server"),
        (DOCKER | {"setup_steps": [{"run": "reset host.docker.internal"}]}, CLAUDE, {}, "host.docker.internal"),
        (NONE, LOCAL_CHAT, {}, "private model server"),
        (NONE | {"setup_steps": [{"run": "serve &"}]}, CHAT, {}, "ports and files"),
    ],
)
def test_auto_is_the_default_where_trials_share_nothing(load, environment, engine, more, shared):
    at_once = load(environment, engine, **more).at_once
    assert (at_once.is_auto, at_once.most) == ((False, 1) if shared else (True, 32))
    assert (shared or "") in (at_once.shared or "")


def test_the_users_own_settings_may_name_a_private_server(load, project):
    project.write("../home/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://10.0.0.5:8080"}}')
    project.write("../home/.codex/config.toml", 'model_provider="own"\n[model_providers.own]\nbase_url="http://gpu/v1"')
    assert [load(DOCKER, {"name": name}).at_once.most for name in ("claude_code", "codex")] == [1, 1]


def test_a_plugin_that_declares_nothing_is_taken_to_share():
    assert "'theirs'" in Environment.shared_by_trials.fget(type("Theirs", (), {"type": "theirs"}))
    assert "'theirs'" in Engine.shared_by_trials.fget(type("Theirs", (), {"name": "theirs"}))


@pytest.mark.parametrize(
    "url", ["https://gpu", "https://[::1]", "https://192.168.1.2", "http://a.example", "https://["]
)
def test_a_private_address_is_told_from_a_public_one(url):
    assert private_model_server(url)
    assert not private_model_server("https://openrouter.ai/api/v1")


@pytest.mark.parametrize(
    ("environment", "engine", "judge", "overlaps"),
    [
        (DOCKER, CLAUDE, COMMAND, True),
        (DOCKER, CLAUDE, judged_by({"name": "codex"}), True),
        (NONE, CLAUDE, judged_by({"name": "chat", "model": "openai/small"}), True),
        (NONE, CLAUDE, COMMAND, False),
        (NONE, CLAUDE, judged_by({"name": "codex"}), False),
        (DOCKER | {"pass_env": ["GH_TOKEN"]}, CLAUDE, COMMAND, False),
        (DOCKER, CLAUDE, judged_by(CLAUDE), False),
        (DOCKER, CLAUDE, judged_by(CHAT), False),
        (DOCKER, CLAUDE, {"type": "rule_based", "success": [{"exit_code": 0}]}, False),
    ],
)
def test_grading_overlaps_only_where_it_takes_time_and_disturbs_no_agent(load, environment, engine, judge, overlaps):
    suite = load(environment, engine, judge=judge)
    assert suite.can_overlap_grading(suite.cases[0]) == overlaps


def test_under_a_number_no_command_grades_beside_an_agent(load):
    suite = load(DOCKER, CLAUDE, judge=COMMAND, cases={"parallelism": 1})
    assert not suite.can_overlap_grading(suite.cases[0])


def test_what_the_user_says_stands(load, project):
    assert load(DOCKER, CLAUDE, cases={"parallelism": 1}).at_once == (1, False, None)
    assert load(NONE, CLAUDE, cases={"parallelism": "auto"}).at_once == (32, True, None)
    assert api.load_suite(project.root, api.Overrides(parallelism=3)).at_once.planned == 3


@pytest.mark.parametrize("wrong", [0, 257, "Auto", 1.5, [2]])
def test_anything_else_is_refused_once(load, wrong):
    for read in (lambda: load(NONE, CLAUDE, cases={"parallelism": wrong}), lambda: api.Request(parallelism=wrong)):
        with pytest.raises(SkilledError, match="parallelism: should be auto or a whole number from 1 to 256") as error:
            read()
        assert str(error.value).count("should be") == 1
