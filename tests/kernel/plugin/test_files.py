"""An archive from a sandbox is read whole or not at all."""

import io
import tarfile

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.plugin.files import read_tar, write_tar

FILES = Tree({"a.txt": File(b"a"), "b.txt": File(b"b")})
MEMBER_BYTES = 2 * tarfile.BLOCKSIZE


def packed(tree):
    write_tar(stream := io.BytesIO(), tree)
    return stream.getvalue()


@pytest.mark.parametrize("tree", [FILES, Tree()])
def test_a_whole_archive_is_read(tree):
    assert dict(read_tar(io.BytesIO(packed(tree)))) == tree


@pytest.mark.parametrize("tail", [b"", b'{"message":"unexpected EOF"}'])
def test_an_archive_that_is_cut_between_two_files_is_missing_data(tail):
    with pytest.raises(FaultError, match="cut short") as raised:
        list(read_tar(io.BytesIO(packed(FILES)[:MEMBER_BYTES] + tail)))
    assert raised.value.fault.kind == "infrastructure"
