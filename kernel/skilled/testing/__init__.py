"""Conformance suites for plugin authors. Subclass one in a test module and run it with pytest."""

import pkgutil

import pytest

pytest.register_assert_rewrite(*(module.name for module in pkgutil.iter_modules(__path__, f"{__name__}.")))
