"""The opencode engine, which is a package of its own and is not installed with skilled."""

import shutil
import sys

import pytest

from support.project import REPOSITORY

PACKAGE = REPOSITORY / "contrib" / "skilled-opencode"
sys.path.append(str(PACKAGE / "src"))

from skilled_opencode import OpenCode  # noqa: E402

__all__ = ["MODEL", "PACKAGE", "OpenCode", "needs_opencode"]

MODEL = "anthropic/claude-sonnet-4-5"
needs_opencode = pytest.mark.skipif(
    not (shutil.which("opencode") and shutil.which("rg")), reason="`opencode` and `rg` are not both installed"
)
