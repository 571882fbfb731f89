"""One command gives the example Skill's table over five real agents, on the scripted model."""

import json
import re
import subprocess
import sys

import pytest

from support.agents import AGENTS
from support.examples import assert_page_shows, examples
from support.machine import needs_bwrap
from support.project import REPOSITORY

pytestmark = [needs_bwrap, *(row.needs for row in AGENTS.values())]
EXAMPLE = REPOSITORY / "contrib/examples/five_agents.py"
TOKENS = 1420
"""Those of one scripted request, however a protocol divides them."""


def run(project, *options):
    argv = [sys.executable, EXAMPLE, f"--output-dir={project.base}/out", *options]
    done = subprocess.run(argv, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, json.loads((project.base / "out/iteration-1/report.json").read_text())


def test_each_agent_loads_the_skill_and_is_measured_alike(project):
    printed, report = run(project, "--include-case-name=deny-day-31")

    (command,) = (each.text for each in examples("engines.md", "sh"))
    assert command.split()[3:] == re.search(r"\$ skilled (.*) --output-dir", printed)[1].replace("=", " ").split()[2:]
    assert_page_shows("engines.md", printed)
    assert "Every task passed on all 5 agents" in printed
    for name in AGENTS:
        assert re.search(rf"^{name} +100% +100% +[\d.]+ m?s +{2 * TOKENS:,} ", printed, re.MULTILINE), printed
        assert re.search(rf"Engine: .*\b{name} \d+\.\d+.* Model: [^|]* for {name}", printed), printed
    for row in report["case_results"]:
        assert (row["response"], row["warnings"]) == ("Decision: deny\nRule 5. Anything else: deny.", []), row["arm"]
    assert [line["arm"] for line in report["matrix"]["lines"] if line["cost_usd"]] == ["claude_code-with_skill"]


@pytest.mark.slow
def test_every_case_passes_with_the_skill_and_fails_without(project):
    _, report = run(project, "--sandbox=bubblewrap", "--baseline")
    lines = report["matrix"]["lines"]
    found = [(line["pass_rate"]["value"], line["activation_rate"], line["tokens"]) for line in lines]
    assert (found, len(report["matrix"]["cases"])) == ([(1, 1, 2 * TOKENS), (0, None, TOKENS)] * 5, 6)
