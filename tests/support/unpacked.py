"""Copilot and Gemini CLI take seconds to unpack or compile themselves, which skilled has them do once for each run."""

import shutil

import pytest

from skilled_plugins.sandboxes.host import provider
from skilled_plugins.sandboxes.unpacking import self_unpacking, unpack_on_host

_named = {}


@pytest.fixture(scope="module")
def unpacked_once(tmp_path_factory):
    """The runs in this process share what each installed program has unpacked."""

    def unpack(programs, variables, _):
        key = tuple(shutil.which(each.name, path=variables["PATH"]) for each in self_unpacking(programs, variables))
        if key not in _named:
            _named[key] = unpack_on_host(programs, variables, str(tmp_path_factory.mktemp("unpacked")))
        return _named[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(provider, "unpack_on_host", unpack)
        yield
