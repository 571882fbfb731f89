"""One run at a time writes to a journal."""

import os
from types import SimpleNamespace

import pytest

from skilled.errors import SkilledError
from skilled.plugin.locks import open_locked
from skilled.run import journal


def test_a_second_writer_is_refused(tmp_path):
    (first := journal.Journal(tmp_path / "trials.jsonl")).claim()
    with pytest.raises(SkilledError, match="another run is still writing"):
        journal.Journal(tmp_path / "trials.jsonl").claim()
    first.release()


def test_a_reader_that_asks_whether_it_is_running_does_not_keep_a_resume_out(tmp_path, monkeypatch):
    (path := tmp_path / "trials.jsonl").touch()
    reader = open_locked(path, shared=True)
    monkeypatch.setattr(journal, "time", SimpleNamespace(sleep=lambda seconds: os.close(reader)))
    (resumed := journal.Journal(path)).claim()
    resumed.add_call(("greets", "with_skill"))
    resumed.release()
    assert resumed.lost_calls() == 1
