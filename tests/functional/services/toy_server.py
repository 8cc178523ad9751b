"""A server for the tests to own. Usage: toy_server.py NAME PORT [HABIT...]

It notes what happens to it in the file `events` of the current folder.
"""

import http.server
import itertools
import os
import signal
import sys
import time
from pathlib import Path

requests = itertools.count()


def note(event):
    with open("events", "a") as events:
        events.write(f"{name} {event}\n")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/die":
            print("out of memory")
            os._exit(7)
        is_loading = "loads" in habits and next(requests) < 3
        if not is_loading:
            Path(f"{name}.loaded").touch()
        self.send_response(503 if is_loading or "sick" in habits else 200)
        self.end_headers()
        self.wfile.write(os.environ.get("GREETING", name).encode())


def on_term(*_):
    note("TERM")
    if "stubborn" not in habits:
        os._exit(0)


def leave_a_stubborn_daemon():
    if os.fork():
        os.wait()
        return
    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: note("daemon TERM"))
    if not os.fork():
        time.sleep(600)
    os._exit(0)


if __name__ == "__main__":
    name, port, *habits = sys.argv[1:]
    signal.signal(signal.SIGTERM, on_term)
    note("started")
    if "daemon" in habits:
        leave_a_stubborn_daemon()
    for habit in habits:
        while (
            habit.startswith("meets-") and f"{habit[6:]} started" not in Path("events").read_text()
        ):
            time.sleep(0.01)
    if "slow" in habits:
        time.sleep(0.3)
    note("listens")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    print(f"\x1b[32m{name}\x1b[0m is listening on {server.server_port}")
    server.serve_forever()
