"""A stand-in for an inference server. It answers its health check, and SERVER_MODE makes it do more."""

import json
import os
import signal
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

mode = os.environ.get("SERVER_MODE", "")
control = Path(os.environ["CONTROL"])
scrapes = []


def counters(count):
    """As vLLM names them. Between two scrapes come 40 prompts of ISL tokens, the second time mostly from the cache."""
    asked = 40 * int(os.environ["ISL"])
    totals = {"queries": count * asked, "hits": 0.75 * asked * (count >= 4)}
    return "".join(f'vllm:prefix_cache_{name}_total{{engine="0"}} {total}\n' for name, total in totals.items())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/die":
            print("CUDA out of memory", flush=True)
            os._exit(9)
        if self.path == "/metrics" and mode == "metrics":
            scrapes.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(counters(len(scrapes)).encode())
            return
        self.send_response(200 if self.path == "/health" and mode != "unhealthy" else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


def note(name, text):
    with (control / name).open("a") as file:
        file.write(f"{text}\n")


note("starts", os.environ["RUNNER_NAME"])
note("server-arguments", json.dumps(sys.argv[1:]))
print(os.environ.get("SERVER_SAYS", "loading weights").format_map(os.environ), flush=True)
if mode == "crash":
    sys.exit("ValueError: no such attention backend")
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
# Engines leave workers behind, some of them in sessions of their own.
subprocess.Popen(["sleep", "600"], start_new_session=True)
HTTPServer((os.environ["SRT_FRONTEND_HOST"], int(os.environ["SRT_FRONTEND_PORT"])), Handler).serve_forever()
