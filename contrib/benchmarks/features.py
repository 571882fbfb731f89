"""Each feature through the command, the Python API, the MCP server and the review app, in each sandbox.

    python contrib/benchmarks/features.py [--size SIZE]... [--sandbox NAME]... [--image IMAGE] [FEATURE]...

The workload is that of project_workload.py. Each time is one call, from the same two stored runs. The API has been
imported and the servers have started. A feature that opens no sandbox is timed only with the first one named.
Exits 1 if another interface takes over 1.25 times as long as the command, and over half a second more.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import httpx
from mcp import Client, StdioServerParameters
from measuring import SKILLED, Targets
from project_workload import ProjectWorkload

from skilled import api
from skilled_plugins.authoring import checking, optimizing

SIZES = {"small": {"cases": 8, "fixture_files": 20}, "large": {"cases": 80, "fixture_files": 400}}
SKILL, OUTPUT = "migrations", "migrations-workspace"
FIRST, SECOND = f"{OUTPUT}/iteration-1", f"{OUTPUT}/iteration-2"


@dataclass
class Feature:
    """One job in the terms of each interface that has it."""

    command: str
    python: Callable[[], object] | None = None
    mcp: tuple[str, dict] | None = None
    page: str | None = None
    edit: dict[str, str] = field(default_factory=dict)
    opens_sandboxes: bool = False


def run(options: str, edit: dict[str, str] | None = None, **request: object) -> Feature:
    request = {"path": SKILL, **request}
    return Feature(
        f"run {SKILL} {options}",
        lambda: api.run(api.Request(**request)),
        ("run", request | {"dryRun": False}),
        edit=edit or {},
        opens_sandboxes=True,
    )


def render_html() -> None:
    api.render_into(Path(SECOND), api.read_results(SECOND), api.load_renderers(["html"]))


FEATURES = {
    "validate": Feature(f"validate {SKILL}", lambda: api.validate_suite(SKILL), ("validate", {"path": SKILL})),
    "dry-run": Feature(
        f"run {SKILL} --dry-run", lambda: api.prepare(api.Request(path=SKILL)).preview(), ("run", {"path": SKILL})
    ),
    "check": Feature(f"check {SKILL}", lambda: checking.check(SKILL), ("check", {"path": SKILL}), opens_sandboxes=True),
    "run": run(""),
    "baseline": run("--baseline", baseline=True),
    "against": run("--against HEAD", {"ending": "Be brief.\n"}, against="HEAD"),
    "bisect": run(
        "--against HEAD --bisect", {"ending": "Be brief.\n", "without": "users"}, against="HEAD", bisect=True
    ),
    "regrade": Feature(
        f"regrade {SECOND}",
        lambda: api.run(api.Request(regrade=SECOND)),
        ("run", {"regrade": SECOND, "dryRun": False}),
        opens_sandboxes=True,
    ),
    "optimize": Feature(
        f"optimize {SKILL} --goal shorter --max-trials 400",
        lambda: optimizing.optimize(api.Request(path=SKILL, max_trials=400), "shorter"),
        ("optimize", {"path": SKILL, "goal": "shorter", "maxTrials": 400, "idempotencyKey": "timed"}),
        opens_sandboxes=True,
    ),
    "compare": Feature(
        f"compare {FIRST} {SECOND}",
        lambda: api.compare(api.read_results(FIRST), api.read_results(SECOND)),
        ("compare", {"before": FIRST, "after": SECOND}),
        f"compare?before={FIRST}&after={SECOND}",
    ),
    "report": Feature(f"report {SECOND} --format html", render_html, page=f"run?name={SECOND}"),
    "history": Feature(f"history {SKILL}", page=f"skill?name={SKILL}"),
    "labels": Feature(f"label --in {SKILL}", mcp=("labels", {"path": SKILL})),
}


def command(line: str) -> None:
    done = subprocess.run([SKILLED, *line.split()], capture_output=True, text=True)
    if done.returncode not in (0, 1) or "error:" in done.stderr:
        sys.exit(f"skilled {line} failed:\n{done.stdout}{done.stderr}")


async def call_tool(client: Client, tool: str, arguments: dict) -> None:
    result = await client.call_tool(f"skilled_{tool}", arguments)
    while not result.is_error and result.structured_content.get("state") == "running":
        await anyio.sleep(0.1)
        result = await client.call_tool("skilled_status", {"runId": result.structured_content["runId"]})
    if result.is_error or result.structured_content.get("state") == "failed":
        sys.exit(f"skilled_{tool} failed: {json.dumps(result.structured_content)}")


def forget_later_runs() -> None:
    for folder in (*Path(OUTPUT).iterdir(), *Path().glob(".skilled/runs/*")):
        if folder.is_dir() and str(folder) not in (FIRST, SECOND):
            shutil.rmtree(folder)


def new_trials() -> int:
    journals = (file for file in Path().rglob("_store/trials.jsonl") if not str(file).startswith((FIRST, SECOND)))
    return sum("row" in json.loads(line) for file in journals for line in file.read_bytes().splitlines())


async def time_feature(feature: Feature, client: Client, address: str) -> dict[str, tuple[float, int]]:
    """The seconds, and the number of trials that were stored, by interface."""
    calls: dict[str, Callable[[], Awaitable[None] | object] | None] = {
        "command": lambda: command(feature.command),
        "API": feature.python,
        "MCP": feature.mcp and (lambda: call_tool(client, *feature.mcp)),
        "app": feature.page and (lambda: httpx.get(address + feature.page, timeout=60).raise_for_status()),
    }
    found = {}
    for interface, call in calls.items():
        if call:
            forget_later_runs()
            began = time.perf_counter()
            if isinstance(pending := call(), Awaitable):
                await pending
            found[interface] = time.perf_counter() - began, new_trials()
    return found


async def measure(workload: ProjectWorkload, names: list[str], targets: Targets) -> None:
    os.chdir(workload.folder)
    command(f"run {SKILL} --iteration 2")
    server = StdioServerParameters(
        command=SKILLED, args=["mcp", "--workspace", str(workload.folder), "--allow-execution"], env=dict(os.environ)
    )
    with subprocess.Popen([SKILLED, "view", SKILL, "--no-browser"], stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().strip()
            async with Client(server) as client:
                for name in names:
                    workload.edit(**FEATURES[name].edit)
                    show(name, await time_feature(FEATURES[name], client, address), targets)
        finally:
            app.terminate()


def show(name: str, found: dict[str, tuple[float, int]], targets: Targets) -> None:
    seconds, trials = found["command"]
    # A search may take more trials one time than another, so it is compared trial for trial.
    scaled = {
        key: spent * trials / count if trials else spent for key, (spent, count) in found.items() if key != "command"
    }
    each = f"{trials:4} trials {1000 * seconds / trials:5.0f} ms each" if trials else ""
    ratios = "".join(f"  {interface} {spent / seconds:.2f}x" for interface, spent in scaled.items())
    print(f"  {name:9}{seconds:7.2f} s {each:26}{ratios}", flush=True)
    for interface, spent in scaled.items():
        if spent > max(1.25 * seconds, seconds + 0.5):
            targets.at_most(f"{name} by {interface}, times the command", spent / seconds, 1.25)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs="*", default=list(FEATURES), metavar="FEATURE")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--sandbox", action="append")
    parser.add_argument("--image", default="skilled-test:base")
    options, targets = parser.parse_args(), Targets()
    sandboxes = options.sandbox or ["bubblewrap", "none", "docker"]
    for size in options.size or SIZES:
        for sandbox in sandboxes:
            print(
                f"{size} ({SIZES[size]['cases']} cases, a fixture of {SIZES[size]['fixture_files']} files), {sandbox}"
            )
            environment = {"type": sandbox} | ({"image": options.image} if sandbox == "docker" else {})
            names = [name for name in options.features if sandbox == sandboxes[0] or FEATURES[name].opens_sandboxes]
            names = [name for name in names if (name, sandbox) != ("baseline", "none")]  # That is refused.
            with tempfile.TemporaryDirectory() as folder:
                workload = ProjectWorkload(Path(folder).resolve(), **SIZES[size], environment=environment)
                anyio.run(measure, workload, names, targets)
                os.chdir("/")
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
