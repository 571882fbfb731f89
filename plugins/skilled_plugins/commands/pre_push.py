"""The hook that spends: `skilled run --against` what the remote has, or outside a push the last commit."""

import os
import subprocess
import sys
from pathlib import Path

from skilled_plugins.git import GitError, run_git

RUN = [sys.executable, "-P", "-m", "skilled", "run"]


def _commit(name: str) -> str | None:
    try:
        return run_git(Path(), "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        return None


def _old() -> str | None:
    """What to compare with. None if all is new: in the first commit, or the first push of a history."""
    pushed = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
    if not pushed:
        return _commit("HEAD")
    if _commit(pushed) != _commit("HEAD"):
        sys.exit("error: only what is checked out can be tested. Check out what you push, or set SKIP=skilled-against")
    return os.environ.get("PRE_COMMIT_FROM_REF")


def leave_hook_environment() -> None:
    """pre-commit puts its own Python first, which lacks the packages that a suite's scripts and agent expect."""
    if Path(own := os.environ.get("VIRTUAL_ENV", "")).name.startswith("py_env-"):
        os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != f"{own}/bin")
        del os.environ["VIRTUAL_ENV"]


def main(arguments: list[str]) -> None:
    if any(word.partition("=")[0] == "--against" for word in arguments):
        sys.exit("error: the hook's `args` cannot hold --against. Give pre-commit --from-ref and --to-ref instead")
    leave_hook_environment()
    change, against = "new", [f"--against={old}"] if (old := _old()) else []
    if against:
        # The run of one Skill would spend on an unchanged one, and refuse a new one.
        asked = subprocess.run([*RUN, *against, "--show-change", *arguments], stdout=subprocess.PIPE, text=True)
        if asked.returncode:
            sys.exit(asked.returncode)
        change = asked.stdout.strip()
    if change == "unchanged":
        print(f"No Skill has changed since {old}. No trial was run.")
    else:
        os.execv(sys.executable, [*RUN, *(against if change == "changed" else ()), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
