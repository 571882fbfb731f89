"""What `parallelism: auto` gains for a suite in Docker that sets no parallelism.

    python contrib/benchmarks/widening.py [--beside COMMIT] [--image IMAGE] [--repeats N]

COMMIT is the release, 58af126. Without it, `--parallelism 1` stands in, which was its default.
IMAGE needs only a shell. Exits 1 if a target is missed, or if a case does not pass.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measuring import SKILLED, Job, Targets, in_turn, install_skilled, show

CASES, SECONDS, TARGET = 24, 2, 3
WAITING = f"sleep {SECONDS}; echo done"


def write_suite(root, image):
    agent = {"transport": "local", "response_format": "text", "local": {"command": "sh", "args": ["-c", WAITING]}}
    names = [f"evals/cases/case-{number}.yaml" for number in range(CASES)]
    files = dict.fromkeys(names, json.dumps({"input": {"prompt": "Go."}, "expect": {"must_contain": ["done"]}}))
    files["SKILL.md"] = "---\nname: bench\ndescription: A Skill to time.\n---\n"
    files["evals/eval.yaml"] = json.dumps(
        {
            "schema_version": "v1alpha1",
            "environment": {"type": "docker", "image": image},
            "engine": {"name": "custom", "custom": agent},
        }
    )
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", metavar="COMMIT")
    parser.add_argument("--image", default="skilled-test:base")
    parser.add_argument("--repeats", type=int, default=1)
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        write_suite(root := Path(folder, "bench"), options.image)
        earlier = options.beside and install_skilled(Path(folder, "earlier"), options.beside)
        before = [earlier, "run"] if earlier else [SKILLED, "run", "--parallelism", 1]
        jobs = {
            options.beside or "--parallelism 1": Job([*before, "--output-dir", "../before"], root),
            "by default": Job([SKILLED, "run"], root),
        }
        costs = in_turn(jobs, options.repeats)
    show(f"{CASES} cases of {SECONDS} s in Docker, with no parallelism set", costs)
    slow, fast = costs.values()
    targets.at_least("times as fast", slow.wall / fast.wall, TARGET)
    sys.exit(targets.missed > 0)


if __name__ == "__main__":
    main()
