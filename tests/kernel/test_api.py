import re
import shutil
import subprocess
import sys

import pytest

from skilled import api
from skilled_plugins.plans.against.plan import Against
from support.project import REPOSITORY

PAGE = (REPOSITORY / "docs/python-api.md").read_text()


def test_the_documented_examples_run(project):
    shutil.copytree(REPOSITORY / "contrib/examples/refund-policy", project.base / "refund-policy")
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=project.base, env=project.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "typo.yaml:2: expect.must_contian" in done.stdout
    assert (project.base / "before/iteration-1/report.xml").exists()


def test_every_name_is_documented():
    assert [name for name in api.__all__ if f"`{name}" not in PAGE] == []


def test_what_would_be_ignored_is_refused(project):
    project.suite()
    project.case("a")
    suite = api.load_suite(project.root)
    for plan, iterations in ((suite, 0), (Against(suite, str(project.root)), 2)):
        with pytest.raises(api.SkilledError, match="iterations"):
            api.run_suite(plan, iterations=iterations)
    with pytest.raises(api.SkilledError, match="event_log"):
        api.run_suite(suite, api.Options(event_log=project.base / "events"))
    assert not project.output.exists()
