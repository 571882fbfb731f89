"""Remake the README's picture: break the example Skill, run it against its earlier self, and open that in the app.

python contrib/screenshot.py    # needs chromium on PATH
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from examples.demo import BAD, EXAMPLE, GOOD
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/images/report.png"
SKILLED = [sys.executable, "-m", "skilled"]


def photograph(address: str) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 2000})
        page.goto(f"{address}run?name={EXAMPLE.name}-workspace/iteration-1")
        page.locator(".case .label").first.click()
        page.locator(".panel + .panel .opinions").first.wait_for()
        page.mouse.move(0, 0)
        case = page.locator(".case[open]").bounding_box()
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1200, "height": case["y"] + case["height"]})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        skill = shutil.copytree(EXAMPLE, Path(folder, EXAMPLE.name))
        (skill / "SKILL.md").write_text((skill / "SKILL.md").read_text("utf-8").replace(GOOD, BAD), "utf-8")
        subprocess.run([*SKILLED, "run", "--against", EXAMPLE.resolve()], cwd=skill)
        with subprocess.Popen([*SKILLED, "view", "--no-browser"], cwd=skill, stdout=subprocess.PIPE, text=True) as app:
            try:
                photograph(app.stdout.readline().strip())
            finally:
                app.terminate()


if __name__ == "__main__":
    main()
