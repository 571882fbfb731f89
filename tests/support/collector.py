"""An OTLP receiver on loopback, over HTTP or gRPC, built on the official protocol definitions."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


@dataclass
class Span:
    name: str
    trace_id: str
    id: str
    parent_id: str
    start: float
    end: float
    failed: bool
    attributes: dict
    events: list
    """Each is a name and its attributes."""
    resource: dict
    children: list = field(default_factory=list)

    @classmethod
    def of(cls, span, resource):
        ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
        times = span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9
        events = [(event.name, _values(event.attributes)) for event in span.events]
        failed = span.status.code == span.status.STATUS_CODE_ERROR
        return cls(span.name, *ids, *times, failed, _values(span.attributes), events, _values(resource.attributes))

    def __getitem__(self, name):
        [child] = (child for child in self.children if child.name == name)
        return child

    @property
    def names(self):
        return [child.name for child in self.children]


class Collector:
    """Over HTTP it answers with `status`, or never if that is None."""

    def __init__(self, protocol="http/protobuf", status=200):
        self.requests, self.headers, self.status, self._closed = [], [], status, threading.Event()
        port = self._serve_grpc() if protocol == "grpc" else self._serve_http()
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_BSP_EXPORT_TIMEOUT": "20000"}
        self.env |= {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol} if protocol == "grpc" else {}

    def _serve_http(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                if collector.status is None:
                    collector._closed.wait()
                    return
                if self.path == "/v1/traces":
                    collector.Export(ExportTraceServiceRequest.FromString(body), headers=self.headers.items())
                self.send_response(collector.status)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self._stop = lambda: (server.shutdown(), server.server_close())
        return server.server_port

    def _serve_grpc(self):
        os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # Or it would act on every later fork of this process.
        import grpc
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import add_TraceServiceServicer_to_server

        add_TraceServiceServicer_to_server(self, server := grpc.server(ThreadPoolExecutor(1)))
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self._stop = lambda: server.stop(0).wait()
        return port

    def Export(self, request, context=None, headers=()):
        self.headers.append({name.lower(): value for name, value in headers or context.invocation_metadata()})
        self.requests.append(request)
        return ExportTraceServiceResponse()

    def received_bytes(self):
        return b"".join(request.SerializeToString() for request in self.requests)

    def take_trace(self):
        """The one root of what has come since the last call. Every span lies within its parent."""
        groups = (group for request in self.requests for group in request.resource_spans)
        spans = [Span.of(span, each.resource) for each in groups for scope in each.scope_spans for span in scope.spans]
        self.requests, by_id = [], {span.id: span for span in spans}
        assert len(by_id) == len(spans) and len({span.trace_id for span in spans}) == 1
        for span in sorted(spans, key=lambda span: span.start):
            if parent := by_id.get(span.parent_id):
                assert parent.start <= span.start <= span.end <= parent.end, span
                parent.children.append(span)
        [root] = (span for span in spans if span.parent_id not in by_id)
        return root

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._stop()
