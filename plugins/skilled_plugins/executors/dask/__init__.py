"""The `dask` executor: trials on the workers of an existing Dask cluster."""

from typing import Self

import dask.config
from pydantic import Field, FilePath, PrivateAttr, model_validator

from skilled.plugin import Say
from skilled.plugin.block import Seconds, Text
from skilled.run.executor import Executor, Runner, Setup
from skilled_plugins.executors.dask.cluster import Cluster
from skilled_plugins.executors.dask.runner import DaskRunner
from skilled_plugins.executors.dask.shared import SharedState


class Dask(Executor):
    """Runs trials on the workers of a Dask cluster."""

    address: Text | None = Field(default_factory=lambda: dask.config.get("scheduler-address", None))
    tls_ca_file: FilePath | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    connect_seconds: Seconds = 30
    wait_seconds: Seconds = 300
    """How long to wait for a worker when there is none."""
    _shared: SharedState = PrivateAttr(default_factory=SharedState)

    @model_validator(mode="after")
    def _can_connect(self) -> Self:
        if not self.address:  # Dask would start a cluster of its own.
            raise ValueError("give the scheduler as address=tcp://HOST:PORT, or set DASK_SCHEDULER_ADDRESS")
        is_encrypted = self.address.startswith(("tls://", "wss://"))
        if self._tls_files and not is_encrypted:
            raise ValueError(f"TLS files need an address that starts with tls://, not '{self.address}'")
        has_certificate = self.tls_cert or dask.config.get("distributed.comm.tls.client.cert", None)
        has_authority = self.tls_ca_file or dask.config.get("distributed.comm.tls.ca-file", None)
        if is_encrypted and not (has_certificate and has_authority):
            raise ValueError("TLS needs tls_ca_file and tls_cert, here or in Dask's configuration")
        return self

    @property
    def _tls_files(self) -> dict[str, str]:
        files = {"tls_ca_file": self.tls_ca_file, "tls_client_cert": self.tls_cert, "tls_client_key": self.tls_key}
        return {name: str(path) for name, path in files.items() if path}

    def start(self, setup: Setup, say: Say) -> Runner:
        cluster = Cluster(str(self.address), self._tls_files, self.connect_seconds)
        return DaskRunner(cluster, self._shared, setup, say, self.wait_seconds)
