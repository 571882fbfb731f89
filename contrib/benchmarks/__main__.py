"""Every benchmark, one after another. Exits 1 if any misses a target.

    python contrib/benchmarks [--peers FOLDER] [--beside COMMIT] [--model MODEL.gguf]

The other tools are installed into FOLDER, and COMMIT is an earlier skilled to measure beside this one. Those on a real
model run only if one is given.
"""

import argparse
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--peers", metavar="FOLDER")
parser.add_argument("--beside", metavar="COMMIT")
parser.add_argument("--model", metavar="MODEL.gguf")
options = parser.parse_args()

peers = ["--peers", options.peers] if options.peers else []
beside = ["--beside", options.beside] if options.beside else []
benchmarks = [
    ["harness", *peers, *beside],
    ["widening", *beside],
    ["features"],
    ["growth"],
    *([name] for name in ("wide", "repository", "rendering", "view", "mcp_calls", "cli_overhead", "sandboxes")),
    *([name] for name in ("tracing", "dask_scaling", "verdicts", "reuse", "culprits", "shorter")),
    ["optimizers", *peers],
    ["shorter_agents", "claude_code"],
    ["shorter_agents", "codex"],
]
if model := options.model:
    benchmarks += [["real_model", model], ["real_model", model, "false_alarms"], ["shorter_agents", model]]


def run(name: str, *arguments: str) -> bool:
    print("\n===", name, *arguments, flush=True)
    return subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]).returncode == 0


met = [run(*benchmark) for benchmark in benchmarks]
sys.exit(not all(met))
