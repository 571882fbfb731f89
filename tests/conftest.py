import os

import pytest
from hypothesis import HealthCheck, settings

from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path_factory):
    # A short path, since agents put sockets under TMPDIR.
    return Project(tmp_path_factory.mktemp("p"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SKILLED_NO_SKIPS"):
        report.outcome = "failed"
    return report
