"""Real speech from the real server. A recogniser listens, so a valid WAV file is not enough."""

import io
import json
import os
import urllib.error
import urllib.request
import wave
from pathlib import Path

import numpy
import pocketsphinx
import pytest
import soxr

pytestmark = pytest.mark.local_inference

LISTENING_RATE = 16000
SHARE_OF_WORDS = 0.7  # the recogniser is small, and mishears a word now and then


def post(path, body=None, accept="application/json"):
    request = urllib.request.Request(
        f"http://{os.environ['SPEECH_ADDRESS']}{path}",
        data=json.dumps(body or {}).encode(),
        headers={"Content-Type": "application/json", "Accept": accept},
    )
    try:
        with urllib.request.urlopen(request, timeout=600) as response:
            assert response.headers["Content-Type"] == accept
            return json.load(response) if accept == "application/json" else response.read()
    except urllib.error.HTTPError as error:
        pytest.fail(f"POST {path} answered {error.code}: {error.read().decode()}")


def transcribe(audio):
    with wave.open(io.BytesIO(audio)) as sound:
        assert (sound.getnchannels(), sound.getsampwidth()) == (1, 2)
        samples = numpy.frombuffer(sound.readframes(sound.getnframes()), "<i2")
        samples = soxr.resample(samples, sound.getframerate(), LISTENING_RATE)
    decoder = pocketsphinx.Decoder(samprate=LISTENING_RATE, loglevel="FATAL")
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr if decoder.hyp() else ""


def assert_says(audio, text):
    heard = transcribe(audio)
    print(f"said:  {text}\nheard: {heard}")
    found = [word for word in text.split() if word in heard.split()]
    assert len(found) >= SHARE_OF_WORDS * len(text.split()), "the audio does not say the words"


def audio_of(metadata):
    (part,) = metadata["content"]
    assert (part["type"], part["slot"], part["contentType"]) == ("AUDIO", "audio", "audio/wav")
    return Path(part["file"]).read_bytes()


@pytest.fixture(scope="module", autouse=True)
def first_pull():
    return post("/models/voice/pull")


def test_a_second_pull_finds_the_model_in_the_cache(first_pull):
    second = post("/models/voice/pull")

    print(f"first pull: {first_pull['outcome']}\nsecond pull: {second['outcome']}")
    assert second == {"outcome": "ALREADY_PRESENT", "files": first_pull["files"]}
    for file in map(Path, second["files"]):
        assert file.is_relative_to(os.environ["LANES_MODEL_CACHE_DIR"])
        assert file.stat().st_size > 0


def test_an_invocation_returns_metadata():
    text = "the weather is very nice this morning"
    metadata = post("/models/voice/invocations", {"operation": "TTS", "text": text})

    assert (metadata["modelName"], metadata["operation"]) == ("voice", "TTS")
    assert_says(audio_of(metadata), text)


def test_an_invocation_streams_audio():
    text = "please open the window and close the door"
    audio = post("/models/voice/invocations", {"operation": "TTS", "text": text}, "audio/wav")

    assert_says(audio, text)


def test_a_job_invokes_the_model():
    text = "seven people are waiting outside the station"
    step = {"type": "MODEL_INVOKE", "model": "voice", "operation": "TTS", "text": text}
    job = post("/jobs", {"steps": [step]})

    assert job["state"] == "COMPLETE"
    assert_says(audio_of(job["results"][0]), text)
