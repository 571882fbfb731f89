"""What is made of the readings of a disk while a command runs."""

from contextlib import nullcontext

import pytest

from skilled.contract.evidence import FaultError
from skilled.plugin import Command, Completed
from skilled.plugin.files import MIB
from skilled_plugins.sandboxes.disk import Disk, DiskWatch

# The MiB that are free on a disk of 50, and those in the trial's own files.
EMPTY, OWN, BEING_REMOVED, OTHERS, OTHERS_AND_OWN = (50, 0), (0, 50), (0, 0), (15, 0), (0, 15)


@pytest.mark.parametrize(
    ("readings", "is_missing_data"),
    [
        ([OWN, BEING_REMOVED, EMPTY], False),
        ([OWN, BEING_REMOVED, EMPTY, EMPTY], False),
        ([OTHERS_AND_OWN, OTHERS], True),
        ([OTHERS_AND_OWN, OTHERS, EMPTY], True),
    ],
)
def test_a_file_that_the_trial_is_removing_is_not_taken_for_anothers(readings, is_missing_data):
    left = list(readings)
    watch = DiskWatch(lambda: Disk(50 * MIB, left[0][0] * MIB), lambda: left[0][1] * MIB, "full", every_seconds=0)

    def execute(command, tick):
        while len(left) > 1:
            tick()
            left.pop(0)
        return Completed(exit_code=0, stdout=b"", stderr=b"")

    with pytest.raises(FaultError, match="others had filled") if is_missing_data else nullcontext():
        watch.run(Command(["true"]), execute)
