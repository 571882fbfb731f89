import pytest

from skilled import api
from skilled_plugins.authoring import checking


@pytest.fixture
def check(project, monkeypatch):
    """Checks the project in this process. Keywords are options, or else overrides."""
    monkeypatch.chdir(project.root)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)

    def run(path=".", **given):
        overrides = {name: given.pop(name) for name in given.keys() & api.Overrides.model_fields.keys()}
        return checking.check(path, api.Overrides(**overrides), checking.CheckOptions(**given))

    return run
