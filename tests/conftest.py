import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from support import forked
from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell ignores it in what it starts in the background, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path_factory):
    # A short path, since agents put sockets under TMPDIR.
    return Project(tmp_path_factory.mktemp("p"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    # Many tests mostly wait, for a time-out, a container or an agent.
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["fork_servers"] = forked.servers()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        forked.use_servers(config.workerinput["fork_servers"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SKILLED_NO_SKIPS"):
        report.outcome = "failed"
    return report


def pytest_collection_finish():
    # Or each full garbage collection in a test would look through every module and test of the suite.
    gc.freeze()
