"""What skilled adds to a trial of each real agent CLI, on the scripted model.

    python contrib/benchmarks/cli_overhead.py [--trials N] [--repeats N] [ENGINE]...

Each trial loads a Skill, runs a command and answers. The bare CLI gets the same job, and a fresh folder, home and
temporary folder. It confines itself if it can, and is spared what a trial is spared, such as telemetry, bundled Skills
and unpacking itself.
Our time per trial leaves out what a run spends once. Exits 1 if we add more than 10% or 30 ms, whichever is more.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from skilled_plugins.engines.copilot.settings import BUNDLED_SKILLS
from skilled_plugins.testing.scripted_model import ScriptedModel, each_conversation

STEPS = [{"skill": "bench"}, {"shell": "echo hi > out.txt"}, "Done."]
SKILL = "---\nname: bench\ndescription: A Skill to time.\n---\nWrite out.txt.\n"


@dataclass
class Bare:
    """A CLI on its own. URL stands for the scripted model, and SHARED for a folder that its runs share."""

    command: str
    variables: dict = field(default_factory=dict)
    home: dict = field(default_factory=dict)
    skills: str = ".agents/skills"
    model: dict = field(default_factory=dict)
    """The suite's way to choose the same model."""


BARE = {
    "claude_code": Bare(
        "claude -p --verbose --output-format=stream-json --allowedTools=Skill,Bash",
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        {
            ".claude/settings.json": {
                "sandbox": {"enabled": True, "failIfUnavailable": True},
                "disableBundledSkills": True,
            }
        },
        ".claude/skills",
    ),
    "codex": Bare(
        """codex exec --json --skip-git-repo-check -s workspace-write -c model_provider="m" -c analytics.enabled=false
        -c skills.bundled.enabled=false -c allow_login_shell=false -c features.plugins=false -c features.apps=false
        -c features.shell_snapshot=false -c model_providers.m={name="m",base_url="URL/v1",env_key="OPENAI_API_KEY"} -"""
    ),
    "copilot": Bare(
        """copilot --output-format=json --allow-all --no-ask-user --disable-builtin-mcps --disable-client-telemetry
        --no-remote-export""",
        {"COPILOT_AUTO_UPDATE": "false", "COPILOT_PKG_CACHE_HOME": "SHARED"},
        {".copilot/settings.json": {"disabledSkills": list(BUNDLED_SKILLS), "memory": False}},
    ),
    "gemini": Bare(
        "gemini --yolo --skip-trust --output-format=stream-json --model=gemini-2.5-pro",
        {"GEMINI_CLI_NO_RELAUNCH": "true"},
        {
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "skills": {"disabled": ["skill-creator", "antigravity-support"]},
            }
        },
        model={"name": "gemini-2.5-pro"},
    ),
    "qwen_code": Bare(
        "qwen --yolo --output-format=stream-json --auth-type=openai --model=qwen3.7-max",
        {"QWEN_CODE_NO_RELAUNCH": "true", "QWEN_CODE_MODELS_DEV_REFRESH": "off"},
        {
            ".qwen/settings.json": {
                "privacy": {"usageStatisticsEnabled": False},
                "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
                "skills": {"disabledLevels": ["bundled"]},
            }
        },
    ),
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def run(argv, folder, variables):
    env = {"PATH": os.environ["PATH"], "HOME": f"{folder}/home", "TMPDIR": f"{folder}/tmp", **variables}
    for name in ("HOME", "TMPDIR"):
        os.makedirs(env[name], exist_ok=True)
    done = subprocess.run(argv, cwd=folder / "bench", env=env, input=b"Go.", capture_output=True)
    if done.returncode:
        sys.exit(f"{argv[0]} failed:\n{(done.stdout + done.stderr).decode()}")


def time_bare(engine, model, shared):
    bare, start = BARE[engine], time.perf_counter()
    variables = {
        name: value.replace("URL", model.url).replace("SHARED", shared) for name, value in bare.variables.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "bench"), {f"{bare.skills}/bench/SKILL.md": SKILL})
        write(Path(folder, "home"), bare.home)
        run(bare.command.replace("URL", model.url).split(), Path(folder), model.env | variables)
        assert Path(folder, "bench/out.txt").exists()
    return time.perf_counter() - start


def time_ours(engine, model, trials):
    case = {"input": {"prompt": "Go."}, "expect": {"must_contain": ["Done."], "files_exist": ["out.txt"]}}
    suite = {"environment": {"type": "none"}, "engine": {"name": engine, "model": BARE[engine].model}}
    files = {"SKILL.md": SKILL, "evals/eval.yaml": suite}
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "bench"), files | {f"evals/cases/{number}.yaml": case for number in range(trials)})
        start = time.perf_counter()
        run(["skilled", "run", "--parallelism=1"], Path(folder), model.env)
        return time.perf_counter() - start


def measure(engine, model, trials, shared):
    """Seconds for a bare trial, for one of ours, and for what a run spends once."""
    bare = statistics.mean(time_bare(engine, model, shared) for _ in range(trials))
    one, many = time_ours(engine, model, 1), time_ours(engine, model, trials + 1)
    ours = (many - one) / trials
    return bare, ours, one - ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="*", default=list(BARE))
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    options, missed = parser.parse_args(), False
    with ScriptedModel(each_conversation(STEPS)) as model, tempfile.TemporaryDirectory() as shared:
        for engine in options.engines:
            time_bare(engine, model, shared)  # It may unpack itself.
            rounds = [measure(engine, model, options.trials, shared) for _ in range(options.repeats)]
            bare, ours, once = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
            allowed = max(bare / 10, 30)
            missed |= ours - bare > allowed
            print(
                f"{engine}: bare {bare:.0f} ms, ours {ours:.0f} ms a trial "
                f"({ours - bare:+.0f} ms, {allowed:.0f} allowed), and {once:.0f} ms once a run",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
