"""What a loader gets from its base class."""

from pathlib import Path
from types import SimpleNamespace

from skilled.plugin import Loader, LoadOptions


def test_listing_the_cases_keeps_to_the_folder_that_was_allowed(tmp_path):
    given = []

    class Minimal(Loader):
        def find(self, path, is_chosen):
            return path

        def load(self, file, overrides, options):
            given.append(options)
            return SimpleNamespace(cases=())

    assert list(Minimal().list_cases(Path("suite.txt"), LoadOptions(within=tmp_path))) == []
    assert given == [LoadOptions(within=tmp_path, run_git=False, will_run=False)]
