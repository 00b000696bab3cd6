"""A stand-in for an inference server. It answers its health check, and SERVER_MODE makes it do more.

Tests start it hundreds of times, so it does without http.server, which is slow to import.
"""

import contextlib
import json
import os
import signal
import socket
import sys
from itertools import count
from pathlib import Path

mode = os.environ.get("SERVER_MODE", "")
scrapes = count(1)


def counters(scrape):
    """As vLLM names them. Between two scrapes come 40 prompts of ISL tokens, the second time mostly from the cache."""
    asked = 40 * int(os.environ["ISL"])
    totals = {"queries": scrape * asked, "hits": 0.75 * asked * (scrape >= 4)}
    return "".join(f'vllm:prefix_cache_{name}_total{{engine="0"}} {total}\n' for name, total in totals.items())


def answer(path):
    if path == "/die":
        print("CUDA out of memory", flush=True)
        os._exit(9)
    if path == "/metrics" and mode == "metrics":
        return f"HTTP/1.0 200 OK\r\n\r\n{counters(next(scrapes))}"
    return f"HTTP/1.0 {'200 OK' if path == '/health' and mode != 'unhealthy' else '503 Unavailable'}\r\n\r\n"


def note(name, text):
    with Path(os.environ["CONTROL"], name).open("a") as file:
        file.write(f"{text}\n")


note("starts", os.environ["RUNNER_NAME"])
note("server-arguments", json.dumps(sys.argv[1:]))
print(os.environ.get("SERVER_SAYS", "loading weights").format_map(os.environ), flush=True)
if mode == "crash":
    sys.exit("ValueError: no such attention backend")
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
# Engines leave workers behind, some of them in sessions of their own.
os.posix_spawn("/bin/sleep", ["sleep", "600"], os.environ, setsid=True)
with socket.create_server((os.environ["SRT_FRONTEND_HOST"], int(os.environ["SRT_FRONTEND_PORT"]))) as server:
    while True:
        with server.accept()[0] as peer, peer.makefile() as request, contextlib.suppress(OSError, IndexError):
            path = request.readline().split()[1]
            while request.readline().strip():
                pass
            peer.sendall(answer(path).encode())
