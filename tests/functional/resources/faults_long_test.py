import itertools
import json
import random
import shutil
import signal
import sys

import pytest

from tests.functional.internal.support.origins import sha256
from tests.functional.resources.workspace import ONLINE, file_entry, http_entry

pytestmark = pytest.mark.functionallong

CONTENT = random.Random(1).randbytes(1 << 20)
KILL_AT_STEP = """
import os, signal, sys
from lanes.cli import main

steps = int(sys.argv[1])

def count(event, arguments):
    global steps
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "os.remove")) and "test-resources" in str(arguments[0]):
        if (steps := steps - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def grown(work, origin):
    """A recorded set whose manifest has since gained a file."""
    http = [http_entry(origin.serve("/items", b"[1]"), b"[1]")]
    work.declare(http=http).online("update").expect(0)
    return work.declare(http=http, files=[file_entry(origin.serve("/big", CONTENT), CONTENT)])


@pytest.mark.parametrize("verb", ["update", "prepare"])
def test_sigkill_before_any_write_leaves_what_the_next_run_can_finish(grown, tmp_path, verb):
    project, start = grown.project, tmp_path / "start"
    if verb == "prepare":
        grown.online("update").expect(0)
        grown.keep_only_bundles()
    shutil.copytree(project.path, start)
    before, locks = grown.lock.read_text(), set()
    for step in itertools.count():
        shutil.rmtree(project.path)
        shutil.copytree(start, project.path)
        killed = project.run(
            sys.executable, "-c", KILL_AT_STEP, step, "resources", verb, env=ONLINE
        )
        if killed.code == 0:
            break
        killed.expect(-signal.SIGKILL)
        grown.assert_valid()
        locks.add(grown.lock.read_text())
        if verb == "update":
            grown.online("update").expect(0)
        grown.offline("prepare").expect(0)
        assert grown.placed("SAMPLE/big").read_bytes() == CONTENT
    assert step >= 8
    assert locks <= {before, grown.lock.read_text()}


@pytest.mark.parametrize("megabytes", [0.5, 1.5], ids=["in a download", "in the bundle"])
def test_a_full_disk_leaves_the_store_valid_and_the_lock_unchanged(grown, tmp_path, megabytes):
    before, after = grown.lock.read_text(), tmp_path / "after"
    script = f"""
        mount -t tmpfs -o size={int(megabytes * 1024)}k none .cache || exit 99
        "$0" -m lanes resources update; code=$?
        cp -r .cache/test-resources "$1"; exit $code
    """
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable, after)
    result = grown.project.run(*command, env=ONLINE).expect(3, "No space left", "resources prune")
    assert "Traceback" not in result.output
    shutil.rmtree(grown.cache)
    after.rename(grown.cache)
    grown.assert_valid()
    assert grown.lock.read_text() == before
    assert not grown.bundle.exists()
    grown.online("update").expect(0)
    pin = json.loads(grown.lock.read_text())["bundles"]["default"]
    assert pin == f"sha256:{sha256(grown.bundle.read_bytes())}"
