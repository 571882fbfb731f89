import gc
import os
import random
import signal
import sys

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
sys.dont_write_bytecode = False  # The workers share what they compile.


@pytest.fixture
def project(tmp_path_factory):
    # A short path, since agents put sockets under TMPDIR.
    return Project(tmp_path_factory.mktemp("p"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    # Many tests mostly wait, for a time-out, a container or an agent.
    return (os.cpu_count() or 1) + 3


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


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    # Each worker goes through the files in an order of its own, and so finds most of them compiled by another.
    report = yield
    if isinstance(collector, pytest.Dir) and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
        random.Random(worker).shuffle(report.result)
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: item.path)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Or the garbage collector would look through every module and test of the suite, again and again.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
