"""What skilled adds to a trial of the real Claude Code and Codex, on the scripted model.

    python contrib/benchmarks/cli_overhead.py [--trials N] [--repeats N] [claude_code] [codex]

Each trial loads a Skill, runs a command and answers. The bare CLI gets the same job, a fresh folder and home, and
its own confinement. Our time per trial leaves out what a run spends once. Exits 1 if we add more than 10% or
30 ms, whichever is more.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skilled_plugins.testing.scripted_model import ScriptedModel, each_conversation

STEPS = [{"skill": "bench"}, {"shell": "echo hi > out.txt"}, "Done."]
SKILL = "---\nname: bench\ndescription: A Skill to time.\n---\nWrite out.txt.\n"
CLAUDE_SETTINGS = {"sandbox": {"enabled": True, "failIfUnavailable": True}, "disableBundledSkills": True}
CODEX_SETTINGS = """model_provider="m" analytics.enabled=false skills.bundled.enabled=false allow_login_shell=false
    features.plugins=false features.apps=false features.shell_snapshot=false
    model_providers.m={{name="m",base_url="{url}/v1",env_key="OPENAI_API_KEY"}}"""
SKILL_FOLDERS = {"claude_code": ".claude/skills", "codex": ".agents/skills"}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def run(argv, folder, model):
    env = {"PATH": os.environ["PATH"], "HOME": f"{folder}/home", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    os.mkdir(env["HOME"])
    done = subprocess.run(argv, cwd=folder / "bench", env=env | model.env, input=b"Go.", capture_output=True)
    if done.returncode:
        sys.exit(f"{argv[0]} failed:\n{(done.stdout + done.stderr).decode()}")


def bare_argv(engine, model):
    if engine == "codex":
        settings = [f"--config={setting}" for setting in CODEX_SETTINGS.format(url=model.url).split()]
        return ["codex", "exec", "--json", "--skip-git-repo-check", "-s", "workspace-write", *settings, "-"]
    options = ["--output-format=stream-json", "--allowedTools=Skill,Bash", f"--settings={json.dumps(CLAUDE_SETTINGS)}"]
    return ["claude", "-p", "--verbose", *options]


def time_bare(engine, model):
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "bench"), {f"{SKILL_FOLDERS[engine]}/bench/SKILL.md": SKILL})
        run(bare_argv(engine, model), Path(folder), model)
        assert Path(folder, "bench/out.txt").exists()
    return time.perf_counter() - start


def time_ours(engine, model, trials):
    case = {"input": {"prompt": "Go."}, "expect": {"must_contain": ["Done."], "files_exist": ["out.txt"]}}
    files = {"SKILL.md": SKILL, "evals/eval.yaml": {"environment": {"type": "none"}, "engine": {"name": engine}}}
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "bench"), files | {f"evals/cases/{number}.yaml": case for number in range(trials)})
        start = time.perf_counter()
        run(["skilled", "run"], Path(folder), model)
        return time.perf_counter() - start


def measure(engine, model, trials):
    """Seconds for a bare trial, for one of ours, and for what a run spends once."""
    bare = statistics.mean(time_bare(engine, model) for _ in range(trials))
    one, many = time_ours(engine, model, 1), time_ours(engine, model, trials + 1)
    ours = (many - one) / trials
    return bare, ours, one - ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="*", default=list(SKILL_FOLDERS))
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    options, missed = parser.parse_args(), False
    with ScriptedModel(each_conversation(STEPS)) as model:
        for engine in options.engines:
            rounds = [measure(engine, model, options.trials) for _ in range(options.repeats)]
            bare, ours, once = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
            allowed = max(bare / 10, 30)
            missed |= ours - bare > allowed
            print(
                f"{engine}: bare {bare:.0f} ms, ours {ours:.0f} ms a trial "
                f"({ours - bare:+.0f} ms, {allowed:.0f} allowed), and {once:.0f} ms once a run"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
