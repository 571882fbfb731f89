"""What isolation costs: whole `skilled run` commands beside their floors, timed in turn.

    python contrib/benchmarks/sandboxes.py [--image IMAGE] [--repeats N] [docker] [bubblewrap]

IMAGE needs only a shell. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SKILL_FILES, STEP_SECONDS = 20, 2
DOCKER_CASES, PARALLELISM = 16, 4
BUBBLEWRAP_CASES, BUBBLEWRAP_TARGET_MS = 100, 30
AGENT = {"response_format": "text", "local": {"command": "sh", "args": ["-c", "echo done | tee answer"]}}


def write_suite(root, environment, cases, parallelism):
    files = {f"references/{number}.md": "Some advice.\n" * 200 for number in range(SKILL_FILES - 1)}
    files["SKILL.md"] = "---\nname: bench\ndescription: A Skill to time.\n---\n"
    files["evals/eval.yaml"] = {
        "schema_version": "v1alpha1",
        "environment": environment,
        "engine": {"name": "custom", "custom": {"transport": "local", **AGENT}},
        "cases": {"parallelism": parallelism},
    }
    case = {"input": {"prompt": "Go."}, "expect": {"must_contain": ["done"], "files_exist": ["answer"]}}
    files |= {f"evals/cases/{number}.yaml": case for number in range(cases)}
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*argv):
    if (done := subprocess.run(argv, capture_output=True, text=True)).returncode:
        sys.exit(f"{argv[0]} failed:\n{done.stdout}{done.stderr}")


def time_suite(environment, cases, parallelism):
    with tempfile.TemporaryDirectory() as folder:
        write_suite(root := Path(folder, "bench"), environment, cases, parallelism)
        return timed(lambda: run("skilled", "run", root))


def time_bare_containers(image):
    with ThreadPoolExecutor(PARALLELISM) as pool:
        return timed(lambda: list(pool.map(lambda _: run("docker", "run", "--rm", image, "true"), range(DOCKER_CASES))))


def medians(measure, repeats):
    return [statistics.median(column) for column in zip(*(measure() for _ in range(repeats)), strict=True)]


def docker(options):
    def measure():
        step = f"sleep {STEP_SECONDS} # {os.urandom(8).hex()}"
        environment = {"type": "docker", "image": options.image, "setup_steps": [{"run": step}]}
        first, again = (time_suite(environment, DOCKER_CASES, PARALLELISM) for _ in range(2))
        return time_bare_containers(options.image), first, again

    bare, first, again = medians(measure, options.repeats)
    target = 2 * bare + STEP_SECONDS
    print(f"docker: {DOCKER_CASES} cases, {PARALLELISM} at a time, with a set-up step of {STEP_SECONDS} s")
    print(f"  bare docker run --rm  {bare:6.2f} s")
    print(f"  first run             {first:6.2f} s  {first / target:.2f} of the target, {target:.2f} s")
    print(f"  with the step cached  {again:6.2f} s  {again / bare:.2f} of bare")
    return first <= target


def bubblewrap(options):
    def measure():
        return [time_suite({"type": kind}, BUBBLEWRAP_CASES, 1) for kind in ("none", "bubblewrap")]

    plain, isolated = (1000 * seconds / BUBBLEWRAP_CASES for seconds in medians(measure, options.repeats))
    print(f"bubblewrap: {BUBBLEWRAP_CASES} cases, one at a time")
    print(f"  none        {plain:6.1f} ms a trial")
    print(f"  bubblewrap  {isolated:6.1f} ms a trial  adds {isolated - plain:.1f}, target {BUBBLEWRAP_TARGET_MS}")
    return isolated - plain <= BUBBLEWRAP_TARGET_MS


def main():
    benchmarks = {"docker": docker, "bubblewrap": bubblewrap}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sandboxes", nargs="*", metavar="SANDBOX")
    parser.add_argument("--image", default="skilled-test:base")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.sandboxes) - set(benchmarks):
        parser.error(f"no benchmark for {', '.join(unknown)}")
    met = [benchmarks[name](options) for name in options.sandboxes or benchmarks]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
