import json
import os
import subprocess
import sys

import pytest

from tests.functional.internal.support.origins import sha256
from tests.functional.internal.support.projects import finish
from tests.functional.resources.workspace import file_entry, http_entry

SHOW = "import os; print(open(os.environ['SAMPLE']).read())"
MEND = "LANES_TEST_RESOURCES_ONLINE=1 lanes resources update --set default"


@pytest.fixture
def recorded(work, origin):
    url = origin.serve("/a.wav", b"sound")
    work.declare(
        files=[file_entry(url, b"sound", destination="audio/é a.wav", environment="SAMPLE")],
        http=[http_entry(origin.serve("/items", b"[1]"), b"[1]")],
    )
    work.online("update").expect(0)
    origin.requests.clear()
    return work


def test_a_lane_restores_from_the_bundle_with_the_origin_stopped(recorded, origin, project):
    origin.stop()
    recorded.keep_only_bundles()
    test = """
        import os, pathlib
        def test_sample():
            path = pathlib.Path(os.environ["SAMPLE"])
            assert path == pathlib.Path(os.environ["LANES_RESOURCE_DIR"], "audio/é a.wav")
            assert path.read_bytes() == b"sound"
    """
    project.write({"tests/sample_test.py": test}).lanes("run", "-n", "0").expect(0)
    assert project.outcomes() == {"sample_test.py::test_sample": "passed"}
    assert recorded.blob(b"[1]").read_bytes() == b"[1]"


def test_each_missing_or_corrupt_entry_is_named_and_nothing_is_fetched(recorded, origin):
    recorded.blob(b"sound").write_bytes(b"noise")
    recorded.blob(b"[1]").unlink()
    recorded.bundle.unlink()
    texts = ("/a.wav: corrupt", "/items: missing", "the bundle is missing", MEND)
    recorded.online("prepare").expect(3, *texts)
    assert "ran" not in recorded.python("print('ran')").expect(3, *texts).stdout
    assert origin.requests == []


def test_a_corrupt_blob_is_mended_only_from_the_bundle_in_the_lock(recorded):
    recorded.blob(b"sound").write_bytes(b"noise")
    sound = recorded.bundle.read_bytes()
    recorded.bundle.write_bytes(sound + b"\0")
    recorded.offline("prepare").expect(3, "corrupt or stale", sha256(sound), MEND)
    recorded.bundle.write_bytes(sound)
    recorded.offline("prepare").expect(0, f"SAMPLE={recorded.placed('audio/é a.wav')}")
    assert recorded.blob(b"sound").read_bytes() == b"sound"


def test_a_recording_is_stale_for_another_request_or_another_lock(recorded):
    manifest = recorded.manifest()
    recorded.declare(http=[manifest["http"][0] | {"method": "POST"}])
    recorded.offline("prepare").expect(3, "POST http", "stale", MEND)
    recorded.declare(http=manifest["http"])
    recorded.lock.write_text(
        json.dumps({"version": 1, "bundles": {"default": "sha256:" + "0" * 64}})
    )
    recorded.offline("prepare").expect(3, "GET http", "stale")


def test_a_damaged_index_is_not_believed(recorded):
    recorded.blob(index := recorded.members()["index.json"]).write_bytes(
        index.replace(b'"status":200', b'"status":201')
    )
    recorded.bundle.unlink()
    recorded.offline("prepare").expect(3, "/items: stale")


def test_what_a_test_does_to_placed_files_does_not_last(recorded):
    recorded.bundle.unlink()
    spoil = """if True:
        import os
        path = os.environ["SAMPLE"]
        before = os.stat(path)
        open(path, "r+").write("noise")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        open(path + ".cache", "w").close()
    """
    recorded.python(spoil).expect(0)
    assert recorded.blob(b"sound").read_bytes() == b"sound"
    assert recorded.python(SHOW).expect(0).stdout == "sound\n"
    assert os.listdir(recorded.placed("audio")) == ["é a.wav"]


def test_a_link_left_among_placed_files_is_not_followed(recorded, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "é a.wav").write_text("mine")
    recorded.placed("").mkdir(parents=True)
    recorded.placed("audio").symlink_to(own)
    assert recorded.python(SHOW).expect(0).stdout == "sound\n"
    assert (own / "é a.wav").read_text() == "mine"


def test_runs_at_once_do_not_share_placed_files(recorded, project):
    spoil = "import os; open(os.environ['SAMPLE'], 'w').write('x'); print(flush=True); input()"
    command = ("exec", "--network", "open", "--", sys.executable, "-c", f"{spoil}; {SHOW}")
    first = project.start_lanes(*command, stdin=subprocess.PIPE)
    first.stdout.readline()
    assert recorded.python(SHOW).expect(0).stdout == "sound\n"
    first.stdin.write("\n")
    assert finish(first).expect(0).stdout == "x\n"


def test_a_lane_reads_only_touched_files_and_the_command_reads_all(recorded, project):
    spy = """if True:
        import sys
        from lanes.cli import main
        sys.addaudithook(lambda event, args: event == "open" and print("open", args[0]))
        sys.exit(main(sys.argv[1:]))
    """

    def opened(*arguments):
        output = project.run(sys.executable, "-c", spy, *arguments).expect(0).stdout
        return [f"open {path}\n" in output for path in (blob, recorded.placed("audio/é a.wav"))]

    blob, lane = recorded.blob(b"sound"), ("exec", "--network", "open", "--", "true")
    assert opened(*lane) == [True, True]
    assert opened(*lane) == [False, False]
    assert opened("resources", "prepare") == [True, True]
    before = blob.stat()
    os.utime(blob, ns=(before.st_atime_ns, before.st_mtime_ns))  # moves only the change time
    assert opened(*lane) == [True, False]


def test_sets_are_separate_and_the_platform_s_own_wins(work, origin):
    mine = f"speech-{sys.platform}"
    for name in ("default", "speech", mine):
        work.declare(
            name, files=[file_entry(origin.serve(f"/{name}", name.encode()), name.encode())]
        )
    work.online("update", env={"TEST_RESOURCE_SET": "speech"}).expect(0)
    assert [request.path for request in origin.requests] == [f"/{mine}"]
    assert list(json.loads(work.lock.read_text())["bundles"]) == [mine]
    assert work.python(SHOW, "--set", "speech").expect(0).stdout == f"{mine}\n"
    work.offline("prepare", "--set", "speach").expect(2, "Did you mean 'speech'?")


def test_a_lane_that_is_not_opted_in_prepares_nothing(work, project):
    work.declare(files=[file_entry("https://models.test/big", b"weights")])
    test = "import pytest\n@pytest.mark.local_inference\ndef test_model(): assert False\n"
    project.write({"tests/model_test.py": test})
    assert "did not run" in project.lanes("run", "long_tests", "-n", "0").output
    assert not work.cache.exists()
    project.lanes("run", "long_tests", env={"LANES_RUN_LONG_TESTS": "1"}).expect(3, "big: missing")


def test_a_project_without_manifests_gets_no_cache(work):
    work.offline("prepare", "--set", "default").expect(0)
    work.online("update").expect(0, "Nothing is declared")
    assert os.listdir(work.project.path) == ["pyproject.toml"]


def test_prune_keeps_what_any_manifest_names(recorded, origin):
    for name in ("default-plan9", "old"):
        entry = file_entry(origin.serve(f"/{name}", name.encode()), name.encode())
        recorded.declare(name, files=[entry]).online("update", "--set", name).expect(0)
    recorded.offline("prepare", "--set", "old").expect(0)
    old = recorded.lock.with_name("old.json")
    old.write_text("{")
    recorded.offline("prune").expect(2, "old.json")
    old.unlink()
    recorded.offline("prune", "--dry-run").expect(0, sha256(b"old"))
    assert recorded.blob(b"old").exists()
    recorded.offline("prune").expect(0, "bundles/old.tar.zst", "files/old")
    assert not recorded.blob(b"old").exists()
    assert recorded.blob(b"default-plan9").exists()
    recorded.bundle.unlink()
    recorded.offline("prepare").expect(0)


def test_prune_keeps_the_bundle_of_a_set_that_the_lock_has_lost(recorded):
    lock = recorded.lock.read_bytes()
    recorded.lock.unlink()
    recorded.offline("prune").expect(0)
    recorded.lock.write_bytes(lock)
    recorded.offline("prepare").expect(0)


def test_folders_that_a_test_made_read_only_do_not_stop_the_next_run(recorded, project):
    ordinary = ("unshare", "--user", "--map-user=1234", sys.executable, "-m", "lanes", "exec", "--")
    spoil = 'cd "$LANES_RESOURCE_DIR"; echo x >"$SAMPLE"; mkdir -p a/b; chmod 500 a audio .'
    project.run(*ordinary, "sh", "-ec", spoil).expect(0)
    project.run(*ordinary, sys.executable, "-c", SHOW).expect(0, "sound")
