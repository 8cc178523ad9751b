"""Calling a runtime through the OmniVoice subprocess contract, alone or as a step of a job."""

import json
import subprocess
import uuid
from http import HTTPStatus
from pathlib import Path

from speech_server.errors import Refused

RUNTIME_SECONDS = 600


class Speaker:
    def __init__(self, command, cache, outputs):
        self.command, self.cache, self.outputs = command, cache, Path(outputs)

    def invoke(self, name, request):
        """The metadata of the audio, whose one part names a WAV file."""
        text = request.get("text")
        if request.get("operation") != "TTS" or not isinstance(text, str) or not text.strip():
            raise Refused(HTTPStatus.BAD_REQUEST, 'send {"operation": "TTS", "text": "..."}.')
        files, output = self.cache.files(name), self.outputs / f"{uuid.uuid4().hex}.wav"
        options = ["--model", files["model"], "--tokenizer", files["tokenizer"], "--output", output]
        order = {"operation": "TTS", "modelName": name, "outputFile": str(output), "text": text}
        done = subprocess.run(
            [self.command, "invoke", *options],
            input=json.dumps(order).encode(),
            capture_output=True,
            timeout=RUNTIME_SECONDS,
        )
        if done.returncode or not output.is_file():
            reason = done.stderr.decode(errors="replace")[-2000:]
            raise Refused(HTTPStatus.BAD_GATEWAY, f"the runtime made no audio: {reason}")
        part = {"type": "AUDIO", "slot": "audio", "file": str(output), "contentType": "audio/wav"}
        return {"modelName": name, "operation": "TTS", "content": [part]}

    def run_job(self, job):
        steps = job.get("steps")
        if not isinstance(steps, list) or not all(map(_is_model_step, steps)):
            raise Refused(HTTPStatus.BAD_REQUEST, "each step needs type MODEL_INVOKE and a model.")
        return {
            "state": "COMPLETE",
            "results": [self.invoke(step["model"], step) for step in steps],
        }


def _is_model_step(step):
    return (
        isinstance(step, dict)
        and step.get("type") == "MODEL_INVOKE"
        and isinstance(step.get("model"), str)
    )
