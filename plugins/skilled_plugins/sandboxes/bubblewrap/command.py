"""The bwrap command line for a suite."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence

from skilled.errors import SkilledError
from skilled.plugin import Program
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.bubblewrap.mounts import HostMounts
from skilled_plugins.sandboxes.host.supervisors import SUPERVISOR
from skilled_plugins.sandboxes.images import HOME, workspace_in_image
from skilled_plugins.sandboxes.unpacking import IN_SANDBOX, self_unpacking, unpack_on_host

OUR_FOLDER = "/.skilled"
# Run by root, bwrap keeps its capabilities unless told otherwise.
CONFINEMENT = ("--unshare-all", "--cap-drop", "ALL", "--as-pid-1", "--proc", "/proc", "--dev", "/dev")


class BwrapCommand:
    """The parts of the bwrap command, the paths and the variables that all of a run's sandboxes share."""

    def __init__(self, settings: Bubblewrap, programs: Sequence[Program]) -> None:
        bwrap, variables = _find_bwrap(), settings.variables()
        # Past any virtual environment, whose packages are none of the agent's business.
        self.python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        extras = [os.path.expanduser(name) for name in settings.kwargs.programs]
        if missing := [name for name in extras if not shutil.which(name, path=variables.get("PATH"))]:
            raise SkilledError(f"environment.kwargs.programs names {missing[0]}, which is not installed")
        names = [self.python, *extras, *(program.name for program in programs)]
        mounts = HostMounts(names, map(os.path.expanduser, settings.kwargs.read_only), variables)
        # The host may keep its own programs in /workspace, as development containers do.
        self.workspace, self.home = (
            OUR_FOLDER + path if mounts.overlaps(path) else path for path in (workspace_in_image(settings), HOME)
        )
        # Root's tar would try to give files away, which it cannot do here.
        self.variables = {"HOME": self.home, "TMPDIR": "/tmp", "TAR_OPTIONS": "--no-same-owner", **variables}
        network = ("--share-net",) if settings.network_policy == "allow_all" else ()
        self._start, self._mounts = [bwrap, *CONFINEMENT, *network], mounts.arguments()

    def unpack(self, programs: Sequence[Program], folder: str) -> None:
        """Have programs unpack themselves into `folder`, in a sandbox of their own. Trials can only read it."""
        if self_unpacking(programs, self.variables):
            os.mkdir(folder)
            prefix = [*self._start, "--tmpfs", "/tmp", *self._mounts, "--bind", folder, IN_SANDBOX]
            self.variables |= unpack_on_host(programs, self.variables, IN_SANDBOX, prefix)
            self._mounts += ["--ro-bind", folder, IN_SANDBOX]

    def supervisor_argv(self, places: Mapping[str, str]) -> list[str]:
        """The command that starts a supervisor in new namespaces.

        `places` are the writable folders, from their paths inside to those on the host.
        """
        *options, source = SUPERVISOR[1:]
        writable = [word for inside in sorted(places) for word in ("--bind", places[inside], inside)]
        code = f"{OUR_FOLDER}/supervisor"
        return [*self._start, *writable, *self._mounts, "--ro-bind", source, code, self.python, *options, code]


def _find_bwrap() -> str:
    if sys.platform != "linux":
        raise SkilledError("the bubblewrap sandbox needs Linux. Use --sandbox docker.")
    if not (path := shutil.which("bwrap")):
        raise SkilledError("bwrap is not installed. Install the package bubblewrap, or use --sandbox docker.")
    return os.path.abspath(path)
