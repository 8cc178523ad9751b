"""The long_tests lane: opting in, runtimes, the model cache and what is kept."""

import os

import pytest

from tests.functional.services.toys import arrange, digest_of, events, evidence, toy, write_program

OPTED_IN = {"LANES_RUN_LONG_TESTS": "1"}
RUNTIME = """
[tool.lanes.runtime.tts]
command = "toy-tts"
env = "TTS_COMMAND"
remedy = "make runtimes"
"""
SPEAKS = """
    @pytest.mark.local_inference
    def test_speaks():
        assert Path("before-ran").exists()
        Path(os.environ["MODELS"], "voice.bin").write_text("weights")
        Path("seen").write_text(os.environ["TTS_COMMAND"] + "\\n" + os.environ["MODELS"])
        print("heard: hello")
"""


@pytest.fixture
def speech(project):
    lane = 'before = ["checks"]\nruntimes = ["tts"]\nservices = ["web"]\nmodel-cache-env = "MODELS"'
    arrange(project, RUNTIME + toy(), SPEAKS, lane, name="long_tests")
    write_program(project, "bin/toy-tts", "#!/bin/sh\n")
    project.env["PATH"] += f":{project.path}/bin"
    return project.write(
        {"checks/cache_test.py": 'def test_cache(): open("before-ran", "w").close()'}
    )


def test_an_opted_in_run_keeps_its_evidence_and_removes_its_temporary_cache(speech):
    speech.lanes("run", "long_tests", env=OPTED_IN).expect(0)

    runtime, cache = speech.read("seen").splitlines()
    assert runtime == str(speech.path / "bin/toy-tts")
    assert not os.path.exists(cache)
    kept = evidence(speech, "long_tests")
    assert kept["tts", "toy-tts"] == digest_of(runtime)
    assert kept["model cache", "voice.bin"] == digest_of(speech.write({"w": "weights"}).path / "w")
    tests = speech.report("long_tests")["tests"]
    assert [test["nodeid"].partition("::")[2] for test in tests] == ["test_cache", "test_speaks"]
    assert "heard: hello" in tests[1]["output"]


def test_variables_choose_the_runtime_and_the_cache(speech):
    own = write_program(speech, "own/tts", "#!/bin/sh\n# another\n")
    env = {**OPTED_IN, "TTS_COMMAND": "own/tts", "MODELS": "kept/models"}

    speech.lanes("run", "long_tests", env=env).expect(0)

    assert speech.read("seen").splitlines() == [str(own), str(speech.path / "kept/models")]
    assert speech.read("kept/models/voice.bin") == "weights"
    assert evidence(speech, "long_tests")["tts", "tts"] == digest_of(own)


@pytest.mark.parametrize(("env", "code"), [({}, 0), ({"CI": "true"}, 3)])
def test_without_the_opt_in_nothing_is_needed_or_started(speech, env, code):
    (speech.path / "bin/toy-tts").unlink()

    result = speech.lanes("run", "long_tests", env={**env, "MODELS": "models"})

    result.expect(code, "LANES_RUN_LONG_TESTS=1")
    assert events(speech) == []
    assert not (speech.path / "models").exists()
    assert not (speech.path / "seen").exists()


def test_a_missing_runtime_names_the_remedy(speech):
    wrong = {**OPTED_IN, "TTS_COMMAND": "/no/such/tts"}
    speech.lanes("run", "long_tests", env=wrong).expect(3, "TTS_COMMAND is set, but /no/such/tts")
    (speech.path / "bin/toy-tts").unlink()

    result = speech.lanes("run", "long_tests", env=OPTED_IN)

    result.expect(3, "'toy-tts' is not on PATH", "set TTS_COMMAND", "make runtimes")
    assert events(speech) == []


def test_a_failure_in_the_before_stage_stops_the_lane(speech):
    speech.write({"checks/cache_test.py": "def test_cache(): assert False"})

    speech.lanes("run", "long_tests", env=OPTED_IN).expect(1)

    assert speech.outcomes("long_tests") == {"cache_test.py::test_cache": "failed"}


def test_a_run_in_which_every_inference_test_skipped_fails(speech):
    skips = "import pytest\n@pytest.mark.local_inference\ndef test_speaks(): pytest.skip('no GPU')"
    speech.write({"tests/it_test.py": skips})

    speech.lanes("run", "long_tests", env=OPTED_IN).expect(5, "skipped")
