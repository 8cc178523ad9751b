import json
import shutil
import signal
import sys
from importlib.util import find_spec

import pytest

from tests.functional.internal.support.docker_hosts import Host
from tests.functional.internal.support.projects import Project, finish, wait_until

pytestmark = pytest.mark.functionallong

ONLINE = {"LANES_TEST_RESOURCES_ONLINE": "1"}
SEALED = ("run", "--network", "sealed")
PRELUDE = """
import os, pathlib, time, urllib.request, pytest
IMAGE = {reference!r}
SERVER = ["sh", "-c", "mkdir /w; echo ${{WORD:-hello}} >/w/index.html; echo up; httpd -f -h /w"]
def get(host, port):
    return urllib.request.urlopen(f"http://{{host}}:{{port}}/").read()
"""


@pytest.fixture(scope="module")
def host():
    with Host() as running:
        running.start_engine()
        yield running


@pytest.fixture(scope="module")
def recorded(host, tmp_path_factory):
    """A project with an image's bundle, from a registry that has since stopped."""
    project = Project(tmp_path_factory.mktemp("recorded"))
    registry, stop = host.start_registry(5000)
    project.reference = host.publish_busybox(registry)
    add = ("resources", "add", project.reference, "--environment", "BOX")
    host.lanes(project, *add, env=ONLINE).expect(0)
    lock = project.read("test-resources/manifests/lock.json")
    shutil.rmtree(project.path / ".cache")
    host.lanes(project, "resources", "update", env=ONLINE).expect(0)
    project.locks = lock, project.read("test-resources/manifests/lock.json")
    shutil.rmtree(project.path / ".cache/test-resources/blobs")
    stop()
    return project


@pytest.fixture
def suite(host, recorded, project):
    """Writes a test file into a copy of that project."""
    shutil.copytree(recorded.path, project.path, dirs_exist_ok=True)
    project.env |= host.env

    def write(tests):
        project.write({"box_test.py": tests})
        prelude = PRELUDE.format(reference=recorded.reference)
        return project.write({"box_test.py": prelude + project.read("box_test.py")})

    return write


def leftovers(host):
    networks = host.docker("network", "ls", "-q", "--filter", "type=custom")
    return host.docker("ps", "-aq").split() + networks.split()


def test_packing_an_image_twice_gives_the_same_bundle(recorded):
    first, second = recorded.locks
    assert json.loads(first)["bundles"]["default"].startswith("sha256:")
    assert first == second


def test_preparation_loads_the_image_without_its_registry(host, suite):
    for image in set(host.docker("images", "-q").split()):
        host.docker("rmi", "-f", image)
    output = suite("").lanes("resources", "prepare").expect(0).stdout
    image = output.partition("BOX=")[2].split()[0]
    assert host.docker("run", "--rm", "--network", "none", image, "echo", "loaded") == "loaded"


def test_an_absent_engine_is_a_failed_precondition(suite, tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    suite("def test_a(): pass").lanes("run", env=nowhere).expect(3, "/busybox@", "Start Docker")


@pytest.mark.parametrize("network", ["sealed", "proxy"])
def test_a_container_is_reached_from_the_lane_and_removed(host, suite, network):
    project = suite("""
        def test_by_reference(containers):
            server = containers.start(IMAGE, SERVER, env={"WORD": "one"}, alias="web")
            assert get(*server.address(80)) == b"one\\n"
            client = containers.start(IMAGE.partition("@")[0], ["wget", "-qO-", "http://web/"])
            assert (client.wait(), client.logs()) == (0, "one\\n")

        def test_for_the_session(session_containers):
            assert get(*session_containers.start(IMAGE, SERVER).address(80)) == b"hello\\n"

        def test_an_early_exit_shows_the_log(containers):
            with pytest.raises(Exception, match="(?s)not running.*gave up"):
                containers.start(IMAGE, ["echo", "gave up"]).address(80)
    """)
    host.lanes(project, "run", "--network", network).expect(0, "3 passed")
    assert leftovers(host) == []


def test_an_engine_on_another_network_is_entered_and_never_guessed_at(host, suite):
    project = suite("""
        def test_get(containers):
            assert get(*containers.start(IMAGE, SERVER).address(80)) == b"hello\\n"
    """)
    lanes = ("unshare", "--net", sys.executable, "-m", "lanes", *SEALED)
    project.run(*host.inside, "env", "-C", project.path, *lanes).expect(0, "1 passed")
    project.run(*lanes).expect(1, "cannot be reached from here")


def test_a_container_cannot_reach_another_host(host, suite):
    project = suite("""
        def test_out(containers):
            url = "http://192.0.2.2:8000/?inside"
            client = containers.start(IMAGE, ["sh", "-c", f"timeout 2 wget -qO- {url}; exit $?"])
            assert client.wait() in (1, 143), client.logs()
    """)
    with Host() as other:
        host.connect("192.0.2.1/24", other, "192.0.2.2/24")
        server = ("-u", "-m", "http.server", "8000", "--bind", "192.0.2.2")
        listener = project.start(
            *other.inside, sys.executable, *server, "--directory", project.path
        )
        listener.stdout.readline()
        host.lanes(project, *SEALED).expect(0, "1 passed")
        image = host.docker("images", "-q", "lanes.invalid/image")
        host.docker("run", "--rm", image, "wget", "-qO-", "http://192.0.2.2:8000/?control")
    heard = finish(listener).stderr
    assert "control" in heard
    assert "inside" not in heard


def test_the_docker_command_takes_the_declared_reference(host, recorded, suite):
    project = suite("")
    script = 'docker pull "$0" && docker run --rm --network none "$0" echo "it  ran"'
    host.lanes(project, "exec", "--", "sh", "-c", script, recorded.reference).expect(0, "it  ran")


def test_testcontainers_uses_the_declared_reference_and_never_pulls(host, suite):
    assert find_spec("testcontainers"), "install the dev group, which has testcontainers"
    registry, stop = host.start_registry(5001)
    undeclared = host.publish_busybox(registry, "undeclared")
    project = suite(f"""
        import docker
        from testcontainers.core.container import DockerContainer
        from testcontainers.core.network import Network
        from testcontainers.core.wait_strategies import HttpWaitStrategy

        def test_declared():
            web = DockerContainer(IMAGE).with_command(SERVER).with_exposed_ports(80)
            with web.waiting_for(HttpWaitStrategy(80)):
                assert get(web.get_container_host_ip(), web.get_exposed_port(80)) == b"hello\\n"
                name = web.get_wrapped_container().attrs["HostConfig"]["NetworkMode"]
                assert docker.from_env().networks.get(name).attrs["Internal"]

        def test_own_network_and_forgotten_container():
            network = Network().create()
            DockerContainer(IMAGE, command=SERVER, network=network, network_aliases=["web"]).start()
            assert docker.from_env().networks.get(network.name).attrs["Internal"]
            with pytest.raises(Exception, match="not internal"):
                DockerContainer(IMAGE, command=SERVER).with_kwargs(network_mode="host").start()

        def test_undeclared(containers):
            with pytest.raises(Exception, match="never pulls"):
                DockerContainer({undeclared!r}).start()
            with pytest.raises(Exception, match="never pulls"):
                containers.start({undeclared!r})

        def test_unloaded(containers):
            docker.from_env().images.remove(os.environ["BOX"], force=True)
            with pytest.raises(Exception, match="no longer loaded"):
                DockerContainer(IMAGE).start()
    """)
    host.lanes(project, *SEALED, "-n", "0", "--", "-k", "not unloaded").expect(0, "3 passed")
    assert leftovers(host) == []
    host.lanes(project, *SEALED, "-n", "0", "--", "-k", "unloaded").expect(0, "1 passed")
    assert "undeclared" not in host.docker("images", "--digests")
    stop()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_an_ended_run_leaves_no_container_and_a_live_one_keeps_its_own(host, suite, number):
    project = suite("""
        def test_waits(containers):
            containers.start(IMAGE, SERVER).address(80)
            pathlib.Path("started").touch()
            time.sleep(200)
    """)
    lane = project.start(*host.network, sys.executable, "-m", "lanes", *SEALED)
    wait_until((project.path / "started").exists)
    host.lanes(project, "exec", "--", "true").expect(0)
    assert len(leftovers(host)) == 2
    lane.send_signal(number)
    finish(lane)
    if number == signal.SIGKILL:
        assert leftovers(host)
        host.lanes(project, "exec", "--", "true").expect(0)
    assert leftovers(host) == []
