"""Each feature through the command, the Python API, the MCP server and the review app, in each sandbox.

    python contrib/benchmarks/features.py [--size SIZE]... [--sandbox NAME]... [--image IMAGE] [FEATURE]...

The workload is that of project_workload.py. Each time is one call, from the same two stored runs. The API has been
imported and the servers have started. They are timed only in the first sandbox, as are features that open none.

A command is interrupted once it has stored more trials than MOST_TRIALS allows, and the other interfaces are then left
out. Where the large suite has more cases than that, it has the small one's 8 and only its fixture is large.
`opensandbox` is the tests' stand-in for a server, which runs bubblewrap on this machine and needs root.

It prints two tables in Markdown, and its progress to standard error. Exits 1 if another interface takes over 1.25 times
as long as the command, and over half a second more.
"""

import argparse
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, chdir, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import anyio
import httpx
from mcp import Client, StdioServerParameters
from measuring import ROOT, SKILLED, Targets
from project_workload import ProjectWorkload

from skilled import api
from skilled_plugins.authoring import checking, optimizing

sys.path.insert(0, str(ROOT / "tests"))
from support.opensandbox_stand_in import KEY, StandIn

SIZES = {"small": {"cases": 8, "fixture_files": 20}, "large": {"cases": 80, "fixture_files": 400}}
MOST_TRIALS = {
    "bubblewrap": {"small": 400, "large": 83},
    "none": {"small": 400, "large": 83},
    "docker": {"small": 11, "large": 11},
    "opensandbox": {"small": 11, "large": 11},
}
"""11 and 83, so that a command is interrupted after a whole round of four trials."""
ISOLATED = ("bubblewrap", "docker")
"""The others refuse a baseline."""
INTERFACES = ("API", "MCP", "App")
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
LABELS = {name: f"`{name}`" for name in FEATURES} | {
    "dry-run": "`run --dry-run`",
    "baseline": "`--baseline`",
    "against": "`--against`",
    "bisect": "`--bisect`",
    "optimize": "`optimize --goal shorter`",
    "report": "`report` as HTML",
    "labels": "`label`, listing",
}


class Timing(NamedTuple):
    """How long a call took, and how many trials it stored."""

    seconds: float
    trials: int
    is_cut_short: bool = False


Timings = dict[str, Timing]
"""By interface."""


def command(line: str, most_trials: float = math.inf) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen([SKILLED, *line.split()], stdout=subprocess.DEVNULL, stderr=output)
        (waiting := threading.Thread(target=process.wait)).start()
        while waiting.is_alive() and new_trials() <= most_trials:
            waiting.join(0.1)
        timing = Timing(time.perf_counter() - began, new_trials(), waiting.is_alive())
        process.send_signal(signal.SIGINT)
        waiting.join()
        output.seek(0)
        if "error:" in (said := output.read()) or not (timing.is_cut_short or process.returncode in (0, 1)):
            sys.exit(f"skilled {line} failed:\n{said}")
    return timing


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


def new_trials(folders: Sequence[str] = (f"{OUTPUT}/*", f"{OUTPUT}/optimize-*/*")) -> int:
    """By default those of a command, which can be counted often without slowing it."""
    journals = (file for each in folders for file in Path().glob(f"{each}/_store/trials.jsonl"))
    return sum(file.read_bytes().count(b'"row":') for file in journals if not str(file).startswith((FIRST, SECOND)))


async def time_others(feature: Feature, client: Client, address: str) -> Timings:
    calls: dict[str, Callable[[], Awaitable[None] | object] | None] = {
        "API": feature.python,
        "MCP": feature.mcp and (lambda: call_tool(client, *feature.mcp)),
        "App": feature.page and (lambda: httpx.get(address + feature.page, timeout=60).raise_for_status()),
    }
    found = {}
    for interface, call in calls.items():
        if call:
            forget_later_runs()
            began = time.perf_counter()
            if isinstance(pending := call(), Awaitable):
                await pending
            found[interface] = Timing(time.perf_counter() - began, new_trials(["**"]))
    return found


@asynccontextmanager
async def servers() -> AsyncIterator[tuple[Client, str]]:
    """A client of the MCP server, and the review app's address."""
    arguments = ["mcp", "--workspace", os.getcwd(), "--allow-execution"]
    with subprocess.Popen([SKILLED, "view", SKILL, "--no-browser"], stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().strip()
            async with Client(StdioServerParameters(command=SKILLED, args=arguments, env=dict(os.environ))) as client:
                yield client, address
        finally:
            app.terminate()


async def measure(workload: ProjectWorkload, names: list[str], most_trials: int, is_first: bool) -> dict[str, Timings]:
    command(f"run {SKILL} --iteration 2")
    found = {}
    async with servers() if is_first else nullcontext() as others:
        for name in names:
            workload.edit(**(feature := FEATURES[name]).edit)
            forget_later_runs()
            timing = command(feature.command, most_trials)
            print(f"  {name:9}{timing.seconds:7.2f} s {timing.trials:4} trials", file=sys.stderr)
            found[name] = {"command": timing._replace(trials=workload.cases) if name == "check" else timing}
            if others and not timing.is_cut_short:
                found[name] |= await time_others(feature, *others)
    return found


def measure_in(sandbox: str, size: str, options: argparse.Namespace) -> dict[str, Timings]:
    is_first, most_trials = sandbox == options.sandbox[0], MOST_TRIALS[sandbox][size]
    names = [name for name in options.features if is_first or FEATURES[name].opens_sandboxes]
    names = [name for name in names if name != "baseline" or sandbox in ISOLATED]
    cases, files = SIZES[size]["cases"], SIZES[size]["fixture_files"]
    cases = cases if cases <= most_trials else SIZES["small"]["cases"]
    print(f"{size} ({cases} cases, a fixture of {files} files), {sandbox}", file=sys.stderr)
    environment = {"type": sandbox} | ({"image": options.image} if sandbox in ("docker", "opensandbox") else {})
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        if sandbox == "opensandbox":
            server = stack.enter_context(closing(StandIn()))
            os.environ.update(OPENSANDBOX_BASE_URL=server.url, OPENSANDBOX_API_KEY=KEY)
        workload = ProjectWorkload(Path(folder).resolve(), cases, files, environment)
        return anyio.run(measure, workload, names, most_trials, is_first)


def print_table(rows: list[list[str]]) -> None:
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")


def show_sandboxes(found: dict[tuple[str, str], dict[str, Timings]], names: list[str]) -> None:
    def cell(timings: Timings | None) -> str:
        if not timings:
            return "refused"
        seconds, trials, is_cut_short = timings["command"]
        return f"{1000 * seconds / trials:,.0f}" + "*" * is_cut_short

    print("\nMilliseconds a trial, or for `check` a case, with start-up. A * marks a command that was interrupted.\n")
    names = [name for name in names if FEATURES[name].opens_sandboxes]
    rows = [[LABELS[name], *(cell(column.get(name)) for column in found.values())] for name in names]
    print_table([["Feature", *(f"{size.title()}, `{sandbox}`" for size, sandbox in found)], *rows])


def ratio(timings: Timings, interface: str) -> float:
    """A search may take more trials one time than another, so it is compared trial for trial."""
    ours, theirs = timings["command"], timings[interface]
    return theirs.seconds / ours.seconds * (ours.trials / theirs.trials if theirs.trials else 1)


def show_interfaces(by_size: dict[str, dict[str, Timings]], names: list[str]) -> None:
    def seconds(name: str, timing: Timing) -> str:
        trials = f" ({timing.trials} trials)" if timing.trials and name != "check" else ""
        return f"{timing.seconds:.2f}{'*' * timing.is_cut_short}{trials}"

    print(f"\nThe command's seconds, and ratios to those: {', then '.join(by_size)}.\n")
    rows = [["Feature", *map(str.title, by_size), *INTERFACES]]
    for name in names:
        timed = [column[name] for column in by_size.values()]
        ratios = (", ".join(f"{ratio(each, way):.2f}" for each in timed if way in each) for way in INTERFACES)
        rows.append([LABELS[name], *(seconds(name, each["command"]) for each in timed), *(r or "none" for r in ratios)])
    print_table(rows)


def count_misses(by_size: dict[str, dict[str, Timings]]) -> int:
    targets = Targets()
    for size, column in by_size.items():
        for name, timings in column.items():
            for interface in timings:
                if (times := ratio(timings, interface)) > max(1.25, 1 + 0.5 / timings["command"].seconds):
                    targets.at_most(f"{size} {name} by {interface}, times the command", times, 1.25)
    return targets.missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs="*", default=list(FEATURES), metavar="FEATURE")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--sandbox", action="append", choices=MOST_TRIALS)
    parser.add_argument("--image", default="skilled-test:base")
    options = parser.parse_args()
    sizes, options.sandbox = options.size or list(SIZES), options.sandbox or list(MOST_TRIALS)
    found = {(size, sandbox): measure_in(sandbox, size, options) for size in sizes for sandbox in options.sandbox}
    show_sandboxes(found, options.features)
    show_interfaces(by_size := {size: found[size, options.sandbox[0]] for size in sizes}, options.features)
    return int(count_misses(by_size) > 0)


if __name__ == "__main__":
    sys.exit(main())
