"""A proxy that counts the calls and tokens of whoever asks a model through it."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Meter:
    base_url: str = ""
    calls: int = 0
    tokens: int = 0


@contextmanager
def metered(port: int) -> Iterator[Meter]:
    """Stands before the model server on that port of this machine."""
    meter, lock = Meter(), threading.Lock()

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            request = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(HTTPConnection("127.0.0.1", port)) as server:
                headers = {"content-type": "application/json"}
                server.request(self.command, self.path, request, headers)
                response = server.getresponse()
                body = response.read()
            if totals := re.findall(rb'"total_tokens": ?(\d+)', body):
                with lock:
                    meter.calls += 1
                    meter.tokens += json.loads(totals[-1])
            self.send_response_only(response.status)
            self.send_header("content-type", response.getheader("content-type", ""))
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        meter.base_url = f"http://127.0.0.1:{proxy.server_port}/v1"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield meter
        finally:
            proxy.shutdown()
