import json
import subprocess

import pytest
import yaml

from skilled.api import SkilledError
from skilled_plugins.authoring.import_tests import import_tests
from skilled_plugins.authoring.importing.sessions.credentials import Scrubber
from support.agents import SKILL_FOLDERS, ScriptedModel, both_agents, delegates, each_conversation
from support.machine import without_slow_agents
from support.project import SKILL_MD

KEY = "sk-ant-api03-" + "x7Qp2Zr9" * 4
PASSWORD = "tr0ub4dor-horse"
CODEX_CONFIG = """
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{}"
env_key = "OPENAI_API_KEY"
"""


def written(project):
    """The text of each file that an import added, less the id in its path."""
    files = (path for folder in ("cases", "fixtures") for path in (project.root / "evals" / folder).rglob("*"))
    names = {path: path.relative_to(project.root / "evals").parts for path in files if path.is_file()}
    return {
        "/".join(parts[2:]) or ("trigger" if "-trigger" in path.name else "case") + ".todo" * (".todo" in path.name): (
            path.read_bytes().decode()
        )
        for path, parts in names.items()
    }


@both_agents
def test_a_real_session_becomes_a_case_that_runs(project, agent):
    work = project.base / "work"
    files = {
        f"{SKILL_FOLDERS[agent]}/greeter/SKILL.md": SKILL_MD,
        "CLAUDE.md": "INJECTED",
        "AGENTS.md": "INJECTED",
        ".env": f"DB_PASSWORD={PASSWORD}\n",
        "names.txt": "Ann\nBob\n",
        "in/settings.ini": f"colour = red\r\napi_key = {KEY}\r\n",
        "delegated.txt": "For the subagent.\n",
        "unread.txt": "Private.\n",
    }
    for name, text in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(text.encode())
    call = "/greeter Cy" if agent == "claude_code" else "$greeter Cy"
    commands = ["cat names.txt", "cat .env", "head in/settings.ini", "echo Hi > out.md; sed -i s/Bob/Al/ names.txt"]
    # A subagent that is done before Codex starts to wait is waited for until a time-out.
    subagent = iter([{"shell": "cat delegated.txt"}, {"text": "Read it.", "sleep": 0.5}])
    own = iter([{"skill": "greeter"}, *({"shell": command} for command in (*commands, "cat out.md")), "Greeted."])
    delegate = delegates(agent, lambda _: next(subagent), "go on")
    turns = {
        f"Greet {work}/names.txt in out.md. Log in with {PASSWORD}": (
            lambda request: next(own) if getattr(step := delegate(request), "text", "") == "go on" else step
        ),
        call: ["Hello, Cy."],
    }
    with ScriptedModel([""]) as model:
        (project.home / ".codex").mkdir()
        (project.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(model.env["OPENAI_BASE_URL"]))
        env = project.env | model.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        for number, (message, script) in enumerate(turns.items()):
            model.follow(script)
            if agent == "claude_code":
                command = ["claude", "-p", message, *["--continue"] * bool(number), "--allowedTools", "Bash,Skill"]
            else:
                again = ["resume", "--last"] * bool(number)
                command = ["codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", *again, message]
            subprocess.run(command, cwd=work, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        pattern = ".claude/projects/*/*.jsonl" if agent == "claude_code" else ".codex/sessions/*/*/*/*.jsonl"
        session = min(project.home.glob(pattern))

        result = without_slow_agents(project).skilled("import", session, "--sandbox", "none", expect=0)
        found = written(project)
        case, trigger = (yaml.safe_load(found.pop(name)) for name in ("case", "trigger"))
        first = "Greet names.txt in out.md. Log in with [redacted]"
        assert [turn["content"] for turn in case["input"]["turns"]] == [first, call]
        assert (case["expect"], trigger["input"]) == ({"files_exist": ["out.md"]}, {"prompt": first})
        assert found == {
            "names.txt": "Ann\nBob\n",
            "in/settings.ini": "colour = red\r\napi_key = [redacted]\r\n",
            "delegated.txt": files["delegated.txt"],
        }
        assert "may hold credentials: .env" in result.out and "the instructions in" in result.out
        everything = str(written(project)) + result.text
        assert not any(text in everything for text in (KEY, PASSWORD, "INJECTED"))
        assert "nothing was written" in project.skilled("import", session, expect=1).err

        model.follow(each_conversation([{"skill": "greeter"}, "Hello."]))
        project.run("--include-case-name", "*-trigger", env=model.env, expect=0)


def said(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def replied(text="Done."):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def used(name, given, details=None):
    call = {
        "type": "assistant",
        "message": {"content": [{"type": "tool_use", "id": "t", "name": name, "input": given}]},
    }
    return [call, said([{"type": "tool_result", "tool_use_id": "t"}], toolUseResult=details)]


def read(name, text=None):
    whole = {"file": {"content": text, "startLine": 1, "numLines": 1, "totalLines": 1}}
    return used("Read", {"file_path": f"/elsewhere/{name}"}, whole)


def imported(project, rows, turns=None, tail=""):
    """Import rows as Claude Code chains them. Returns what was written, and what was said of it."""
    chained = (
        {"uuid": str(n), "parentUuid": str(n - 1) if n else None, "cwd": "/elsewhere", "timestamp": f"{n:03}", **row}
        for n, row in enumerate(rows)
    )
    (session := project.base / "s.jsonl").write_text("\n".join([*map(json.dumps, chained), tail]))
    project.suite({"name": "claude_code"})
    summary = import_tests(session, project.root, False, None, None, None, turns)[1]
    return written(project), "\n".join(summary)


def turns_in(text):
    return [turn["content"] for turn in yaml.safe_load(text)["input"]["turns"]]


def test_only_what_the_person_typed_and_kept_is_a_turn(project):
    editor = {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "Queued"}
    rows = [
        said([editor, {"type": "text", "text": "What is a <system-reminder>? {{x}} \ud83d"}]),
        replied(),
        said("Undone"),
        replied(),
        said("Instead\n<system-reminder>\nAdded\n</system-reminder>", parentUuid="1"),
        {"type": "attachment", "attachment": queued},
        said("[Request interrupted by user]"),
        said("<command-name>/model</command-name>\n<command-args>x</command-args>"),
        said("<local-command-stdout>Set</local-command-stdout>"),
        said("<bash-input>ls</bash-input>"),
        said("Finished", origin={"kind": "task-notification"}),
        {"subtype": "compact_boundary", "parentUuid": None, "logicalParentUuid": "10"},
        said("Summary", isCompactSummary=True),
        said("Last"),
        replied(),
    ]
    found, summary = imported(project, rows, tail='{"type": "us')
    assert turns_in(found["case"]) == ["What is a <system-reminder>? {{x}} \ufffd", "Instead", "Queued", "Last"]
    for lost in ("editor", "went back on", "interrupted", "/model", "ran yourself", "compacting", "line 16"):
        assert lost in summary


@pytest.mark.parametrize(
    ("rows", "to_do"),
    [
        (read("big.pdf"), "as they were before the session: big.pdf"),
        ([*used("Bash", {"command": "make"}), *read("answer.txt", "42")], "any that it made itself: answer.txt"),
        (used("Bash", {"command": "python -c \"open('q3.xlsx')\""}), "give them to the agent: q3.xlsx"),
        (used("mcp__shop__refund", {}), "the MCP server shop"),
        ([said([{"type": "image"}])], "a picture"),
        ([said("<command-name>/tidy</command-name>"), replied()], "calls tidy"),
    ],
)
def test_a_case_that_may_not_be_the_same_task_does_not_run_until_it_is_finished(project, rows, to_do):
    found, summary = imported(project, [said("Sum q3.xlsx"), *rows])
    assert to_do in summary and to_do in found["case.todo"]


def test_nothing_is_written_outside_the_fixture_and_later_turns_can_be_left(project):
    rows = [said("One"), *read("a.txt", "a"), *read("../../x.txt", "x"), said("Two"), *read("big.pdf")]
    found, summary = imported(project, rows, turns=1)
    assert sorted(found) == ["a.txt", "case"] and "outside the session's folder: /x.txt" in summary


def test_a_plain_word_is_a_password_in_settings_and_a_variable_in_code(project):
    found, _ = imported(project, [said("Go"), *read("a.yml", "password: swordfish"), *read("a.js", "password: hashed")])
    assert (found["a.yml"], found["a.js"]) == ("password: [redacted]", "password: hashed")


def test_an_earlier_codex_session(project):
    def event(kind, **more):
        return {"type": "event_msg", "payload": {"type": kind, **more}}

    patch = {"type": "custom_tool_call", "name": "apply_patch", "input": "*** Add File: out.md\n+x"}
    rows = [
        {"type": "session_meta", "payload": {"cwd": "/elsewhere"}},
        event("user_message", message="# Context from my IDE setup:\na.py\n## My request for Codex:\nWrite out.md"),
        {"type": "response_item", "payload": patch},
        event("user_message", message="Undone"),
        event("thread_rolled_back", num_turns=1),
        event("user_message", message="Thanks"),
    ]
    case = imported(project, rows)[0]["case"]
    assert turns_in(case) == ["Write out.md", "Thanks"] and yaml.safe_load(case)["expect"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"prompt": "a row of data"}], "is not a session file"),
        ([said("A task", isSidechain=True)], "is a subagent's part"),
        ([said("Added", isMeta=True)], "has no message"),
        ([said("Again")] * 51, "--turns"),
    ],
)
def test_what_is_no_session_is_refused(project, rows, message):
    with pytest.raises(SkilledError, match=message):
        imported(project, rows)
    assert not written(project)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Use {}.", KEY),
        ("Use {}.", "hf_" + "a1B2c3D4" * 4),
        ("It is {} now", "9f86d081884c7d659a2feaa0c55ad015"),
        ("It is {} now", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYq8ZpLmN3KEY"),
        ("my password is {}.", "hunter2"),
        ("password: {}", "swordfish"),
        ("export DB_PASSWORD={}", "swordfish"),
        ('{{"auth": {{"apiKey": "{}"}}}} and more', "abc 123"),
        ("postgres://ann:{}@db/shop", "s3cr3tpw"),
        ("curl -H 'Authorization: Bearer {}'", "abcd1234efgh5678"),
        ("curl -u ann:{} x", "letmein"),
        ("mysql -u root -p{} shop", "letmein"),
        ("<db><password>{}</password></db>", "s3cr3tpw"),
        ('<add key="ApiKey" value="{}"/>', "f00ba77aa31"),
        ("- name: DB_PASSWORD\n  value: {}\n", "s3cr3tpw"),
        ('[{{"name": "DB_PASSWORD", "value": "{}"}}]', "s3cr3tpw"),
        ("password: |\n  {}\nother: 1", "s3cr3tpw"),
        ("user,password\nann,{}\n", "s3cr3tpw"),
        ("tool --token {} go", "letmein"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow+A/b" * 4 + "\nAbCd=="),
    ],
)
def test_a_typed_credential_is_removed(monkeypatch, text, secret):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # It holds the text, and the host's credentials are known.
    whole = text.format(secret)
    assert Scrubber([whole], [])(whole, has_bare_values=True) == text.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "The token is expired, so reset the password and say which secret it was.",
        "token = get_token(user)\npassword: str\nself.api_key = api_key\nmax_tokens = 100000\nkey = row.name",
        "<key>CFBundleName</key>\n<token>${TOKEN_1}</token>\n- name: PORT\n  value: 80808080\nmkdir -p build",
        "key,total\nSHOP-1234,7\n",
        "API_KEY=${API_KEY}\nsecret = os.environ['SECRET']",
        "Revert 58af1264c7d659a2feaa0c55ad015a3bf4f1b2b0 in src/components/v2/OrderSummaryTable.tsx",
        "See https://example.com/docs/2024/getting-started and quarterly-report-2024-final-draft",
    ],
)
def test_ordinary_text_and_code_stay(monkeypatch, text):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    assert Scrubber([text], [])(text) == text
