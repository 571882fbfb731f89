"""`skilled view`, started as a person would start it."""

from contextlib import contextmanager

import httpx

from support.project import finish


@contextmanager
def viewing(project, *arguments, **options):
    """Yields a client for the address that the command printed. The server must log no error."""
    process = project.start("view", *arguments, **options)
    try:
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            yield client
    finally:
        process.terminate()
        said = finish(process, expect=130)
    assert not said.err.strip(), said.err
