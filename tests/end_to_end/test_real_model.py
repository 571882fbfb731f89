"""The `chat` engine on a real model under llama.cpp, as agent and as judge. .ci/small-model installs both."""

import runpy
import shutil
from pathlib import Path

import pytest

from support.project import REPOSITORY

MODEL = "SmolLM2-135M-Instruct"
SERVER = shutil.which("llama-server")
FILE = Path(SERVER or "/bin/none").resolve().parents[1] / "models" / f"{MODEL}.gguf"
llama_server = runpy.run_path(REPOSITORY / "contrib/benchmarks/llama_server.py")["llama_server"]


@pytest.mark.skipif(not FILE.exists(), reason="llama.cpp and the small model are not installed")
def test_a_real_model_follows_the_skill_and_judges_the_answer(project):
    project.write("SKILL.md", "---\nname: greeter\ndescription: Gives the launch day.\n---\nThe launch is on Friday.\n")
    judge = {"type": "agent_judge", "criteria": ["The reply names Friday."], "context": {"profile": "minimal"}}
    project.case("day", "On which day is the launch?", expect={"must_contain": ["Friday"]}, judge=judge)
    with llama_server(FILE) as url:
        kwargs = {"temperature": 0, "max_tokens": 120, "prices": {"asked-for": {"input": 1, "output": 1}}}
        project.suite({"name": "chat", "model": {"name": "asked-for", "base_url": url}, "kwargs": kwargs})
        project.run("--baseline", "--max-cost", "1")
    helped, alone = project.rows()["day"], project.rows(configuration="without_skill")["day"]
    assert "Friday" in helped["response"]
    assert alone["response"] and "Friday" not in alone["response"]
    assert helped["observed_model"] == MODEL
    assert helped["input_tokens"] > alone["input_tokens"] > 0 < helped["cost_usd"]
    # So small a model may judge wrongly. What has to hold is that its verdict can be read.
    (verdict,) = helped["grading"]["assertion_results"]
    assert verdict["evidence"] and helped["status"] == ("PASS" if verdict["passed"] else "FAIL")
