"""What reports cost: each format beside the run that it shows, and a page of 5,000 trials in Chromium.

    python contrib/benchmarks/rendering.py [--cases 1000] [--page-trials 5000]

The agent is a shell script that answers at once, and one case in five fails. Exits 1 if all formats
together take longer than the run.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skilled.api import load_renderers, read_results
from skilled.plugin import Results

FORMATS = ("text", "json", "markdown", "junit", "html")
ANSWER = "Summary: revenue grew. " + "More words follow here. " * 85
SUITE = """\
environment: {type: none}
engine:
  name: instant
  custom: {response_format: text, local: {command: evals/agent.sh}}
cases: {parallelism: 8}
"""
CASE = """\
title: Case {number}
input: {{prompt: Sum up report {number}.}}
judge:
  type: rule_based
  success:
    - output_contains: {{all: [Summary]}}
    - output_contains: {{all: [{word}]}}
    - output_contains: {{not: [ERROR]}}
    - output_matches: {{all: ['gr[eo]w']}}
"""
TYPE = "(text) => { search.value = text; search.dispatchEvent(new Event('input')) }"
ACTIONS = {
    "first search": f"({TYPE})('report 49')",
    "next search": f"({TYPE})('report')",
    "filter": "document.querySelector('#filters [value=passed]').click()",
    "open a case": "document.querySelector('.case:not([hidden]) summary').click()",
    "show more": "more.click()",
}
UNTIL_PAINTED = """async () => {{
    const start = performance.now();
    {action};
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}}"""


def write_skill(root: Path, cases: int) -> None:
    (root / "evals/cases").mkdir(parents=True)
    (root / "SKILL.md").write_text("---\nname: summary\ndescription: Sums up a report.\n---\nBe brief.\n")
    (root / "evals/eval.yaml").write_text(SUITE)
    (root / "evals/agent.sh").write_text(f"#!/bin/sh\necho '{ANSWER}'\n")
    (root / "evals/agent.sh").chmod(0o755)
    for number in range(cases):
        text = CASE.format(number=number, word="revenue" if number % 5 else "profit")
        (root / f"evals/cases/case-{number}.yaml").write_text(text)


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def render(name: str, results: Results) -> str:
    return load_renderers([name])[name].render(results)


def enlarged(results: Results, trials: int) -> Results:
    """One trial to a case is the worst shape for the page, since each is a line of the grid."""
    rows = results.rows
    copies = [rows[number % len(rows)].model_copy(update={"case_id": f"case-{number}"}) for number in range(trials)]
    return replace(results, reports=[results.report.model_copy(update={"case_results": copies})])


def browse(files: list[Path]) -> list[dict[str, float]]:
    from playwright.sync_api import sync_playwright

    timings = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for file in files:
            page = browser.new_page()
            timings.append({"load": 1000 * seconds(page.goto, file.as_uri())})
            timings[-1] |= {name: page.evaluate(UNTIL_PAINTED.format(action=code)) for name, code in ACTIONS.items()}
    return timings


def time_formats(folder: Path, cases: int) -> bool:
    write_skill(folder / "summary", cases)
    command = [sys.executable, "-m", "skilled", "run", "summary", "--output-dir", "out"]
    run = seconds(subprocess.run, command, cwd=folder, capture_output=True)
    results = read_results(folder / "out", 1024)
    assert {row.status for row in results.rows} == {"PASS", "FAIL"}
    times = {name: seconds(render, name, results) for name in FORMATS}
    print(f"{cases:,} trials ran in {run:.2f} s. Rendering them, imports included:")
    for name, took in (*times.items(), ("all", sum(times.values()))):
        print(f"  {name:13}{took * 1000:7.0f} ms {took / run:7.1%} of the run")
    return sum(times.values()) <= run


def time_page(folder: Path, trials: int) -> None:
    results, files = read_results(folder / "out", 1024), [folder / "small.html", folder / "large.html"]
    for file, size in zip(files, (100, trials), strict=True):
        file.write_text(render("html", enlarged(results, size)), "utf-8")
    _, small, large = browse([files[0], *files])
    print(f"A page of {trials:,} trials ({files[1].stat().st_size / 1e6:.1f} MB), beside one of 100:")
    for name, took in large.items():
        print(f"  {name:13}{took:7.0f} ms {small[name]:7.0f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--page-trials", type=int, default=5000, help="0 leaves the browser out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fast_enough = time_formats(Path(folder), arguments.cases)
        if arguments.page_trials:
            time_page(Path(folder), arguments.page_trials)
    return 0 if fast_enough else 1


if __name__ == "__main__":
    sys.exit(main())
