"""Each way in which a user may already be set up. The services are stand-ins; the CLIs are real."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from skilled.errors import SkilledError
from skilled_plugins.engines.claude_code.login import find_account
from support.agents import both_agents, needs_claude, needs_codex
from support.logins import LATER, claude_login, codex_login, jwt


@pytest.fixture
def rig(rig):
    rig.set(ANTHROPIC_API_KEY=None, OPENAI_API_KEY=None)
    return rig


@contextmanager
def service(status, body, tls=None):
    """Gives every POST one answer, and records it. With `tls` it is a proxy that answers for any host itself."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with tls.wrap_socket(self.connection, server_side=True) as inner:
                Handler(inner, self.client_address, self.server)

        def do_POST(self):
            seen.append(f"{self.path} {self.headers} {self.rfile.read(int(self.headers['content-length']))}")
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data := json.dumps(body).encode())))
            self.end_headers()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


def key_used(rig, agent, **engine):
    """Run a turn, and check that whatever key it sent will be redacted."""
    assert rig.send(agent, ["Hi."], engine=engine).fault is None
    key = rig.model.requests[-1].key
    assert key in rig.engine(agent, **engine).secrets().values()
    return key


def assert_no_refresh_token_in(folder):
    assert not [path for path in Path(folder).rglob("*.json") if "REFRESH" in path.read_text()]


@both_agents
def test_with_no_credential_the_check_says_what_to_do(rig, agent):
    with pytest.raises(SkilledError, match=r"has no credential\. Set \w+_API_KEY, or run `.*login`"):
        rig.engine(agent).check(rig.open())


@needs_codex
def test_the_key_that_is_asked_for_is_that_of_the_suites_provider(rig):
    rig.set(OPENAI_API_KEY="of-no-use")
    with pytest.raises(SkilledError, match="set ACME_AI_API_KEY and ACME_AI_BASE_URL"):
        rig.engine("codex", model={"provider": "acme-ai", "name": "big"}).check(rig.open())


@needs_claude
@pytest.mark.parametrize(
    ("files", "key"),
    [
        ({".claude/.credentials.json": claude_login()}, "access-token"),
        ({".claude.json": '{"primaryApiKey": "console-key"}'}, "console-key"),
        ({".claude/settings.json": '\ufeff{"env": {"ANTHROPIC_AUTH_TOKEN": "gateway-token"}}'}, "gateway-token"),
        ({".claude/settings.json": '{"apiKeyHelper": "cat ~/key"}', "key": "helper-key\n"}, "helper-key"),
        ({".skilled/credentials.yaml": "providers:\n  anthropic:\n    api_key: stored-key\n"}, "stored-key"),
    ],
)
def test_claude_code_uses_what_the_user_has(rig, files, key):
    rig.write(files)
    assert key_used(rig, "claude_code") == key
    assert_no_refresh_token_in(rig.sandbox.home)
    assert {name: (rig.home / name).read_text() for name in files} == files


@needs_codex
@pytest.mark.parametrize(
    ("files", "key"),
    [
        ({".codex/auth.json": codex_login()}, jwt(exp=LATER)),
        ({".codex/auth.json": '{"OPENAI_API_KEY": "login-key", "tokens": null}'}, "login-key"),
    ],
    ids=["chatgpt", "key"],
)
def test_codex_uses_the_users_login(rig, files, key):
    rig.write(files)
    rig.environment = {"env": {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": rig.model.url}}
    assert key_used(rig, "codex") == key
    assert_no_refresh_token_in(rig.sandbox.home)
    assert {name: (rig.home / name).read_text() for name in files} == files


@needs_codex
@pytest.mark.parametrize(
    "credential",
    ['env_key = "CORP"', 'experimental_bearer_token = "corp-key"', 'auth = {command = "echo", args = ["corp-key"]}'],
)
def test_codex_uses_the_provider_in_the_users_config(rig, credential):
    config = f"""
        model_provider = "corp"
        model = "corp-model"
        [model_providers.corp]
        name = "Corp"
        base_url = "{rig.model.url}/corp"
        env_http_headers = {{X-Team = "TEAM"}}
        {credential}
    """
    rig.write({"elsewhere/config.toml": config})
    rig.set(CODEX_HOME=f"{rig.home}/elsewhere", OPENAI_BASE_URL=None, CORP="corp-key", TEAM="blue")
    assert key_used(rig, "codex") == "corp-key"
    request = rig.model.requests[0]
    assert (request.path, request.model, request.headers["x-team"]) == ("/corp/responses", "corp-model", "blue")


@both_agents
def test_a_login_in_the_macos_keychain_is_used(rig, agent):
    items = f"*'Claude Code-credentials'*) echo '{claude_login()}';; *'Codex Auth -a cli|'*) echo '{codex_login()}';;"
    rig.program("security", f'case "$*" in {items} *) exit 44;; esac')
    assert key_used(rig, agent) == {"claude_code": "access-token", "codex": jwt(exp=LATER)}[agent]


@needs_codex
def test_an_expired_codex_login_is_renewed_in_place(rig):
    rig.write({".codex/auth.json": codex_login(1), ".codex/config.toml": f'openai_base_url = "{rig.model.url}"'})
    with service(200, {"access_token": jwt(exp=LATER), "refresh_token": "NEXT REFRESH"}) as (url, seen):
        rig.set(CODEX_REFRESH_TOKEN_URL_OVERRIDE=url)
        assert key_used(rig, "codex") == jwt(exp=LATER)
    assert len(seen) == 1
    assert "NEXT REFRESH" in (rig.home / ".codex/auth.json").read_text()
    assert_no_refresh_token_in(rig.sandbox.home)


@needs_claude
def test_an_expired_claude_code_login_is_renewed_in_place(rig):
    rig.write({".claude/.credentials.json": claude_login(1)})
    certificate = "-x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    names = "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"
    subprocess.run(["openssl", "req", *certificate.split(), names], cwd=rig.home, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(rig.home / "cert.pem", rig.home / "key.pem")
    renewed = {"access_token": "next-access", "refresh_token": "NEXT REFRESH", "expires_in": 28800}
    with service(200, renewed | {"scope": "user:inference user:profile"}, tls) as (url, seen):
        rig.set(HTTPS_PROXY=url, NODE_EXTRA_CA_CERTS=str(rig.home / "cert.pem"))
        assert key_used(rig, "claude_code") == "next-access"
    assert sum("REFRESH" in request for request in seen) == 1
    assert "NEXT REFRESH" in (rig.home / ".claude/.credentials.json").read_text()
    assert_no_refresh_token_in(rig.sandbox.home)


@both_agents
def test_a_login_that_cannot_be_renewed_stops_the_run_and_is_left_alone(rig, agent):
    files = {".claude/.credentials.json": claude_login(1), ".codex/auth.json": codex_login(1)}
    rig.write(files)
    with pytest.raises(SkilledError, match=r"has expired and could not be renewed\. Run `.* login`"):
        rig.engine(agent).check(rig.open())
    assert {name: (rig.home / name).read_text() for name in files} == files


@both_agents
def test_another_provider_gets_its_own_key_and_no_other(rig, agent):
    rig.write({".claude/.credentials.json": claude_login(), ".codex/auth.json": codex_login()})
    rig.set(ACME_BASE_URL=f"{rig.model.url}/acme", ANTHROPIC_AUTH_TOKEN="not-for-acme", OPENAI_API_KEY="not-for-acme")
    model = {"provider": "acme", "name": "m"}
    with pytest.raises(SkilledError, match="set ACME_API_KEY"):
        rig.engine(agent, model=model).check(rig.open())
    rig.set(ACME_API_KEY="acme-key")
    assert key_used(rig, agent, model=model) == "acme-key"
    assert rig.model.requests[0].path.startswith("/acme/")
    assert "not-for-acme" not in str(rig.model.requests[0].headers)


@needs_claude
def test_a_key_with_its_address_is_not_redirected_by_the_users_settings(rig):
    rig.write({".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_AUTH_TOKEN": "other"}}'})
    rig.set(ANTHROPIC_API_KEY="given-key")
    assert key_used(rig, "claude_code") == "given-key"
    assert "authorization" not in rig.model.requests[0].headers


@needs_claude
def test_foundry_is_reached_with_the_token_of_az(rig):
    rig.program("az", "echo azure-token")
    rig.set(CLAUDE_CODE_USE_FOUNDRY="1", ANTHROPIC_FOUNDRY_BASE_URL=f"{rig.model.url}/foundry", ANTHROPIC_BASE_URL=None)
    assert key_used(rig, "claude_code") == "azure-token"
    assert rig.engine("claude_code").check(rig.sandbox).provider == "foundry"


@needs_claude
@pytest.mark.parametrize("profile", ["static", "sso"])
def test_bedrock_is_signed_for_with_one_profile(rig, profile):
    keys = "[static]\naws_access_key_id = AKIAWANTED\naws_secret_access_key = aws-secret\n"
    config = "[profile static]\nregion = eu-west-9\n[profile sso]\nregion = eu-west-9\nsso_account_id = 1\n"
    rig.write({".aws/credentials": keys + "[default]\naws_access_key_id = AKIAOTHER\n", ".aws/config": config})
    rig.program("aws", """echo '{"AccessKeyId": "AKIAWANTED", "SecretAccessKey": "aws-secret"}'""")
    with service(403, {"message": "denied"}) as (url, seen):
        env = {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_PROFILE": profile, "ANTHROPIC_BEDROCK_BASE_URL": url}
        rig.write({".claude/settings.json": json.dumps({"env": env})})
        assert rig.send("claude_code", ["Hi."], engine={"model": {"name": "m"}}).fault.cause == "setup"
    assert "Credential=AKIAWANTED/" in seen[0]
    assert "/eu-west-9/bedrock/" in seen[0]
    assert "aws-secret" in rig.engine("claude_code").secrets().values()


def test_vertex_gets_a_copy_of_the_default_credentials(rig):
    pem = "-----BEGIN PRIVATE KEY-----\nFIRSTLINE\nSECONDLINE\n-----END PRIVATE KEY-----\n"
    text = json.dumps({"refresh_token": "google-refresh", "private_key": pem, "quota_project_id": "public"})
    rig.write({".config/gcloud/application_default_credentials.json": text})
    rig.set(CLAUDE_CODE_USE_VERTEX="1", CLOUD_ML_REGION="global", AWS_SECRET_ACCESS_KEY="unrelated")
    account = find_account(rig.engine("claude_code").model)

    assert [file.data.decode() for file in account.files.values()] == [text]
    assert (account.env["CLOUD_ML_REGION"], "AWS_SECRET_ACCESS_KEY" in account.env) == ("global", False)
    assert {"google-refresh", "FIRSTLINE", "SECONDLINE"} <= {*account.secrets.values()}
    assert "public" not in account.secrets.values()


@both_agents
def test_a_setting_of_the_wrong_kind_is_no_traceback(rig, agent):
    rig.write({".claude/settings.json": '{"env": 3}', ".codex/config.toml": "profiles = 3"})
    with pytest.raises(SkilledError, match="unexpected kind"):
        rig.engine(agent).check(rig.open())


@both_agents
def test_a_broken_settings_file_is_named(rig, agent):
    rig.write({".claude/settings.json": "{oops", ".codex/config.toml": "oops\n"})
    with pytest.raises(SkilledError, match=r"cannot read .*(settings\.json|config\.toml).*line 1"):
        rig.engine(agent).check(rig.open())
