"""A client for the two llama-server endpoints that the router uses."""

import json
import time
import urllib.request
from typing import NamedTuple


class Embeddings(NamedTuple):
    vectors: list[list[float]]
    input_tokens: int
    generated_tokens: int


class Backend:
    def __init__(self, address, seconds):
        """All calls together must end within `seconds`."""
        self.address = address
        self.deadline = time.monotonic() + seconds

    def embed(self, model, texts):
        answer = self._call("/v1/embeddings", {"model": model, "input": texts})
        rows, usage = sorted(answer["data"], key=lambda row: row["index"]), answer["usage"]
        return Embeddings(
            [row["embedding"] for row in rows],
            input_tokens=usage["prompt_tokens"],
            generated_tokens=usage["total_tokens"] - usage["prompt_tokens"],
        )

    def loaded_models(self):
        # A server that has one fixed model gives it no status.
        return {
            model["id"]
            for model in self._call("/v1/models")["data"]
            if model.get("status", {}).get("value") != "unloaded"
        }

    def _call(self, path, body=None):
        remaining = self.deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError(f"the deadline passed before {path} was called")
        request = urllib.request.Request(
            f"http://{self.address}{path}",
            data=body and json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=remaining) as response:
            return json.load(response)
