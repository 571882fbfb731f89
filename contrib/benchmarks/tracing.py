"""What tracing adds to 1,000 instant cases, and to one. Exits 1 if a target is missed.

    python contrib/benchmarks/tracing.py

It needs the `otel` extra. The receiver is in this process, so its work is not counted.
"""

import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from measuring import ROOT, Targets, in_turn, show
from workloads import Workload

sys.path.insert(0, str(ROOT / "tests"))
from support.collector import Collector

REPEATS = 3


def main() -> int:
    targets = Targets()
    with (
        tempfile.TemporaryDirectory() as folder,
        Collector() as http,
        Collector("grpc") as grpc,
        socket.socket() as dead,
    ):
        dead.bind(("127.0.0.1", 0))  # It never listens.
        settings = {
            "not traced": {},
            "HTTP": http.env,
            "gRPC": grpc.env,
            "a dead collector": {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{dead.getsockname()[1]}"},
        }
        for cases in (1, 1000):
            job = Workload(Path(folder, str(cases)), cases).skilled()
            costs = in_turn({name: replace(job, env=env) for name, env in settings.items()}, REPEATS)
            show(f"Instant cases: {cases:,}", costs)
            if cases == 1:
                targets.at_most(
                    "seconds lost to a dead collector", costs["a dead collector"].wall - costs["HTTP"].wall, 4
                )
        for name, collector in (("HTTP", http), ("gRPC", grpc)):
            targets.at_most(f"times the CPU over {name}", costs[name].cpu / costs["not traced"].cpu, 1.25)
            groups = (group for request in collector.requests for group in request.resource_spans)
            spans = sum(len(scope.spans) for group in groups for scope in group.scope_spans)
            targets.at_least(f"share of the spans that arrived over {name}", spans / (REPEATS * (4 + 3001)), 1)
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
