"""`skilled view` in Chromium, with 200 stored runs and one of 5,000 trials. Exits 1 if a target is missed.

    python contrib/benchmarks/view.py [--folder FOLDER] [--repeats N]

Each trial has a reply of 2 KB, four checks and a file, and one in five of the large run fails.
The small runs are copies of one real run of 20 cases.
"Cold" is the first request to a server that has just printed its address. A time ends when the result is painted.
CPU is that of the server and of the page's main thread, which a busy machine changes less than the clock.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from measuring import SKILLED, Targets
from playwright.sync_api import Browser, Page, sync_playwright
from workloads import Workload

SMALL_RUNS, SMALL_CASES, TRIALS = 200, 20, 5000
SMALL_RUN, LARGE_RUN = (f"summary-workspace/iteration-{number}" for number in (7, SMALL_RUNS + 1))
UNTIL_PAINTED = """async () => {{
    const start = performance.now();
    {action};
    while (!({condition})) await new Promise((done) => setTimeout(done, 2));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return [performance.now() - start, performance.now()];
}}"""
HAS_TRIAL = "document.querySelector('[data-case={}] .opinions')"
LISTS_FIRST = "document.querySelector('.case:not([hidden]) .around')?.textContent.includes('{}')"


def store_runs(folder: Path) -> None:
    Workload(folder, SMALL_CASES).skilled().measure()
    first = folder / "summary-workspace/iteration-1"
    run_id = json.loads((first / "result.json").read_bytes())["run_id"]
    for number in range(2, SMALL_RUNS + 1):
        copy = shutil.copytree(first, first.with_name(f"iteration-{number}"))
        for file in (copy / "result.json", copy / "_store/run.json"):
            file.write_text(file.read_text().replace(run_id, f"{run_id}-{number}"))
    workload = Workload(folder, TRIALS)
    workload.agent.write_text(workload.agent.read_text() + 'echo "reply$$x"; echo "Minutes: file$$x" > minutes.md\n')
    large = workload.skilled()
    for number in range(0, TRIALS, 5):
        case = large.folder / f"evals/cases/{number}.yaml"
        case.write_text(case.read_text().replace("Revenue", "Profit"))
    subprocess.run(large.argv, cwd=large.folder, capture_output=True)


@dataclass
class Session:
    """A new server and a new tab."""

    address: str
    server: psutil.Process
    page: Page
    found: dict[str, list[tuple[float, float]]]

    def __post_init__(self) -> None:
        self._tools = self.page.context.new_cdp_session(self.page)
        self._tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def open(self, what: str, path: str, condition: str = "true") -> None:
        def load() -> float:
            self.page.goto(self.address + path)
            return self.page.evaluate(UNTIL_PAINTED.format(action="", condition=condition))[1]

        self._note(what, load, is_new_page=True)

    def act(self, what: str, action: str, condition: str = "true") -> None:
        self._note(what, lambda: self.page.evaluate(UNTIL_PAINTED.format(action=action, condition=condition))[0])

    def search(self, what: str, word: str) -> None:
        typing = f"search.value = '{word}'; search.dispatchEvent(new Event('input'))"
        self.act(what, typing, LISTS_FIRST.format(word))

    def _note(self, what: str, measure: Callable[[], float], is_new_page: bool = False) -> None:
        server, page = sum(self.server.cpu_times()[:2]), 0 if is_new_page else self._page_seconds()
        milliseconds = measure()
        cpu = sum(self.server.cpu_times()[:2]) - server + self._page_seconds() - page
        self.found.setdefault(what, []).append((milliseconds, 1000 * cpu))

    def _page_seconds(self) -> float:
        metrics = self._tools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


@dataclass
class Benchmark:
    folder: Path
    browser: Browser
    found: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    megabytes: float = 0

    @contextmanager
    def session(self) -> Iterator[Session]:
        with self.browser.new_page() as page:
            started, command = time.perf_counter(), [SKILLED, "view", "--no-browser"]
            with psutil.Popen(command, cwd=self.folder / "summary", stdout=subprocess.PIPE, text=True) as server:
                try:
                    address = server.stdout.readline().strip()
                    cost = 1000 * (time.perf_counter() - started), 1000 * sum(server.cpu_times()[:2])
                    self.found.setdefault("until the address is printed", []).append(cost)
                    yield Session(address, server, page, self.found)
                    self.megabytes = max(self.megabytes, server.memory_info().rss / 2**20)
                finally:
                    server.terminate()

    def lists(self) -> None:
        with self.session() as session:
            session.open("open: the first page, cold", "")
            session.open("open: the first page", "")
            typing = "search.value = 'c4999'; search.dispatchEvent(new Event('input', {bubbles: true}))"
            session.act("find: a case in the history", typing, "grid.querySelectorAll('.line').length === 1")
            session.open("open: a case's history", "skill?name=summary&case=c10")
            session.open(
                "open: a case of a small run",
                f"run?name={SMALL_RUN}#case=c10",
                HAS_TRIAL.format("c10"),
            )

    def large_run(self) -> None:
        outputs = self.folder / LARGE_RUN / f"c{TRIALS - 2}/with_skill/outputs"
        in_reply, in_file = ((outputs / name).read_text().split()[-1] for name in ("response.md", "minutes.md"))
        with self.session() as session:
            last = f"c{TRIALS - 1}"
            session.open(
                "open: a case of the large run, cold", f"run?name={LARGE_RUN}#case={last}", HAS_TRIAL.format(last)
            )
            session.act("open: another case", "cases.querySelector('summary').click()", HAS_TRIAL.format("c0"))
            session.search("find: text in one reply, while files are being read", in_reply)
            session.act("until every file can be searched", "", "'ready' in searched.dataset")
            session.search("find: text in one file", in_file)
            session.search("find: text in every reply", "Revenue")
            session.act("find: a filter", "filters.lastElementChild.click()")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="Keep the runs here, to measure again without making them.")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        if not ((folder := (arguments.folder or Path(scratch)).resolve()) / LARGE_RUN).exists():
            store_runs(folder)
        benchmark = Benchmark(folder, driver.chromium.launch(executable_path=shutil.which("chromium")))
        for _ in range(arguments.repeats):
            benchmark.lists()
            benchmark.large_run()
    for what, costs in benchmark.found.items():
        wall, cpu = map(statistics.median, zip(*costs, strict=True))
        if limit := {"open": 1000, "find": 100}.get(what.partition(":")[0]):
            targets.at_most(f"{what} (CPU {cpu:.0f} ms), ms", wall, limit)
        else:
            print(f"         {what} (CPU {cpu:.0f} ms), ms: {wall:.0f}")
    print(f"         the server's memory, MB: {benchmark.megabytes:.0f}")
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
