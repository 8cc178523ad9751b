"""A real registry and a real Docker engine, in a network namespace that leads nowhere."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import psutil

from tests.functional.internal.support.projects import wait_until

PACKAGES = "docker.io docker-registry busybox-static iproute2"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def program(name):
    path = shutil.which(name, path=SYSTEM_PATH)
    assert path and os.geteuid() == 0, f"this test needs root, and: apt-get install {PACKAGES}"
    return path


class Host:
    """Network, mount and PID namespaces of its own, so that closing it leaves nothing behind."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="lanes-host-"))  # socket paths must be short
        self.socket = self.folder / "docker.sock"
        self.env = {"DOCKER_HOST": f"unix://{self.socket}", "DOCKER_CONFIG": str(self.folder)}
        self._daemons = []
        # The holder ends with its input, and so with this process.
        self._holder = subprocess.Popen(
            [
                *(program("unshare"), "--net", "--pid", "--mount-proc", "--fork", "sh", "-ec"),
                f"mount -t tmpfs none /run; {program('ip')} link set lo up; echo ready; exec cat",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n", "the kernel refused the namespaces"
        spaces = f"/proc/{self._holder.pid}/ns"
        self.network = [program("nsenter"), f"--net={spaces}/net"]
        """The words that run a command on this host's network."""
        self.inside = [*self.network, f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]

    def run(self, *command, **options):
        done = subprocess.run(
            [*self.network, *map(str, command)], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def docker(self, *arguments):
        return self.run(program("docker"), *arguments, env=self.env)

    def lanes(self, project, *arguments, env=None):
        command = (*self.network, sys.executable, "-m", "lanes", *arguments)
        return project.run(*command, env=self.env | (env or {}))

    def connect(self, address, other, other_address):
        """Lay a cable to another host."""
        ip = program("ip")
        self.run(
            ip, "link", "add", "cable", "type", "veth", "peer", "cable", "netns", other._holder.pid
        )
        for host, own in ((self, address), (other, other_address)):
            host.run(ip, "address", "add", own, "dev", "cable")
            host.run(ip, "link", "set", "cable", "up")

    def start_engine(self):
        (self.folder / "daemon.json").write_text(
            json.dumps({"deprecated-key-path": str(self.folder / "key.json")})
        )
        self._start(
            "API listen on",
            *(program("dockerd"), "--host", self.env["DOCKER_HOST"]),
            *("--config-file", self.folder / "daemon.json", "--pidfile", self.folder / "pid"),
            *("--data-root", self.folder / "data", "--exec-root", self.folder / "exec"),
            *("--storage-driver", "vfs"),
        )

    def start_registry(self, port, **settings):
        """Return its address, and a function that stops it."""
        path = self.folder / f"registry-{port}.json"
        storage = {"filesystem": {"rootdirectory": str(self.folder / "registry")}}
        http = {"addr": f"127.0.0.1:{port}", **settings.pop("http", {})}
        path.write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": http, **settings})
        )
        return http["addr"], self._start("listening on", program("docker-registry"), "serve", path)

    def publish_busybox(self, registry, name="busybox"):
        """Push an image through the engine, forget it there, and return its pinned reference."""
        with tarfile.open(self.folder / "root.tar", "w") as root:
            root.add(os.path.realpath(program("busybox")), "bin/busybox")
            for command in ("sh", "echo", "httpd", "timeout", "wget", "mkdir"):
                link = tarfile.TarInfo(f"bin/{command}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                root.addfile(link)
        tag = f"{registry}/{name}:1"
        self.docker("import", "--change", "ENV PATH=/bin", self.folder / "root.tar", tag)
        self.docker("push", tag)
        reference = self.docker("inspect", "--format", "{{index .RepoDigests 0}}", tag)
        self.docker("rmi", tag)
        return reference

    def _start(self, ready, *command):
        log = self.folder / f"{len(self._daemons)}.log"
        with log.open("wb") as output:
            daemon = subprocess.Popen(
                [*self.inside, *map(str, command)],
                stdout=output,
                stderr=output,
                env={"PATH": SYSTEM_PATH},
                start_new_session=True,
            )
        self._daemons.append(daemon)
        wait_until(lambda: ready in log.read_text() or daemon.poll() is not None)
        assert daemon.poll() is None, log.read_text()

        def stop():
            for child in psutil.Process(daemon.pid).children():  # nsenter forks
                child.terminate()
            daemon.wait(60)

        return stop

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate(timeout=60)
        for daemon in self._daemons:
            daemon.wait(60)
        shutil.rmtree(self.folder)
