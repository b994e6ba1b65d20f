import base64
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from rover_agent.geometry import iou
from rover_agent.media.decode import encode

ROOT = Path(__file__).parents[1]


def overlap(first, second):
    return float(iou(np.float32([first]), np.float32([second]))[0, 0])


def store_of(memory):
    return memory._backend.store


def run_on_store(memory, statement):
    """Plain SQL, for what no release's API would write or show. Returns the rows, if any."""
    with store_of(memory).database.writing() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def vary(monkeypatch, settings, **values):
    """Change fields of a frozen settings object for one test."""
    for name, value in values.items():
        monkeypatch.setitem(vars(settings), name, value)


def names(hits):
    return [Path(getattr(hit, "source", hit)).name for hit in hits]


def image_block(image):
    data = base64.b64encode(encode(image, "PNG")).decode()
    return {"type": "image", "base64": data, "mime_type": "image/png"}


def start_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def run_python(code, *arguments):
    process = start_python(code, *arguments)
    printed, _ = process.communicate(timeout=600)
    assert process.returncode == 0
    return printed


@contextmanager
def serving(respond):
    """A loopback server. `respond(path, json_body)` gives the status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = respond(self.path, json.loads(sent) if sent else None)
            if not isinstance(body, bytes):
                headers = {"Content-Type": "application/json"}
                body = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
