"""A tool that runs out of space and tidies up after itself."""

import os
import subprocess

import pytest

WRITES = "head -c {}M /dev/zero >part {} && mv part out.bin || rm part"


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a disk needs root")
@pytest.mark.parametrize(
    ("taken_mib", "agent", "kind"),
    [
        (47, WRITES.format(5, "2>/dev/null"), "infrastructure"),
        (35, WRITES.format(20, ""), "infrastructure"),
        (35, "cat /dev/zero >part 2>/dev/null; sleep 1; rm part", "infrastructure"),
        (35, "echo idle", None),
        (0, "echo 'No space left on device' >&2", None),
        (0, WRITES.format(60, ""), None),
    ],
)
def test_only_a_lack_of_space_that_others_caused_is_missing_data(project, taken_mib, agent, kind):
    project.suite(project.shell_agent(agent))
    project.case("a", expect={"files_exist": ["out.bin"]})
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=50m", "tmpfs", project.tmp], check=True)
    try:
        (project.tmp / "other").write_bytes(bytes(taken_mib * 2**20))
        result = project.run(expect=1)
    finally:
        subprocess.run(["umount", "--lazy", project.tmp], check=True)
    if taken_mib == 47:
        assert "is full" in result.text
        assert b'"FAIL"' not in project.stored_bytes()
    else:
        row = project.rows()["a"]
        assert (row["status"], row["error_kind"]) == ("ERROR" if kind else "FAIL", kind)
