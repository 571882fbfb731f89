"""skilled as a user gets it: a wheel, installed in a virtual environment of its own, with no network.

from support.wheel import installed, wheel  # noqa: F401

def test_it(installed, project):
    installed.shell("skilled --version", project.root, project.env)
"""

import os
import shutil
import site
import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from support.project import REPOSITORY, finish


@dataclass(frozen=True)
class Installation:
    folder: Path

    @property
    def python(self):
        return self.folder / "bin" / "python"

    def variables(self, env):
        """`env` with this environment activated, and the checkout's own taken off PATH."""
        others = [folder for folder in env["PATH"].split(os.pathsep) if not Path(folder, "skilled").exists()]
        offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        offline["PIP_COMPILE"] = "0"  # A test imports few of the modules.
        offline["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Those of the borrowed packages, which a user would not have.
        path = os.pathsep.join([str(self.python.parent), *others])
        return env | offline | {"PATH": path, "VIRTUAL_ENV": str(self.folder)}

    def shell(self, script, cwd, env, expect=0):
        """Run a bash script that stops at its first failure."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = ["bash", "-euo", "pipefail", "-c", script]
        return finish(subprocess.Popen(argv, cwd=cwd, env=self.variables(env), encoding="utf-8", **pipes), expect)


def _run(*argv, cwd=None):
    done = subprocess.run([str(word) for word in argv], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_wheel(source, folder):
    _run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


def _borrow_bytecode(packages):
    """That of the checkout. Python takes it for a source with the same size and time."""
    for package in (REPOSITORY / "kernel/skilled", REPOSITORY / "plugins/skilled_plugins"):
        for copy in (packages / package.name).rglob("*.py"):
            source = package / copy.relative_to(packages / package.name)
            if os.path.exists(compiled := cache_from_source(source)):
                shutil.copystat(source, copy)
                (copy.parent / "__pycache__").mkdir(exist_ok=True)
                shutil.copy(compiled, cache_from_source(copy))


def install(wheel, folder):
    """The dependencies, and pip, are borrowed from the environment that runs the tests."""
    venv.create(folder, symlinks=True)
    installation = Installation(folder)
    python = installation.python
    _run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    packages = Path(_run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    _borrow_bytecode(packages)
    # A folder named in a .pth file has none of its own .pth files read, so the editable checkout stays out.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()) + "\n")
    (pip := python.with_name("pip")).write_text(f'#!/bin/sh\nexec "{python}" -m pip "$@"\n')
    pip.chmod(0o755)
    where = "import skilled, skilled_plugins; print(*skilled.__path__, *skilled_plugins.__path__, sep='\\n')"
    assert {Path(line).parent for line in _run(python, "-c", where, cwd=folder).splitlines()} == {packages}
    return installation


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(REPOSITORY, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def installed(wheel, tmp_path_factory):
    """Fresh for each test, which may install more into it with `pip`."""
    return install(wheel, tmp_path_factory.mktemp("venv"))
