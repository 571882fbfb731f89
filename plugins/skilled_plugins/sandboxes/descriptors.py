"""Room for the pipes and sockets of 256 trials at once. macOS starts a process with 256 descriptors."""

import resource
from contextlib import suppress

WANTED = 8192


def allow_many_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < WANTED:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(WANTED, hard % 2**63), hard))
