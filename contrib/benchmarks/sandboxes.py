"""What isolation costs: whole `skilled run` commands beside their floors, timed in turn.

    python contrib/benchmarks/sandboxes.py [--image IMAGE] [--repeats N] [docker] [bubblewrap] [network]

IMAGE needs a shell, and for `network` Perl and Python. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from skilled.plugin import Command, registry

SKILL_FILES, STEP_SECONDS = 20, 2
DOCKER_CASES, PARALLELISM = 16, 4
BUBBLEWRAP_CASES, BUBBLEWRAP_TARGET_MS = 100, 30
DOWNLOAD_MIB = 200
DOWNLOAD = """import sys, time, urllib.request
start = time.perf_counter()
urllib.request.urlretrieve(sys.argv[1], "/dev/null")
print(time.perf_counter() - start)"""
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


def time_download(environment):
    """Seconds for an agent's program to fetch DOWNLOAD_MIB from a server on this machine, through the proxy."""
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "file"), "wb") as file:
            file.truncate(DOWNLOAD_MIB * 2**20)
        handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            address = f"127.0.0.1:{server.server_port}"
            kind = registry.load("sandboxes", environment["type"])
            settings = kind(**environment, network_policy="allow_declared", allowed_egress=[address])
            with closing(settings.prepare([], print)) as provider, closing(provider.open()) as sandbox:
                done = sandbox.exec(Command(["python3", "-c", DOWNLOAD, f"http://{address}/file"], timeout=600))
            server.shutdown()
    return float(done.stdout)


def network(options):
    """A trial's time is from the difference between a long run and one of a single case. Both prove the policy."""
    for environment, cases in (
        ({"type": "bubblewrap"}, BUBBLEWRAP_CASES),
        ({"type": "docker", "image": options.image}, DOCKER_CASES),
    ):

        def measure(environment=environment, cases=cases):
            policies = ({"network_policy": policy} for policy in ("deny_all", "allow_declared"))
            times = [time_suite(environment | policy, count, 1) for policy in policies for count in (1, 1 + cases)]
            return *times, time_download(environment)

        plain_one, plain_all, one, every, download = medians(measure, options.repeats)
        plain, filtered = 1000 * (plain_all - plain_one) / cases, 1000 * (every - one) / cases
        print(f"network policy on {environment['type']}: {cases} cases, one at a time")
        print(f"  deny_all        {plain:6.1f} ms a trial")
        print(
            f"  allow_declared  {filtered:6.1f} ms a trial  adds {filtered - plain:.1f}, {filtered / plain:.2f} times"
        )
        print(f"  once a run      {1000 * (one - plain_one):6.1f} ms more")
        print(f"  a download      {DOWNLOAD_MIB / download:6.0f} MiB a second")
    return True


def main():
    benchmarks = {"docker": docker, "bubblewrap": bubblewrap, "network": network}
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
