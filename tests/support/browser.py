"""Reading the HTML report in a real Chromium."""

import os
import shutil
from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)


def chromium(name="chromium-headless-shell"):
    """For a fixture. The headless shell, which has no window and no PDF viewer, opens a page four times as fast."""
    if not (program := shutil.which(name) or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


def listed(page):
    return page.locator(".case:visible .about b").all_text_contents()


def opened(page, case_id):
    case = page.locator(".case").filter(has=page.locator(f".about b:text-is('{case_id}')"))
    case.locator(".label").click()
    case.locator(".trial > *").first.wait_for(state="attached")
    return case


def widest_part(page):
    """How far to the right the page reaches, also where a card cuts it off."""
    parts = page.locator("html, main > *, h1, .chart, .measures, .about, summary .cell, .entry, .check, .file, .view")
    right = parts.evaluate_all("all => Math.max(...all.map((one) => one.getBoundingClientRect().right))")
    return max(right, page.evaluate("document.documentElement.scrollWidth"))


def accessibility_faults(page):
    """What axe-core finds. It is looked for in each node_modules whose .bin is on PATH."""
    scripts = (Path(folder).parent / "axe-core/axe.min.js" for folder in os.get_exec_path())
    if not (script := next(filter(Path.exists, scripts), None)):
        pytest.skip("needs the npm package axe-core")
    page.evaluate(script.read_text("utf-8"))
    faults = page.evaluate("axe.run({iframes: false, resultTypes: ['violations']})")["violations"]
    return [(fault["id"], node["html"], node["failureSummary"]) for fault in faults for node in fault["nodes"]]
