"""A stand-in for an agent that is deployed behind a URL."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def service(answer):
    """`answer(job)` gives a status, a body and perhaps its type, or None to hang up."""
    jobs = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            job = json.loads(self.rfile.read(int(self.headers["content-length"])))
            jobs.append(job | {"authorization": self.headers["authorization"]})
            if answered := answer(job):
                with suppress(ConnectionError):
                    self.send_response(answered[0])
                    self.send_header("Retry-After", "0")
                    for kind in answered[2:]:
                        self.send_header("Content-Type", kind)
                    self.end_headers()
                    body = answered[1]
                    self.wfile.write(body if isinstance(body, bytes) else body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/task", jobs
        server.shutdown()
