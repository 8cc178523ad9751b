import json
import sys


def test_a_sound_machine_passes(project):
    result = project.lanes("doctor").expect(0, "ok    seal", "with pytest ")
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}


def test_each_lack_comes_with_its_remedy(project):
    image = {"reference": f"registry.example.test/db@sha256:{'a' * 64}", "sha256": "b" * 64}
    project.write(
        {
            "pyproject.toml": """
                [tool.lanes.lane.long_tests]
                runtimes = ["tts"]
                [tool.lanes.runtime.tts]
                command = "no-such-runtime"
                env = "TTS"
            """,
            "test-resources/manifests/default.json": json.dumps(
                {"version": 1, "target": "default", "images": [image]}
            ),
        }
    )
    project.run(sys.executable, "-m", "venv", "--without-pip", "bare").expect(0)
    no_engine = {"DOCKER_HOST": f"unix://{project.path}/absent.sock"}
    project.lanes("doctor", "--python", "bare", env=no_engine).expect(
        3,
        "FAIL  interpreter",
        "install 'pytest>=",
        "FAIL  resources default",
        "lanes resources update",
        "note  runtimes of long_tests",
        "set TTS to its path",
        "FAIL  container engine",
    )


def test_a_program_that_is_no_python_is_a_finding(project):
    project.lanes("doctor", "--python", "true").expect(3, "does not answer as a Python")
