"""Throwaway git repositories, and installing this project into a new environment with no network."""

import os
import shutil
import subprocess
import sysconfig

from support.project import REPOSITORY

# pip builds and installs only this project. What it needs comes from the environment that runs the tests.
OFFLINE_PIP = {
    "PYTHONPATH": sysconfig.get_path("purelib"),
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one the wrong way round.
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "init.defaultBranch=main"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *identity, *map(str, arguments)], cwd=folder, env=env, text=True).strip()


def commit(folder):
    """Commit everything, starting a repository if need be. Returns the hash."""
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Edit")
    return git(folder, "rev-parse", "HEAD")


def copy_of_the_project(folder):
    for name in ("kernel", "plugins"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    for licence in REPOSITORY.glob("LICEN*"):
        shutil.copy(licence, folder)
    return folder
