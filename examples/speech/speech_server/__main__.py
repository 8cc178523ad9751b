"""The HTTP interface."""

import argparse
import json
import os
import shutil
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from speech_server.cache import ModelCache
from speech_server.errors import Refused
from speech_server.speaker import Speaker

MAX_REQUEST_BYTES = 1 << 20


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            self.send_json(HTTPStatus.OK, {"status": "ok"})
        else:
            self.send_json(HTTPStatus.NOT_FOUND, {"error": "no such endpoint."})

    def do_POST(self):
        try:
            self.serve(self.server.speaker, self.read_request())
        except Refused as error:
            self.send_json(error.status, {"error": str(error)})

    def serve(self, speaker, request):
        match self.path.split("/")[1:]:
            case ["models", name, "pull"]:
                outcome = speaker.cache.pull(name)
                files = [str(path) for path in speaker.cache.files(name).values()]
                self.send_json(HTTPStatus.OK, {"outcome": outcome, "files": files})
            case ["models", name, "invocations"] if self.headers["Accept"] == "audio/wav":
                self.send_audio(Path(speaker.invoke(name, request)["content"][0]["file"]))
            case ["models", name, "invocations"]:
                self.send_json(HTTPStatus.OK, speaker.invoke(name, request))
            case ["jobs"]:
                self.send_json(HTTPStatus.OK, speaker.run_job(request))
            case _:
                raise Refused(HTTPStatus.NOT_FOUND, "no such endpoint.")

    def read_request(self):
        try:
            length = int(self.headers["Content-Length"] or 0)
            if 0 <= length <= MAX_REQUEST_BYTES:
                return {**json.loads(self.rfile.read(length) or "{}")}
        except (ValueError, TypeError, RecursionError):
            pass
        raise Refused(HTTPStatus.BAD_REQUEST, "the body must be a JSON object of at most 1 MiB.")

    def send_json(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_head(status, "application/json", len(body))
        self.wfile.write(body)

    def send_audio(self, path):
        self.send_head(HTTPStatus.OK, "audio/wav", path.stat().st_size)
        with path.open("rb") as audio:
            shutil.copyfileobj(audio, self.wfile)
        path.unlink()

    def send_head(self, status, content_type, length):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(length))
        self.end_headers()


def main():
    parser = argparse.ArgumentParser("speech_server")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--cache", required=True, help="the folder for models")
    parser.add_argument("--outputs", required=True, help="the folder for audio")
    arguments = parser.parse_args()
    catalog = Path(os.environ.get("SPEECH_CATALOG") or Path(__file__).with_name("catalog.json"))
    cache = ModelCache(arguments.cache, json.loads(catalog.read_bytes()))
    with ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler) as server:
        command = os.environ.get("OMNIVOICE_COMMAND", "omnivoice-llamacpp")
        server.speaker = Speaker(command, cache, arguments.outputs)
        server.serve_forever()


if __name__ == "__main__":
    main()
