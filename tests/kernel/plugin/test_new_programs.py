import io
import subprocess

import psutil

from skilled.contract.tree import File, Tree
from skilled.plugin.files import write_folder


class StartsAProcessWhenRead:
    """A script whose writing coincides with the start of a process, as another thread's `git status` may."""

    def __len__(self):
        return 0

    def open(self):
        # Like a process between its fork and its exec, this one holds all that was open.
        self.process = subprocess.Popen(["sleep", "0.2"], pass_fds=open_descriptors())
        return io.BytesIO(b"#!/bin/sh\necho ran\n")


def open_descriptors():
    return [each.fd for each in psutil.Process().open_files()]


def test_a_program_can_be_run_as_soon_as_it_is_written(tmp_path):
    write_folder(tmp_path, Tree({"agent.sh": File(content := StartsAProcessWhenRead(), "executable")}))
    with content.process:
        assert subprocess.check_output([tmp_path / "agent.sh"]) == b"ran\n"
