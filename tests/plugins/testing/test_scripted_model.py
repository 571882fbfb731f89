"""The scripted model by itself. The engines' tests show that the real CLIs accept what it sends."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from skilled_plugins.testing.scripted_model import ScriptedModel, each_conversation

TEXT_AT = {
    "messages": lambda body: body["content"][0]["text"],
    "responses": lambda body: body["output"][0]["content"][0]["text"],
    "chat/completions": lambda body: body["choices"][0]["message"]["content"],
}
ASKED = [{"role": "user", "content": "Hi"}]


def post(model, path="chat/completions", messages=ASKED, **fields):
    body = {"model": "m", "input" if path == "responses" else "messages": messages, **fields}
    return httpx.post(f"{model.url}/v1/{path}", json=body, headers={"Authorization": "Bearer k"}, trust_env=False)


def text(response):
    return TEXT_AT["chat/completions"](response.json())


@pytest.mark.parametrize("path", TEXT_AT)
def test_each_protocol_is_answered_whole_and_streamed(path):
    with ScriptedModel(lambda request: f"{request.prompt} é") as model:
        whole, streamed = post(model, path), post(model, path, stream=True)
    assert TEXT_AT[path](whole.json()) == "Hi é"
    assert streamed.headers["content-type"] == "text/event-stream"
    assert json.dumps("Hi é") in streamed.text
    assert [(request.model, request.key, request.position) for request in model.requests] == [("m", "k", 0)] * 2


def test_geminis_protocol_is_answered_whole_and_streamed_and_fails_in_its_own_way():
    said = [{"role": "user", "parts": [{"text": "Hi"}]}, {"role": "model", "parts": [{"functionCall": {"name": "f"}}]}]
    said.append({"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "42"}}}]})
    with ScriptedModel([{"shell": "ls", "usage": {"reasoning": 5}}, "é", {"status": 429}]) as model:
        whole, streamed, refused, counted = (
            httpx.post(f"{model.url}/v1beta/models/m:{action}", json={"contents": said}, trust_env=False)
            for action in ("generateContent", "streamGenerateContent?alt=sse", "generateContent", "countTokens")
        )
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": "ls"}}}
    assert whole.json()["candidates"][0]["content"]["parts"] == [call]
    assert [whole.json()["usageMetadata"][f"{kind}TokenCount"] for kind in ("candidates", "thoughts")] == [15, 5]
    assert (streamed.headers["content-type"], json.dumps("é") in streamed.text) == ("text/event-stream", True)
    assert (refused.json()["error"]["status"], counted.json()) == ("RESOURCE_EXHAUSTED", {"totalTokens": 100})
    assert [(each.model, each.prompt, each.position, each.results) for each in model.requests] == [
        ("m", "Hi", 1, ["42"])
    ] * 3


def test_a_list_is_followed_in_order_and_its_last_step_repeats():
    with ScriptedModel([{"status": 429, "headers": {"retry-after": "2"}}, "a", "b"]) as model:
        refused, *rest = [post(model) for _ in range(4)]
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
    assert [text(response) for response in rest] == ["a", "b", "b"]


def test_conversations_at_once_each_follow_the_script():
    def converse(_):
        first = post(model).json()["choices"][0]["message"]
        second = post(model, messages=[*ASKED, first, {"role": "tool", "content": "42"}])
        return first["tool_calls"][0]["function"], text(second)

    script = each_conversation([{"tool": "add", "input": {"a": 1}}, "done"])
    with ScriptedModel(script) as model, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(converse, range(8))) == [({"name": "add", "arguments": '{"a": 1}'}, "done")] * 8
    assert sorted(request.results for request in model.requests) == [[]] * 8 + [["42"]] * 8


def test_a_mistyped_step_is_refused_and_a_scripts_exception_is_not_lost():
    with pytest.raises(ValueError, match="txet"):
        ScriptedModel([{"txet": "a"}])
    with pytest.raises(ZeroDivisionError), ScriptedModel(lambda _: 1 / 0) as model:
        assert post(model).status_code == 400


def command(tmp_path, steps, *arguments):
    (tmp_path / "steps.json").write_text(steps)
    argv = [sys.executable, "-m", "skilled_plugins.testing.scripted_model", "steps.json", *arguments]
    return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)


def test_the_command_runs_a_program_against_the_script(tmp_path):
    client = """if True:
        import httpx, os
        print(httpx.post(os.environ["OPENAI_BASE_URL"] + "/responses", json={"input": "Hi"}, trust_env=False).text)
        exit(3)
    """
    done = command(tmp_path, '["Ahoy"]', "--log", "log", "--", sys.executable, "-c", client)
    assert (done.returncode, TEXT_AT["responses"](json.loads(done.stdout))) == (3, "Ahoy")
    assert json.loads((tmp_path / "log").read_text()) == {"input": "Hi"}


@pytest.mark.parametrize("steps", ["", "[]", "3", '{"text": "a"}', '[{"sleep": "long"}]'])
@pytest.mark.ci
def test_the_command_names_a_bad_script(tmp_path, steps):
    done = command(tmp_path, steps, "--", "true")
    assert (done.returncode, done.stderr[:18]) == (1, "Error: steps.json:")
