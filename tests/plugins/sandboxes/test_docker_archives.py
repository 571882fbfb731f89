"""A small archive goes in by the image's own `tar` only where that loses nothing."""

import pytest

from skilled.contract.tree import File, Tree
from skilled.testing.sandbox import opened
from support.containers import BASE, BUSYBOX, in_docker, needs_docker

pytestmark = needs_docker
MOMENT = 1_000_000_000_123_456_789
TREE = Tree(
    {
        "locked": File(b"", "folder", 0o555, MOMENT),
        "locked/link": File(b"/no/such/place", "link", None, MOMENT + 1),
        "locked/one": File(b"x", "file", 0o666, MOMENT + 2),
        "locked.txt": File(b"y", "executable", 0o777, MOMENT + 3),
        "shared": File(b"", "folder", 0o1777, MOMENT + 4),
        "shared/caf\u00e9": File(b"", "file", 0o600, MOMENT + 5),
        "shared/not \udcff text": File(b"", "executable", 0o4755, MOMENT + 6),
    }
)


@pytest.mark.parametrize(("image", "user", "by_the_engine"), [(BASE, "nobody", 0), (BUSYBOX, "0", 1)])
def test_modes_and_times_arrive_exactly(monkeypatch, image, user, by_the_engine):
    with opened(in_docker(image, kwargs={"user": user})) as sandbox:
        sent, put_archive = [], sandbox.api.put_archive
        monkeypatch.setattr(sandbox.api, "put_archive", lambda *given: sent.append(put_archive(*given)))
        sandbox.put(sandbox.workspace, TREE)
        arrived = {path: file.attributes for path, file in sandbox.get(sandbox.workspace)}
    assert arrived == {path: file.attributes for path, file in TREE.items()}
    assert len(sent) == by_the_engine
