"""Every benchmark, one after another: `python contrib/benchmarks [--peers FOLDER]`. Exits 1 if any misses a target."""

import subprocess
import sys
from pathlib import Path

OTHERS = (
    "wide",
    "repository",
    "rendering",
    "view",
    "mcp_calls",
    "cli_overhead",
    "sandboxes",
    "dask_scaling",
    "verdicts",
)


def run(name: str, *arguments: str) -> bool:
    print(f"\n=== {name}", flush=True)
    return subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]).returncode == 0


sys.exit(not all([run("harness", *sys.argv[1:]), *map(run, OTHERS)]))
