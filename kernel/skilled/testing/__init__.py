"""Conformance suites for plugin authors. Subclass one in a test module and run it with pytest."""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{kind}" for kind in ("engine", "grader", "renderer", "sandbox")))
