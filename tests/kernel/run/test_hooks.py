"""An observer that fails is left out, and the run goes on."""

from types import SimpleNamespace

from skilled.api import Options, hook
from skilled.run import hooks


def test_an_observer_that_cannot_be_made_for_one_skill_is_left_out_of_it(tmp_path, monkeypatch):
    notices = []

    class Listener:
        def __init__(self, options):
            pass

        @hook
        def repository_started(self):
            pass

        @hook
        def notice(self, message):
            notices.append(message)

    class MakesItsFolder:
        def __init__(self, options):
            (tmp_path / "log").mkdir()

    installed = {"folder": MakesItsFolder, "listener": Listener}
    monkeypatch.setattr(hooks, "entry_points", SimpleNamespace(names=lambda kind: installed))
    monkeypatch.setattr(hooks, "registry", SimpleNamespace(load=lambda kind, name: installed[name]))
    hooks.Observers.installed(Options(), of_repository=True).for_skill("pdf").say("going on")
    assert notices[0].startswith("pdf: the observer 'folder' is left out: ")
    assert notices[1:] == ["pdf: going on"]
