"""The parts of the `dask` executor that need no cluster."""

import pickle
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.tree import File, Tree
from skilled.run.setup import Setup
from skilled_plugins.engines.custom import Custom
from skilled_plugins.executors.dask import transfer
from skilled_plugins.executors.dask.on_worker import StepLost, WorkerState
from skilled_plugins.sandboxes.none import NoSandbox

contents = st.sampled_from([b"", b"a", b"four", b"eight by", b"thirteen long"])
files = st.builds(File, contents, st.sampled_from(["file", "executable", "link"]))
trees = st.dictionaries(st.sampled_from("abc"), files).map(Tree)


@given(values=st.lists(st.lists(trees | contents, max_size=3), max_size=5))
@patch.multiple(transfer, BATCH_BYTES=4, SMALLEST_SHARED_BYTES=4)
def test_values_arrive_whole_and_each_content_crosses_once(values):
    packer, cache, held, crossed = transfer.HashingPickler(), transfer.ContentCache(), set(), []
    for value in values:
        packed = packer.pack(value)
        for batch in packed.batches(held):
            assert sum(len(piece.data) for piece in batch.pieces) < 2 * transfer.BATCH_BYTES
            cache.stock(pickle.loads(pickle.dumps(batch)))
            held.update(batch.completes)
            crossed += batch.completes
        arrived = cache.unpack(packed.data)
        assert (arrived, [*map(type, arrived)]) == (value, [*map(type, value)])
    assert len(crossed) == len(set(crossed))


def test_a_task_that_dask_repeats_does_not_run_again():
    state = WorkerState(None, "lease", "topic")
    setup = Setup(NoSandbox(type="none"), Custom(custom={"local": {"command": "true"}}))
    arguments = [pickle.dumps(setup)], pickle.dumps([None])
    with pytest.raises(StepLost):
        state.perform(1, "act", *arguments)  # On a new worker, which has not been checked.
    assert pickle.loads(state.perform(2, "check", *arguments)[0]).applied.protocol == "local"
    with pytest.raises(StepLost):
        state.perform(2, "check", *arguments)
    state.close()
