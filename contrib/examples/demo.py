"""Run the example Skill, make a small bad edit to a copy, run that, and let `skilled compare` find the harm.

Further arguments go to both runs, such as `--engine claude_code`. With none, the trials are free, so `--against` and
`--bisect` go on to prove the harm and name its cause.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).with_name("refund-policy")
GOOD, BAD = "Unopened items at most 30 days old", "Unopened items less than 30 days old"


def skilled(folder: Path, *arguments: str) -> int:
    print(f"\n$ skilled {shlex.join(arguments)}", flush=True)
    return subprocess.run([sys.executable, "-m", "skilled", *arguments], cwd=folder).returncode


def main(options: list[str]) -> int:
    folder = Path(tempfile.mkdtemp(prefix="skilled-demo-"))
    skill_md = shutil.copytree(EXAMPLE, folder / EXAMPLE.name) / "SKILL.md"
    print(f"Working on a copy in {folder}")
    if not options:
        print("The agent is a stand-in: a small program that reads the installed Skill. No model is called.")
    if skilled(folder, "run", EXAMPLE.name, "--output-dir", "baseline", *options):
        return 1
    print(f"\nEditing SKILL.md: '{GOOD}' becomes '{BAD}'.")
    skill_md.write_text(skill_md.read_text("utf-8").replace(GOOD, BAD), "utf-8")
    skilled(folder, "run", EXAMPLE.name, "--output-dir", "candidate", *options)
    reports = [f"{side}/iteration-1/report.json" for side in ("baseline", "candidate")]
    caught = skilled(folder, "compare", *reports, "--fail-on-regression") == 1
    print("\nThe comparison exited 1: it caught the edit." if caught else "\nThe comparison missed the edit.")
    if caught and not options:
        print("One trial a side could be luck, so --against repeats trials until it can tell.")
        shutil.copytree(EXAMPLE, folder / "original")
        caught = skilled(folder, "run", EXAMPLE.name, "--against", "original", "--bisect") == 1
    return 0 if caught else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
