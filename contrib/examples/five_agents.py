"""Run the example Skill through five real agent CLIs, with no API key and at no cost.

The model is scripted: it loads the Skill if the CLI offers it, and applies the rules that the CLI then shows it.
Further arguments go to `skilled run`, such as `--sandbox bubblewrap --baseline`.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from skilled_plugins.testing.scripted_model import Request, ScriptedModel

EXAMPLE = Path(__file__).with_name("refund-policy")
AGENTS = ("claude_code", "codex", "copilot", "gemini", "qwen_code")
decide = runpy.run_path(str(EXAMPLE / "evals/stand_in.py"))["decide"]


def follow_the_skill(request: Request) -> dict[str, str]:
    if request.position == 0 and EXAMPLE.name in request.skills:
        return {"skill": EXAMPLE.name}
    read = request.text.replace("\\n", "\n")
    question = re.search(r"(I bought|I opened|The toaster) .*?back\?", read)
    return {"text": decide(read, question[0] if question else "")}


def main(options: list[str]) -> int:
    arguments = ["run", os.path.relpath(EXAMPLE), *(f"--engine={name}" for name in AGENTS), *options]
    print("The model is scripted, so this shows only that each agent is driven and measured.\n")
    print(f"$ skilled {shlex.join(arguments)}", flush=True)
    results = f"--output-dir={tempfile.mkdtemp(prefix='skilled-five-agents-')}"
    with ScriptedModel(follow_the_skill) as model:
        command = [sys.executable, "-m", "skilled", *arguments[:2], results, *arguments[2:]]
        return subprocess.run(command, env={**os.environ, **model.env, "GEMINI_MODEL": "gemini-2.5-pro"}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
