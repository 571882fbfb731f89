"""What a watch notices beyond the conformance suite, and where it knows that it cannot."""

import pytest

from skilled.contract.tree import File, Tree
from skilled.testing.sandbox import opened, printed, sh
from skilled_plugins.sandboxes.none import NoSandbox
from support.containers import BASE, in_docker, needs_bubblewrap, needs_docker

FILES = Tree({name: File(b"text") for name in ("a", "b", "c", "alone")})
UNSEEN_BY_ACCESS_TIMES = "dd if=a iflag=noatime && cp b copy"
END_THE_WATCH = "kill -KILL -1; while grep -qs inotify /proc/[0-9]*/fdinfo/*; do :; done"


def watch(sandbox):
    sandbox.put(sandbox.workspace, FILES)
    return sandbox.watch(list(FILES))


@needs_bubblewrap
def test_reads_that_leave_no_access_time_are_noticed_on_the_host():
    with opened(NoSandbox(type="none")) as sandbox:
        untouched = watch(sandbox)
        printed(sandbox, f"{UNSEEN_BY_ACCESS_TIMES} && bwrap --ro-bind / / cat c")
        sandbox.stop()
        assert untouched() == ["alone"]


@needs_docker
@pytest.mark.parametrize(("then", "wanted"), [("true", ["c", "alone"]), (END_THE_WATCH, None)])
def test_in_a_container_they_are_noticed_while_the_watch_lives(then, wanted):
    with opened(in_docker(BASE)) as sandbox:
        untouched = watch(sandbox)
        printed(sandbox, UNSEEN_BY_ACCESS_TIMES)
        sh(sandbox, then)
        sandbox.stop()
        assert untouched() == wanted


@needs_docker
def test_an_image_without_perl_does_not_watch():
    with opened(in_docker()) as sandbox:
        assert watch(sandbox) is None
        assert printed(sandbox, "cat a") == "text"


def test_a_file_that_cannot_be_watched_is_not_taken_for_untouched():
    with opened(NoSandbox(type="none")) as sandbox:
        sandbox.put(sandbox.workspace, FILES)
        assert sandbox.watch(["a", "missing"]) is None
