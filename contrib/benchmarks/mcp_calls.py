"""Times each MCP tool through the SDK's client over stdio, beside the command that does the same work.

python contrib/benchmarks/mcp_calls.py [CASES...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

SKILLED = str(Path(sys.executable).with_name("skilled"))
SUITE = """\
environment: {type: none}
engine: {name: echo, custom: {response_format: text, local: {command: echo, args: ["${prompt}"]}}}
cases: {parallelism: 4}
"""


def write_skill(root: Path, cases: int) -> None:
    (root / "evals/cases").mkdir(parents=True)
    (root / "SKILL.md").write_text(f"---\nname: {root.name}\ndescription: Repeats.\n---\nRepeat.\n")
    (root / "evals/eval.yaml").write_text(SUITE)
    for number in range(cases):
        case = f"input: {{prompt: Say {number}}}\nexpect: {{must_contain: ['{number % 20}']}}\n"
        (root / f"evals/cases/case-{number}.yaml").write_text(case)


def command_seconds(folder: str, *arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([SKILLED, *arguments], cwd=folder, capture_output=True)
    return time.perf_counter() - began


async def measure(folder: str) -> None:
    async def timed(tool: str, command: str = "", **arguments: object) -> dict:
        began = time.perf_counter()
        result = await client.call_tool(f"skilled_{tool}", arguments)
        seconds, reply = time.perf_counter() - began, result.structured_content
        ratio = f"{seconds / command_seconds(folder, *command.split()):5.2f} x the command" if command else ""
        name = f"{tool} (dry)" if "dryRun" in reply else tool
        print(
            f"  {name:15} {seconds * 1000:8.1f} ms {len(result.content[0].text):7,} bytes  {reply.get('error', ratio)}"
        )
        return reply

    began = time.perf_counter()
    server = StdioServerParameters(command=SKILLED, args=["mcp", "--workspace", folder, "--allow-execution"])
    async with Client(server) as client:
        print(f"  {'connect':15} {(time.perf_counter() - began) * 1000:8.1f} ms")
        await timed("validate_skill", "validate --skill echo", path="echo")
        await timed("validate", "validate echo", path="echo")
        await timed("run", "run echo --dry-run", path="echo")
        run = await timed("run", "run echo", path="echo", dryRun=False)
        await timed("status", runId=run["runId"])
        await timed("results", runId=run["runId"])
        sides = run["outputDir"], "echo-workspace"
        await timed("compare", f"compare {' '.join(sides)} --format json", before=sides[0], after=sides[1])
        run = await timed("start", path="echo", idempotencyKey="timed")
        while run["state"] in ("running", "cancelling"):
            run = (await client.call_tool("skilled_cancel", {"runId": run["runId"]})).structured_content
            await anyio.sleep(0.1)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["5", "1000"]):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{size:,} cases")
            write_skill(Path(scratch, "echo"), size)
            anyio.run(measure, scratch)
