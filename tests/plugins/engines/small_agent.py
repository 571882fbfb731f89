"""The smallest real agent, for the `custom` engine: it talks to a model, runs its tools and keeps a session."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def ask(messages):
    body = {"model": "small", "system": Path("SKILL.md").read_text().split("---")[1], "messages": messages}
    headers = {"x-api-key": os.environ["KEY"]}
    return json.load(urlopen(Request(f"{os.environ['ADDRESS']}/v1/messages", json.dumps(body).encode(), headers)))


def use(call, result):
    if call["name"] == "Skill":
        result["skills_used"].append(call["input"]["skill"])
    output = subprocess.getoutput(call["input"].get("command", "cat SKILL.md"))
    result["transcript"] += [
        {"role": "tool_call", "tool_call": {"id": call["id"], "name": call["name"], "arguments": call["input"]}},
        {"role": "tool_result", "tool_result": {"call_id": call["id"], "content": output}},
    ]
    return {"role": "user", "content": [{"type": "tool_result", "content": output}]}


def converse(messages, result):
    while True:
        reply = ask(messages)
        messages.append({"role": "assistant", "content": reply["content"]})
        for name in ("input_tokens", "output_tokens"):
            result[name] = result.get(name, 0) + reply["usage"][name]
        if reply["stop_reason"] != "tool_use":
            return {"final_message": reply["content"][0]["text"], "cost_usd": result["input_tokens"] / 1e6}
        messages.append(use(reply["content"][-1], result))


def main():
    request, memory = json.loads(Path(sys.argv[1]).read_bytes()), Path.home() / "session.json"
    messages = (json.loads(memory.read_text()) if "session_id" in request else []) + request["messages"]
    result = {"exit_code": 0, "session_id": "only", "skills_used": [], "transcript": []}
    try:
        result |= converse(messages, result)
    except HTTPError as error:
        result |= {"exit_code": 1, "error_kind": "infrastructure", "stderr": str(error)}
    memory.write_text(json.dumps(messages))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
