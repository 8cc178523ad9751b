"""Each example passes as a user's copy, and fails once its real component is swapped for a fake."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.local_inference

CHECKOUT = Path(__file__).parents[3]
SET_BY_THE_OUTER_RUN = ("SPEECH_ADDRESS", "LLAMA_ADDRESS", "DECISION_MODEL", "OMNIVOICE_COMMAND")

SINE_TONE = """
import array, json, math, sys, wave

with wave.open(json.load(sys.stdin)["outputFile"], "wb") as sound:
    sound.setparams((1, 2, 24000, 0, "NONE", ""))
    sound.writeframes(array.array("h", (int(9000 * math.sin(n / 9)) for n in range(48000))))
"""
CONSTANT_SCORES = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({"data": [{"id": "scorer"}]})

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        rows = [{"index": index, "embedding": [0.6, 0.8]} for index in range(len(texts))]
        self.answer({"data": rows, "usage": {"prompt_tokens": 9, "total_tokens": 9}})

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
"""


def copy_example(project, name):
    """As after `make prepare-inference` in the copy, but from this checkout's downloads."""
    ignore = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(CHECKOUT / "examples" / name, project.path, ignore=ignore, dirs_exist_ok=True)
    blobs = ".cache/test-resources/blobs"
    shutil.copytree(CHECKOUT / blobs, project.path / blobs)
    (project.path / ".cache/runtimes").symlink_to(CHECKOUT / ".cache/runtimes")
    for variable in (*SET_BY_THE_OUTER_RUN, "SPEECH_CATALOG"):
        project.env.pop(variable, None)
    project.env["LANES_RUN_LONG_TESTS"] = "1"


def fake(project, source):
    project.write({"fake": f"#!{sys.executable}\n{source}"})
    (project.path / "fake").chmod(0o755)
    return str(project.path / "fake")


def printed(project):
    return "\n".join(test.get("output", "") for test in project.report("long_tests")["tests"])


def test_speech_is_pulled_through_replay_and_a_sine_tone_fails(project):
    copy_example(project, "speech")
    project.env["LANES_MODEL_CACHE_DIR"] = "models"

    project.lanes("run", "long_tests", "--", "-k", "pull or streams").expect(0)
    assert "first pull: PULLED" in printed(project)

    sine_tone = {"OMNIVOICE_COMMAND": fake(project, SINE_TONE)}
    project.lanes("run", "long_tests", env=sine_tone).expect(1, "does not say the words")
    assert "first pull: ALREADY_PRESENT" in printed(project)
    outcomes = project.outcomes("long_tests")
    assert {name.partition("::")[2] for name in outcomes if outcomes[name] != "passed"} == {
        "test_an_invocation_returns_metadata",
        "test_an_invocation_streams_audio",
        "test_a_job_invokes_the_model",
    }


def test_decisions_pass_with_a_built_or_an_own_gguf_and_constant_scores_fail(project):
    copy_example(project, "decisions")

    result = project.lanes("run", "long_tests", env={"LANES_MODEL_CACHE_DIR": "models"})
    result.expect(0, "generated_tokens=0", "chosen=generalist loaded=scorer")

    own = project.path / "my own.gguf"
    os.rename(project.path / "models/scorer.gguf", own)
    project.env["DECISION_MODEL"] = str(own)
    project.lanes("run", "long_tests").expect(0)
    assert str(own) in [entry["path"] for entry in project.report("long_tests")["evidence"]]

    constant = {"LLAMA_SERVER": fake(project, CONSTANT_SCORES)}
    project.lanes("run", "long_tests", env=constant).expect(1, "do not tell the labels apart")
    assert set(project.outcomes("long_tests").values()) == {"failed"}
