"""A wrong field of a request is named, wherever the request comes from."""

import json

import pytest

from skilled.api import InvalidInput, Request, SkilledError
from skilled.plugin import Manifest
from skilled.plugin.documents import Document


def test_a_wrong_override_in_a_stored_run_is_reported_with_its_file(tmp_path):
    (file := tmp_path / "run.json").write_text(json.dumps({"overrides": {"engine": 5}}))
    with pytest.raises(InvalidInput, match=r"run\.json: overrides: engine: should be a valid string, not 5"):
        Document.from_json(file, 1000).read(Manifest)


def test_a_request_refuses_a_field_named_self():
    with pytest.raises(SkilledError, match="Request has no field 'self'"):
        Request(self=1)
