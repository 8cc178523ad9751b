import socket

import pytest

from tests.functional.network.harness import offline, python, refused

ASKING = """
    import contextlib, pathlib, subprocess, time, urllib.request

    def meet():
        pathlib.Path("{me}.here").touch()
        deadline = time.monotonic() + {patience}
        while len(list(pathlib.Path().glob("*.here"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)

    def test_{me}():
        meet()
        with contextlib.suppress(OSError):
            urllib.request.urlopen("https://api.example.test/{me}/python")
        subprocess.run(["sh", "-c", "curl -s http://api.example.test/{me}/curl; true"])
"""


@pytest.mark.parametrize(
    ("mode", "scheduler", "workers"),
    [("sealed", "lanes", 2), ("proxy", "lanes", 2), ("sealed", "xdist", 2), ("sealed", "lanes", 0)],
)
def test_a_swallowed_refusal_fails_the_lane_and_names_its_test(project, mode, scheduler, workers):
    names = ("one", "two")
    project.write({f"test_{me}.py": ASKING.format(me=me, patience=workers * 2) for me in names})
    project.write({"pyproject.toml": f'[tool.lanes]\nscheduler = "{scheduler}"'})
    result = project.lanes("run", "--network", mode, "-n", workers)
    result.expect(1, "https://api.example.test/one/python", "test_one")
    assert refused(project) == {
        ("GET", f"{scheme}://api.example.test/{me}/{client}", f"test_{me}")
        for me in names
        for scheme, client in (("https", "python"), ("http", "curl"))
    }


@pytest.mark.parametrize("mode", ["sealed", "proxy"])
def test_a_test_may_say_that_it_means_to_be_refused(project, mode):
    suite = """
        import socket, subprocess, httpx, pytest

        @pytest.mark.expect_refusal
        def test_anything():
            assert httpx.get("https://a.example.test/").status_code == 504
            assert "a.example.test:8443/" in httpx.get("https://a.example.test:8443/").text
            subprocess.run(["curl", "-s", "https://b.example.test/"], check=True)
            with pytest.raises(socket.gaierror):
                socket.gethostbyname("c.example.test")

        @pytest.mark.expect_refusal("https://d.example.test/meant*")
        def test_pattern():
            httpx.get("https://d.example.test/meant?x=1")
            httpx.get("https://d.example.test/unmeant")
    """
    project.write({"test_offline.py": suite})
    project.lanes("run", "--network", mode, "--", "--strict-markers", "-k", "anything").expect(0)
    project.lanes("run", "--network", mode).expect(1)
    assert refused(project) == {("GET", "https://d.example.test/unmeant", "test_pattern")}


def test_skipping_for_want_of_the_hosts_database_is_not_green(project):
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        suite = f"""
            import socket, pytest

            def test_database():
                if socket.socket().connect_ex(("127.0.0.1", {port})):
                    pytest.skip("no database")

            def test_other():
                pass
        """
        project.write({"test_database.py": suite})
        line = f'allow = ["127.0.0.1:{port}"]'
        project.lanes("run").expect(1, line)
        assert refused(project) == {("CONNECT", f"tcp://127.0.0.1:{port}", "test_database")}

        project.write({"pyproject.toml": f"[tool.lanes]\n{line}"})
        project.lanes("run").expect(0)
        assert set(project.outcomes().values()) == {"passed"}


def test_refusals_can_be_drained_between_runs_in_one_seal(project):
    script = """
        import subprocess
        from lanes.config import find_project
        from lanes.context import open_run
        from lanes.lane import get_lane
        from lanes.network.step import isolated_network

        project = find_project()
        with open_run(project, get_lane(project, "functional"), network="sealed") as run:
            with isolated_network(run) as network:
                for paths in (["a"], [], ["a", "b"]):
                    urls = [f"http://api.example.test/{path}" for path in paths]
                    subprocess.run(["curl", "-s", *urls], env=run.environment, capture_output=True)
                    assert [refusal.url for refusal in network.drain()] == urls
            print("left:", run.report.refused)
    """
    project.run(*python(script)).expect(0, "left: []")


@pytest.mark.parametrize("mode", ["sealed", "proxy"])
def test_odd_requests_are_reported_and_no_report_holds_a_credential(project, mode):
    suite = r"""
        import contextlib, socket, subprocess, urllib.request

        def test_user_in_url():
            with contextlib.suppress(OSError):
                urllib.request.urlopen("https://hunter2@user.example.test/")

        def test_undecodable_name():
            with contextlib.suppress(OSError):
                socket.gethostbyname("\udcff.test")

        def test_leaked_process():
            subprocess.Popen(["sh", "-c", "sleep 60; :", "Authorization: Bearer hunter2"])
    """
    project.write({"test_odd.py": suite})
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    result = project.lanes("run", "--network", mode, "-n", "0", env=github)
    result.expect(1, "user.example.test", "Authorization:***")
    assert {test for _, _, test in refused(project)} == {
        "test_user_in_url",
        "test_undecodable_name",
    }
    reports = [*project.path.glob(".lanes/reports/*/*.*"), project.path / "summary.md"]
    assert "hunter2" not in result.output + "".join(path.read_text() for path in reports)


def test_a_tunnel_that_carries_no_request_is_a_refusal(project):
    client = """
        import http.client, os
        for port, words in ((22, b""), (25, b"HELO\\r\\n\\r\\n")):
            tunnel = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
            tunnel.set_tunnel("db.example.test", port)
            tunnel.send(words)
    """
    lines = (f'allow = ["db.example.test:{port}"]' for port in (22, 25))
    offline(project, *python(client), mode="proxy").expect(1, *lines)


def test_an_abandoned_tunnel_belongs_to_the_test_that_opened_it(project):
    suite = """
        import http.client, os, pytest, time

        proxy = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))

        def test_opens():
            proxy.set_tunnel("db.example.test", 5432)
            proxy.connect()

        @pytest.mark.expect_refusal
        def test_closes():
            proxy.close()
            time.sleep(0.3)
    """
    project.write({"test_tunnel.py": suite})
    project.lanes("run", "--network", "proxy", "-n", "0").expect(1, "db.example.test:5432")
    assert [test for _, _, test in refused(project)] == ["test_opens"]
