"""Set-up commands derive files, and rerun only when they must."""

import os
import shutil
import time

import pytest

from tests.functional.internal.support.projects import finish
from tests.functional.services.toys import arrange, digest_of, events, evidence, survivors

CONVERTS = 'echo converted >> events; sleep 0.1; cat weights/* > "$1"'
READS = 'def test_it(): assert Path(os.environ["MODEL"]).read_text() == os.environ["WANTED"]'


def arrange_setup(project, script=CONVERTS, keys=""):
    table = f"""
        [tool.lanes.setup.model]
        command = ["sh", "convert.sh", "{{output}}"]
        inputs = ["weights/*.bin"]
        output = "{{cache}}/model.gguf"
        env = "MODEL"
        {keys}
    """
    arrange(project, table, READS, lane='setup = ["model"]')
    project.write({"convert.sh": script, "weights/a.bin": "a"})
    project.env.update(LANES_MODEL_CACHE_DIR="models", WANTED="a")


def test_it_reruns_for_each_real_change_and_no_other(project):
    arrange_setup(project)
    output, weights = project.path / "models/model.gguf", project.path / "weights/a.bin"

    def conversions(wanted):
        project.lanes("run", "-n", "0", env={"WANTED": wanted}).expect(0)
        assert evidence(project) == {("model", "model.gguf"): digest_of(output)}
        return len(events(project))

    assert conversions("a") == 1
    weights.touch()
    shutil.rmtree(project.path / ".lanes")
    assert conversions("a") == 1
    weights.write_text("b")
    assert conversions("b") == 2
    project.write({"weights/c.bin": "c"})
    assert conversions("bc") == 3
    project.write({"convert.sh": f"{CONVERTS}\n"})
    assert conversions("bc") == 4
    output.write_text("damaged")
    assert conversions("bc") == 5


def test_a_remembered_digest_does_not_hide_a_change_that_keeps_size_and_date(project):
    arrange_setup(project)
    weights = project.path / "weights/a.bin"
    before = weights.stat()
    time.sleep(2.1)  # younger files are not remembered
    project.lanes("run", "-n", "0").expect(0)

    weights.write_text("b")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))

    project.lanes("run", "-n", "0", env={"WANTED": "b"}).expect(0)


def test_two_runs_at_once_convert_once(project):
    arrange_setup(project)

    for run in [project.start_lanes("run") for _ in range(2)]:
        finish(run).expect(0)

    assert events(project) == ["converted"]


def test_the_output_of_a_failed_command_is_never_trusted(project):
    arrange_setup(project, 'printf a > "$1"; echo disk full; exit 9')

    for _ in range(2):
        project.lanes("run").expect(3, "setup 'model' exited with status 9", "| disk full")


@pytest.mark.parametrize(
    ("script", "keys", "message"),
    [("true", "", "did not write"), ("sleep 200", "timeout = 0.2", "did not finish in 0.2 s")],
)
def test_a_command_must_deliver(project, script, keys, message):
    arrange_setup(project, script, keys)

    project.lanes("run").expect(3, message)

    assert survivors(project) == []


def test_the_users_own_file_takes_its_place(project):
    arrange_setup(project)
    own = project.write({"own.gguf": "mine"}).path / "own.gguf"

    project.lanes("run", env={"MODEL": "own.gguf"}).expect(2, "MODEL", "not an absolute path")
    project.lanes("run", env={"MODEL": f"{own}x"}).expect(3, "which does not exist")
    project.lanes("run", env={"MODEL": str(own), "WANTED": "mine"}).expect(0)

    assert events(project) == []
    assert evidence(project) == {("model", "own.gguf"): digest_of(own)}
